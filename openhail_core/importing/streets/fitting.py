"""Fitting edges' times to recorded trips. docs/guides/streets.md explains the method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from openhail_core.errors import DataError
from openhail_core.importing.streets.cleaning import storable_s
from openhail_core.importing.streets.held_out import line_errors, street_errors
from openhail_core.importing.streets.paths import path_edges, path_km
from openhail_core.importing.streets.places import FAR_KM, points_in_zones, snap
from openhail_core.scenario.city import City
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.streets import StreetNetwork

FEWEST_TRIPS = 25
HELD_OUT_SHARE = 0.2
ROUNDS = 3
# Each round searches the whole network from each origin. This bounds origins times nodes.
MOST_NODES_SEARCHED = 300_000_000
POINTS_PER_ZONE = CANDIDATES = 16
HEADINGS = 8
# How far each kind of factor is expected to stray from one, as a standard deviation of its
# logarithm. They were chosen by cross-validation on Manhattan's trips of 2017 and 2019.
CLASS_SPREAD = 0.3
SPREAD_BY_SQUARE_KM = {4.0: 0.07, 2.0: 0.07, 1.0: 0.07, 0.5: 0.05}
HEADING_SPREAD = 0.2
LOCAL_HEADING_KM, LOCAL_HEADING_SPREAD = 2.0, 0.1
SPREAD_BETWEEN_HOURS = 0.1
TRIP_SPREAD = 0.3


@dataclass(frozen=True)
class _Trips:
    """Timed trips, each with one or more guesses at its ends; the first is a fair draw."""

    records: np.ndarray  # (N,) of TIMED_TRIP
    point_km: np.ndarray  # (N, 2 ends, 2) of the first guess
    node: np.ndarray  # (N, 2 ends, guesses)

    def __getitem__(self, which: Any) -> "_Trips":
        return _Trips(self.records[which], self.point_km[which], self.node[which])


def fit_times(
    streets: StreetNetwork, city: City, records: np.ndarray
) -> tuple[StreetNetwork, dict[str, Any]]:
    """Return the streets with fitted times, and a report. `records` are in random order."""
    trips = _place_ends(streets, city, records)
    is_near = (snap(streets, trips.point_km)[0] <= FAR_KM).all(axis=1)
    trips = _affordable(streets, trips[is_near])
    if len(trips.records) < FEWEST_TRIPS:
        raise DataError(
            f"Only {len(trips.records)} timed trips have both ends within {1000 * FAR_KM:.0f} m of "
            f"a node, and a fit needs {FEWEST_TRIPS}. Give more trips, or leave --trips out."
        )
    held = round(HELD_OUT_SHARE * len(trips.records))
    held_out, fitted = trips[:held], trips[held:]

    design = _design(streets)
    edge_s = streets.edge_s
    for round_ in range(ROUNDS):
        paths = path_edges(streets, edge_s, *_likeliest_ends(streets, edge_s, fitted).T)
        new_s, factors = _solve(streets.edge_s, design, paths, fitted.records)
        # Half a step, or paths would swing between whichever streets were fastest last time.
        edge_s = np.sqrt(edge_s * new_s) if round_ else new_s
    streets = replace(streets, edge_s=storable_s(new_s), speed_factor_by_hour=factors)
    return streets, {
        "trips_fitted": len(fitted.records),
        "trips_held_out": held,
        "trips_far_from_streets": int((~is_near).sum()),
        "share_with_only_zones": round(float(_has_only_a_zone(held_out.records).mean()), 3),
        "streets": street_errors(streets, held_out.records, held_out.node[..., 0]),
        "straight_line": line_errors(
            fitted.records, fitted.point_km, held_out.records, held_out.point_km
        ),
    }


def _has_only_a_zone(records: np.ndarray) -> np.ndarray:
    return np.isnan(records["point_km"]).any(axis=(1, 2))


def _place_ends(streets: StreetNetwork, city: City, records: np.ndarray) -> _Trips:
    random = np.random.RandomState(0)
    guesses = CANDIDATES if _has_only_a_zone(records).any() else 1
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
    return _Trips(records, point_km, np.where(is_known, own_node[..., None], pool_node[drawn]))


def _most_origins(streets: StreetNetwork, guesses: int) -> int:
    # Choosing among guesses takes a search of its own.
    return MOST_NODES_SEARCHED // ((2 if guesses > 1 else 1) * len(streets.node_km))


def _affordable(streets: StreetNetwork, trips: _Trips) -> _Trips:
    """Keep the trips from the first origins to appear, as many origins as can be searched."""
    origins = trips.node[:, 0]
    nodes, first_seen = np.unique(origins, return_index=True)
    most = _most_origins(streets, guesses=origins.shape[1])
    kept = trips[np.isin(origins, nodes[np.argsort(first_seen)[:most]]).all(axis=1)]
    # The earliest trips were all kept and later ones were not, so the order is drawn again.
    return kept[np.random.RandomState(0).permutation(len(kept.records))]


def _likeliest_ends(streets: StreetNetwork, edge_s: np.ndarray, trips: _Trips) -> np.ndarray:
    """Return (N, 2) nodes: of each trip's guesses, that whose path is nearest its distance."""
    count, _, guesses = trips.node.shape
    if guesses == 1:
        return trips.node[..., 0]
    km = path_km(streets, edge_s, trips.node[:, 0].ravel(), trips.node[:, 1].ravel())
    km, recorded_km = km.reshape(count, guesses), trips.records["distance_km"][:, None]
    miss = np.nan_to_num(abs(km - recorded_km) / (km + recorded_km))
    return trips.node[np.arange(count), :, np.where(km > 0, miss, np.inf).argmin(axis=1)]


