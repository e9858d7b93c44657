"""A sensor's true sample rate, by regression of its sample count on the host's clock."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import linear_regression

from vibmon.faults import FaultKind, SensorFault

Point = tuple[float, int]  # a time in seconds, and the samples received by then

LEAST_RATE_HZ = 50
TOLERANCE = 0.15  # sensor clocks run several percent off, and the settings of a sensor lie a factor of two apart
SPAN_S = 4.0  # the longest look that still reports a wrong rate within 5 s
GLANCE_S = 0.6  # enough to see that a rate is about right
RECENT_S = 0.8  # over this long, the timing of polls cannot put a rate off by twice the tolerance
STEADY_RATIO = 1.25  # a clock keeps one pace through all quarters of the span; a burst or a stall does not
LOSSLESS_RATIO = 1.03  # a span this even shows the clock itself
UNSTEADY_S = 12.0  # a rate that stays far off for this long is wrong, however uneven
JUDGE_EVERY_S = 0.25
LEAST_LOSS_S = 0.05  # a smaller delay is lost in the timing of USB and of the host


class RateMeter:
    def __init__(self, nominal_hz: float, burst_s: float = 0.0) -> None:
        """`burst_s` is how long the way to the host may hold samples back."""
        self._nominal_hz, self._least_loss_s = nominal_hz, LEAST_LOSS_S + burst_s
        self.measured_hz: float | None = None
        self.lost = 0  # estimated, from lasting steps in how late the samples are
        self.restart()

    def restart(self) -> None:
        """Begin a new stream."""
        self._wrong = False
        self.calm = False  # whether the rate looks right, so that a point a second is enough
        self.confirmed = False  # whether this stream has been seen to run at about the nominal rate
        self._points: deque[Point] = deque()
        self._samples = 0
        self._began = math.inf
        self._judged_at = -math.inf
        self._far_since = math.inf
        self._freshest: Point | None = None  # the least delayed arrival of the last span
        self._clock_hz: float | None = None  # the rate over spans without a loss

    @property
    def in_doubt(self) -> bool:
        """Whether samples should wait, so that a wrong rate does not pass for a change in the machine."""
        if self.confirmed:
            return not self.calm and self._is_far(self._recent_hz(), 2 * TOLERANCE)
        seen_s = self._points[-1][0] - self._began if self._points else 0
        return seen_s < SPAN_S + 1 or (self.measured_hz or 0) < self._nominal_hz

    @property
    def suspect(self) -> bool:
        """Whether anything seen so far speaks against the nominal rate, even if that is not yet certain."""
        return self._far_since < math.inf or self._is_far(self._recent_hz(), 2 * TOLERANCE)

    def fault(self, port: str) -> SensorFault | None:
        if not self._wrong or self.measured_hz is None:
            return None
        if self.measured_hz < LEAST_RATE_HZ * (1 - TOLERANCE):
            return too_slow(port, f"sends about {self.measured_hz:.2g} samples a second")
        return SensorFault(
            FaultKind.WRONG_RATE,
            f"{port}: wrong sample rate: the sensor sends about {self.measured_hz:.0f} Hz, not "
            f"{self._nominal_hz:g} Hz. Correct the sensor or --rate; too low a baud rate also slows a sensor.",
        )

    def excuse(self) -> None:
        """The host fell behind, so the recent count says nothing against the sensor."""
        self._points.clear()
        self._far_since = math.inf

    def add(self, now: float, samples: int) -> None:
        self._samples += samples
        self._began = min(self._began, now)
        self._points.append((now, self._samples))
        even = not self._is_far(self._recent_hz())
        due = now - self._judged_at >= (SPAN_S if even and self.calm else JUDGE_EVERY_S)
        if due and now - self._points[0][0] >= GLANCE_S:
            self._judge(now)
        self.calm = even and self.confirmed and not self._wrong and self._far_since == math.inf

    def _recent_hz(self) -> float:
        """Over the last second, which is far off for some seconds before a new rate is certain."""
        for then, before in reversed(self._points):
            if (elapsed_s := self._points[-1][0] - then) >= RECENT_S:
                return (self._samples - before) / elapsed_s
        return self._nominal_hz

    def _judge(self, now: float) -> None:
        points = self._points
        while now - points[1][0] >= SPAN_S:
            points.popleft()
        span = list(points)
        self.measured_hz = rate_hz = slope(span)
        far = self._is_far(rate_hz)
        self.confirmed |= not far
        self._far_since = min(self._far_since, now) if far else math.inf
        whole = now - span[0][0] >= SPAN_S
        self._judged_at = now
        if self._wrong:
            self._wrong = self._is_far(slope(span[len(span) // 2 - 1 :]), 0.8 * TOLERANCE)
            if not self._wrong:
                self.excuse()
                self._freshest = None  # a sensor that was slow has lost nothing
        elif far and whole:
            # The smaller the error, the steadier it must be to tell it from a short spurt.
            steady = _is_steady(span, min(STEADY_RATIO, math.exp(abs(math.log(rate_hz / self._nominal_hz)) / 3)))
            self._wrong = steady or now - self._far_since > UNSTEADY_S
        elif whole and not self._is_far(slope(span[-len(span) // 4 - 1 :])):
            self._count_loss(span, rate_hz)

    def _is_far(self, rate_hz: float, tolerance: float = TOLERANCE) -> bool:
        return abs(rate_hz / self._nominal_hz - 1) > tolerance

    def _count_loss(self, span: list[Point], rate_hz: float) -> None:
        """Delayed samples catch up, and lost ones do not: compare the least delayed arrivals of successive spans."""
        if self._freshest and span[0][0] <= self._freshest[0]:
            return
        clock_hz = self._clock_hz or rate_hz
        freshest = _least_delayed(span, clock_hz)
        if self._freshest:
            elapsed_s = freshest[0] - self._freshest[0]
            missing = elapsed_s * clock_hz - (freshest[1] - self._freshest[1])
            if missing > (self._least_loss_s + 0.005 * elapsed_s) * clock_hz and self._clock_hz:
                self.lost += round(missing)
        if _is_steady(span, LOSSLESS_RATIO):
            self._clock_hz = rate_hz
        self._freshest = freshest


def too_slow(port: str, doing: str) -> SensorFault:
    fix = "Raise its output rate and its baud rate, and take any delay out of its program."
    return SensorFault(
        FaultKind.TOO_SLOW, f"{port}: too slow: the sensor {doing}, and vibmon needs {LEAST_RATE_HZ} or more. {fix}"
    )


def slope(points: Sequence[Point]) -> float:
    """Samples a second, from two or more points."""
    return linear_regression(*zip(*points, strict=True)).slope


def punctual_slope(points: Sequence[Point]) -> float:
    """The same between the least delayed points near each end, which bursts do not sway."""
    rate_hz, third_s = slope(points), (points[-1][0] - points[0][0]) / 3
    early = [point for point in points if point[0] <= points[0][0] + third_s]
    late = [point for point in points if point[0] >= points[-1][0] - third_s]
    for _ in range(3):
        rate_hz = slope([_least_delayed(early, rate_hz), _least_delayed(late, rate_hz)])
    return rate_hz


def _least_delayed(points: Sequence[Point], rate_hz: float) -> Point:
    return min(points, key=lambda point: point[0] - point[1] / rate_hz)


def _is_steady(span: list[Point], ratio: float) -> bool:
    edges = sorted({(len(span) - 1) * quarter // 4 for quarter in range(5)})
    rates = [slope(span[first : last + 1]) for first, last in pairwise(edges)]
    return max(rates) <= ratio * min(rates)
