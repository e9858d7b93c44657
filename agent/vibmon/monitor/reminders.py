"""Telling a lasting or recurring thing once."""

from dataclasses import dataclass, field

from vibmon.faults import FaultKind

SENSOR_BACK_WINDOWS = 2
FLAPS = 5  # a sensor fault that came this often in close succession is over only after a quiet spell
QUIET_S = 600.0


@dataclass
class Timer:
    """Time spent in one state, to be told once if it grows long."""

    length_s: float = 0.0
    told: bool = False

    def lasts(self, window_s: float, limit_s: float) -> bool:
        self.length_s += window_s
        due = self.length_s >= limit_s and not self.told
        self.told |= due
        return due

    def ease(self, window_s: float) -> None:
        self.length_s = max(self.length_s - window_s, 0.0)
        self.told &= self.length_s > 0


@dataclass
class FlapDamping:
    """A sensor's faults. Each new kind is told, but one that keeps coming back is told only so often."""

    kind: str | None = None  # of the fault that was told last, until it is over
    times: dict[str, int] = field(default_factory=dict)  # each kind was told, since the last quiet spell
    sound_s: float = 0.0

    @property
    def flapping(self) -> bool:
        return self.times.get(self.kind or "", 0) >= FLAPS

    def begins(self, kind: FaultKind) -> bool:
        self.sound_s = 0.0
        news = self.kind is None or (kind != self.kind and self.times.get(kind, 0) < FLAPS)
        if news:
            self.kind, self.times[kind] = kind, self.times.get(kind, 0) + 1
        return news

    def ends(self, window_s: float) -> bool:
        self.sound_s += window_s
        if self.sound_s >= QUIET_S:
            self.times.clear()
        over = self.kind is not None and not self.flapping and self.sound_s >= SENSOR_BACK_WINDOWS * window_s
        if over:
            self.kind = None
        return over
