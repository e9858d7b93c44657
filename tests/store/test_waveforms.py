from dataclasses import replace

import pytest

from vibmon.errors import VibmonError
from vibmon.reading import epoch_s
from vibmon.store import retention
from vibmon.store.records import Waveform, WaveformKind
from vibmon.store.waveforms import healthy_waveform, list_waveforms, load_waveform

ALARM, DAILY, BASELINE = WaveformKind.ALARM, WaveformKind.DAILY, WaveformKind.BASELINE


def keep(host, kind, size=1200, **about):
    host.wait(86_400)
    waveform = Waveform(host.writer.now(), "pump", 50.0, 3, bytes(size), kind, **about)
    host.writer.add_waveform(waveform)
    host.writer.commit()
    return waveform


def test_a_listing_describes_what_loads(host):
    store = host.start().store
    kept = [keep(host, ALARM), keep(host, DAILY, speed_rpm=1480.5, mode=2, model=3)]
    assert [load_waveform(store, entry.id) for entry in list_waveforms(store, "pump")] == kept
    (entry,) = list_waveforms(store, "pump", kind=DAILY)
    assert (entry.seconds, entry.speed_rpm, entry.mode, entry.model) == (2.0, 1480.5, 2, 3)
    with pytest.raises(VibmonError, match="no waveform"):
        load_waveform(store, 10**30)


def test_the_healthy_waveform_is_at_the_same_speed_or_else_in_the_same_mode(host):
    store = host.start().store
    slow, fast = (keep(host, BASELINE, model=1, mode=mode, speed_rpm=rpm) for mode, rpm in ((1, 900), (2, 1500)))
    keep(host, BASELINE, model=3, mode=1, speed_rpm=900)
    faulty = keep(host, ALARM, model=2, mode=1)
    assert healthy_waveform(store, faulty) == slow
    assert healthy_waveform(store, replace(faulty, speed_rpm=1490)) == fast
    assert healthy_waveform(store, replace(faulty, sensor="fan")) is None


def test_daily_waveforms_thin_to_weekly_ones_after_a_month(host):
    store = host.start().store
    for _ in range(100):
        keep(host, DAILY)
    days = [round(epoch_s(entry.time) / 86_400) for entry in list_waveforms(store, "pump")]
    assert [day - days[0] for day in days] == [*range(0, 69, 7), *range(69, 100)]


def test_the_size_cap_takes_dailies_and_old_baselines_but_no_alarm(host):
    store = host.start(max_mb=10).store
    keep(host, ALARM, 500_000)
    for model in range(1, 6):
        keep(host, BASELINE, 500_000, model=model, mode=1)
    for _ in range(25):
        newest = keep(host, DAILY, 500_000)
        host.run(10, sensors=())
    kept = list_waveforms(store, "pump")
    assert [entry.model for entry in kept if entry.kind is BASELINE] == [3, 4, 5]
    assert (kept[0].kind, kept[-1].time) == (ALARM, newest.time)
    assert retention.size_mb(store) <= 10
