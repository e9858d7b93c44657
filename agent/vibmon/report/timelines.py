"""The plots against time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from vibmon.config import Alerts
from vibmon.features.settings import AXIS_VELOCITY_DB, FeatureSettings
from vibmon.iso20816 import ISO_ZONE_LIMITS_MM_S
from vibmon.reading import ALARM_SEVERITY, AXIS_NAMES, FLAGGED, Event, EventKind, State, epoch_s
from vibmon.report.plot import AXIS_COLOURS, HEADROOM, Mark, Numbers, Plot, Scale, Series, from_zero
from vibmon.report.trend import POINTS, Trend
from vibmon.report.windows import Windows, columns

LEAST_SPAN_S = 5  # so that ticks fall on whole seconds
MARGIN = 1.015  # so that the newest is not lost in the frame
RARE_RI = 700
GAP_STEPS = 2.5  # rows further apart than this many usual steps are not joined
LINEAR_SEVERITY = 8  # above this the scale is logarithmic, so that the limits stay apart
ZONE_COLOURS = (State.OK, "blue", State.WARNING, State.ALARM)


def announced(event: Event) -> State | None:
    """The state that `event` is news of. Others, such as a sensor's return, only mention the state."""
    began_fault = event.kind == EventKind.SENSOR and event.state == State.SENSOR_FAULT
    return event.state if began_fault or event.kind in (EventKind.CONDITION, EventKind.WORSENED) else None


def time_scale(since_s: float, until_s: float, dated: bool = True) -> Scale:
    label = "Time (UTC)" if dated else "Time (h:min:s)"
    length_s = MARGIN * max(until_s - since_s, LEAST_SPAN_S)
    return Scale(label, since_s, since_s + length_s, "time" if dated else "offset")


