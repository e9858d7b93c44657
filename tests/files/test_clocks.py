"""Rates, gaps and lost samples, from time stamps whose truth is known."""

import time
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.errors import VibmonError
from vibmon.sensors.files import rows as text_rows

TICKS = np.arange(2000)


def stamped(stamps, title="time (s)"):
    """Each sample is its row's number in mg, folded so that it stays a likely acceleration."""
    return f"{title},accel (mg)\n" + "".join(f"{stamp},{row % 1000}\n" for row, stamp in enumerate(stamps))


def runs(recording):
    """The start and length of each stretch between gaps."""
    found = []
    for chunk in recording.chunks():
        if chunk.after_gap or not found:
            found.append([chunk.offset_s, 0])
        assert chunk.offset_s == pytest.approx(found[-1][0] + found[-1][1] / recording.rate_hz)
        found[-1][1] += len(chunk.samples)
    return [(round(start_s, 1), length) for start_s, length in found]


@given(
    rate_hz=st.sampled_from([50, 104, 400, 1600, 3200]),
    per_s=st.sampled_from([1, 10**3, 10**6, 10**9]),
    start_s=st.sampled_from([0, 76, 1_700_000_000]),
    jitter=st.sampled_from([0, 0.1, 0.45, 2]),
    burst=st.sampled_from([1, 1, 8, 32]),
    drain=st.sampled_from([0, 0.02]),
)
def test_rate_from_stamps_of_unstated_unit(read, rate_hz, per_s, start_s, jitter, burst, drain):
    delays = np.random.default_rng(0).uniform(0, jitter, len(TICKS))[TICKS // burst]
    times_s = start_s + np.maximum.accumulate(TICKS // burst * burst + TICKS % burst * drain + delays) / rate_hz
    recording, samples = read(stamped(times_s if per_s == 1 else np.rint(times_s * per_s).astype(int), "timestamp"))
    assert recording.rate_hz == pytest.approx(rate_hz, rel=0.016)
    assert runs(recording) == [(0, len(TICKS))]
    assert np.isfinite(samples).all()
    assert recording.start_s == (pytest.approx(start_s, abs=0.1) if start_s > 1e9 else None)


def test_stamps_in_whole_seconds(read):
    recording, _ = read(stamped(f"31/12/2024 10:00:{(tick + 70) // 200:02}" for tick in TICKS))
    assert (recording.rate_hz, runs(recording), recording.start_s) == (200, [(0, 2000)], None)


@pytest.mark.parametrize("spell", [lambda ms: str(ms), lambda ms: f"{ms:03}".rstrip("0") or "0"])
def test_fractions_without_leading_or_trailing_zeros(read, spell):
    recording, samples = read(stamped(f"2025-6-28 8:53:{ms // 1000}.{spell(ms % 1000)}" for ms in 7 * TICKS))
    assert recording.rate_hz == pytest.approx(1000 / 7, rel=1e-4)
    assert (runs(recording), len(samples)) == ([(0, 2000)], 2000)


def test_midnight_is_no_gap(read):
    times = (datetime.fromtimestamp(86_390 + tick / 100, UTC).strftime("%H:%M:%S.%f") for tick in TICKS)
    assert runs(read(stamped(times))[0]) == [(0, 2000)]


@pytest.mark.parametrize(("zone", "hour"), [("Z", 10), ("+02:00", 8), ("-0330", 13.5), ("", 15)])
def test_start_time(read, monkeypatch, zone, hour):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        recording, _ = read(stamped(f"2024-03-05T10:00:{tick / 100:06.3f}{zone}" for tick in TICKS))
    time.tzset()
    assert recording.start_s == datetime(2024, 3, 5, tzinfo=UTC).timestamp() + 3600 * hour


@given(block_chars=st.integers(3000, 30_000))
def test_gaps_split_and_short_losses_hold_their_place(read, block_chars):
    kept = np.setdiff1d(np.arange(3000), [500, 700, 701, 702, *range(1000, 1500)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_rows, "BLOCK_CHARS", block_chars)
        recording, samples = read(stamped(kept / 100))
        assert runs(recording) == [(0, 1000), (15, 1500)]
    assert recording.rate_hz == 100
    assert np.flatnonzero(np.isnan(samples)).tolist() == [500, 700, 701, 702]


def test_rounded_stamps_are_not_lost_samples(read):
    recording, samples = read(stamped(TICKS * 1000 // 960, "t (ms)"))
    assert (recording.rate_hz, len(samples)) == (pytest.approx(960, abs=0.5), 2000)


def test_short_captures_are_not_bursts(read):
    recording, _ = read(stamped(TICKS % 200 / 1000 + TICKS // 200 * 10))
    assert (recording.rate_hz, runs(recording)) == (1000, [(10 * capture, 200) for capture in range(10)])


def test_a_gap_among_bursts(read):
    assert runs(read(stamped(TICKS // 10 / 10 + 5 * (TICKS >= 1200)))[0]) == [(0, 1200), (17, 800)]


def test_a_restarted_clock_breaks_the_stream(read):
    assert runs(read(stamped(TICKS % 1200 / 100))[0]) == [(0, 1200), (12, 800)]


def test_a_clock_that_is_set_adds_no_time(read):
    assert runs(read(stamped(TICKS / 100 + 1.7e9 * (TICKS >= 1200)))[0]) == [(0, 1200), (12, 800)]


@pytest.mark.parametrize("garbled", ["?", "9000", "0.1", "1e308"])
def test_a_garbled_stamp_loses_nothing(read, garbled):
    recording, samples = read(stamped(garbled if tick == 900 else tick / 100 for tick in TICKS))
    assert (runs(recording), np.isnan(samples).sum()) == ([(0, 2000)], 0)


def test_newest_first_is_refused(read):
    with pytest.raises(VibmonError, match="oldest first"):
        read(stamped(TICKS[::-1] / 100))


@pytest.mark.parametrize("text", [stamped(TICKS / 100), stamped(TICKS * 10, "time"), "# fs = 100 Hz\nacc (g)\n1\n0\n"])
def test_a_rate_that_contradicts_the_file_is_refused(read, text):
    assert read(text, rate_hz=104)[0].rate_hz == 104
    assert read(text, default_rate_hz=400)[0].rate_hz == 100
    with pytest.raises(VibmonError, match=r"--rate is 400 Hz.*is 100 Hz"):
        read(text, rate_hz=400)


def test_an_assumed_unit_is_said_and_rate_settles_it(read, caplog):
    assert read(stamped(TICKS * 40, "time"))[0].rate_hz == 25
    assert "taken as ms" in caplog.text
    assert "µs" in read(stamped(TICKS * 40, "time"), rate_hz=25_000)[0].understood["rate_from"]


def test_row_numbers_called_time_yield_to_rate(read, caplog):
    assert read(stamped(TICKS, "time"))[0].rate_hz == 1000
    assert read(stamped(TICKS, "time"), rate_hz=100)[0].rate_hz == 100
    assert "row numbers" in caplog.text


def test_a_change_of_rate_is_said(read, caplog):
    read(stamped(np.cumsum(np.where(TICKS < 1500, 0.01, 0.005))))
    assert "part of it runs at" in caplog.text
