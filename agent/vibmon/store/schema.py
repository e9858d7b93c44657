"""The database's tables and views. A released migration is never edited: a change is a new one."""

from sqlite_utils import Database, Migrations

migrations = Migrations("vibmon")

_FIRST_SCHEMA = """
CREATE TABLE readings (
    time TEXT NOT NULL,
    sensor TEXT NOT NULL,
    state TEXT NOT NULL,
    state_code INTEGER NOT NULL,
    condition TEXT,
    health REAL,
    health_signal REAL,
    health_residual REAL,
    severity REAL,
    mode INTEGER,
    cluster_id INTEGER,
    om REAL,
    ri INTEGER,
    si INTEGER,
    fi INTEGER,
    di INTEGER,
    ni INTEGER,
    ns INTEGER,
    rms_g REAL,
    peak_g REAL,
    kurtosis REAL,
    velocity_mm_s REAL,
    model INTEGER,
    provisional INTEGER NOT NULL,
    maintenance INTEGER NOT NULL,
    clock_unset INTEGER NOT NULL,
    unsent INTEGER NOT NULL DEFAULT 0, -- due at the broker, and not yet acknowledged
    PRIMARY KEY (time, sensor)
) STRICT;
CREATE INDEX readings_unsent ON readings (unsent) WHERE unsent = 1;

CREATE TABLE rollups ( -- ten minutes of one sensor's readings; means leave out stops, sensor faults and maintenance
    id INTEGER PRIMARY KEY, -- rises in the order of writing, whatever the clock did
    time TEXT NOT NULL,
    sensor TEXT NOT NULL,
    whole INTEGER NOT NULL DEFAULT 1, -- its readings are still stored
    windows INTEGER NOT NULL,
    running_windows INTEGER NOT NULL,
    learning_windows INTEGER NOT NULL,
    stopped_windows INTEGER NOT NULL,
    ok_windows INTEGER NOT NULL,
    unfamiliar_windows INTEGER NOT NULL,
    warning_windows INTEGER NOT NULL,
    alarm_windows INTEGER NOT NULL,
    sensor_fault_windows INTEGER NOT NULL,
    health REAL,
    health_signal REAL,
    health_residual REAL,
    severity REAL,
    om REAL,
    ri REAL,
    si REAL,
    fi REAL,
    di REAL,
    ni REAL,
    ns REAL,
    rms_g REAL,
    kurtosis REAL,
    velocity_mm_s REAL,
    health_min REAL,
    severity_max REAL,
    peak_g REAL,
    model INTEGER
) STRICT;
CREATE INDEX rollups_time ON rollups (sensor, time);
CREATE UNIQUE INDEX rollups_whole ON rollups (time, sensor) WHERE whole;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    sensor TEXT NOT NULL, -- empty when it concerns the whole node
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    bands TEXT NOT NULL, -- JSON
    finding TEXT,
    unsent INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX events_time ON events (time);
CREATE INDEX events_unsent ON events (id) WHERE unsent;

CREATE TABLE blocks ( -- the features of consecutive running windows, to retrain from
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    sensor TEXT NOT NULL,
    serial INTEGER NOT NULL, -- counts the sensor's blocks
    key TEXT NOT NULL, -- names the layout of the features
    state TEXT NOT NULL, -- the worst among the windows
    maintenance INTEGER NOT NULL,
    windows INTEGER NOT NULL,
    features BLOB NOT NULL -- little-endian float16, windows by features
) STRICT;
CREATE INDEX blocks_serial ON blocks (sensor, serial, time);

CREATE TABLE waveforms ( -- the samples around an alarm
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL,
    sensor TEXT NOT NULL,
    rate_hz REAL NOT NULL,
    axes INTEGER NOT NULL,
    samples BLOB NOT NULL -- little-endian float32 in g, samples by axes
) STRICT;

CREATE TABLE state ( -- what must survive a restart
    sensor TEXT NOT NULL, -- empty for the whole node
    name TEXT NOT NULL,
    value TEXT NOT NULL, -- JSON
    PRIMARY KEY (sensor, name)
) STRICT;

CREATE VIEW latest AS
SELECT sensor,
    json_extract(value, '$.time') AS time,
    json_extract(value, '$.state') AS state,
    json_extract(value, '$.condition') AS condition,
    json_extract(value, '$.health') AS health,
    json_extract(value, '$.severity') AS severity,
    json_extract(value, '$.rms_g') AS rms_g,
    json_extract(value, '$.velocity_mm_s') AS velocity_mm_s
FROM state WHERE name = 'latest' ORDER BY sensor;

CREATE VIEW daily AS
SELECT substr(time, 1, 10) AS day, sensor, sum(windows) AS windows,
    round(100.0 * sum(running_windows) / sum(windows), 1) AS running_percent,
    sum(warning_windows) AS warning_windows, sum(alarm_windows) AS alarm_windows,
    round(min(health_min), 3) AS health_min, round(max(severity_max), 2) AS severity_max,
    round(sum(rms_g * running_windows) / sum(running_windows), 4) AS rms_g,
    round(sum(velocity_mm_s * running_windows) / sum(running_windows), 2) AS velocity_mm_s
FROM rollups GROUP BY day, sensor ORDER BY day DESC, sensor;

CREATE VIEW alarms AS
SELECT time, sensor, state, reason, finding,
    json_extract(bands, '$[0].axis') AS axis,
    json_extract(bands, '$[0].low_hz') AS low_hz,
    json_extract(bands, '$[0].high_hz') AS high_hz,
    json_extract(bands, '$[0].change_db') AS change_db
FROM events WHERE kind = 'condition' AND state IN ('warning', 'alarm') ORDER BY time DESC;
"""


