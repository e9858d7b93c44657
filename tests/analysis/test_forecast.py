"""The forecast, on series whose crossing time is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vibmon.analysis.forecast import forecast
from vibmon.analysis.outlook import stored_forecast
from vibmon.config import StorageConfig
from vibmon.reading import Event, Reading, State, iso_time
from vibmon.store.controls import change_controls
from vibmon.store.database import open_store
from vibmon.store.rollups import PERIOD_S, roll_up
from vibmon.store.writer import Writer

HOURS = np.arange(0, 200, 1 / 6)
WEAR = 0.3 + 0.01 * (HOURS - 100).clip(0)  # 1.3 now, and 2 in 70 hours
START_S = 1_800_000_000


def health_at(severity):
    return 1 / (1 + np.exp(8 * (severity - 1)))


def ask(severity, seed=0, noise=0.03):
    severity = severity + noise * np.random.default_rng(seed).standard_normal(len(severity))
    return forecast(HOURS[: len(severity)], health_at(severity), severity)


def test_a_straight_rise_is_carried_on():
    ahead = ask(WEAR, noise=0)
    assert ahead.likely_h == pytest.approx(70, rel=0.03)
    assert "running days, most likely 2.9." in ahead.summary


@given(st.integers(0, 2**32), st.floats(0.006, 0.014), st.floats(0.8, 2))
def test_the_range_holds_the_crossing_of_noisy_and_curved_wear(seed, rise_per_h, power):
    ahead = ask(0.3 + 100 * rise_per_h * ((HOURS - 100).clip(0) / 100) ** power, seed)
    true_h = 100 * (1.7 / (100 * rise_per_h)) ** (1 / power) - 100
    assert ahead.soonest_h < true_h < ahead.latest_h
    assert ahead.soonest_h < ahead.likely_h < ahead.latest_h


@pytest.mark.parametrize(
    "severity",
    [
        0.3 + HOURS / 800,
        np.full(len(HOURS), 1.2),
        np.where(HOURS > 100, 1.3, 0.3),
        1.1 + 0.25 * np.sin(2 * np.pi * HOURS / 24),
        WEAR[::-1] / 2 + 0.8,
        np.minimum(0.3 + HOURS / 50, 1.3),
    ],
    ids=["healthy drift", "level", "one step", "daily swing", "falling", "stalled"],
)
def test_no_trend_gives_no_number(severity):
    for now in range(610, len(HOURS), 13):
        ahead = ask(severity[:now], seed=now)
        assert ahead.summary.startswith("No trend")
        assert (ahead.soonest_h, ahead.likely_h, ahead.latest_h) == (None, None, None)


def test_health_must_fall_too():
    assert forecast(HOURS, np.ones(len(HOURS)), WEAR).likely_h is None


def test_knocks_do_not_move_it():
    assert ask(np.where(np.arange(len(HOURS)) % 37, WEAR, 9)).likely_h == pytest.approx(70, rel=0.2)


def test_a_repair_resets_it():
    assert "repair" in ask(np.where(HOURS > 199, 0.3, WEAR)).summary
    worn_before = np.where(HOURS < 80, 0.3 + HOURS / 30, WEAR)
    assert ask(worn_before).likely_h == pytest.approx(70, rel=0.2)


def test_says_why_there_is_no_forecast():
    assert "too little" in forecast([], [], []).summary
    assert "too little" in ask(np.where(HOURS > 190, np.nan, WEAR)).summary
    assert "already" in ask(2 * WEAR).summary


@pytest.fixture
def store(tmp_path):
    """Runs for half of each ten minutes: severity gains 0.1 in each running hour, to 1.3 after 10 of them."""
    Writer(tmp_path, StorageConfig(), ["pump"], publishing=False).close()
    with open_store(tmp_path) as store:
        rows = []
        for minute in range(1200):
            severity = 0.3 + minute / 1200
            verdict = {"state": State.OK, "severity": severity, "health": float(health_at(severity))}
            verdict = verdict if minute % 2 else {"state": State.STOPPED}
            rows.append(vars(Reading(time=iso_time(START_S + 60 * minute), sensor="pump", model=1, **verdict)))
        store.insert("readings", rows)
        for period_s in range(START_S, START_S + 1200 * 60, PERIOD_S):
            roll_up(store, iso_time(period_s))
        yield store


def test_the_store_counts_running_hours_only(store):
    assert stored_forecast(store, "pump").likely_h == pytest.approx(7, rel=0.03)
    assert stored_forecast(store, "pump", until_s=START_S + 16 * 3600).likely_h == pytest.approx(9, rel=0.03)
    assert stored_forecast(store, "fan").likely_h is None


def test_relearning_resets_the_stored_forecast(store):
    time = iso_time(START_S + 19 * 3600)
    change_controls(store, Event(time=time, sensor="pump"), baseline_since=time)
    assert stored_forecast(store, "pump").likely_h is None


def test_a_new_model_resets_the_stored_forecast(store):
    store.db.execute("UPDATE rollups SET model = 2 WHERE time > ?", [iso_time(START_S + 19 * 3600)])
    assert stored_forecast(store, "pump").likely_h is None
