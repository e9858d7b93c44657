"""Queries over the stored waveforms."""

from dataclasses import dataclass, fields
from typing import Any

from vibmon.errors import VibmonError
from vibmon.store.database import Store
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.span import Span

_COLUMNS = ", ".join(field.name for field in fields(Waveform))
_ALWAYS = Span()


@dataclass(frozen=True)
class WaveformEntry:
    """A stored waveform without its samples."""

    id: int
    time: str
    sensor: str
    kind: WaveformKind
    rate_hz: float
    axes: int
    seconds: float
    speed_rpm: float | None
    mode: int | None
    model: int | None


def list_waveforms(
    store: Store, sensor: str, span: Span = _ALWAYS, kind: WaveformKind | None = None
) -> list[WaveformEntry]:
    """Oldest first."""
    rows = store.db.query(
        "SELECT id, time, sensor, kind, rate_hz, axes, length(samples) / 4 / axes / rate_hz AS seconds, speed_rpm, "
        "mode, model FROM waveforms WHERE sensor = :sensor AND time >= :since AND time < :until "
        "AND kind = coalesce(:kind, kind) ORDER BY time, id",
        vars(span) | {"sensor": sensor, "kind": kind},
    )
    return [WaveformEntry(**_typed(row)) for row in rows]


def load_waveform(store: Store, number: int) -> Waveform:
    """The waveform whose entry has that `id`."""
    for row in store.db.query(f"SELECT {_COLUMNS} FROM waveforms WHERE id = ?", [number if 0 < number < 2**63 else 0]):
        return Waveform(**_typed(row))
    raise VibmonError(f"There is no waveform {number}. `vibmon waveforms` lists those that are kept.")


def healthy_waveform(store: Store, waveform: Waveform | WaveformEntry) -> Waveform | None:
    """The baseline to compare `waveform` with: of its model or the last before it, at its speed or in its mode."""
    row = store.db.execute(
        "SELECT id FROM waveforms WHERE sensor = :sensor AND kind = :kind AND rate_hz = :rate_hz AND axes = :axes "
        "AND model <= coalesce(:model, model) "
        "ORDER BY model DESC, round(abs(speed_rpm / :speed_rpm - 1) * 10) NULLS LAST, mode IS :mode DESC, id DESC "
        "LIMIT 1",
        vars(waveform) | {"kind": WaveformKind.BASELINE},
    ).fetchone()
    return load_waveform(store, row[0]) if row else None


def _typed(row: dict[str, Any]) -> dict[str, Any]:
    return row | {"kind": WaveformKind(row["kind"])}
