import io
import sys
from types import SimpleNamespace

import pytest

from stored import Host
from taught import DAY_S, QuickChild, Rig, write_model
from vibmon.cli import main
from vibmon.features.settings import FeatureSettings
from vibmon.learning import examiner, learner, progress, remote


@pytest.fixture
def host(tmp_path, monkeypatch):
    for module in (examiner, learner, remote):
        monkeypatch.setattr(module, "Child", QuickChild)
    with Host(tmp_path / "data") as host:
        yield host


@pytest.fixture
def rig(host):
    rig = Rig(host, FeatureSettings(1600, 0.5, 3))
    yield rig
    rig.stop()


@pytest.fixture
def week(monkeypatch):
    """Shortens a day, but not the number of trainings in a week, and returns the plan to go with that."""
    monkeypatch.setattr(progress, "DAY_S", DAY_S)
    monkeypatch.setattr(progress, "LEAST_RUNNING_S", DAY_S / 8)
    monkeypatch.setattr(learner, "LEAD_UP_S", DAY_S / 24)
    return {"provisional_h": DAY_S / 3600 / 3, "running_h": DAY_S / 3600}


@pytest.fixture
def seed(rig, tmp_path):
    return write_model(tmp_path / "seed.npz", rig.settings)


@pytest.fixture
def tell(host, monkeypatch, capsys):
    """Runs a command in this process, which spares loading Numba for each."""

    def run(*words, fails=False, stdin=None):
        monkeypatch.setattr(sys, "argv", ["vibmon", *map(str, words), "--data-dir", str(host.folder)])
        monkeypatch.setattr(sys, "stdin", stdin or io.StringIO("y\n"))
        with pytest.raises(SystemExit) as ended:
            main()
        stdout, stderr = capsys.readouterr()
        assert bool(ended.value.code) == fails, (ended.value.code, stderr)
        return SimpleNamespace(stdout=stdout, stderr=f"{stderr}{ended.value.code}")

    return run
