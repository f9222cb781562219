"""Candidates on the wire: a map of their columns."""

from typing import Any

import numpy as np

from openhail_core.schema.candidates import Candidates, as_candidates
from openhail_core.wire.arrays import unpack_array


def pack_candidates(candidates: Candidates) -> dict[str, np.ndarray]:
    return {name: candidates[name] for name in candidates.dtype.names or ()}


def unpack_candidates(message: dict[str, Any], dtype: np.dtype) -> Candidates:
    count = message["vehicle"]["shape"][0]
    candidates = as_candidates(np.zeros(count * dtype.itemsize, np.uint8), dtype)
    for name in dtype.names or ():
        candidates[name][:] = unpack_array(message[name])
    return candidates
