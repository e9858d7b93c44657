"""The main jobs, in Chromium, beside the real daemon."""

import re
import signal

import pytest

from serving import serving
from stored import Host
from vibmon.web.password import set_password

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def pump(page, plant):
    """The page of the machine in alarm, reached by keyboard."""
    plant.daemon.wait_for(lambda: plant.point("drive end")["condition"] == "alarm")
    page.goto(str(plant.api.base_url))
    page.get_by_role("link", name=plant.pump).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Alarm {plant.pump}")
    return page


def tell(page, action, note=""):
    page.get_by_role("button", name=action).press("Enter")
    page.get_by_role("textbox", name="Note").fill(note)
    page.get_by_label("Your name").fill("shift B")
    page.keyboard.press("Enter")


def test_the_first_screen_says_what_needs_doing(page, plant):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(str(plant.api.base_url))
    expect(page.get_by_role("heading", level=1)).to_contain_text(
        f"{plant.pump} (alarm): {plant.api.get('/api/machines').json()[0]['todo']}"
    )
    expect(page.get_by_role("heading", level=2)).to_have_text([plant.pump, "fan"])
    page.get_by_role("link", name=plant.pump).click()
    expect(page.locator("#waveforms canvas").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_an_acknowledgement_and_a_note_stay_text_and_reach_the_terminal(pump, plant, vibmon):
    tell(pump, "Acknowledge", note := "<img src=x onerror=fail()> rotor ordered")
    expect(pump.locator(".verdict")).to_contain_text(f"{note} (shift B)")
    expect(pump.get_by_role("button", name="Acknowledge")).to_have_count(0)
    tell(pump, "Add a note", "<b>greased</b>")
    expect(pump.locator("#events li").first).to_contain_text("<b>greased</b>")
    assert "rotor ordered" in vibmon("status", "--data-dir", plant.daemon.data_dir, "--format", "json").stdout


def test_a_spectrum_has_a_cursor_that_tells_the_order(pump):
    chart = pump.locator("figure", has_text="Velocity spectrum")
    area = chart.locator(".u-over")
    expect(pump.locator("#trends canvas").first).to_be_visible()  # so that nothing moves under the mouse
    expect(pump.locator("#live canvas").first).to_be_visible()
    area.hover(position={"x": area.bounding_box()["width"] / 12.5 + 2, "y": 50})
    expect(chart.locator(".u-legend")).to_contain_text("(1.00× shaft)")
    chart.get_by_role("application").press("Shift+ArrowRight")
    expect(chart.locator(".u-legend")).to_contain_text(re.compile(r"\(1\.[4-7]\d× shaft\)"))


def test_dragging_across_a_trend_asks_for_that_period(pump):
    pump.get_by_role("button", name="1 hour").click()
    area = pump.locator("figure", has_text="Severity").locator(".u-over")
    with pump.expect_request(re.compile("length_s=(17|18|19)[0-9][0-9]&until_s=")):
        expect(pump.locator("#trends")).to_have_attribute("aria-busy", "false")
        width = area.bounding_box()["width"]
        area.drag_to(area, source_position={"x": 0.25 * width, "y": 50}, target_position={"x": 0.75 * width, "y": 50})
    expect(pump.locator("#trends")).to_contain_text("Nothing was stored in this period.")


def test_maintenance_starts_and_ends(page, plant):
    page.goto(f"{plant.api.base_url}#machine=fan")
    tell(page, "Start maintenance", "new belt")
    expect(page.locator(".verdict")).to_contain_text("alarms are suspended (new belt)")
    tell(page, "End maintenance")
    expect(page.get_by_role("button", name="Start maintenance")).to_be_visible()


def test_the_report_downloads(pump):
    with pump.expect_download(timeout=300_000) as download:
        pump.get_by_role("button", name="Download report").click()
    report = download.value.path().read_text()
    assert "drive end" in report and "free end" in report and "<script" not in report


@pytest.mark.parametrize(("stalled", "words"), [("daemon", "daemon does not answer"), ("api", "Connection lost")])
def test_without_news_nothing_looks_healthy_and_the_alarm_stands(page, plant, stalled, words):
    page.goto(str(plant.api.base_url))
    expect(page.locator(".badge")).to_have_text(["Alarm", "Healthy"])
    (process := getattr(plant, stalled).process).send_signal(signal.SIGSTOP)
    try:
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(page.locator(".ok")).to_have_count(0)
        expect(page.locator(".badge").first).to_have_text("Alarm")
    finally:
        process.send_signal(signal.SIGCONT)
    expect(page.locator(".badge")).to_have_text(["Alarm", "Healthy"])


def test_a_resolved_alarm_reopens_while_the_fault_is_there(pump):
    tell(pump, "Resolve", "balanced")
    expect(pump.locator("#events")).to_contain_text(re.compile("alarm.*resolved.*balanced"))


def test_accepting_an_alarm_asks_first(pump, plant):
    pump.get_by_role("button", name="Accept as normal").click()
    pump.get_by_role("combobox", name="Period").select_option("The last hour")
    pump.get_by_role("button", name="Review").click()
    sure = pump.get_by_role("dialog").get_by_role("checkbox")
    expect(sure).to_be_visible(timeout=300_000)
    pump.get_by_role("button", name="Accept", exact=True).click()
    expect(pump.get_by_role("dialog")).to_be_visible()
    sure.check()
    pump.get_by_role("button", name="Accept", exact=True).click()
    expect(pump.locator("#toast")).to_contain_text("is in use", timeout=300_000)


def test_logging_in_and_out(page, tmp_path):
    with Host(tmp_path / "data") as host:
        host.start()
    set_password(tmp_path / "password", "open sesame")
    with serving("--data-dir", host.folder, "--password-file", tmp_path / "password") as api:
        page.goto(str(api.base_url))
        page.get_by_label("Password").fill("open barley")
        page.keyboard.press("Enter")
        expect(page.locator(".problem")).to_have_text("That is not the password.")
        page.get_by_label("Password").fill("open sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_role("link", name="pump")).to_be_visible()
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("Password")).to_be_visible()
