"""Who may look, and who may change."""

import httpx
import pytest

from serving import serving
from stored import Host
from vibmon.web.guard import TRIES

PASSWORD = "correct hörse"


@pytest.fixture
def folder(tmp_path):
    with Host(tmp_path / "data") as host:
        host.start()
        host.run(3)
    return host.folder


@pytest.fixture
def password_file(vibmon, tmp_path):
    typed = {"input": f"{PASSWORD}\n", "start_new_session": True}
    vibmon("serve", "--set-password", "--password-file", path := tmp_path / "web-password", **typed)
    assert PASSWORD not in path.read_text() and path.stat().st_mode & 0o077 == 0
    return path


def test_settings_that_are_unsafe_or_wrong_are_refused(vibmon, tmp_path):
    (plain := tmp_path / "plain").write_text("a password, not its hash")
    mistakes = {
        "needs a password": ("--listen", "0.0.0.0:0"),
        "Give HOST:PORT": ("--listen", "8080"),
        "does not hold a password's hash": ("--password-file", plain),
        "Give --password-file": ("--set-password",),
    }
    for words, options in mistakes.items():
        assert words in vibmon("serve", "--data-dir", tmp_path, *options, fails=True).stderr


def test_only_this_hosts_names_pass(folder, tmp_path, vibmon):
    (config := tmp_path / "vibmon.toml").write_text('[web]\nhosts = ["Plant.example"]\n')
    with serving("--data-dir", folder, "--config", config) as api:
        statuses = {
            host: api.get("/api/machines", headers={"Host": host}).status_code
            for host in ("localhost:1", "[::1]:80", "plant.example", "other.example", "127.0.0.1.other.example", "[")
        }
        taken = vibmon("serve", "--data-dir", folder, "--listen", f"127.0.0.1:{api.base_url.port}", fails=True)
    assert list(statuses.values()) == [200, 200, 200, 400, 400, 400]
    assert "already in use" in taken.stderr


def test_a_change_needs_this_sessions_token(folder):
    note = {"machine": "pump", "note": "greased"}
    with serving("--data-dir", folder) as api, httpx.Client(base_url=api.base_url, trust_env=False) as stranger:
        assert api.post("/api/note", json=note, headers={"X-CSRF-Token": ""}).status_code == 403
        assert stranger.post("/api/note", json=note, headers=api.headers).status_code == 403
        assert api.get("/api/note", params=note).status_code == 405
        assert api.get("/api/events?sensor=pump").json() == []
        assert api.post("/api/note", json=note).status_code == 200
        assert [event["reason"] for event in api.get("/api/events?sensor=pump").json()] == ["greased"]


def test_with_a_password_nothing_is_told_before_the_login_or_after_it_ends(folder, password_file):
    with serving("--data-dir", folder, "--password-file", password_file) as api:
        for path in ("machines", "overview", "report", "events?sensor=pump", "waveform?id=1"):
            assert api.get(f"/api/{path}").status_code == 401
        assert api.post("/api/note", json={"machine": "pump", "note": "x"}).status_code == 401
        assert api.post("/api/login", json={"password": PASSWORD}).json()["logged_in"]
        assert api.get("/api/machines").json()[0]["name"] == "pump"
        copied = dict(api.cookies)
        api.post("/api/logout")
        api.cookies = copied
        assert api.get("/api/machines").status_code == 401


def test_guessing_is_slowed(folder, password_file):
    with serving("--data-dir", folder, "--password-file", password_file) as api:
        guesses = [*map(str, range(TRIES)), PASSWORD]
        statuses = [api.post("/api/login", json={"password": guess}).status_code for guess in guesses]
    assert statuses == [401] * TRIES + [429]
