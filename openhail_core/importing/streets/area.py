"""The part of the map whose streets a city keeps: its bounding box and a margin."""

from dataclasses import dataclass

import numpy as np
import pyproj

from openhail_core.errors import DataError
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.zones import LON_LAT, project_km
from openhail_core.scenario.city import City
from openhail_core.scenario.streets import MOST_EDGES, MOST_NODES

MARGIN_KM = 1.0


@dataclass(frozen=True)
class Area:
    city: City

    @property
    def corners_km(self) -> np.ndarray:
        """(2, 2): the south-west corner, then the north-east one."""
        return np.transpose(self.city.area_km) + np.array([[-MARGIN_KM], [MARGIN_KM]])

    def bounds_deg(self) -> tuple[float, float, float, float]:
        """Return the west, south, east and north of a box that holds the area."""
        to_degrees = pyproj.Transformer.from_crs(self.city.manifest.crs, LON_LAT, always_xy=True)
        return to_degrees.transform_bounds(*(1000 * self.corners_km).flat)

    def project(self, longitude: np.ndarray, latitude: np.ndarray) -> np.ndarray:
        return project_km(self.city.manifest.crs, longitude, latitude)

    def contains(self, points_km: np.ndarray) -> np.ndarray:
        low_km, high_km = self.corners_km
        return ((points_km >= low_km) & (points_km <= high_km)).all(axis=1)

    def check_nodes(self, name: str, nodes: Nodes) -> None:
        """Refuse a network with no nodes in the area, or too many."""
        inside = self.contains(self.project(nodes.longitude, nodes.latitude)).sum()
        if not inside:
            raise DataError(self.explain_miss(name, nodes))
        if inside > MOST_NODES:
            raise too_large(name, f"{inside:,} nodes")

    def explain_miss(self, name: str, nodes: Nodes) -> str:
        west, south, east, north = self.bounds_deg()
        remedy = "Check --city and --crs."
        if self.contains(self.project(nodes.latitude, nodes.longitude)).any():
            remedy = "Its two coordinates seem to be swapped; name each with --column."
        return (
            f"{name} misses the city. Its streets lie around longitude "
            f"{np.nanmedian(nodes.longitude):.3f}, latitude {np.nanmedian(nodes.latitude):.3f}, "
            f"and {self.city.name} lies at longitudes {west:.3f} to {east:.3f}, latitudes "
            f"{south:.3f} to {north:.3f}. {remedy}"
        )


def too_large(name: str, size: str) -> DataError:
    return DataError(
        f"{name} has {size} in the city's area, and a network may have {MOST_NODES:,} nodes and "
        f"{MOST_EDGES:,} edges. Import a smaller city, or leave the smallest roads out of the file."
    )