class Timelines:
    """Each method leaves out the plots that there is no data for."""

    def __init__(self, trend: Trend, events: Sequence[Event], x: Scale, alerts: Alerts) -> None:
        self._x, self._alerts = x, alerts
        self._at_s, self._columns = _with_breaks(trend["at_s"], trend)
        self._marks = tuple(Mark("", epoch_s(one.time), announced(one) or "pale") for one in events if one.time)

    def verdicts(self) -> Iterator[Plot]:
        health = self._plot(
            "State and health",
            "The strip is the state, and the line the probability of being healthy. Upright lines are events.",
            Scale("Health", 0, 1),
            self._series("health_min", "worst", "pale"),
            self._series("health", "health"),
        )
        yield replace(health, states=tuple(self._states()))
        if self._has("severity"):
            scale = from_zero("Severity", self._columns["severity_max"], least=ALARM_SEVERITY)
            yield self._plot(
                "Severity",
                "Distance from healthy. It keeps rising after health has reached 0.",
                replace(scale, low=0.1, kind="log") if scale.high > LINEAR_SEVERITY else scale,
                self._series("severity_max", "worst", "pale"),
                self._series("severity", "mean"),
                levels=(Mark("warning", 1, State.WARNING), Mark("alarm", ALARM_SEVERITY, State.ALARM)),
            )

    def levels(self, blocks: Sequence[Windows], settings: FeatureSettings | None) -> Iterator[Plot]:
        if self._has("velocity_mm_s"):
            caption = "The worst axis while running, which a hand-held meter should confirm."
            yield self._velocity("Velocity", caption, self._series("velocity_mm_s", "worst axis"))
        if blocks and settings and (axes := settings.axes) > 1:
            has_room = self._x.high - self._x.low < POINTS * settings.window_s
            at_s, db = columns(blocks, lambda features: features[:, AXIS_VELOCITY_DB:][:, :axes], has_room)
            at_s, mm_s = _with_breaks(at_s, dict(zip(AXIS_NAMES, 10 ** (db.T / 20), strict=False)))
            series = (Series(name, at_s, mm_s[name], colour) for name, colour in zip(mm_s, AXIS_COLOURS, strict=False))
            yield self._velocity("Velocity for each axis", "From the stored samples of running.", *series)
        simple = {
            "rms_g": ("Acceleration", "g RMS", "Over all axes, without gravity."),
            "kurtosis": ("Kurtosis", "Kurtosis", "3 is plain noise. Impacts, as from a damaged bearing, raise it."),
            "speed_rpm": ("Speed", "rpm", "As given over MQTT, or found from the vibration."),
        }
        for column, (title, unit, caption) in simple.items():
            if self._has(column):
                yield self._plot(title, caption, from_zero(unit, self._columns[column]), self._series(column, title))

    def indexes(self) -> Iterator[Plot]:
        if not self._has("ri"):
            return
        yield self._plot(
            "Rarity",
            "How seldom such running was seen in learning.",
            Scale("Index", 0, 1000),
            self._series("ri", "RI, raw"),
            self._series("si", "SI, smoothed", "teal"),
            levels=(Mark("rare", RARE_RI, State.ALARM),),
        )
        yield self._plot(
            "Novelty",
            "How far outside all that was learned this running lies.",
            Scale("Index", 0, 1000),
            self._series("di", "DI, distance", "muted"),
            self._series("ni", "NI, raw"),
            self._series("ns", "NS, smoothed", "teal"),
        )
        captions = {
            "om": ("Operation", "A step in OM, the mean cluster ID, is a change of speed or load."),
            "fi": ("Frequency", "FI is 1000 for running of average frequency, and 0 for none that was learned."),
        }
        for column, (title, caption) in captions.items():
            name = column.upper()
            yield self._plot(title, caption, from_zero(name, self._columns[column]), self._series(column, name))

    def _velocity(self, title: str, caption: str, *series: Series) -> Plot:
        alerts, levels = self._alerts, list[Mark]()
        warning_mm_s = min(alerts.velocity_limits_mm_s)
        scale = from_zero("mm/s RMS", *(each.y for each in series), least=np.nan_to_num(warning_mm_s, posinf=0))
        if alerts.iso_class:
            limits = ISO_ZONE_LIMITS_MM_S[alerts.iso_class]
            zones = zip(
                "ABCD", pairwise([0, *limits, HEADROOM * max(limits[-1], scale.high)]), ZONE_COLOURS, strict=True
            )
            levels += [Mark(f"zone {zone}", low, colour, high) for zone, (low, high), colour in zones]
            caption += f" Zones of ISO 20816-3, {alerts.iso_class}."
        own = zip(FLAGGED, (alerts.warning_mm_s, alerts.alarm_mm_s), strict=True)
        levels += [Mark(state, mm_s, state) for state, mm_s in own if mm_s]
        return self._plot(title, caption, scale, *series, levels=tuple(levels))

    def _has(self, column: str) -> bool:
        return column in self._columns and bool(np.isfinite(self._columns[column]).any())

    def _series(self, column: str, label: str, colour: str = "blue") -> Series:
        return Series(label, self._at_s, self._columns[column], colour)

    def _plot(self, title: str, caption: str, y: Scale, *series: Series, levels: tuple[Mark, ...] = ()) -> Plot:
        return Plot(title, caption, self._x, y, series, self._marks, levels)

    def _states(self) -> Iterator[Mark]:
        """A row has its commonest state, unless it holds a warning or an alarm."""

        def state_of(row: int) -> State | None:
            counts = {state: self._columns[f"{state}_windows"][row] for state in State}
            if np.isnan(counts[State.OK]):
                return None
            return next((state for state in reversed(FLAGGED) if counts[state]), max(counts, key=counts.__getitem__))

        for state, run in groupby(range(len(self._at_s)), state_of):
            if state:
                rows = list(run)
                yield Mark(state.replace("_", " "), self._at_s[rows[0]], state, self._at_s[rows[-1] + 1])


def _with_breaks(at_s: Numbers, values: Trend) -> tuple[Numbers, Trend]:
    """With an empty row after each unbroken stretch, which ends its lines and its colours.

    A gap is judged by the steps on both sides of it, because older history is thinned.
    """
    steps = np.diff(at_s) if len(at_s) > 1 else np.ones(1)
    around = np.pad(steps, 2, "reflect")
    usual = np.maximum(np.median(steps), np.median([around[:-4], around[1:-3], around[3:-1], around[4:]], axis=0))
    usual = np.append(usual, usual[-1])[: len(at_s)]
    ends = np.flatnonzero(np.diff(at_s, append=np.inf) > GAP_STEPS * usual)
    broken = {name: np.insert(column, ends + 1, np.nan) for name, column in values.items()}
    return np.insert(at_s, ends + 1, at_s[ends] + usual[ends]), broken
