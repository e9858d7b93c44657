"""Logins, TLS, names and what is said when they are wrong."""

import logging
import socket
import subprocess
import threading
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from broker import Broker, free_port, wait_for
from nodes import Node
from vibmon.config import MqttConfig
from vibmon.errors import VibmonError
from vibmon.mqtt import endpoint
from vibmon.mqtt.check import BrokerCheck, check_broker
from vibmon.mqtt.endpoint import Endpoint, broker_settings
from vibmon.mqtt.topics import topic

SECRET = "c0rrect hörse"


@pytest.fixture
def login(tmp_path):
    (tmp_path / "password").write_text(SECRET + "\n")
    return {"username": "pi", "password_file": tmp_path / "password"}


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_name_stays_one_level_and_can_be_read_back(node, sensor):
    name = topic(node, sensor, "reading")
    assert [unquote(level) for level in name.split("/")] == ["vibmon", node, sensor, "reading"]
    assert name.isascii() and name.isprintable() and not set(name) & set("+# $")


def test_awkward_names_pass_through_mosquitto(tmp_path, broker, heard):
    with Node(tmp_path, broker.address, "hall #1", ["pump/+ é"]).connect() as node:
        node.read(sensor="pump/+ é")
    (reading,) = wait_for(lambda: heard.json("vibmon/hall%20%231/pump%2F%2B%20%C3%A9/reading"))
    assert reading["sensor"] == "pump/+ é"


def test_two_unnamed_nodes_share_neither_name_nor_connection(tmp_path, broker, heard):
    with Node(tmp_path / "a", broker.address, None) as first, Node(tmp_path / "b", broker.address, None) as second:
        for node in (first.connect(), second.connect(), first):
            node.read()
            node.drain()
        assert first.publisher.node != second.publisher.node
        wait_for(lambda: len(heard.json("vibmon/+/+/reading")) == 3)
        assert heard.texts("vibmon/+/status") == ["online", "online"]
    with Node(tmp_path / "a", broker.address, None) as again:
        assert again.publisher.node == first.publisher.node


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_wrong_password_is_reported_once_and_kept_secret(tmp_path, login, caplog, protocol):
    caplog.set_level(logging.DEBUG)
    with (
        Broker(tmp_path, users={"pi": "another"}) as broker,
        Node(tmp_path / "data", broker.address, protocol=protocol, **login) as node,
    ):
        assert "wrong user name or password" in node.fault()
        node.until(lambda: (broker.folder / "log").read_text().count("not authorised") >= 3)
        shown = repr((node.publisher.status(), vars(node.publisher), caplog.text))
    assert len(caplog.messages) == 1
    assert "c0rrect" not in shown
    assert not any(b"c0rrect" in path.read_bytes() for path in (tmp_path / "data").iterdir())


def test_a_password_comes_from_a_file_or_a_systemd_credential(tmp_path, login, monkeypatch):
    with Broker(tmp_path, users={"pi": SECRET}) as broker:
        assert check_broker(MqttConfig(broker=broker.address, **login)) == BrokerCheck(
            f"{broker.address}, unencrypted, MQTT 5", ()
        )
        monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
        (tmp_path / "etc").mkdir()
        config = tmp_path / "etc/vibmon.toml"
        config.write_text(f'[mqtt]\nbroker = "{broker.address}"\nusername = "pi"\npassword_file = "password"\n')
        assert check_broker(broker_settings(None, config))


def test_the_check_names_a_denied_topic(tmp_path, login):
    with Broker(tmp_path, users={"pi": SECRET}, acl="user pi\ntopic vibmon/mine/#") as broker:
        config = MqttConfig(broker=broker.address, **login)
        assert check_broker(config, "mine")
        with pytest.raises(VibmonError, match="denied the topic vibmon/other/check"):
            check_broker(config, "other")


def test_tls_verifies_the_broker(tmp_path):
    with Broker(tmp_path, tls=True) as broker:
        assert ", TLS," in check_broker(MqttConfig(broker=broker.address, ca_file=broker.ca_file)).description
        with pytest.raises(VibmonError, match="is not trusted"):
            check_broker(MqttConfig(broker=broker.address, tls=True))
        with pytest.raises(VibmonError, match="not valid for 'localhost'"):
            check_broker(MqttConfig(broker=f"localhost:{broker.port}", ca_file=broker.ca_file))
        with pytest.raises(VibmonError, match="`tls`"):
            check_broker(MqttConfig(broker=broker.address))


