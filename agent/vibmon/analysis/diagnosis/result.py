"""What a diagnosis found, as numbers and in words."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, Self

from vibmon.analysis.diagnosis.defects import PART_NAMES, Defect, Part, Sign
from vibmon.analysis.diagnosis.envelope import Envelope
from vibmon.analysis.diagnosis.shaft import Gear, Harmonics, Pattern
from vibmon.analysis.diagnosis.speed import ORDERS, Basis, Speed
from vibmon.config import IsoClass
from vibmon.iso20816 import iso_zone

ZONE_MEANINGS = {
    "A": "as good as new",
    "B": "fit for long-term running",
    "C": "not fit for long-term running",
    "D": "rough enough to do damage",
}
STRICTEST_CLASS = "medium-rigid"  # its limits grade a shaft's pattern, and the urgency, where no class is given
DEADLINES = {"A": "within a month", "B": "within a month", "C": "within a week", "D": "as soon as it can be stopped"}
SHAFT_REMEDIES = {
    Pattern.IMBALANCE: "clean the rotor, look for lost or bent parts and balance it",
    Pattern.MISALIGNMENT: "check the coupling and realign the shafts",
    Pattern.LOOSENESS: "tighten the feet and housings and check the bearing fits",
}


@dataclass(frozen=True)
class Finding:
    """What an event carries of a diagnosis."""

    words: str
    advice: str
    bearing_damage: bool


@dataclass(frozen=True)
class Marker:
    """A frequency to mark on a spectrum."""

    label: str
    hz: float
    kind: Literal["order", "defect", "gear"]
    named: bool = False


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """A part that could not be examined is None or absent, and `limits` says why."""

    duration_s: float
    rate_hz: float
    iso_class: IsoClass | None
    velocity_mm_s: float | None = None
    speed: Speed | None = None  # None unless it is measured or can be assumed
    drift_rpm: tuple[float, float] | None = None  # the least and most speed, where order tracking was needed
    baseline_rpm: float | None = None  # of the healthy waveform, if one was used
    harmonics: Harmonics | None = None
    gear: Gear | None = None
    defects: tuple[Defect, ...] = ()  # strongest first
    limits: tuple[str, ...] = ()

    def noting(self, limit: str) -> Self:
        return replace(self, limits=(*self.limits, limit))

    @property
    def damage(self) -> Defect | None:
        return next((defect for defect in self.defects if defect.named), None)

    @property
    def bearing_damage(self) -> bool:
        return self.damage is not None

    @property
    def bearing_fault(self) -> Part | Literal["none"]:
        return (self.damage and self.damage.part) or "none"

    @property
    def shaft_fault(self) -> Pattern | Literal["none"]:
        """Every shaft has some pattern. It is a fault once it has grown, or with no baseline, from zone C."""
        return self._pattern_from_zone("A" if self.harmonics and self.harmonics.rise else "C") or "none"

    def _pattern_from_zone(self, zone: str) -> Pattern | None:
        shaft = self.harmonics
        return shaft.pattern if shaft and self._zone(shaft.pattern_mm_s) >= zone else None

    def _zone(self, mm_s: float) -> str:
        return str(iso_zone(mm_s, self.iso_class or STRICTEST_CLASS))

    @property
    def rpm(self) -> float | None:
        return 60 * self.speed.hz if self.speed else None

    @property
    def iso_zone(self) -> str | None:
        return iso_zone(self.velocity_mm_s, self.iso_class)

    @property
    def envelope(self) -> Envelope | None:
        """The band that holds the strongest evidence."""
        return self.defects[0].envelope if self.defects else None

    @property
    def markers(self) -> tuple[Marker, ...]:
        if not self.speed:
            return ()
        marks = [Marker(f"{order}×", order * self.speed.hz, "order") for order in ORDERS.tolist()]
        for one in self.defects:
            if one.part or one.named:
                marks.append(Marker(one.name, one.hz if one.named else one.expected_hz, "defect", one.named))
        if self.gear:
            marks.append(Marker("gear mesh", self.gear.mesh_hz, "gear", self.gear.damaged))
        return tuple(marks)

    @property
    def told(self) -> Finding | None:
        """The faults named, or failing that the one suspected, with what to do about them."""
        if faults := self._faults():
            words, remedies = zip(*faults, strict=True)
            zone = self._zone(self.velocity_mm_s or 0)
            if self.bearing_fault in (Part.BALL, Part.CAGE):  # these fail sooner than a race does
                zone = max(zone, "C")
            advice = f"{'; '.join(remedies)}, {DEADLINES[zone]}."
            return Finding("; ".join(words), advice[0].upper() + advice[1:], self.bearing_damage)
        if self.defects and (first := self.defects[0]).sign is Sign.POSSIBLE:
            words_ = f"possibly an early bearing defect (faint impacts at {first.hz:.1f} Hz)"
            return Finding(words_, "Check the bearing's lubrication, and diagnose again in a week.", False)
        if self.harmonics and (pattern := self._pattern_from_zone("B")):
            advice = f"At the next planned stop, {SHAFT_REMEDIES[pattern]}."
            return Finding(f"possibly mild {pattern} ({self.harmonics.pattern_mm_s:.1f} mm/s)", advice, False)
        return None

    @property
    def names_fault(self) -> bool:
        """As against suspecting one."""
        return bool(self._faults())

    def _faults(self) -> list[tuple[str, str]]:
        faults = []
        if one := self.damage:
            race = one.likelier_race and f"{one.order:.2f}× shaft speed, likelier the {PART_NAMES[one.likelier_race]}"
            where = f"{race or one.name}, " if race or one.part else "impacts at "
            assumed = f", if the shaft turns at {self.rpm:.0f} rpm" if self.speed and not self._speed_measured else ""
            faults.append((f"bearing defect ({where}{one.hz:.1f} Hz{assumed})", "replace the bearing"))
        if (shaft := self.harmonics) and (pattern := self.shaft_fault) != "none":
            rise = f", {shaft.rise:.1f} times the baseline" if shaft.rise else ""
            faults.append((f"{pattern} ({shaft.pattern_mm_s:.2g} mm/s{rise})", SHAFT_REMEDIES[pattern]))
        if self.gear and self.gear.damaged:
            words = f"gear damage (sidebands around {self.gear.mesh_hz:.0f} Hz)"
            faults.append((words, "inspect the gear's teeth and the oil"))
        return faults

    @property
    def _speed_measured(self) -> bool:
        return bool(self.speed and self.speed.basis is Basis.MEASURED)

    @property
    def finding(self) -> str | None:
        return told.words if (told := self.told) else None

    @property
    def advice(self) -> str | None:
        if told := self.told:
            return told.advice
        if (zone := self.iso_zone) in ("C", "D"):
            return f"Have the machine inspected {DEADLINES[zone]}."
        if self.defects and self.defects[0].rival:
            return "Listen to the bearing, and diagnose again in a week against a healthy baseline."
        return None

    @property
    def summary(self) -> str:
        examined = [one.name for one in sorted(self.defects, key=lambda one: -one.expected_hz)]
        examined += [name for name, part in (("shaft", self.harmonics), ("gear", self.gear)) if part]
        sentences = [f"Found: {self.finding}."] if self.finding else []
        if self.defects and (first := self.defects[0]).rival:
            sentences.append(f"Impacts at {first.hz:.1f} Hz fit the {first.name}, but also {first.rival}.")
        if not self.speed:
            sentences.append(self.limits[-1] if self.finding else f"Cannot tell. {self.limits[-1]}")
        elif not sentences:
            sentences.append(f"No {'new ' if self.baseline_rpm else ''}fault found in: {', '.join(examined)}.")
            sentences += ["Not everything could be checked."] if self.limits else []
        if (zone := self.iso_zone) in ("C", "D"):
            sentences.append(f"Vibration is in zone {zone}: {ZONE_MEANINGS[zone]}.")
        return " ".join([*sentences, self.advice] if self.advice else sentences)

    @property
    def evidence(self) -> tuple[str, ...]:
        lines = [_defect_words(defect, not place, bool(self.speed)) for place, defect in enumerate(self.defects)]
        if shaft := self.harmonics:
            lines.append(f"Shaft orders in mm/s: {_order_words(shaft.orders_mm_s)}.")
            if shaft.baseline_mm_s:
                lines.append(f"In the baseline, at {self.baseline_rpm:.0f} rpm: {_order_words(shaft.baseline_mm_s)}.")
            elif shaft.pattern and not self._pattern_from_zone("B"):
                lines[-1] += f" That is the shape of {shaft.pattern}, at a harmless level."
        if self.gear:
            lines.append(
                f"Gear mesh: {self.gear.mesh_g:.3g} g at {self.gear.mesh_hz:.1f} Hz; "
                f"{self.gear.sidebands} of 6 sidebands show, adding up to {self.gear.sidebands_g:.3g} g."
            )
        if self._speed_measured:
            drift = self.drift_rpm and " on average, tracked between {:.0f} and {:.0f}".format(*self.drift_rpm)
            lines.append(f"Shaft speed: {self.rpm:.1f} rpm{drift or ''}.")
        if self.velocity_mm_s is not None:
            zone = self.iso_zone
            grade = f", ISO 20816-3 zone {zone} for {self.iso_class}: {ZONE_MEANINGS[zone]}" if zone else ""
            lines.append(f"Velocity: {self.velocity_mm_s:.2f} mm/s RMS on the worst axis{grade}.")
        return tuple(lines)

    def record(self) -> dict[str, Any]:
        """For JSON: everything but the spectra."""
        plain = ["summary", "finding", "advice", "bearing_damage", "bearing_fault", "shaft_fault", "rpm"]
        plain += ["drift_rpm", "baseline_rpm", "velocity_mm_s", "iso_zone", "duration_s"]
        return {name: getattr(self, name) for name in plain} | {
            "bearing_order": self.damage.order if self.damage and self.speed else None,
            "likelier_race": self.damage and self.damage.likelier_race,
            "rpm_measured": self._speed_measured,
            "bearing": [_defect_record(defect) for defect in self.defects],
            "shaft": self.harmonics and asdict(self.harmonics),
            "gear": self.gear and asdict(self.gear),
            "evidence": self.evidence,
            "limits": self.limits,
        }


def _order_words(orders_mm_s: tuple[float, ...]) -> str:
    return ", ".join(f"{n}× {mm_s:.2f}" for n, mm_s in enumerate(orders_mm_s, 1) if mm_s) or "none above the noise"


def _defect_words(defect: Defect, strongest: bool, speed_known: bool) -> str:
    name, band = defect.name.capitalize(), defect.envelope
    if defect.sign is Sign.ABSENT:
        return f"{name}: no impacts {f'near {defect.expected_hz:.1f} Hz' if defect.part else 'at any likely order'}."
    if defect.sign is Sign.FAINT:
        return f"{name}: lines at {defect.hz:.1f} Hz, {defect.depth:.0%} deep, but no sign of a defect."
    if defect.sign is Sign.OLD:
        return f"{name}: impacts at {defect.hz:.1f} Hz, {defect.depth:.0%} deep, which the baseline has too."
    if not strongest:
        return f"{name}: weaker lines at {defect.hz:.1f} Hz, which the impacts above may also make."
    where = f" (expected {defect.expected_hz:.1f})" if defect.part else f" ({defect.order:.2f}× shaft speed)"
    return (
        f"{name}: impacts at {defect.hz:.1f} Hz{where if speed_known else ''} modulate "
        f"{band.low_hz:.0f}–{band.high_hz:.0f} Hz on {band.axis} by {defect.depth:.0%}; "
        f"their harmonics stand {', '.join(f'{db:.0f}' for db in defect.harmonics_db)} dB over the noise."
    )


def _defect_record(defect: Defect) -> dict[str, Any]:
    record = vars(defect).copy()
    band = record.pop("envelope")
    return record | {"axis": band.axis, "low_hz": band.low_hz, "high_hz": band.high_hz}
