"""msgpack with NumPy arrays, each a map of `dtype`, `shape` and raw little-endian `data`."""

import math
from typing import Any

import msgpack
import numpy as np

# Booleans travel eight to a byte, the first in the lowest bit.
BITS = "bits"
DTYPES = {
    name: np.dtype(name).newbyteorder("<")
    for name in ("uint8", "uint16", "uint32", "int32", "int64", "float32", "float64")
}
_NAMES = {dtype: name for name, dtype in DTYPES.items()}


def pack_array(array: np.ndarray) -> dict[str, Any]:
    if array.dtype.kind == "b":
        data = np.packbits(array, axis=None, bitorder="little").tobytes()
        return {"dtype": BITS, "shape": array.shape, "data": data}
    return {"dtype": _NAMES[array.dtype], "shape": array.shape, "data": array.tobytes()}


def unpack_array(packed: dict[str, Any]) -> np.ndarray:
    """Return a writable array that the caller owns."""
    shape, data = packed["shape"], packed["data"]
    if packed["dtype"] == BITS:
        bits = np.unpackbits(np.frombuffer(data, np.uint8), bitorder="little")
        return bits[: math.prod(shape)].view(bool).reshape(shape)
    return np.frombuffer(data, DTYPES[packed["dtype"]]).reshape(shape).copy()


def _pack_numpy(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return pack_array(value) if value.ndim else value.item()
    if isinstance(value, np.generic):
        return value.item()
    raise TypeError(f"A {type(value).__name__} cannot be sent.")


def pack(message: Any) -> bytes:
    return msgpack.Packer(default=_pack_numpy, buf_size=4096).pack(message)