def _design(streets: StreetNetwork) -> sparse.csr_array:
    """Return (edges, factors): each factor's spread, in the rows of the edges that it slows."""
    position_km = streets.node_km @ (1, 1j)
    start_km, end_km = position_km[streets.edge_from], position_km[streets.edge_to]
    heading = np.round(np.angle(end_km - start_km) / (2 * np.pi) * HEADINGS) % HEADINGS

    def square(side_km: float) -> np.ndarray:
        return np.unique(np.round((start_km + end_km) / 2 / side_km), return_inverse=True)[1]

    groupings = [
        (streets.edge_class, CLASS_SPREAD),
        *((square(side_km), spread) for side_km, spread in SPREAD_BY_SQUARE_KM.items()),
        (heading, HEADING_SPREAD),
        (square(LOCAL_HEADING_KM) * HEADINGS + heading, LOCAL_HEADING_SPREAD),
    ]
    edge = np.arange(len(heading))
    blocks = [
        sparse.csr_array((np.full(len(edge), spread), (edge, group.astype(int))))
        for group, spread in groupings
    ]
    return sparse.hstack(blocks, format="csr")


def _solve(
    file_s: np.ndarray, design: sparse.csr_array, paths: sparse.csr_array, records: np.ndarray
) -> tuple[np.ndarray, tuple[float, ...]]:
    """Return the edges' base seconds and the hours' speed factors, for paths that stay fixed."""
    moves = paths @ file_s > 0
    if not moves.any():
        raise DataError("Every trip begins and ends at one node, so times cannot be fitted.")
    paths, records = paths[moves], records[moves]
    log_duration = np.log(records["duration_s"])
    hour = ((records["start_s"] + records["duration_s"] / 2) // HOUR_S % 24).astype(int)
    level_s = file_s * np.exp(np.median(log_duration - np.log(paths @ file_s)))
    hour_steps = np.eye(24) - np.roll(np.eye(24), 1, axis=1)

    def unpack(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return level_s * np.exp(design @ weights[24:]), SPREAD_BETWEEN_HOURS * weights[:24]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        edge_s, log_slowness = unpack(weights)
        trip_s = paths @ edge_s
        miss = (np.log(trip_s) + log_slowness[hour] - log_duration) / TRIP_SPREAD
        # Square near zero and straight beyond, so that a meter left running pulls little.
        softened = np.sqrt(1 + miss**2)
        pull = 2 * miss / softened / TRIP_SPREAD
        steps = hour_steps @ weights[:24]
        loss = 2 * softened.sum() + (steps @ steps + weights[24:] @ weights[24:]) / 2
        by_hour = SPREAD_BETWEEN_HOURS * np.bincount(hour, pull, 24) + hour_steps.T @ steps
        by_factor = design.T @ (edge_s * (paths.T @ (pull / trip_s))) + weights[24:]
        return loss, np.concatenate([by_hour, by_factor])

    start = np.zeros(24 + design.shape[1])
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    edge_s, log_slowness = unpack(best.x)
    # Base seconds are those of the average trip's hour.
    usual = log_slowness[hour].mean()
    return edge_s * np.exp(usual), tuple(np.exp(usual - log_slowness).round(3).tolist())
