"""The help and the docs cover every command, and the docs' links lead somewhere."""

import re
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from vibmon.cli.app import build_app

ROOT = Path(__file__).parents[2]
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
APP = build_app()


def commands(group):
    for name, command in getattr(group, "commands", {}).items():
        yield name
        yield from (f"{name} {inner}" for inner in commands(command))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("command", list(commands(get_command(APP))))
def test_a_command_has_an_example_and_is_in_the_manual(command):
    shown = CliRunner().invoke(APP, [*command.split(), "--help"]).output
    assert f"Example: vibmon {command}" in shown
    assert not re.search(r"<(bool|str|int|float|list)\b", shown)
    assert any(re.search(rf"\bvibmon {command}\b", page.read_text("utf-8")) for page in MANUAL)


@pytest.mark.parametrize("page", [*MANUAL, ROOT / "models/README.md"], ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
