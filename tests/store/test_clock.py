import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stored import START_S, Host
from vibmon.reading import Event, epoch_s, iso_time
from vibmon.store import clock, correction, history
from vibmon.store.span import Span

YEAR_S = 365 * 86_400


def seconds(readings):
    return [round(epoch_s(reading["time"]) - START_S, 3) for reading in readings]


def test_times_from_a_boot_in_1970_are_marked_then_corrected(host):
    host.wall_s = 40
    writer = host.start()
    assert all(reading.clock_unset for reading in host.run(20, due=True))
    writer.add_event(Event(sensor="pump", reason="Early."))
    host.wall_s = START_S + 20
    host.run(10)
    assert seconds(host.readings()) == list(range(1, 31))
    assert [reading["clock_unset"] for reading in host.readings()] == [True] * 21 + [False] * 9
    early, report = history.events(writer.store, Span())
    assert early.time == iso_time(START_S + 20)
    assert "clock was set" in report.reason
    assert [unsent.time for unsent in writer.outbox.unsent_readings(99)] == [
        iso_time(START_S + n) for n in range(1, 21)
    ]


def test_a_saved_clock_that_resumes_behind_is_unset_until_it_jumps(host):
    host.start()
    host.run(10)
    host.stop()
    host.wall_s, host.synchronised = START_S - 1800, False
    host.start()
    assert host.run(5)[0].clock_unset
    host.wall_s = START_S + 5005
    host.run(5)
    assert seconds(host.readings()) == [*range(1, 11), *range(5001, 5011)]


@pytest.mark.parametrize(("shift_s", "synchronised"), [(30 * 86_400, True), (30 * 86_400, False), (0, True)])
def test_a_plausible_clock_is_unset_until_it_is_synchronised_or_set_by_hand(host, shift_s, synchronised):
    host.synchronised = False
    host.start()
    assert host.run(5)[-1].clock_unset
    host.wall_s += shift_s
    host.synchronised = synchronised
    assert not host.run(5)[-1].clock_unset
    assert seconds(host.readings()) == list(range(shift_s + 1, shift_s + 11))


def test_the_kernel_is_asked_as_its_own_header_says(tmp_path):
    source = "#include <sys/timex.h>\nint main() { struct timex t = {0}; adjtimex(&t); return t.maxerror < 16000000; }"
    subprocess.run(["gcc", "-x", "c", "-", "-o", tmp_path / "ask"], input=source, text=True, check=True)
    assert clock.is_synchronised() == subprocess.run([tmp_path / "ask"], check=False).returncode


@pytest.mark.parametrize("shift_s", [30, -30, 86_400])
def test_a_long_correction_goes_in_steps_and_outlasts_a_restart(host, monkeypatch, shift_s):
    monkeypatch.setattr(correction, "ROWS_A_STEP", 100)
    host.synchronised = False
    host.start()
    host.run(1500, sensors=("fan", "pump"))
    host.wall_s += shift_s
    host.synchronised = True
    host.writer.tick()
    host.wait(60)
    host.start()
    host.run(700, sensors=())
    assert seconds(host.readings()) == [n + shift_s for n in range(1, 1501) for _ in "ab"]
    assert sum(row["windows"] for row in history.rollups(host.writer.store, Span())) == 3000


@pytest.mark.parametrize("synchronised", [True, False])
def test_a_run_after_a_false_jump_ahead_trusts_the_clock(host, synchronised):
    host.wall_s += 50 * YEAR_S
    host.start()
    host.run(3)
    host.stop()
    host.wall_s, host.synchronised = START_S, synchronised
    host.start()
    assert [(one.time, one.clock_unset) for one in host.run(1)] == [(iso_time(START_S + 1), not synchronised)]


@given(
    st.lists(
        st.tuples(st.sampled_from([0, 7, START_S - 5, START_S, START_S + 9, START_S + 40 * YEAR_S]), st.booleans())
    )
)
def test_jumps_and_reboots_delete_nothing_and_duplicate_no_identity(tmp_path_factory, jumps):
    with Host(tmp_path_factory.mktemp("data")) as host:
        host.start(whole_days=1)
        for number, (host.wall_s, reboot) in enumerate(jumps):
            if reboot:
                host.start(whole_days=1)
            host.run(10, cluster_id=number)
        stored = host.readings()
        assert host.writer.fault is None
    assert sorted(row["cluster_id"] for row in stored) == [number for number in range(len(jumps)) for _ in range(10)]
    assert len({row["time"] for row in stored}) == len(stored)
