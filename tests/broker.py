"""A real Mosquitto on a free loopback port, and a subscriber that records what it hears."""

import getpass
import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import threading
import time
import uuid
from contextlib import contextmanager, suppress

import paho.mqtt.client as mqtt

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")
OBSERVER = "observer"  # the tests' own account, which every ACL lets through


def wait_for(condition, timeout_s=60):
    """Call `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def free_port():
    """One below the kernel's ephemeral range, so that no outgoing connection takes it while a broker is stopped."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", 10_000 + secrets.randbelow(22_000))) as probe:
            return probe.getsockname()[1]


class Heard:
    def __init__(self):
        self.messages = []

    def texts(self, pattern):
        return [each.payload.decode() for each in self.messages[:] if mqtt.topic_matches_sub(pattern, each.topic)]

    def json(self, pattern):
        return [json.loads(text) for text in self.texts(pattern) if text]


class Broker:
    """Retained messages and subscribers' sessions survive `stop` and `start`."""

    def __init__(self, folder, users=None, acl=None, tls=False, client_certificates=False, max_queued=0, settings=()):
        assert MOSQUITTO, "the tests need Mosquitto: apt install mosquitto mosquitto-clients"
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.folder = folder / f"mosquitto-{self.port}"
        self.folder.mkdir(parents=True)
        self.ca_file = self.cert_file = self.key_file = self._process = None
        lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {self.folder}/",
            f"max_queued_messages {max_queued}",  # 0 is no limit
            f"allow_anonymous {'false' if users else 'true'}",
            f"listener {self.port} 127.0.0.1",
            *settings,
        ]
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{word}\n" for name, word in {**users, OBSERVER: OBSERVER}.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
            lines.append(f"password_file {passwords}")
        if acl is not None:
            (self.folder / "acl").write_text(f"{acl}\nuser {OBSERVER}\ntopic #\n")
            lines.append(f"acl_file {self.folder}/acl")
        if tls or client_certificates:
            self.ca_file, _ = self._certificate("authority")
            server_cert, server_key = self._certificate("server")
            self.cert_file, self.key_file = self._certificate("client")
            lines += [f"cafile {self.ca_file}", f"certfile {server_cert}", f"keyfile {server_key}"]
            lines.append(f"require_certificate {'true' if client_certificates else 'false'}")
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            self._process = subprocess.Popen([MOSQUITTO, "-c", self.folder / "mosquitto.conf"], stderr=output)
        wait_for(lambda: " running" in log.read_text() or self._process.poll() is not None)
        assert self._process.poll() is None, log.read_text()

    def stop(self):
        self.resume()
        self._process.terminate()
        self._process.wait()

    def pause(self):
        """Fall silent with every connection open, as behind a pulled cable."""
        self._process.send_signal(signal.SIGSTOP)

    def resume(self):
        self._process.send_signal(signal.SIGCONT)

    def publish(self, topic, payload, retain=False):
        with self._client() as client:
            client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(60)

    @contextmanager
    def subscribe(self, pattern):
        heard, subscribed = Heard(), threading.Event()
        with self._client() as client:
            client.on_message = lambda _client, _data, message: heard.messages.append(message)
            client.on_subscribe = lambda *_: subscribed.set()
            client.subscribe(pattern, qos=1)
            assert subscribed.wait(60)
            yield heard

    @contextmanager
    def _client(self):
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        client.username_pw_set(OBSERVER, OBSERVER)
        client.reconnect_delay_set(0.1, 0.1)
        if self.ca_file:
            client.tls_set(self.ca_file, self.cert_file, self.key_file)
        client.connect("127.0.0.1", self.port, keepalive=25)
        client.loop_start()
        try:
            wait_for(client.is_connected)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()

    def _certificate(self, name):
        cert, key = self.folder / f"{name}.crt", self.folder / f"{name}.key"
        command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        command += ["-subj", f"/CN={name}", "-out", cert, "-keyout", key]
        if self.ca_file:
            command += ["-CA", self.ca_file, "-CAkey", self.ca_file.with_suffix(".key")]
            command += ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
        else:
            command += ["-addext", "keyUsage=critical,keyCertSign"]
        subprocess.run(command, check=True, capture_output=True)
        return cert, key
