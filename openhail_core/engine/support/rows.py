"""Rows of structured arrays. Kernels pass one by reference, as a single pointer.

The aliases tell a reader which record is meant. NumPy gives a type checker nothing more exact.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import extending

from openhail_core.compiling import OVERLOAD_OPTIONS
from openhail_core.schema.records import record

ParameterRow = Any  # parameters.PARAMETERS
SpecRow = Any  # parameters.SPEC
TallyRow = Any  # state.stored.TALLY
VehicleRow = Any  # state.stored.VEHICLE
RequestRow = Any  # REQUEST
TourRow = Any  # state.stored.TOUR
StopRow = Any  # state.stored.STOP
LocationRow = Any  # state.derived.LOCATION
CourseRow = Any  # any row with the fields of a drive under way; see travel/seam.py
Row = Any  # of a record that only its own module uses


def extended(base: np.dtype, added: np.dtype) -> np.dtype:
    """Return a record with further fields.

    They go before its last, or Numba would take the result for `base` and run that one's code.
    """
    if not added.names:
        return base
    *first, last = base.names or ()
    return record(base[first], added, base[[last]])


def optional_field(name: str) -> tuple[Callable[[Row], float], Callable[[Row, float], None]]:
    """Return kernels that read and write a field of only some records. It is 0 in others."""

    def read(row: Row) -> float:
        return row[name] if name in row.dtype.names else 0.0

    def write(row: Row, value: float) -> None:
        if name in row.dtype.names:
            row[name] = value

    def put(row: Row, value: float) -> None:
        row[name] = value

    compiled = functools.partial(extending.overload, jit_options=OVERLOAD_OPTIONS, strict=False)
    compiled(read)(lambda row: (lambda row: row[name]) if name in row.fields else lambda row: 0.0)
    compiled(write)(lambda row, value: put if name in row.fields else lambda row, value: None)
    return read, write


def convert(rows: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Copy rows into another record, field by name. Fields that they lack are zero."""
    converted = np.zeros(rows.shape, dtype)
    for name in set(dtype.names or ()) & set(rows.dtype.names or ()):
        converted[name] = rows[name]
    return converted


def copy_rows(rows: np.ndarray) -> np.ndarray:
    # As bytes: NumPy copies records field by field.
    return rows.view(np.uint8).copy().view(rows.dtype)
