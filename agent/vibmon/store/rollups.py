"""Roll-ups: ten minutes of a sensor's readings in one row, which outlives them by years."""

from vibmon.reading import State, epoch_s, iso_time
from vibmon.store.database import Store

PERIOD_S = 600

_RUNNING = f"state NOT IN ('{State.STOPPED}', '{State.SENSOR_FAULT}')"
_COUNTS = {"windows": "1", "running_windows": _RUNNING} | {f"{state}_windows": f"state = '{state}'" for state in State}
_MEANS = (
    *("health", "health_signal", "health_residual", "severity"),
    *("om", "ri", "si", "fi", "di", "ni", "ns"),
    *("rms_g", "kurtosis", "velocity_mm_s", "speed_rpm"),
)
_EXTREMES = {
    "health_min": ("min", "health"),
    "severity_max": ("max", "severity"),
    "peak_g": ("max", "peak_g"),
    "model": ("max", "model"),
}

# For each column of a roll-up, the SQL that makes it from readings, and from smaller roll-ups.
FROM_READINGS = (
    {name: f"sum({test})" for name, test in _COUNTS.items()}
    | {name: f"avg({name}) FILTER (WHERE {_RUNNING} AND NOT maintenance)" for name in _MEANS}
    | {name: f"{pick}({source})" for name, (pick, source) in _EXTREMES.items()}
)
FROM_ROLLUPS = (
    {name: f"sum({name})" for name in _COUNTS}
    | {name: f"sum({name} * running_windows) / sum(running_windows) FILTER (WHERE {name} NOT NULL)" for name in _MEANS}
    | {name: f"{pick}({name})" for name, (pick, _) in _EXTREMES.items()}
)


def period_of(time: str) -> str:
    """The start of the ten minutes that hold `time`."""
    return time[:15] + "0:00.000Z"


def period_end(period: str) -> str:
    return iso_time(epoch_s(period) + PERIOD_S)


def roll_up(store: Store, period: str) -> None:
    """Sum up a period's readings, in place of what was made of them before."""
    store.db.execute("DELETE FROM rollups WHERE whole AND time = ?", [period])
    store.db.execute(
        f"INSERT INTO rollups (time, sensor, {', '.join(FROM_READINGS)}) "
        f"SELECT :period, sensor, {', '.join(FROM_READINGS.values())} FROM readings "
        "WHERE time >= :period AND time < :end GROUP BY sensor",
        {"period": period, "end": period_end(period)},
    )
