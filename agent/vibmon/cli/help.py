"""Plain help under headings. Rich's is slower, shows a flag as if it took a value, and swallows [mqtt] as markup."""

import re
from collections import defaultdict
from typing import Any

from typer.core import TyperCommand, TyperGroup

_PYTHON_TYPE = re.compile(r"<(?:list\[)?(\w+)(?: range|\])?>")
_IN_WORDS = {"str": "text", "int": "integer", "float": "number"}


class Group(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Each with its first sentence whole."""
        width, sections = max(map(len, self.commands)), defaultdict(list)
        for name, command in self.commands.items():
            sections[_heading(command) or "Commands"].append((name.ljust(width), command.get_short_help_str(200)))
        _write(sections, formatter)


class Command(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                usage = _PYTHON_TYPE.sub(lambda kind: f"<{_IN_WORDS.get(kind[1], kind[1].lower())}>", record[0])
                sections[_heading(parameter) or f"{parameter.param_type_name.title()}s"].append((usage, record[1]))
        _write(sections, formatter)


def _heading(part: object) -> str | None:
    return getattr(part, "rich_help_panel", None)


def _write(sections: dict[str, list[tuple[str, str]]], formatter: Any) -> None:
    for heading, rows in sections.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows)
