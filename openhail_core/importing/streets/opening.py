"""Opening XML and JSON files, compressed or not."""

import bz2
import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree
from xml.parsers.expat import ExpatError

from openhail_core.errors import DataError

OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open}
# Python holds a graph in about ten times its size.
MOST_GRAPH_BYTES = 250_000_000


@contextmanager
def opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    """Yield the file's content, and turn whatever is wrong with it into the user's error."""
    try:
        with OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file
    except DataError:
        raise
    except (
        *(ElementTree.ParseError, ExpatError, OSError, EOFError, zlib.error),
        *(ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError),
    ) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise DataError(f"{path} cannot be read as {kind}: {fault[:200]}.") from error


def root_name(path: Path, kind: str) -> str:
    with opened(path, kind) as file:
        return _local(next(ElementTree.iterparse(file, ("start",)))[1].tag)


def elements(path: Path, file: IO[bytes], *names: str) -> Iterator[ElementTree.Element]:
    """Yield each element of these names once it is whole, and then forget its content."""
    _check_size(path, path.stat().st_size)
    for _, element in ElementTree.iterparse(file):
        element.tag = _local(element.tag)
        if element.tag in names:
            _check_size(path, file.tell())
            yield element
            element.clear()


def read_json(path: Path) -> Any:
    with opened(path, "JSON") as file:
        return json.loads(read_whole(path, file))


def read_whole(path: Path, file: IO[bytes]) -> bytes:
    _check_size(path, path.stat().st_size)
    content = file.read(MOST_GRAPH_BYTES + 1)
    _check_size(path, len(content))
    return content


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MOST_GRAPH_BYTES:
        raise DataError(
            f"{path} holds over {MOST_GRAPH_BYTES // 10**6} MB. Save only the city's drivable "
            "streets, or import the OpenStreetMap extract itself."
        )
