"""Brings stored arrays to other records, field by name.

A field that the stored rows lack starts at zero, unless `fill_in` knows better. The columns of
`activity_s` go by the activities' names, and those of `epochs` by their codes.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from openhail_core.schema import codes

Arrays = dict[str, np.ndarray]


def migrate(
    rows: np.ndarray, dtype: np.dtype, activities: Sequence[str], to_activities: Sequence[str]
) -> np.ndarray:
    """Return the rows as `dtype`; themselves, if they are that already."""
    if rows.dtype == dtype and (activities == to_activities or "activity_s" not in _names(dtype)):
        return rows
    migrated = np.zeros(len(rows), dtype)
    for name in _names(dtype) & _names(rows.dtype):
        if name == "activity_s":
            for column, activity in enumerate(to_activities):
                if activity in activities:
                    migrated[name][:, column] = rows[name][:, activities.index(activity)]
        elif name == "epochs":
            width = min(rows[name].shape[1], migrated[name].shape[1])
            migrated[name][:, :width] = rows[name][:, :width]
        else:
            migrated[name] = rows[name]
    return migrated


def unknown_part(
    stored: Mapping[str, np.dtype], known: Mapping[str, np.dtype], activities: Sequence[str]
) -> str | None:
    """Name something stored that this release has no place for, and so would lose."""
    for name, dtype in stored.items():
        if name not in known or bool(dtype.names) != bool(known[name].names):
            return name
        if not dtype.names and dtype != known[name]:
            return name
        for field in dtype.names or ():
            ours = known[name][field] if field in _names(known[name]) else None
            if ours is None or (ours.base, ours.ndim) != (dtype[field].base, dtype[field].ndim):
                return f"{name}.{field}"
    return next((name for name in activities if name not in codes.ACTIVITIES), None)


def fill_in(arrays: Arrays, stored: Mapping[str, np.dtype]) -> None:
    """Work out the fields that the stored records lacked, and that should not start at zero."""
    if "site_visits" not in _names(stored["tally"]):
        queued = np.count_nonzero(arrays["fleet"]["job"] == codes.QUEUED)
        arrays["tally"]["site_visits"] = arrays["tally"]["charges"] + queued
    if "delay_s" not in _names(stored["tally"]):
        # Every ride was direct and had one rider. At a constant speed its delay is its wait.
        arrays["tally"]["delay_s"] = arrays["tally"]["wait_s"]
        arrays["tally"]["rider_km"] = arrays["tally"]["carrying_km"]


def _names(dtype: np.dtype) -> set[str]:
    return set(dtype.names or ())
