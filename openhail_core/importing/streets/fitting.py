"""Fitting edges' times to recorded trips. docs/guides/streets.md explains the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing.streets.factors import Factors
from openhail_core.importing.streets.held_out import line_errors, street_errors
from openhail_core.importing.streets.paths import path_edges, path_km
from openhail_core.importing.streets.places import FAR_KM, points_in_zones, snap
from openhail_core.importing.streets.times import storable_s
from openhail_core.scenario.city import City
from openhail_core.scenario.streets import StreetNetwork

FEWEST_TRIPS = 25
HELD_OUT_SHARE = 0.2
ROUNDS, ROUNDS_IF_FITTED_BEFORE = 3, 2
# Each round searches the whole network from each origin. This bounds origins times nodes.
MOST_NODES_SEARCHED = 300_000_000
POINTS_PER_ZONE = CANDIDATES = 16
# Each guess at a trip's ends is a path to follow, and more trips tell no more of whole zones.
MOST_GUESSED_TRIPS = 25_000


class TooFewTripsError(DataError):
    """The trips do not allow a fit."""


@dataclass(frozen=True)
class Trips:
    """Timed trips, each with one or more guesses at its ends; the first is a fair draw."""

    records: np.ndarray  # (N,) of TIMED_TRIP
    point_km: np.ndarray  # (N, 2 ends, 2) of the first guess
    node: np.ndarray  # (N, 2 ends, guesses)

    def __getitem__(self, which: Any) -> "Trips":
        return Trips(self.records[which], self.point_km[which], self.node[which])


def fit_times(
    streets: StreetNetwork, city: City, records: np.ndarray
) -> tuple[StreetNetwork, dict[str, Any]]:
    """Return the streets with fitted times, and a report. `records` are in random order."""
    trips = place_ends(streets, city, records)
    is_near = (snap(streets, trips.point_km)[0] <= FAR_KM).all(axis=1)
    moves = (trips.node[:, 0] != trips.node[:, 1]).any(axis=1)
    trips = _affordable(streets, trips[is_near & moves])
    if len(trips.records) < FEWEST_TRIPS:
        raise TooFewTripsError(
            f"Only {len(trips.records)} timed trips lead from within {1000 * FAR_KM:.0f} m of one "
            f"node to as near another, and a fit needs {FEWEST_TRIPS}."
        )
    held = round(HELD_OUT_SHARE * len(trips.records))
    held_out, fitted = trips[:held], trips[held:]

    factors, edge_s = Factors(streets, by_edge=trips.node.shape[2] == 1), streets.edge_s
    for round_ in range(ROUNDS_IF_FITTED_BEFORE if streets.speed_factor_by_hour else ROUNDS):
        paths = path_edges(streets, edge_s, *_likeliest_ends(streets, edge_s, fitted).T)
        new_s, by_hour = factors.solve(paths, fitted.records)
        # Half a step, or paths would swing between whichever streets were fastest last time.
        edge_s = np.sqrt(edge_s * new_s) if round_ else new_s
    streets = replace(streets, edge_s=storable_s(new_s), speed_factor_by_hour=by_hour)
    errors = street_errors(streets, held_out.records, held_out.node[..., 0])
    spread = errors["time_spread"] if factors.by_edge else measure_spread(streets, held_out)
    return replace(streets, time_spread=spread), {
        "trips_fitted": len(fitted.records),
        "trips_held_out": held,
        "trips_far_from_streets": int((~is_near).sum()),
        "share_with_only_zones": round(float(_has_only_a_zone(held_out.records).mean()), 3),
        "speed_factor_by_hour": by_hour,
        "time_spread": spread,
        "streets": errors,
        "straight_line": line_errors(
            fitted.records, fitted.point_km, held_out.records, held_out.point_km
        ),
    }


def measure_spread(streets: StreetNetwork, trips: Trips) -> float | None:
    """Return `time_spread`. Not knowing where in a zone a trip ended is no part of traffic."""
    ends = _likeliest_ends(streets, streets.edge_s, trips)
    return street_errors(streets, trips.records, ends)["time_spread"]


def _has_only_a_zone(records: np.ndarray) -> np.ndarray:
    return np.isnan(records["point_km"]).any(axis=(1, 2))


def place_ends(streets: StreetNetwork, city: City, records: np.ndarray) -> Trips:
    random = np.random.RandomState(0)
    is_guessed = _has_only_a_zone(records)
    if (~is_guessed).sum() >= MOST_GUESSED_TRIPS:
        records = records[~is_guessed]
    guesses = CANDIDATES if _has_only_a_zone(records).any() else 1
    records = records[:MOST_GUESSED_TRIPS] if guesses > 1 else records
    # A zone's few points serve all its trips, so that one search serves many.
    per_zone = np.clip(_most_origins(streets, guesses) // len(city.zone_ids), 1, POINTS_PER_ZONE)
    zones = np.arange(len(city.zone_ids)).repeat(per_zone)
    pool_km = points_in_zones(city, zones, random)
    drawn = per_zone * records["zone"][..., None] + random.randint(
        per_zone, size=(len(records), 2, guesses)
    )
    is_known = np.isfinite(records["point_km"]).all(axis=2, keepdims=True)
    point_km = np.where(is_known, records["point_km"], pool_km[drawn[..., 0]])
    own_node, pool_node = snap(streets, point_km)[1], snap(streets, pool_km)[1]
    return Trips(records, point_km, np.where(is_known, own_node[..., None], pool_node[drawn]))


def _most_origins(streets: StreetNetwork, guesses: int) -> int:
    # Choosing among guesses takes a search of its own.
    return MOST_NODES_SEARCHED // ((2 if guesses > 1 else 1) * len(streets.node_km))


def _affordable(streets: StreetNetwork, trips: Trips) -> Trips:
    """Keep the trips from the first origins to appear, as many origins as can be searched."""
    origins = trips.node[:, 0]
    nodes, first_seen = np.unique(origins, return_index=True)
    most = _most_origins(streets, guesses=origins.shape[1])
    kept = trips[np.isin(origins, nodes[np.argsort(first_seen)[:most]]).all(axis=1)]
    # The earliest trips were all kept and later ones were not, so the order is drawn again.
    return kept[np.random.RandomState(0).permutation(len(kept.records))]


def _likeliest_ends(streets: StreetNetwork, edge_s: np.ndarray, trips: Trips) -> np.ndarray:
    """Return (N, 2) nodes: of each trip's guesses, that whose path is nearest its distance."""
    count, _, guesses = trips.node.shape
    if guesses == 1:
        return trips.node[..., 0]
    km = path_km(streets, edge_s, trips.node[:, 0].ravel(), trips.node[:, 1].ravel())
    km, recorded_km = km.reshape(count, guesses), trips.records["distance_km"][:, None]
    miss = np.nan_to_num(abs(km - recorded_km) / (km + recorded_km))
    return trips.node[np.arange(count), :, np.where(km > 0, miss, np.inf).argmin(axis=1)]
