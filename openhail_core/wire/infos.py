"""A batch's `info` on the wire: its arrays, without the flags that say whose info is present."""

from collections.abc import Mapping
from typing import Any

from openhail_core.wire.arrays import pack_array, unpack_array


def pack_infos(infos: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: pack_infos(it) if isinstance(it, dict) else it if it is None else pack_array(it)
        for key, it in infos.items()
        if not key.startswith("_")
    }


def unpack_infos(packed: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: it and (unpack_array(it) if "dtype" in it else unpack_infos(it))
        for key, it in packed.items()
    }
