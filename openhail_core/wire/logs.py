"""The scene and the log on the wire. A table of records travels as a map of its columns."""

import dataclasses
from typing import Any

import numpy as np

from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import Log, Scene
from openhail_core.wire.arrays import pack_array, unpack_array

Message = dict[str, Any]
_TABLES = [field.name for field in dataclasses.fields(Log) if field.name != "scenario"]


def unpack_scene(message: Message) -> Scene:
    values = (message[field.name] for field in dataclasses.fields(Scene))
    unpacked: list[Any] = [unpack_array(it) if isinstance(it, dict) else it for it in values]
    return Scene(*unpacked)


def pack_log(log: Log) -> Message:
    return {name: pack_rows(getattr(log, name)) for name in _TABLES}


def unpack_log(message: Message, scenario: Scenario) -> Log:
    return Log(**{name: unpack_rows(message[name]) for name in _TABLES}, scenario=scenario)


def pack_rows(rows: np.ndarray) -> Message:
    return {name: pack_array(rows[name]) for name in rows.dtype.names or ()}


def unpack_rows(packed: Message) -> np.ndarray:
    columns = {name: unpack_array(column) for name, column in packed.items()}
    fields = [(name, column.dtype) for name, column in columns.items()]
    rows = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        rows[name] = column
    return rows
