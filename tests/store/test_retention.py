from dataclasses import replace

import pytest

from stored import START_S
from vibmon.reading import Event, State, iso_time
from vibmon.store import history, retention
from vibmon.store.blocks import LEARNABLE, find_blocks
from vibmon.store.records import Block, Waveform
from vibmon.store.span import Span
from vibmon.store.waveforms import list_waveforms, load_waveform


def add_blocks(host, count, size=8, state=State.OK, maintenance=False, key="k"):
    for _ in range(count):
        host.wait(16)
        block = Block(time=host.writer.now(), sensor="pump", key=key, state=state, maintenance=maintenance,
                      windows=16, features=bytes(size))  # fmt: skip
        host.writer.add_block(replace(block, serial=history.last_serial(host.writer.store, "pump") + 1))
        host.writer.commit()


def test_old_readings_live_on_as_roll_ups_and_unsent_ones_are_counted(host):
    store = host.start(whole_days=0.25).store
    host.run(360, every_s=10, due=True, rms_g=0.2)
    host.run(360, every_s=10, state=State.STOPPED, rms_g=0.0)
    host.run(2880, every_s=10, rms_g=0.4)
    host.run(20, sensors=())
    assert host.readings()[0]["time"] == iso_time(START_S + 4 * 3600)
    assert host.writer.status().dropped_unsent == 360
    assert history.was_pruned(store, Span())
    assert not history.was_pruned(store, Span(iso_time(START_S + 4 * 3600)))
    trend = list(history.rollups(store, Span()))
    assert sum(row["windows"] for row in trend) == 3599  # the last one's period is still open
    assert sum(row["stopped_windows"] for row in trend) == 360
    assert (trend[0]["rms_g"], trend[-1]["rms_g"]) == pytest.approx((0.2, 0.4))


def test_the_size_cap_shrinks_the_file_and_spares_events_and_waveforms(host):
    writer = host.start()
    event = writer.add_event(Event(sensor="pump", reason="Kept."))
    waveform = Waveform(event.time, "pump", 3200.0, 3, bytes(120_000))
    writer.add_waveform(waveform)
    add_blocks(host, 900, size=6000)
    sensors = [f"{number}{'-' * 60}" for number in range(8)]
    newest = host.run(7000, every_s=4, sensors=sensors)[-1]
    host.stop()
    assert (host.folder / "vibmon.db").stat().st_size > 13e6
    store = host.start(max_mb=10).store
    host.run(200, sensors=())
    assert host.readings()[-1] == vars(newest)
    assert list(history.events(store, Span())) == [event]
    assert [load_waveform(store, entry.id) for entry in list_waveforms(store, "pump")] == [waveform]
    assert 200 < len(history.blocks(store, Span(), "pump", "k")) < 420
    assert sum(row["windows"] for row in history.rollups(store, Span(), sensors[0])) == 7000
    host.stop()
    assert 9e6 < (host.folder / "vibmon.db").stat().st_size <= 10e6


def test_blocks_are_dense_at_first_and_thinned_evenly_later(host, monkeypatch):
    monkeypatch.setattr(retention, "BLOCK_THINNING", ((256, 8),))
    store = host.start().store
    add_blocks(host, 1024)
    serials = [block.serial for block in history.blocks(store, Span(), "pump", "k")]
    assert serials == [*range(8, 769, 8), *range(769, 1025)]
    few = [block.serial for block in history.blocks(store, Span(), "pump", "k", limit=70)]
    assert 35 <= len(few) <= 70
    assert sum(serial > 768 for serial in few) / len(few) == pytest.approx(0.25, abs=0.03)


def test_blocks_can_be_picked_by_state_and_layout(host):
    store = host.start().store
    add_blocks(host, 1)
    add_blocks(host, 1, state=State.ALARM)
    add_blocks(host, 1, maintenance=True)
    add_blocks(host, 1, key="other")
    assert [block.serial for block in history.blocks(store, Span(), "pump", "k")] == [1, 2, 3]
    assert [block.serial for block in find_blocks(store, "pump", "k", LEARNABLE, 10)] == [1]
