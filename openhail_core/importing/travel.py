"""Estimating speed by hour and the detour factor from recorded distances and durations."""

import numpy as np
import shapely

from openhail_core.importing.zones import Zones

SLOWEST_KMH, FASTEST_KMH = 1.0, 130.0
SHORTEST_S, LONGEST_S = 60.0, 3 * 3600.0
FEWEST_TRIPS_IN_AN_HOUR = 5
SHORTEST_LINE_KM = 0.5
LEAST_DETOUR, MOST_DETOUR = 0.5, 4.0


class TravelEstimate:
    """Both estimates are ratios of totals, so that a simulated fleet drives as far and as long."""

    def __init__(self, zones: Zones) -> None:
        self._centres_km = shapely.get_coordinates(shapely.centroid(zones.shapes))
        self._radii_km = np.sqrt(shapely.area(zones.shapes) / np.pi)
        self._trips_by_hour = np.zeros(24)
        self._km_by_hour = np.zeros(24)
        self._s_by_hour = np.zeros(24)
        self._road_km = self._line_km = 0.0
        self._compared = self._implausible = 0
        self.trips_without_distance = 0

    def add(self, trips: np.ndarray, start_s: np.ndarray, duration_s: np.ndarray) -> None:
        road_km = trips["distance_km"]
        self.trips_without_distance += int(np.isnan(road_km).sum())
        timed = (
            (duration_s >= SHORTEST_S)
            & (duration_s <= LONGEST_S)
            & (road_km >= SLOWEST_KMH * duration_s / 3600)
            & (road_km <= FASTEST_KMH * duration_s / 3600)
        )
        hour = (start_s[timed] // 3600 % 24).astype(int)
        self._trips_by_hour += np.bincount(hour, minlength=24)
        self._km_by_hour += np.bincount(hour, road_km[timed], 24)
        self._s_by_hour += np.bincount(hour, duration_s[timed], 24)

        line_km = self._straight_line_km(trips)
        detour = road_km / line_km
        plausible = (detour >= LEAST_DETOUR) & (detour <= MOST_DETOUR)
        self._road_km += road_km[plausible].sum()
        self._line_km += line_km[plausible].sum()
        self._compared += int(np.isfinite(detour).sum())
        self._implausible += int((np.isfinite(detour) & ~plausible).sum())

    def _straight_line_km(self, trips: np.ndarray) -> np.ndarray:
        """Return NaN where the ends are too close for their precision to say."""
        origin, destination = trips["origin_zone"], trips["destination_zone"]
        between_points_km = np.hypot(
            trips["origin_x_km"] - trips["destination_x_km"],
            trips["origin_y_km"] - trips["destination_y_km"],
        )
        between_zones_km = np.hypot(*(self._centres_km[origin] - self._centres_km[destination]).T)
        between_zones_km[
            between_zones_km < self._radii_km[origin] + self._radii_km[destination]
        ] = 0
        line_km = np.where(np.isnan(between_points_km), between_zones_km, between_points_km)
        return np.where(line_km >= SHORTEST_LINE_KM, line_km, np.nan)

    def speed_kmh_by_hour(self) -> tuple[float, ...] | None:
        if not self._trips_by_hour.any():
            return None
        known = self._trips_by_hour >= FEWEST_TRIPS_IN_AN_HOUR
        km = np.where(known, self._km_by_hour, self._km_by_hour.sum())
        seconds = np.where(known, self._s_by_hour, self._s_by_hour.sum())
        return tuple((3600 * km / seconds).round(2).tolist())

    def detour_factor(self) -> float | None:
        return max(1.0, round(float(self._road_km / self._line_km), 3)) if self._line_km else None

    def notes(self) -> list[str]:
        notes = []
        thin_hours = int((self._trips_by_hour < FEWEST_TRIPS_IN_AN_HOUR).sum())
        if not self._trips_by_hour.any():
            notes.append(
                "No trip has a usable distance and duration, so speeds are not estimated. If the "
                "file has them, name them with --column distance_km=NAME and dropoff_time=NAME."
            )
        elif thin_hours:
            notes.append(
                f"{thin_hours} of the 24 hours have fewer than {FEWEST_TRIPS_IN_AN_HOUR} timed "
                "trips, and take the mean speed of the whole day."
            )
        # Streets add 20 to 50%; miles taken for km, or the reverse, leave this range.
        if self._compared >= 10 and (
            self._implausible > self._compared / 2
            or not 0.95 * self._line_km <= self._road_km <= 1.9 * self._line_km
        ):
            notes.append(
                "The recorded distances do not fit the map. Check their unit: --column "
                "distance_km=NAME, distance_miles=NAME or distance_m=NAME."
            )
        return notes
