"""Square zones for a city that has none: the cells in which trips begin or end."""

from collections.abc import Callable, Iterator

import numpy as np
import shapely

from openhail_core.errors import DataError
from openhail_core.importing.records import Batch
from openhail_core.importing.zones import Zones, is_lon_lat, local_crs, project_km

MOST_CELLS = 50_000
SAMPLE_PER_BATCH = 1000


def grid_zones(batches: Callable[[], Iterator[Batch]], cell_km: float, radius_km: float) -> Zones:
    """Cover the trips within `radius_km` of the median pickup; GPS faults lie far beyond it."""
    samples = [np.empty((0, 2))]
    for batch in batches():
        pickups = _lon_lat(batch)[:, 0]
        samples.append(pickups[:: 1 + len(pickups) // SAMPLE_PER_BATCH].copy())
    sample = np.concatenate(samples)
    if not len(sample):
        raise DataError(
            "--grid-km needs trips with a longitude and latitude at both ends, and there are none. "
            "For trips with zone ids, pass their map with --zones."
        )
    # A real pickup, since the median of two far-apart clusters may lie between them.
    centre = sample[abs(sample - np.median(sample, axis=0)).sum(axis=1).argmin()]
    crs = local_crs(*centre)
    centre_km = project_km(crs, centre[:1], centre[1:])

    cells = np.empty(0, complex)  # column + row * 1j, which NumPy sorts faster than pairs
    for batch in batches():
        points_km = project_km(crs, *_lon_lat(batch).reshape(-1, 2).T)
        near_km = points_km[np.hypot(*(points_km - centre_km).T) <= radius_km]
        cells = np.union1d(cells, np.floor(near_km / cell_km) @ (1, 1j))
        if len(cells) > MOST_CELLS:
            raise DataError(f"--grid-km {cell_km:g} makes over {MOST_CELLS:,} zones. Raise it.")
    column, row = cells.real, cells.imag
    ids = tuple(f"{x:.0f}_{y:.0f}" for x, y in zip(column, row, strict=True))
    corners_km = np.array([column, row, column + 1, row + 1]) * cell_km
    return Zones(ids, ids, shapely.box(*corners_km), crs)


def _lon_lat(batch: Batch) -> np.ndarray:
    """Return (trips, 2 ends, 2) for the trips with coordinates at both ends."""
    ends = [np.column_stack([e.longitude, e.latitude]) for e in (batch.origin, batch.destination)]
    points = np.stack(ends, axis=1)
    return points[is_lon_lat(points[..., 0], points[..., 1]).all(axis=1)]
