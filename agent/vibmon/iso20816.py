"""The velocity zones of ISO 20816-3."""

from bisect import bisect

# The RMS velocities at which zones B, C and D begin.
ISO_ZONE_LIMITS_MM_S: dict[str, tuple[float, float, float]] = {
    "medium-rigid": (1.4, 2.8, 4.5),
    "medium-flexible": (2.3, 4.5, 7.1),
    "large-rigid": (2.3, 4.5, 7.1),
    "large-flexible": (3.5, 7.1, 11.0),
}


def iso_zone(velocity_mm_s: float | None, iso_class: str | None) -> str | None:
    """A to D, or None without a velocity or a class."""
    limits = ISO_ZONE_LIMITS_MM_S.get(iso_class or "")
    return "ABCD"[bisect(limits, velocity_mm_s)] if limits and velocity_mm_s is not None else None
