"""Numba's cache is used, and a broken one never stops a command."""

import json
import os
import resource
import subprocess
import sys

import pytest

PROGRAM = """
from vibmon.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Run a kernel in a new process, with every folder that Numba would try under `tmp_path`."""
    (tmp_path / "program.py").write_text(PROGRAM)
    folders = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "XDG_CACHE_HOME": str(tmp_path / "home")}

    def answer_and_hits(**options):
        environment = os.environ | folders | {"NUMBA_DISABLE_JIT": "0"}
        printed = subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment, **options)
        return tuple(map(int, printed.split()))

    return answer_and_hits


def test_a_file_cut_short_is_compiled_again_and_mended(run, tmp_path):
    assert run() == (42, 0)
    for pattern, kept_bytes in [("*.nbi", 0), ("*.nbc", 100)]:
        (path,) = tmp_path.rglob(pattern)
        os.truncate(path, kept_bytes)
        assert run() == (42, 0)
    assert run() == (42, 1)


def test_no_folder_can_be_written(run, tmp_path):
    for folder in ("cache", "home", "__pycache__"):
        (tmp_path / folder).touch()  # a file in the folder's place stops root too
    assert run() == (42, 0)


def test_no_room_for_the_code_leaves_no_index_to_it(run, tmp_path):
    assert run(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))) == (42, 0)
    assert list(tmp_path.rglob("*.nb?")) == []


WARM_UP = """
import gc, json, runpy
from numba.core.dispatcher import Dispatcher

runpy.run_module("vibmon.daemon.warmup", run_name="__main__")
kernels = [each for each in gc.get_objects() if isinstance(each, Dispatcher)]
loaded = [each.__module__ for each in kernels if each.stats.cache_hits]
print(json.dumps([loaded, [each.__name__ for each in kernels if each.stats.cache_misses]]))
"""


def test_a_second_start_compiles_none_of_the_daemons_kernels():
    """The cache leans on Numba's private parts, where a change would pass for a damaged file."""
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-c", WARM_UP], env=os.environ | {"NUMBA_DISABLE_JIT": "0"})
    loaded, compiled = json.loads(printed)
    assert {"features", "clusters", "sensors"} <= {module.split(".")[1] for module in loaded}
    assert compiled == []
