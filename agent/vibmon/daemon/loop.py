"""The daemon: one loop that attends to every sensor in turn. Ports, commits and analyses have threads of their own."""

import gc
import logging
import os
import select
import time
from collections.abc import Callable
from contextlib import ExitStack, closing

from vibmon.config import Config, SensorConfig
from vibmon.daemon.audience import Audience, check_audience
from vibmon.daemon.channel import Channel
from vibmon.daemon.live import Topic
from vibmon.daemon.live_server import Client, LiveServer
from vibmon.daemon.logs import ALWAYS
from vibmon.daemon.outlet import Outlet
from vibmon.daemon.settings import Settings, WrongConfiguration, blaming_configuration
from vibmon.daemon.signals import Signals
from vibmon.daemon.systemd import notify, watchdog_interval_s
from vibmon.faults import FaultKind, SensorFault
from vibmon.learning import remote
from vibmon.sensors.links import Reader
from vibmon.store.database import NODE
from vibmon.store.folder import find_data_dir
from vibmon.store.writer import Writer

log = logging.getLogger(__name__)

CHORES_EVERY_S = 0.9  # a little under the usual window, so that they share each one's wake-up
LOOK_EVERY_S = 1.9  # for what commands have written: it costs queries, and only a person waits for it
LONGEST_SLEEP_S = 1.5
DIAGNOSIS_SLEEP_S = 0.02  # while an event waits for its finding


def run_daemon(settings: Settings, config: Config, signals: Signals) -> None:
    """Run until `signals` says stop. `config` is what `settings` gave, and the kernels should be warm."""
    with blaming_configuration():
        check_audience(config)
    gc.collect()
    gc.freeze()  # a full collection would otherwise walk all of Numba's objects while the ports wait
    os.umask(os.umask(0o077) | 0o007)  # whatever else it allows, nothing is for other users
    folder = find_data_dir(config.data_dir)
    names = [sensor.name for sensor in config.sensor]
    with ExitStack() as stack:
        writer = stack.enter_context(closing(Writer(folder, config.storage, names, bool(config.mqtt.broker))))
        writer.save_state(NODE, "config_path", settings.file and str(settings.file.absolute()))
        reader = stack.enter_context(closing(Reader()))
        audience = stack.enter_context(closing(Audience(writer)))
        daemon = stack.enter_context(closing(Daemon(settings, config, reader, writer, audience)))
        daemon.configure(config)
        live = stack.enter_context(closing(LiveServer(folder)))
        log.info("Storing in %s.", folder)
        daemon.serve(live, signals)
        notify("STOPPING=1")
    log.info("Stopped.")


class Daemon:
    def __init__(self, settings: Settings, config: Config, reader: Reader, writer: Writer, audience: Audience) -> None:
        self._settings, self._config = settings, config
        self._reader, self._writer, self._audience = reader, writer, audience
        self._outlet = Outlet(writer, audience)
        self._channels: dict[str, Channel] = {}
        self._look_at = 0.0

    def configure(self, config: Config) -> None:
        """Follow `config`. A sensor whose stream stays the same is not interrupted."""
        wanted, before = {sensor.name: sensor for sensor in config.sensor}, len(self._channels)
        for name, channel in list(self._channels.items()):
            if name in wanted and _stream(wanted[name]) == _stream(channel.sensor):
                channel.adjust(wanted[name], config.learning)
            else:
                self._channels.pop(name).close()
        self._writer.configure(config.storage, list(wanted), publishing=bool(config.mqtt.broker))
        if not before or len(self._channels) < before:
            self._writer.commit()  # a channel resumes from what is stored
        for sensor in [sensor for name, sensor in wanted.items() if name not in self._channels]:
            with blaming_configuration(f"sensor {sensor.name!r}: "):
                self._channels[sensor.name] = Channel(sensor, config.learning, self._reader, self._writer, self._outlet)
        with blaming_configuration():
            self._audience.configure(config)
        self._config = config

    def serve(self, live: LiveServer, signals: Signals) -> None:
        notify("READY=1")
        chores_at = watchdog_at = time.monotonic()
        watchdog_every_s = watchdog_interval_s()
        while not signals.stop:
            if signals.take_reload():
                self._reload()
            diagnosing = any(channel.events for channel in self._channels.values())
            sleep_s = DIAGNOSIS_SLEEP_S if diagnosing else min(LONGEST_SLEEP_S, watchdog_every_s)
            ready, _, _ = select.select([self._reader.fileno(), live.fileno(), signals.fileno()], [], [], sleep_s)
            if self._reader.fileno() in ready:
                self._reader.clear()
            if signals.fileno() in ready:
                signals.clear()
            now = time.monotonic()
            self._for_each(Channel.poll, now)
            if now >= chores_at:
                chores_at = now + CHORES_EVERY_S
                self._do_chores(now)
            for client in live.clients() if live.fileno() in ready else ():
                self._answer(client)
            if now >= watchdog_at:
                watchdog_at = now + watchdog_every_s
                notify("WATCHDOG=1")

    def _for_each(self, work: Callable[[Channel, float], None], now: float) -> None:
        for channel in self._channels.values():
            try:
                work(channel, now)
            except Exception as error:  # a bug that one sensor's data brings out must not stop the others
                log.exception("%r: an internal error.", channel.sensor.name)
                words = f"vibmon failed on this sensor ({type(error).__name__}). Its log has the details."
                channel.fail(SensorFault(FaultKind.INTERNAL, words), now)

    def _do_chores(self, now: float) -> None:
        for command in self._audience.tick(now):
            remote.obey(self._writer, command.action, list(command.sensors), command.note)
        self._writer.tick()
        if now >= self._look_at:
            self._look_at = now + LOOK_EVERY_S
            self._for_each(Channel.teach, now)
            self._outlet.pass_on_events()
        self._for_each(Channel.tick, now)

    def _answer(self, client: Client) -> None:
        topic, name = client.question.topic, client.question.sensor
        if topic is Topic.SNAPSHOTS:
            client.give_snapshots([self._channels[sensor.name].snapshot() for sensor in self._config.sensor])
        elif name not in self._channels:
            client.refuse(f"The daemon reads no sensor called {name!r}. It has: {', '.join(self._channels)}.")
        elif topic is Topic.SAMPLES:
            self._channels[name].taps.add(client)
        elif waveform := self._channels[name].stages.recorder.recent():
            client.give_waveform(waveform)
        else:
            client.refuse(f"{name} has no waveform just now: the machine is at rest, or its sensor has a fault.")

    def _reload(self) -> None:
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            self._switch_to(self._checked_configuration())
            log.info("Reloaded the configuration.", extra=ALWAYS)
        except WrongConfiguration as error:
            log.error("The configuration stays as it was: %s", error, extra=ALWAYS)
        notify("READY=1")

    def _checked_configuration(self) -> Config:
        """Refuses all that can be refused without interrupting anything."""
        with blaming_configuration():
            config = self._settings.load()
            check_audience(config)
        if config.data_dir != self._config.data_dir:
            raise WrongConfiguration("a new `data_dir` needs a restart.")
        return config

    def _switch_to(self, config: Config) -> None:
        try:
            self.configure(config)
        except WrongConfiguration:
            self.configure(self._config)
            raise

    def close(self) -> None:
        for channel in self._channels.values():
            channel.close()
        self._outlet.pass_on_events()


def _stream(sensor: SensorConfig) -> object:
    return sensor.model_dump(exclude={"alerts", "machine"})
