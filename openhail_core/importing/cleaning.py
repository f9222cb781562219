"""Deciding which records become trips. Only the request's time and the two ends can fail a row."""

from typing import Protocol

import numpy as np

from openhail_core.importing.records import Batch, End
from openhail_core.importing.report import NO_LOCATION, OUTSIDE_THE_AREA, Tally
from openhail_core.importing.times import is_possible
from openhail_core.importing.travel import FASTEST_KMH
from openhail_core.importing.zones import NO_ZONE, UNKNOWN_ZONE, UNREADABLE_ZONE, Zones, is_lon_lat
from openhail_core.scenario.city import RECORDED_TRIP
from openhail_core.scenario.city_format import LARGEST_PARTY, LONGEST_LEAD_S, LONGEST_TRIP_KM
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.short_trips import ends_of, is_short


class Estimate(Protocol):
    def add(self, trips: np.ndarray, start_s: np.ndarray, duration_s: np.ndarray) -> None: ...


def clean(batch: Batch, zones: Zones, tally: Tally, *estimates: Estimate) -> np.ndarray:
    """Return the usable records as `RECORDED_TRIP`, timed from 1970, and count the others."""
    time_s, lead_s = _due_s(batch)
    origin, origin_km = _locate(batch.origin, zones)
    destination, destination_km = _locate(batch.destination, zones)
    kept = tally.sift(
        {
            "row cut off": batch.cut_off,
            "no readable time": np.isnan(time_s),
            "impossible time": ~is_possible(time_s),
            NO_LOCATION: (origin == UNKNOWN_ZONE) | (destination == UNKNOWN_ZONE),
            "zone cannot be read": (origin == UNREADABLE_ZONE) | (destination == UNREADABLE_ZONE),
            OUTSIDE_THE_AREA: (origin == NO_ZONE) | (destination == NO_ZONE),
        }
    )
    trips = np.empty(np.count_nonzero(kept), RECORDED_TRIP)
    trips["time_s"] = time_s[kept].round(3)
    trips["lead_s"] = lead_s[kept].round(3)
    trips["origin_zone"], trips["destination_zone"] = origin[kept], destination[kept]
    trips["origin_x_km"], trips["origin_y_km"] = origin_km[kept].T
    trips["destination_x_km"], trips["destination_y_km"] = destination_km[kept].T
    duration_s = batch.duration_s[kept]
    trips["distance_km"] = _credible_km(batch.distance_km[kept], duration_s, zones)
    trips["distance_km"][is_short(ends_of(trips), trips["distance_km"])] = np.nan
    party = batch.party[kept]
    trips["party"] = np.where(np.isin(party, range(1, LARGEST_PARTY + 1)), party, 1)
    start_s = np.where(is_possible(batch.pickup_s), batch.pickup_s, time_s)[kept]
    for estimate in estimates:
        estimate.add(trips, start_s, duration_s)
    return trips


def _due_s(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return when each rider wants to leave, and how long before that the trip was booked."""
    lead_s = batch.wanted_s - batch.request_s
    is_booked = is_possible(batch.request_s) & (lead_s > 0) & (lead_s <= LONGEST_LEAD_S)
    due_s = np.where(is_booked | ~is_possible(batch.request_s), batch.wanted_s, batch.request_s)
    contradicted = is_possible(batch.pickup_s) & (abs(batch.pickup_s - due_s) > DAY_S)
    is_credible = is_possible(due_s) & ~contradicted
    other_s = np.where(np.isnan(batch.pickup_s), batch.request_s, batch.pickup_s)
    return np.where(is_credible, due_s, other_s), np.where(is_booked & is_credible, lead_s, 0)


def _locate(end: End, zones: Zones) -> tuple[np.ndarray, np.ndarray]:
    """Return zones and points; a record's coordinates, where it has them, overrule its zone."""
    zone = zones.look_up(end.zone_texts)[end.zone_code]
    points_km = np.full((len(zone), 2), np.nan)
    has_point = is_lon_lat(end.longitude, end.latitude)
    points_km[has_point] = zones.project(end.longitude[has_point], end.latitude[has_point])
    zone[has_point] = zones.containing(points_km[has_point])
    return zone, points_km


def _credible_km(distance_km: np.ndarray, duration_s: np.ndarray, zones: Zones) -> np.ndarray:
    """Blank a meter's zero, and any trip too long both for the city and for its duration."""
    longest_km = np.fmax(2 * zones.diagonal_km, FASTEST_KMH * duration_s / 3600)
    credible = (distance_km > 0) & (distance_km <= np.minimum(longest_km, LONGEST_TRIP_KM))
    return np.where(credible, distance_km, np.nan)
