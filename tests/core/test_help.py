import re

import pytest
import typer.main
from typer.testing import CliRunner

from openhail_cli.main import app

PYTHON_TYPE = r"<(list|bool|int|float|str|path|file|dir)|\b(BOOLEAN|INTEGER)\b"


def commands(command, path=""):
    yield path
    for name, inner in getattr(command, "commands", {}).items():
        yield from commands(inner, f"{path} {name}".strip())


def help_of(command):
    done = CliRunner().invoke(app, [*command.split(), "--help"], env={"COLUMNS": "200"})
    assert done.exit_code == 0
    return " ".join(re.sub(r"\x1b\[[\d;]*m", "", done.output).split())


@pytest.mark.parametrize("command", list(commands(typer.main.get_command(app))))
def test_help_shows_no_python_type(command):
    assert re.findall(PYTHON_TYPE, help_of(command)) == []
    assert "--help Show this message" in help_of(command)


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("benchmark", "--show FILE"),
        ("benchmark", "--workers N"),
        ("benchmark", "--option KEY=VALUE"),
        ("benchmark", "text|markdown|latex"),
        ("run", "--tables DIR"),
        ("rail build", "--archive FILE"),
    ],
)
def test_help_names_an_options_value(command, shown):
    assert shown in help_of(command)
