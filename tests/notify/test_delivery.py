"""Notices reach real HTTP and SMTP servers through the child, once each, and no URL gets out."""

import logging
import subprocess
import sys

import msgspec
import pytest

from broker import wait_for
from inboxes import SECRET, MailServer, Webhook
from nodes import sensor_config
from vibmon.errors import VibmonError
from vibmon.notify import mailbox
from vibmon.notify.check import check_urls
from vibmon.notify.notifier import Ledger, Notifier
from vibmon.notify.urls import read_urls
from vibmon.reading import Event, Reading, State
from vibmon.snapshot import NotifierStatus, Snapshot

TIME = "2027-01-02T03:04:05.678Z"


class Desk:
    """A notifier on a clock of its own, which starts from what an earlier one saved."""

    def __init__(self, folder, *urls, sensors=None):
        (folder / "urls").write_text("\n".join(urls))
        self.now, self.file = 0.0, folder / "saved"
        saved = msgspec.json.decode(self.file.read_bytes(), type=Ledger) if self.file.exists() else None
        sensors = sensors or [sensor_config("pump")]
        self.notifier = Notifier(
            folder / "urls", sensors, saved, lambda kept: self.file.write_bytes(msgspec.json.encode(kept))
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.notifier.close()

    def happen(self, state, sensor="pump", reason="Louder."):
        self.notifier.event(Event(time=TIME, sensor=sensor, state=state, reason=reason))
        self.notifier.snapshot(Snapshot(sensor=sensor, time=TIME, reading=Reading(state=state, condition=state)))

    def until(self, condition, step_s=0.0):
        def ticked():
            self.now += step_s
            self.notifier.tick(self.now)
            return condition(self.notifier.status())

        return wait_for(ticked)


@pytest.fixture
def hook():
    with Webhook() as running:
        yield running


def test_names_and_reasons_stay_text_in_a_webhook_and_an_email(tmp_path, hook):
    sensors = [sensor_config("pump", "Süd <b>\nBcc: x")]
    with MailServer() as mail, Desk(tmp_path, hook.url, mail.url, sensors=sensors) as desk:
        desk.happen(State.ALARM, reason="<img src=x> & louder.")
        desk.until(lambda status: status == NotifierStatus(services=2))
    assert hook.titles == mail.titles == ["Süd <b> Bcc: x (pump): alarm"]
    assert hook.messages[0]["message"] == "<img src=x> & louder.\nAdvice: Inspect it now.\n2027-01-02 03:04 UTC"
    assert hook.messages[0]["type"] == "failure"
    assert mail.messages[0].get_content_type() == "text/plain" and "Bcc" not in mail.messages[0]


def test_a_failed_url_is_retried_ever_less_often_and_a_sound_one_gets_no_repeats(tmp_path, hook, caplog):
    caplog.set_level(logging.DEBUG)
    with Webhook() as failing:
        failing.status, waits_s = 500, []
        with Desk(tmp_path, failing.url, hook.url) as desk:
            desk.happen(State.WARNING)
            for attempt in (1, 2, 3):
                desk.until(
                    lambda _, attempt=attempt: failing.attempts == attempt and not desk.notifier._mailbox._courier
                )
                waits_s.append(desk.notifier._mailbox._due_at - desk.now)
                desk.now += waits_s[-1]
            status = desk.notifier.status()
            desk.happen(State.ALARM)
            desk.until(lambda _: len(hook.messages) == 2)
        assert waits_s == [15, 30, 60]
        assert status.waiting == 1 and "URL 1 (JSON) cannot be reached" in status.fault
        failing.status = 200
        with Desk(tmp_path, hook.url, failing.url) as desk:
            desk.until(lambda status: not status.waiting)
    assert hook.titles == failing.titles == ["pump: warning", "pump: alarm"]
    assert len(caplog.messages) == 1
    assert SECRET not in caplog.text + status.fault + desk.file.read_text()


def test_a_service_that_hangs_holds_up_no_other(tmp_path, hook):
    with Webhook() as slow, Desk(tmp_path, slow.url, hook.url) as desk:
        slow.answering.clear()
        desk.happen(State.ALARM)
        desk.until(lambda status: hook.messages and slow.attempts and status.waiting == 1)
        slow.answering.set()
        desk.until(lambda status: not status.waiting)
    assert hook.titles == slow.titles == ["pump: alarm"]


def test_many_at_once_go_as_one(tmp_path, hook):
    with Desk(tmp_path, hook.url, sensors=[sensor_config(f"s{number}") for number in range(32)]) as desk:
        for number in range(32):
            desk.happen(State.WARNING, f"s{number}")
        desk.until(lambda status: not status.waiting)
    assert hook.titles == ["vibmon: 32 notifications"]


def test_an_open_alarm_is_told_once_there_is_someone_to_tell(tmp_path, hook):
    for urls in ((), (hook.url,)):
        with Desk(tmp_path, *urls) as desk:
            desk.happen(State.ALARM)
            desk.until(lambda status: not status.waiting)
    assert hook.titles == ["pump: alarm"]


def test_the_oldest_are_dropped_and_counted_when_too_many_wait(tmp_path, hook, monkeypatch):
    monkeypatch.setattr(mailbox, "MAX_WAITING", 2)
    with Desk(tmp_path, hook.url, sensors=[sensor_config(name) for name in "abc"]) as desk:
        for name in "abc":
            desk.happen(State.ALARM, name)
        desk.until(lambda status: status == NotifierStatus(services=1, dropped=1))
    assert hook.titles == ["b: alarm", "c: alarm"]


def test_a_wrong_url_is_reported_before_any_alarm(tmp_path):
    with Desk(tmp_path, f"nosuchservice://{SECRET}") as desk:
        assert desk.until(lambda status: status.fault) == "Notification URL 1 is not one that Apprise can use."


def test_the_notifier_does_not_import_apprise():
    script = "import sys, vibmon.notify.notifier; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_check_names_the_services_and_sends_only_if_asked(hook, caplog):
    caplog.set_level(logging.INFO)
    with MailServer() as mail:
        assert check_urls([hook.url, mail.url]) == "JSON, E-Mail"
        assert not hook.attempts
        check_urls([hook.url, mail.url], send_test=True)
    assert hook.titles == mail.titles == ["vibmon: a test"]
    caplog.clear()
    hook.status = 403
    for urls, cause in (([hook.url], "refused the message"), ([f"json:/{SECRET}"], "not one that"), ([], "no URL")):
        with pytest.raises(VibmonError, match=cause) as refusal:
            check_urls(urls, send_test=True)
        assert SECRET not in str(refusal.value) + caplog.text


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")])
def test_the_file_is_read_as_editors_save_it(tmp_path, encoding, newline):
    text = "json://a/#x \n\n  # the night shift\n\tjson://b\njson://b"
    (tmp_path / "urls").write_text(text, encoding, newline=newline)
    assert read_urls(tmp_path / "urls") == ["json://a/#x", "json://b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (f"json://a\n{SECRET}".encode(), "Line 2"),
        ("json://a".encode("utf-16"), "UTF-8"),
        (b"#" * 100_001, "at most"),
        ("".join(f"json://a/{number}\n" for number in range(21)).encode(), "at most 20"),
    ],
    ids=range(5),
)
def test_a_wrong_file_is_refused_without_being_quoted(tmp_path, content, cause):
    if content:
        (tmp_path / SECRET).write_bytes(content)
    with pytest.raises(VibmonError, match=cause) as refusal:
        read_urls(tmp_path / SECRET)
    assert SECRET not in str(refusal.value)