@migrations(name="0001_first_schema")
def _first_schema(db: Database) -> None:
    db.executescript(_FIRST_SCHEMA)


@migrations(name="0002_causes_and_speed")
def _causes_and_speed(db: Database) -> None:
    db.executescript("""
        ALTER TABLE readings ADD COLUMN cause TEXT;
        ALTER TABLE readings ADD COLUMN speed_rpm REAL;
        ALTER TABLE events ADD COLUMN advice TEXT;
        ALTER TABLE events ADD COLUMN cause TEXT;
        ALTER TABLE events ADD COLUMN fault TEXT;
        ALTER TABLE blocks ADD COLUMN cause TEXT;
        ALTER TABLE rollups ADD COLUMN speed_rpm REAL;
        CREATE INDEX events_kind ON events (sensor, kind);

        ALTER TABLE waveforms RENAME TO alarm_waveforms;
        CREATE TABLE waveforms (
            id INTEGER PRIMARY KEY,
            time TEXT NOT NULL,
            sensor TEXT NOT NULL,
            kind TEXT NOT NULL, -- alarm, daily, baseline or asked
            rate_hz REAL NOT NULL,
            axes INTEGER NOT NULL,
            speed_rpm REAL,
            mode INTEGER,
            model INTEGER,
            samples BLOB NOT NULL -- little-endian float32 in g, samples by axes; last, so that a listing skips it
        ) STRICT;
        CREATE INDEX waveforms_time ON waveforms (sensor, time);
        INSERT INTO waveforms (id, time, sensor, kind, rate_hz, axes, samples)
        SELECT id, time, sensor, 'alarm', rate_hz, axes, samples FROM alarm_waveforms;
        DROP TABLE alarm_waveforms;
    """)


def is_newer(db: Database) -> bool:
    """Whether a later release has migrated it; sqlite-utils itself would carry on regardless."""
    with Database(memory=True, execute_plugins=False) as blank:
        known = {migration.name for migration in migrations.pending(blank)}
    return any(migration.name not in known for migration in migrations.applied(db))
