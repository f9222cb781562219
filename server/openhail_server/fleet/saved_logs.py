"""The log that goes with a snapshot: into a journal, or to a client that copies its env."""

from typing import Any

import numpy as np

from openhail_core.engine.episode import Episode
from openhail_core.errors import SnapshotError
from openhail_core.schema import codes, ledger
from openhail_core.wire.logs import pack_rows, unpack_rows

Packed = dict[str, dict[str, Any]]
_TABLES = {"stretches", "ledger", "plans", "decisions", "fare_factors"}


def pack_saved_log(episode: Episode) -> Packed | None:
    saved = episode.saved_log()
    return {name: pack_rows(rows) for name, rows in saved.items()} if saved else None


def log_bytes(packed: Packed) -> int:
    return sum(len(column["data"]) for table in packed.values() for column in table.values())


def unpack_saved_log(
    packed: Packed, episode: Episode, most_requests: float
) -> dict[str, np.ndarray]:
    """Refuse a log whose codes and indices its readers could not look up."""
    try:
        tables = {name: unpack_rows(packed[name]) for name in _TABLES}
    except (KeyError, ValueError, StopIteration):
        raise SnapshotError("The log is damaged: its parts do not fit together.") from None
    if episode.logging is None or (len(tables["stretches"]) and not episode.logging):
        raise SnapshotError("This env does not keep such a log. Call start_log first.")
    _, vehicles, locations = episode.scenario.sizes
    counts = {"vehicle": vehicles, "location": locations, "request": most_requests}
    counts |= {"activity": len(codes.ACTIVITIES), "outcome": len(codes.OUTCOMES)}
    counts |= {"kind": len(ledger.KINDS), "position": episode.scenario.max_stops + 1}
    counts["zone"] = episode.scenario.layout.market_zones
    for name, rows in tables.items():
        for column in counts.keys() & set(rows.dtype.names or ()):
            if not ((rows[column] >= codes.NONE) & (rows[column] < counts[column])).all():
                raise SnapshotError(f"The log is damaged: {name}.{column} is out of range.")
    return tables
