"""A bearing's parts, their defect frequencies, and the evidence for a defect."""

from dataclasses import dataclass
from enum import StrEnum
from math import cos, radians

import numpy as np

from vibmon.analysis.diagnosis.envelope import Envelope
from vibmon.config import Machine

SLIP_PENALTY_DB = 50  # for each unit of slip: settles which of two parts owns a line that both can reach


class Part(StrEnum):
    OUTER_RACE = "outer_race"
    INNER_RACE = "inner_race"
    BALL = "ball"
    CAGE = "cage"


PART_NAMES = {
    Part.OUTER_RACE: "outer race",
    Part.INNER_RACE: "inner race",
    Part.BALL: "rolling element",
    Part.CAGE: "cage",
}


class Sign(StrEnum):
    ABSENT = "absent"
    FAINT = "faint"  # real lines, but no deeper than a sound bearing's may be
    OLD = "old"  # deeper, but the healthy waveform has them too
    POSSIBLE = "possible"  # deeper, but short of clear
    AMBIGUOUS = "ambiguous"  # deep lines that something else could make
    CLEAR = "clear"


# Ambiguous lines rank with clear ones, so that their sidebands are never named in their place.
_GRADES = {Sign.ABSENT: 0, Sign.FAINT: 1, Sign.OLD: 2, Sign.POSSIBLE: 3, Sign.AMBIGUOUS: 4, Sign.CLEAR: 4}


@dataclass(frozen=True, kw_only=True)
class Defect:
    """The best evidence for a defect on one part; or, where `part` is None, at any order that a bearing may have."""

    part: Part | None
    expected_hz: float
    hz: float
    order: float
    harmonics_db: tuple[float, ...]  # over the envelope's noise floor
    depth: float
    sign: Sign
    envelope: Envelope
    rival: str | None = None  # what else could make ambiguous lines
    likelier_race: Part | None = None  # where the part is not known
    named: bool = False  # whether this is the damage that the diagnosis names

    @property
    def name(self) -> str:
        return PART_NAMES[self.part] if self.part else "bearing"

    @property
    def rank(self) -> tuple[int, bool, float]:
        if not self.part:  # an inner race's sidebands may stand higher over the noise than it does, but never deeper
            return _GRADES[self.sign], self.sign is Sign.CLEAR, self.depth
        strength_db = float(np.mean(self.harmonics_db)) - SLIP_PENALTY_DB * abs(self.hz / self.expected_hz - 1)
        return _GRADES[self.sign], self.part is not Part.CAGE, strength_db  # the cage also modulates other impacts


def defect_orders(machine: Machine) -> dict[Part, float]:
    """Impacts for each turn of the shaft, for each part that `machine` describes."""
    bpfo, bpfi, bsf, ftf = machine.bpfo, machine.bpfi, machine.bsf, machine.ftf
    if machine.balls and machine.ball_diameter_mm and machine.pitch_diameter_mm:
        size = machine.ball_diameter_mm / machine.pitch_diameter_mm
        r = size * cos(radians(machine.contact_angle_deg))
        bpfo, bpfi = bpfo or machine.balls * (1 - r) / 2, bpfi or machine.balls * (1 + r) / 2
        bsf, ftf = bsf or (1 - r * r) / (2 * size), ftf or (1 - r) / 2
    # A ball's defect strikes both races in each spin.
    orders = {Part.OUTER_RACE: bpfo, Part.INNER_RACE: bpfi, Part.BALL: bsf and 2 * bsf, Part.CAGE: ftf}
    return {part: order for part, order in orders.items() if order}
