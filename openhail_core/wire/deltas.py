"""Observations sent as what changed since the last one, for all fields or some.

Both ends keep the last observation as one block of 8-byte words. Both move the clock in it, the
same way, and the server sends each word that still differs. So the client needs no model of the
fleet, and its copy is right bit for bit whatever the engine did.
"""

import difflib
from collections.abc import Iterable
from typing import Any

import numpy as np

from openhail_core.errors import OpenhailError
from openhail_core.schema.observation_layout import Observation, ObservationFormat
from openhail_core.wire.arrays import unpack_array
from openhail_core.wire.errors import ProtocolError

WORD = np.dtype("<u8")
INDEX = np.dtype("<u4")
# These hold the present time for every vehicle that is free, so they change in every step.
CLOCK_FIELDS = ("V.time", "V.t_dest", "V.turn_time")
# The keys of `info` that repeat a field. Beside a delta that has the field, they are sent as nil.
REPEATED_IN_INFO = {"charger_occupancy": "chargers.occupancy", "charger_queue": "chargers.queue"}


class Selection:
    """The fields that a client asked for, by path ("V.loc") or by group ("V"), as one block."""

    def __init__(self, packing: ObservationFormat, fields: Iterable[str] | None = None) -> None:
        self._packing = packing
        self.paths = packing.paths if fields is None else _choose(packing.paths, fields)
        self.is_whole = self.paths == packing.paths
        self.left_out_of_info = {
            key: None for key, path in REPEATED_IN_INFO.items() if path in self.paths
        }
        self.dtype = packing.dtype
        if not self.is_whole:
            chosen = [(path, packing.dtype[path]) for path in self.paths]
            self.dtype = np.dtype([("", WORD, (0,)), *chosen], align=True)

    def layout(self) -> list[dict[str, Any]]:
        """Say where each field lies in the block."""
        assert self.dtype.fields is not None
        return [
            {
                "path": path,
                "dtype": self.dtype[path].base.name,
                "shape": list(self.dtype[path].shape),
                "offset": self.dtype.fields[path][1],
            }
            for path in self.paths
        ]

    def unpack(self, block: np.ndarray) -> Observation:
        """Return views of the chosen fields of a block, or of a batch of blocks."""
        return self._packing.unpack(block) if self.is_whole else self.nest(block.__getitem__)

    def nest(self, value_of: Any) -> dict[str, Any]:
        tree: dict[str, Any] = {}
        for path in sorted(self.paths):
            group, _, name = path.rpartition(".")
            (tree.setdefault(group, {}) if group else tree)[name] = value_of(path)
        return tree


def _choose(paths: tuple[str, ...], fields: Iterable[str]) -> tuple[str, ...]:
    known = sorted({*paths, *(path.partition(".")[0] for path in paths)})
    wanted = [fields] if isinstance(fields, str) else list(fields)
    for name in wanted or [""]:
        if name not in known:
            close = difflib.get_close_matches(str(name)[:40], known, n=1)
            raise OpenhailError(
                f"fields holds {str(name)[:40]!r}, which is not part of an observation. "
                f"{f'Did you mean {close[0]}? ' if close else ''}Choose from: {', '.join(known)}."
            )
    return tuple(path for path in paths if path in wanted or path.partition(".")[0] in wanted)


class DeltaDecoder:
    """One end's copy of the last observation, or batch of them, that crossed a connection."""

    def __init__(self, selection: Selection, block: np.ndarray | None = None) -> None:
        self.selection = selection
        self.block = np.zeros((), selection.dtype) if block is None else block
        self.words = words_of(self.block)
        self._clocks = [self.block[path] for path in CLOCK_FIELDS if path in selection.paths]
        self._now_s = np.empty(self._clocks[0].shape if self._clocks else 0)

    def move_clock(self, now_s: Any) -> None:
        # NumPy's maximum is three times as fast with a whole array.
        if not self.block.ndim:
            self._now_s.fill(now_s)
        elif self._clocks:
            self._now_s[:] = now_s[:, None]
        for times_s in self._clocks:
            np.maximum(times_s, self._now_s, out=times_s)

    def complete(self, info: dict[str, Any]) -> None:
        """Turn the arrays of an `info` that came with the last delta into the caller's own."""
        for key, path in REPEATED_IN_INFO.items():
            info[key] = self.block[path].copy() if info[key] is None else unpack_array(info[key])

    def apply(self, delta: dict[str, Any]) -> None:
        if "index" in delta:
            self.move_clock(unpack_array(delta["clock"]) if self.block.ndim else delta["clock"])
            changed = np.frombuffer(delta["index"], INDEX).astype(np.intp)
            self.words[changed] = np.frombuffer(delta["value"], WORD)
            return
        if "layout" in delta and delta["layout"] != self.selection.layout():
            raise ProtocolError(
                "The server's observations have other fields than this client expects. "
                "Install the same version of OpenHail at both ends."
            )
        self.words[:] = np.frombuffer(delta["block"], WORD)


def words_of(block: np.ndarray) -> np.ndarray:
    return np.frombuffer(block.reshape(-1).view(np.uint8).data, WORD)
