from pathlib import Path

from running import Daemon, memory_mib


def test_a_first_start_compiles_and_then_runs_as_lightly_as_any_other(tmp_path, model):
    held_mib, cache = [], {"NUMBA_CACHE_DIR": tmp_path / "cache", "NUMBA_DISABLE_JIT": "0"}
    for first in (True, False):
        with Daemon(tmp_path / "data", "--port", tmp_path / "absent", "--model", model, environment=cache) as daemon:
            held_mib.append(memory_mib(daemon.process.pid))
            assert (b"VIBMON_SECOND_START" in Path(f"/proc/{daemon.process.pid}/environ").read_bytes()) == first
            daemon.stop()
    assert held_mib[0] < held_mib[1] + 5
