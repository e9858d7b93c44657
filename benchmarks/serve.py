"""Time and memory of `vibmon serve`, with 32 sensors and a year of history.

    python benchmarks/serve.py

One pump's time-lapse is spread to a roll-up every ten minutes and a reading every second of the last five hours, and
copied to the other sensors, but for its waveforms. Times are from the request to the whole answer.
Exits 0 when the goals are met.
"""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from inspection import time_lapse, train
from running import cpu_s, memory_mib
from serving import serving
from vibmon.store.database import NODE, open_store

SENSORS = [f"pump {number}" for number in range(32)]
YEAR_S, WHOLE_S = 365 * 86_400, 5 * 3600
MAX_ANSWER_S, MAX_IDLE_MIB = 0.5, 100
TRIES = 3


def spread(folder: Path) -> None:
    config = folder.with_suffix(".toml")
    config.write_text("".join(config.read_text().replace(SENSORS[0], name) for name in SENSORS))
    with open_store(folder) as store, store.db.conn:
        store.db.execute("PRAGMA journal_mode = OFF")
        store.db.execute("PRAGMA cache_size = -200000")
        store.db.execute("BEGIN")
        store.set_state(NODE, "sensors", SENSORS)
        db, end_s = store.db, int(time.time()) // 600 * 600
        db.execute(
            "CREATE TEMP TABLE names AS SELECT value AS name FROM json_each(?)", [str(SENSORS).replace("'", '"')]
        )
        for table, length_s, step_s in ("rollups", YEAR_S, 600), ("readings", WHOLE_S, 1):
            db.execute(f"CREATE TEMP TABLE few_{table} AS SELECT * FROM {table} ORDER BY time")
            db.execute(f"DELETE FROM {table}")
            columns = [name for name in db[table].columns_dict if name not in ("id", "time", "sensor", "whole")]
            whole = ("whole,", f"at >= {end_s - WHOLE_S},") if table == "rollups" else ("", "")
            db.execute(
                f"""WITH RECURSIVE clock(at) AS (
                    SELECT :first UNION ALL SELECT at + :step FROM clock WHERE at + :step < :end
                )
                INSERT INTO {table} (time, sensor, {whole[0]} {", ".join(columns)})
                SELECT strftime('%Y-%m-%dT%H:%M:%fZ', at, 'unixepoch'), name, {whole[1]} {", ".join(columns)}
                FROM clock CROSS JOIN few_{table} AS few CROSS JOIN names
                WHERE few.rowid = 1 + (at - :end + {YEAR_S}) * (SELECT count(*) FROM few_{table}) / {YEAR_S}""",
                {"first": end_s - length_s, "step": step_s, "end": end_s},
            )
        for table in ("blocks", "events", "state"):
            columns = [name for name in db[table].columns_dict if name not in ("id", "sensor")]
            db.execute(
                f"INSERT INTO {table} (sensor, {', '.join(columns)}) SELECT names.name, "
                f"{', '.join(f'own.{name}' for name in columns)} FROM {table} AS own, names "
                "WHERE sensor = ?1 AND names.name != ?1 ORDER BY own.rowid",
                SENSORS[:1],
            )


def measure(folder: Path) -> bool:
    slowest_s, sensor = 0.0, f"sensor={SENSORS[0]}"
    with serving("--data-dir", folder) as api:
        pid, newest = api.process.pid, api.get(f"/api/waveforms?{sensor}").json()[0]["id"]
        trends = [f"trends?{sensor}&length_s={length_s}" for length_s in (YEAR_S, 30 * 86_400, 86_400, 4 * 3600, 3600)]
        others = [f"{name}?{sensor}" for name in ("events", "waveforms", "waterfall")]
        for path in ("overview", *trends, *others, f"waveform?id={newest}"):
            before_s, answers = cpu_s(pid), [api.get(f"/api/{path}").raise_for_status() for _ in range(TRIES)]
            wall_s = max(answer.elapsed.total_seconds() for answer in answers)
            used_s, size_kb = (cpu_s(pid) - before_s) / TRIES, len(answers[0].content) / 1e3
            print(f"{path:45} slowest {wall_s:.2f} s, CPU {used_s:.2f} s, {size_kb:,.0f} kB")
            slowest_s = max(slowest_s, wall_s)
        api.get(f"/api/report?{sensor}").raise_for_status()
        print(
            f"idle after all of that and a report: {memory_mib(pid):.0f} MiB; peak {memory_mib(pid, 'VmHWM'):.0f} MiB"
        )
        return slowest_s < MAX_ANSWER_S and memory_mib(pid) < MAX_IDLE_MIB


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        time_lapse(site := Path(scratch, "site"), train(Path(scratch), 1.0), SENSORS[:1], 365, 10_000, wear=0.3)
        spread(site)
        sys.exit(not measure(site))
