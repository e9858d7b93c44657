"""The plots that an analyst makes of a waveform."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from vibmon.analysis.diagnosis import Diagnosis, velocity_spectrum
from vibmon.analysis.outlook import diagnose_stored, waveform_samples
from vibmon.config import SensorConfig
from vibmon.reading import AXIS_NAMES, State
from vibmon.report.plot import Mark, Numbers, Plot, Scale, Series, around, from_zero
from vibmon.store.database import Store
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.waveforms import WaveformEntry, healthy_waveform, load_waveform
from vibmon.thinning import thin

SHOWN_ORDERS = 12.5  # of the shaft, at first sight: they hold imbalance, looseness and the bearing's own frequencies
SHOWN_TURNS, SHOWN_S = 10, 0.5  # of the time waveform at first sight, with and without a known speed
MOST_SAMPLES = 32_768  # that can be zoomed out to
HARMONICS = 4  # of each defect, on the envelope spectrum
WATERFALL_ROWS, WATERFALL_S = 16, 4  # each row is of the last seconds of a waveform, in frames of one second
ROW_SPACING = 0.3  # of the highest line
DEFECT_COLOURS = ("violet", "teal", State.UNFAMILIAR, State.LEARNING)


@dataclass(frozen=True)
class DiagnosedWaveform:
    samples: Numbers  # (samples, axes) in g
    rate_hz: float
    diagnosis: Diagnosis
    healthy: Numbers | None = None  # likewise, at the same rate

    @classmethod
    def stored(cls, store: Store, waveform: Waveform, sensor: SensorConfig) -> Self:
        healthy = None if waveform.kind is WaveformKind.BASELINE else healthy_waveform(store, waveform)
        diagnosis = diagnose_stored(store, waveform, sensor)
        behind = waveform_samples(healthy) if healthy else None
        return cls(waveform_samples(waveform), waveform.rate_hz, diagnosis, behind)

    @cached_property
    def worst_axis(self) -> int:
        """The one with a named defect's impacts, or else with the most velocity."""
        if (defects := self.diagnosis.defects) and defects[0].named:
            return AXIS_NAMES.index(defects[0].envelope.axis)
        return int(velocity_spectrum(self.samples, self.rate_hz, 1).axis_velocity_mm_s(self.diagnosis.rpm).argmax())

    @property
    def _shaft_hz(self) -> float | None:
        return self.diagnosis.rpm and self.diagnosis.rpm / 60

    def plots(self, axis: int) -> Iterator[Plot]:
        yield self._velocity(axis)
        yield self._in_time(axis)
        if self.diagnosis.defects:
            yield self._envelope()

    def _velocity(self, axis: int) -> Plot:
        drawn = (("healthy", self.healthy, "pale"), ("this waveform", self.samples, "blue"))
        series = [
            Series(label, spectrum.hz, spectrum.mm_s[0], colour, "broad" if colour == "pale" else "line")
            for label, samples, colour in drawn
            if samples is not None and (spectrum := velocity_spectrum(samples[:, [axis]], self.rate_hz))
        ]
        markers = sorted(self.diagnosis.markers, key=lambda marker: (not marker.named, marker.kind == "order"))
        marks = tuple(
            Mark(one.label, one.hz, State.ALARM if one.named else "muted" if one.kind == "order" else "violet")
            for one in markers
        )
        top_hz = max([SHOWN_ORDERS * (self._shaft_hz or np.inf), *(1.1 * marker.hz for marker in markers)])
        marked = " Upright lines are shaft orders and defect frequencies." if marks else " The shaft speed is unknown."
        return Plot(
            "Velocity spectrum",
            f"The {AXIS_NAMES[axis]} axis.{marked}",
            Scale("Frequency (Hz)", 0, min(top_hz, series[-1].x[-1]), "frequency"),
            from_zero("mm/s RMS", *(each.y for each in series)),
            tuple(series),
            marks,
            shaft_hz=self._shaft_hz,
        )

    def _in_time(self, axis: int) -> Plot:
        g = self.samples[-MOST_SAMPLES:, axis]
        at_s, g = np.arange(len(g)) / self.rate_hz, g - np.nanmean(g)
        shown_s = min(SHOWN_TURNS / self._shaft_hz if self._shaft_hz else SHOWN_S, at_s[-1])
        return Plot(
            "Time waveform",
            f"The {AXIS_NAMES[axis]} axis, without gravity. Evenly spaced bursts are impacts.",
            Scale("Time (s)", at_s[-1] - shown_s, at_s[-1]),
            around("Acceleration (g)", g),
            (Series("g", at_s, g),),
        )

    def _envelope(self) -> Plot:
        """Of the band with the strongest evidence, with where each part's impacts would show."""
        defects = self.diagnosis.defects
        band = defects[0].envelope
        marks = tuple(
            Mark(defect.name if harmonic == 1 else "", harmonic * defect.hz, State.ALARM if defect.named else colour)
            for defect, colour in zip(defects, DEFECT_COLOURS, strict=False)
            for harmonic in range(1, HARMONICS + 1)
            if defect.part or defect.named
        )
        top_hz = min((HARMONICS + 0.5) * max(defect.hz for defect in defects), band.hz[-1])
        return Plot(
            "Envelope spectrum",
            f"Impacts in {band.low_hz:.0f}–{band.high_hz:.0f} Hz on the {band.axis} axis."
            + (" Upright lines show where each part of the bearing would strike." if marks else ""),
            Scale("Impact frequency (Hz)", 0, top_hz, "frequency"),
            from_zero("dB over noise", band.db, least=15),
            (Series("dB", band.hz, band.db.clip(0)),),
            marks,
            shaft_hz=self._shaft_hz,
        )


def waterfall(store: Store, entries: Sequence[WaveformEntry], axis: int, rpm: float | None) -> Iterator[Plot]:
    """Of the daily waveforms among `entries`, if there are several. `rpm` is the nominal speed."""
    daily = thin([one for one in entries if one.kind is WaveformKind.DAILY and one.axes > axis], WATERFALL_ROWS)
    if len(daily) < 2:
        return
    ends = (waveform_samples(load_waveform(store, one.id))[-round(WATERFALL_S * one.rate_hz) :] for one in daily)
    spectra = [velocity_spectrum(end[:, [axis]], one.rate_hz, 1) for one, end in zip(daily, ends, strict=True)]
    step = ROW_SPACING * max(float(spectrum.mm_s.max()) for spectrum in spectra) or 1
    series = tuple(
        Series("", spectrum.hz, row * step + spectrum.mm_s[0], "blue" if row == len(daily) - 1 else "muted")
        for row, spectrum in enumerate(spectra)
    )
    dates = tuple((row * step, daily[row].time[:10]) for row in range(len(daily) - 1, -1, -(1 + len(daily) // 6)))
    yield Plot(
        "Waterfall",
        f"Daily velocity spectra of the {AXIS_NAMES[axis]} axis, newest on top, {step:.2g} mm/s apart.",
        Scale("Frequency (Hz)", 0, min(SHOWN_ORDERS * (rpm or np.inf) / 60, spectra[-1].hz[-1]), "frequency"),
        Scale("", 0, from_zero("", *(each.y for each in series)).high / 1.1, ticks=dates),
        series,
    )
