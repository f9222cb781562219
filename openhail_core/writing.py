"""Writes files so that a failure or an interruption leaves the earlier one as it was."""

import contextlib
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield where to write a file that then takes the place of `path` whole."""
    if path.exists() and not path.is_file():
        yield path  # A pipe or a device is written to, never replaced.
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def inert_cell(value: object) -> object:
    """Keep a spreadsheet from running a user's text as a formula. A number, such as -5, is none."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        try:
            float(value)
        except ValueError:
            return f"'{value}"
    return value
