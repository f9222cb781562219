"""Estimating speed by hour and the detour factor from recorded distances and durations."""

import numpy as np

from openhail_core.importing.zones import Zones
from openhail_core.scenario.short_trips import ends_of, line_km

SLOWEST_KMH, FASTEST_KMH = 1.0, 130.0
SHORTEST_S, LONGEST_S = 60.0, 3 * 3600.0
FEWEST_TRIPS_IN_AN_HOUR = 5
SHORTEST_LINE_KM = 0.5
LEAST_DETOUR, MOST_DETOUR = 0.5, 4.0


class TravelEstimate:
    """Both estimates are ratios of totals, so that a simulated fleet drives as far and as long."""

    def __init__(self, zones: Zones) -> None:
        self._zones = zones
        self._trips_by_hour = np.zeros(24)
        self._km_by_hour = np.zeros(24)
        self._s_by_hour = np.zeros(24)
        self._road_km = self._line_km = 0.0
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

        lines_km = line_km(ends_of(trips))
        by_zone = np.isnan(lines_km)
        ends = (trips[f"{end}_zone"][by_zone] for end in ("origin", "destination"))
        lines_km[by_zone] = self._zones.apart_km(*ends)
        plausible = (
            (lines_km >= SHORTEST_LINE_KM)
            & (road_km >= LEAST_DETOUR * lines_km)
            & (road_km <= MOST_DETOUR * lines_km)
        )
        self._road_km += road_km[plausible].sum()
        self._line_km += lines_km[plausible].sum()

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
        return notes
