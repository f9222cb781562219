"""Names each option's value in `--help` as users expect, where Typer would print a Python type."""

from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from typer.core import TyperGroup

_PLACEHOLDERS = {bool: "", int: "N", float: "NUMBER", str: "TEXT", Path: "FILE"}


class PlainHelpGroup(TyperGroup):
    """Applies to all commands below it. A folder needs `file_okay=False` or `metavar="DIR"`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _name_values(self, ctx)
        return super().parse_args(ctx, args)


def _name_values(command: Any, ctx: Any) -> None:
    hints = get_type_hints(command.callback, include_extras=True) if command.callback else {}
    for parameter in command.get_params(ctx):
        if parameter.param_type_name == "argument":
            parameter.metavar = (parameter.metavar or parameter.name.upper()).strip("[].")
            # An argument's name says what it is, and Typer has no setting to omit its type.
            parameter.display_type_rich = lambda ctx: None
        elif parameter.metavar is None:
            parameter.metavar = _placeholder(hints.get(parameter.name, bool))
    for inner in getattr(command, "commands", {}).values():
        _name_values(inner, ctx)


def _placeholder(hint: Any) -> str | None:
    """Return None for a choice, whose values Typer lists."""
    if get_origin(hint) is Annotated and not getattr(get_args(hint)[1], "file_okay", True):
        return "DIR"
    if inner := get_args(hint):
        return _placeholder(inner[0])
    return _PLACEHOLDERS.get(hint)
