"""Versioned JSON files: packs, solutions, results and the line's course."""

import gzip
import json
import re
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from openhail_core.errors import DataError
from openhail_core.writing import replacing
from openhail_rail.errors import first_problem

FORMAT = 1
_MOST_STEM_BYTES = 200


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Stored(Frozen):
    """A subclass with a higher `format` must read all the earlier ones too."""

    format: int = FORMAT


StoredT = TypeVar("StoredT", bound=Stored)


def shipped(name: str) -> Path:
    """Return the path of a file or folder that comes with OpenHail."""
    return Path(str(files("openhail_data"))) / "rail" / name


def file_stem(*parts: str) -> str:
    """Join names into one that any file system takes. Different names may give the same."""
    stem = re.sub(r"[^\w.-]+", "-", ".".join(parts)).lstrip(".-")
    return stem.encode()[:_MOST_STEM_BYTES].decode(errors="ignore")


def validate_stored(kind: type[StoredT], content: Any, path: Path) -> StoredT:
    """Check a file's version, then its content."""
    found = content.get("format") if isinstance(content, dict) else None
    newest = kind.model_fields["format"].default
    if found not in range(1, newest + 1):
        raise DataError(
            f"{path} has format {found!r}, but this OpenHail reads {kind.__name__} files "
            f"of format {newest}{' or earlier' if newest > 1 else ''}."
        )
    try:
        return kind.model_validate({**content, "format": newest})
    except ValidationError as error:
        raise DataError(f"{path}: {first_problem(error)}") from error


def read_stored(kind: type[StoredT], path: Path) -> StoredT:
    try:
        raw = path.read_bytes()
        content = json.loads(gzip.decompress(raw) if path.suffix == ".gz" else raw)
    except (OSError, EOFError, ValueError, RecursionError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {error}") from error
    return validate_stored(kind, content, path)


def write_stored(content: Stored, path: Path) -> None:
    """Replace a file in one step. Equal content gives equal bytes."""
    raw = content.model_dump_json().encode() + b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(raw, mtime=0) if path.suffix == ".gz" else raw)
