"""The rows of speed.py for commands that run to an end."""

from collections.abc import Iterator
from pathlib import Path

from running import VIBMON
from speed_figures import BASELINE, RATE_HZ, Cost, Figure, cost, record, times_less, train_both, under

SHORT_S, LONG_S = 30, 7230
ROUNDS = 3
TRAINING_MIB = 250


def score(scratch: Path) -> Iterator[Figure]:
    """Start-up is set aside by taking a short recording's cost from a long one's."""
    ours, theirs = train_both(scratch)
    short, long = (record(scratch / f"{seconds}.npy", seconds, seed=1) for seconds in (SHORT_S, LONG_S))
    commands = {
        "vibmon": lambda file: (VIBMON, "score", file, "--model", ours, "--rate", RATE_HZ, "--format", "jsonl"),
        "baseline": lambda file: (*BASELINE, "score", file, theirs),
    }
    window_us = {}
    for name, command in commands.items():
        short_s, long_s = (min(cost(*command(file)).cpu_s for _ in range(ROUNDS)) for file in (short, long))
        window_us[name] = 1e6 * (long_s - short_s) / (LONG_S - SHORT_S)
        yield Figure(f"{name}: CPU a window, 3 × 3,200 Hz", f"{window_us[name]:.0f} µs")
    yield times_less("less CPU than the baseline", window_us["baseline"] / window_us["vibmon"], 20)


def train(scratch: Path) -> Iterator[Figure]:
    """The week is the day's 24 files seven times over, under other names."""

    def trained(*files: Path) -> Cost:
        (model := scratch / "model.npz").unlink(missing_ok=True)
        return cost(VIBMON, "train", *files, "--rate", RATE_HZ, "--window", 1, "--out", model)

    whole = trained(day := record(scratch / "day.npy", 86_400))
    day.unlink()
    yield under("a day of 3 × 3,200 Hz at three speeds: time", whole.wall_s, 60, "s")
    yield under("peak memory, as one file", whole.peak_mib, TRAINING_MIB, "MiB")
    hours = [record(scratch / f"{hour}.npy", 3600, seed=hour) for hour in range(24)]
    yield under("as 24 files", trained(*hours).peak_mib, TRAINING_MIB, "MiB")
    week = [scratch / f"week-{hour}.npy" for hour in range(7 * 24)]
    for hour, link in enumerate(week):
        link.hardlink_to(hours[hour % 24])
    yield under("a week, as 168 files", trained(*week).peak_mib, TRAINING_MIB, "MiB")


def help_text(scratch: Path) -> Iterator[Figure]:
    yield under("vibmon --help", min(cost(VIBMON, "--help").wall_s for _ in range(5)), 0.5, "s")
