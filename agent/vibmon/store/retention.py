"""What is pruned, and in which order.

Age is measured by how much was stored since, never by the clock, so a clock that jumps deletes nothing.
Events, models, and the waveforms of alarms and of each sensor's last baselines are never pruned.
"""

from vibmon.store.database import Store
from vibmon.store.records import WaveformKind
from vibmon.store.rollups import PERIOD_S, period_end

# (age in blocks, one in how many is kept from then on). 5,400 blocks are a day of running with 1 s windows.
BLOCK_THINNING = ((5400, 8), (30 * 5400, 128))
THIN_EVERY = 256  # blocks; thinning in batches rewrites fewer pages
LAST_PERIODS = 6  # the size cap takes the last hour of readings only after everything else
ROWS_A_STEP = 200
PAGES_A_STEP = 4000
DENSE_DAILIES = 31  # of a sensor's daily waveforms; one in `DAILY_ONE_IN` of the older ones is kept
DAILY_ONE_IN = 7
BASELINE_MODELS = 3  # the last models whose healthy waveforms are spared, for a rollback

_SPARE_WAVEFORM = f"""kind IN ('{WaveformKind.DAILY}', '{WaveformKind.ASKED}')
    OR kind = '{WaveformKind.BASELINE}' AND model NOT IN (
        SELECT model FROM waveforms AS own WHERE own.sensor = waveforms.sensor AND own.kind = waveforms.kind
        GROUP BY model ORDER BY max(id) DESC LIMIT {BASELINE_MODELS}
    )"""


def size_mb(store: Store) -> float:
    """The size of the database's file."""
    return _pragma(store, "page_count") * _pragma(store, "page_size") / 1e6


def thin_blocks(store: Store, sensor: str, serial: int) -> None:
    """Thin the blocks that have come of age, now that number `serial` is stored."""
    if serial % THIN_EVERY == 0:
        for age, one_in in BLOCK_THINNING:
            store.db.execute(
                "DELETE FROM blocks WHERE sensor = ? AND serial BETWEEN ? AND ? AND serial % ?",
                [sensor, serial - age - 2 * THIN_EVERY, serial - age, one_in],
            )


def thin_dailies(store: Store, sensor: str) -> None:
    """Thin the daily waveform that has come of age, now that a new one is stored."""
    aged = store.db.execute(
        "SELECT id, julianday(time) FROM waveforms WHERE sensor = ? AND kind = ? ORDER BY id DESC LIMIT 2 OFFSET ?",
        [sensor, WaveformKind.DAILY, DENSE_DAILIES],
    ).fetchall()
    if len(aged) == 2 and round(abs(aged[0][1] - aged[1][1])) < DAILY_ONE_IN:
        store.db.execute("DELETE FROM waveforms WHERE id = ?", [aged[0][0]])


def prune(store: Store, whole_days: float, max_mb: float) -> bool:
    """Take one short step towards the limits, and say whether there was one to take."""
    (periods,) = store.db.execute("SELECT count(DISTINCT time) FROM rollups WHERE whole").fetchone()
    if periods > whole_days * 86_400 / PERIOD_S:
        return _drop_period(store)
    if size_mb(store) <= max_mb:
        return False
    if free := _pragma(store, "freelist_count"):
        for _ in range(min(free, PAGES_A_STEP)):  # Python steps a statement without rows only once
            store.db.execute("PRAGMA incremental_vacuum(1)")
        return True
    return _make_room(store, periods, max_mb)


def _make_room(store: Store, periods: int, max_mb: float) -> bool:
    """Blocks and spare waveforms may each fill a quarter of the cap, and readings give way. Roll-ups go last."""
    (block_mb,) = store.db.execute(
        "SELECT count(*) * (SELECT length(features) FROM blocks ORDER BY id DESC LIMIT 1) / 1e6 FROM blocks"
    ).fetchone()
    if (block_mb or 0) > max_mb / 4:
        return _drop_oldest(store, "blocks", "TRUE")
    (spare_mb,) = store.db.execute(
        f"SELECT total(length(samples)) / 1e6 FROM waveforms WHERE {_SPARE_WAVEFORM}"
    ).fetchone()
    if spare_mb > max_mb / 4 or (spare_mb and periods <= LAST_PERIODS):
        return _drop_oldest(store, "waveforms", _SPARE_WAVEFORM, rows=1)
    if periods > LAST_PERIODS:
        return _drop_period(store)
    return _drop_oldest(store, "rollups", "NOT whole") or _drop_period(store) or _drop_oldest(store, "blocks", "TRUE")


def _drop_period(store: Store) -> bool:
    """Drop the readings of the period that was rolled up first, and count those that never reached the broker."""
    oldest = store.db.execute(
        "SELECT time FROM rollups WHERE id = (SELECT min(id) FROM rollups INDEXED BY rollups_whole WHERE whole)"
    ).fetchone()
    if not oldest:
        return False
    period = [oldest[0], period_end(oldest[0])]
    (unsent,) = store.db.execute(
        "SELECT count(*) FROM readings WHERE unsent AND time >= ? AND time < ?", period
    ).fetchone()
    store.count("dropped_unsent", unsent)
    store.db.execute("DELETE FROM readings WHERE time >= ? AND time < ?", period)
    store.db.execute("UPDATE rollups SET whole = 0 WHERE whole AND time = ?", oldest)
    return True


def _drop_oldest(store: Store, table: str, condition: str, rows: int = ROWS_A_STEP) -> bool:
    oldest = f"SELECT id FROM {table} WHERE {condition} ORDER BY id LIMIT {rows}"
    return store.db.execute(f"DELETE FROM {table} WHERE id IN ({oldest})").rowcount > 0


def _pragma(store: Store, name: str) -> int:
    return int(store.db.execute(f"PRAGMA {name}").fetchone()[0])
