"""What a pipeline must keep through a restart. It is stored as JSON, so a new field needs a default."""

from dataclasses import dataclass, field

from vibmon.monitor.decide import Condition, VelocityLimits
from vibmon.monitor.mounting import Mounting
from vibmon.monitor.reminders import FlapDamping, Timer


@dataclass(frozen=True)
class Memory:
    condition: Condition = field(default_factory=Condition)
    trouble: FlapDamping = field(default_factory=FlapDamping)
    stop: Timer = field(default_factory=Timer)
    unfamiliar: Timer = field(default_factory=Timer)
    mounting: Mounting = field(default_factory=Mounting)
    velocity: VelocityLimits = field(default_factory=VelocityLimits)
    clusterer: list[float] | None = None
