"""The memory of one observation, as the kernels address it."""

from typing import NamedTuple

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.schema.codes import NONE
from openhail_core.schema.observation_layout import PATHS

# Where each field begins among the floats or the integers; NONE if the scenario lacks it.
OFFSETS = np.dtype([(path, "i8") for path in PATHS])


class ObservationBuffer(NamedTuple):
    """The same memory, seen as either type. Points are (x, y) pairs."""

    floats: np.ndarray
    integers: np.ndarray
    offsets: np.ndarray  # (1,) OFFSETS
    changed: np.ndarray  # (N,) the vehicles that `list_changed` found
    soc: np.ndarray  # (N,) as last observed


def new_buffer(block: np.ndarray, vehicles: int) -> ObservationBuffer:
    """`block` is one record of an ObservationFormat's dtype, and all zero."""
    memory, offsets = block.reshape(1).view(np.uint8), np.full(len(PATHS), NONE).view(OFFSETS)
    for path, (field, offset, *_) in (block.dtype.fields or {}).items():
        offsets[path] = offset // field.base.itemsize
    if "V.stop_count" in (block.dtype.names or ()):
        # So that the first observation writes every column of the stops.
        block["V.stop_count"] = block["stops.request"].shape[1]
    views = memory.view(np.float64), memory.view(np.int32)
    return ObservationBuffer(*views, offsets, np.empty(vehicles, np.int32), np.empty(vehicles))


@inlined
def put_point(floats: np.ndarray, offset: int, index: int, point_km: tuple[float, float]) -> None:
    floats[np.uint64(offset + 2 * index)], floats[np.uint64(offset + 2 * index + 1)] = point_km


@kernel
def raise_to(times_s: np.ndarray, now_s: float) -> None:
    for index in range(len(times_s)):
        # `max` would become a masked store, which is several times slower on AMD's processors.
        times_s[index] = np.maximum(times_s[index], now_s)
