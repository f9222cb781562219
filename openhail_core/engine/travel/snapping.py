"""Moves the points of rows to the places that vehicles can reach."""

import numpy as np

from openhail_core.compiling import entry
from openhail_core.engine.travel.seam import Travel, put_place, snap, snap_request


@entry
def snap_requests(travel: Travel, requests: np.ndarray) -> None:
    """Also gives each its length, unless it keeps a recorded one."""
    for index in range(len(requests)):
        snap_request(travel, requests[index])


@entry
def snap_rows(travel: Travel, rows: np.ndarray) -> None:
    for index in range(len(rows)):
        put_place(travel, rows[index], snap(travel, rows[index]["x_km"], rows[index]["y_km"]))