def test_certificates_made_as_mosquittos_manual_says_work_and_are_still_verified(tmp_path):
    """They lack the extensions that Python 3.13 asks for by default."""
    new_key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -days 2 -extensions v3_ca {new_key} -keyout ca.key -out ca.crt -subj /CN=Ours",
        f"req -new -x509 -days 2 -extensions v3_ca {new_key} -keyout other.key -out other.crt -subj /CN=Ours",
        f"req -new {new_key} -keyout server.key -out server.csr -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 2",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    with Broker(tmp_path, settings=[f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key"]) as broker:
        named = f"localhost:{broker.port}"
        assert ", TLS," in check_broker(MqttConfig(broker=named, ca_file=tmp_path / "ca.crt")).description
        with pytest.raises(VibmonError, match="is not trusted"):
            check_broker(MqttConfig(broker=named, ca_file=tmp_path / "other.crt"))
        with pytest.raises(VibmonError, match="mismatch"):
            check_broker(MqttConfig(broker=broker.address, ca_file=tmp_path / "ca.crt"))


def test_the_log_says_each_time_that_the_broker_is_back(tmp_path, broker, caplog):
    caplog.set_level(logging.INFO)
    with Node(tmp_path, broker.address).connect() as node:
        for _ in range(2):
            broker.stop()
            node.fault()
            broker.start()
            node.connect()
    back = [record for record in caplog.records if f"Broker {broker.address} is back, after" in record.message]
    assert len(back) == 2 and back[-1] is caplog.records[-1]
    assert all(record.always for record in back)  # or the daemon's log would hold it back as a repeat


def test_a_client_certificate_lets_a_backlog_through(tmp_path):
    with Broker(tmp_path, client_certificates=True) as broker, broker.subscribe("vibmon/pi/pump/backlog") as heard:
        with Node(tmp_path, broker.address, ca_file=broker.ca_file) as node:
            assert "client certificate" in node.fault()
            missed = [vars(node.read()) for _ in range(400)]
        files = {"ca_file": broker.ca_file, "cert_file": broker.cert_file, "key_file": broker.key_file}
        with Node(tmp_path, broker.address, **files) as node:
            node.drain()
        wait_for(lambda: [reading for batch in heard.json("#") for reading in batch] == missed)


def test_tls_to_a_plain_port_says_so(broker):
    with pytest.raises(VibmonError, match=r"TLS|`tls`"):
        check_broker(MqttConfig(broker=broker.address, tls=True))


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n\r\n", "Check its port"),
        (b"\x20\x02\x00\x01", 'protocol = "3.1.1"'),  # how a 3.1.1 broker turns MQTT 5 down
        (b"\x20\x03\x00\x7f\x00", "Check its port"),
    ],
)
def test_a_server_that_speaks_something_else_is_reported(answer, advice):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def serve():
            with server.accept()[0] as client:
                client.recv(1000)
                client.sendall(answer)

        threading.Thread(target=serve).start()
        with pytest.raises(VibmonError, match=advice):
            check_broker(MqttConfig(broker=f"127.0.0.1:{server.getsockname()[1]}"))


def test_a_closed_port_is_reported():
    with pytest.raises(VibmonError, match="cannot be reached: Connection refused"):
        check_broker(MqttConfig(broker=f"127.0.0.1:{free_port()}"))


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"broker": "hub"}, "hub:1883"),
        ({"broker": "hub", "tls": True}, "hub:8883"),
        ({"broker": "hub.local:99"}, "hub.local:99"),
        ({"broker": "[::1]:99"}, "[::1]:99"),
    ],
)
def test_addresses(settings, address):
    assert str(Endpoint.from_config(MqttConfig(**settings))) == address


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        *(({"broker": wrong}, "HOST:PORT") for wrong in ("mqtt://hub", "pi:hunter2@hub", "hub:x", "hub:0", "a..b", "")),
        ({"username": "pi", "password_file": "hunter2"}, "password_file"),
        ({"username": "pi", "password_file": "/dev/zero"}, "at most"),
        ({"password_file": __file__}, "username"),
        ({"ca_file": __file__}, "ca_file"),
        ({"cert_file": __file__}, "cert_file"),
        ({"key_file": __file__}, "cert_file"),
    ],
)
def test_wrong_settings_are_named_before_any_connection(settings, named):
    with pytest.raises(VibmonError, match=named) as refusal:
        Endpoint.from_config(MqttConfig(**{"broker": "hub"} | settings))
    assert "hunter2" not in str(refusal.value)


def test_the_services_login_is_used_only_for_its_own_broker(tmp_path, monkeypatch):
    (tmp_path / "vibmon.toml").write_text('[mqtt]\nbroker = "hub"\nusername = "pi"\n')
    monkeypatch.setattr(endpoint, "SERVICE_CONFIG", tmp_path / "vibmon.toml")
    assert broker_settings(None, None).username == "pi"
    assert broker_settings("stranger", None) == MqttConfig(broker="stranger")
