"""Expected demand on a grid, from the city's usual pattern. It never looks at an episode."""

import functools
import math
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from openhail_core.controllers.planning.kernels import state
from openhail_core.errors import DataError, ScenarioError
from openhail_core.geography import travel
from openhail_core.geography.demand import UsualDemand
from openhail_core.geography.geography import Geography
from openhail_core.sampling import pattern
from openhail_core.scenario.clock import HOUR_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.replaying import Days
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.travel_estimates import km_per_line_km
from openhail_core.scenario.zones import Zones
from openhail_core.schema.fares import fare_for

_CELLS_PER_REACH = 3.5
_LEAST_CELLS_ACROSS, _MOST_CELLS_ACROSS, _MOST_CELLS = 12, 200, 2500
_POINTS_PER_ZONE = 600
_SPOTS_AT_ONCE = 256
_MOST_FORECASTS_KEPT = 8
# Requests vary more than Poisson's law says, as the forecast is not the day's own pattern.
_DISPERSION = 1.3


@dataclass(frozen=True)
class Forecast:
    corner_km: np.ndarray  # (2,) of the grid
    cell_km: float
    shape: tuple[int, int]  # columns, rows
    reach: np.ndarray  # state.REACH rows
    first: np.ndarray  # (D + C,) each spot's first row of `reach`
    flows: np.ndarray  # (96, 2, C) requests and drop-offs a second; one row of zeros if unknown
    fares: np.ndarray  # (C,) the mean net fare of a request from there
    fare: float
    trip_km: float

    @property
    def is_blank(self) -> bool:
        return len(self.flows) == 1


class _ZonePattern(NamedTuple):
    flows: np.ndarray  # (96, 2, Z) shares of a day's requests and drop-offs
    pairs: np.ndarray  # (Z, Z) trips by origin and destination
    line_km: np.ndarray  # (Z,) the mean straight line of a trip from there
    points_km: np.ndarray  # (Z, points, 2) sampled evenly in each zone


_FORECASTS: weakref.WeakKeyDictionary[Layout, dict[Days, Forecast]] = weakref.WeakKeyDictionary()


def forecast_of(scenario: Scenario, geography: Geography | None = None) -> Forecast:
    """`geography` is the scenario's own, or that of a day which it replays."""
    geography = geography or scenario.geography
    known = _FORECASTS.get(scenario.layout, {})
    if (forecast := known.get(geography.replay_days)) is None:
        forecast = _build(scenario, geography, known.values())
        kept = [*known.items(), (geography.replay_days, forecast)][-_MOST_FORECASTS_KEPT:]
        _FORECASTS[scenario.layout] = dict(kept)
    return forecast


@functools.cache
def shortage_table() -> np.ndarray:
    """Return the chance that requests outnumber vehicles; `state` explains the axes."""
    from scipy.special import betainc

    load = np.exp(state.LEAST_LOG_LOAD + np.arange(state.LOADS) / state.LOADS_PER_LOG)[:, None]
    surplus = state.LEAST_SURPLUS + np.arange(state.SURPLUSES) / state.SURPLUSES_PER_DEVIATION
    vehicles = np.maximum(load + surplus * np.sqrt(load + 1), 0)
    # The tail of a negative binomial, which is smooth between whole numbers of vehicles.
    return betainc(vehicles + 1, load / (_DISPERSION - 1), 1 - 1 / _DISPERSION).astype(np.float32)


def _build(scenario: Scenario, geography: Geography, of_other_days: Iterable[Forecast]) -> Forecast:
    layout, prices = scenario.layout, scenario.prices
    reaches_km = layout.speed_kmh["value"] * scenario.demand.max_wait_s / HOUR_S
    corner_km, size_km = layout.bounds_km[0], np.ptp(layout.bounds_km, axis=0)
    cell_km = max(
        min(reaches_km.mean() / _CELLS_PER_REACH, size_km.max() / _LEAST_CELLS_ACROSS),
        math.sqrt(size_km.prod() / _MOST_CELLS),
        size_km.max() / _MOST_CELLS_ACROSS,
        0.01,
    )
    columns, rows = (size_km // cell_km).astype(int) + 1
    row, column = np.divmod(np.arange(columns * rows), columns)
    centres_km = corner_km + (np.column_stack([column, row]) + 0.5) * cell_km

    factor, asking_share = _at_the_first_price(scenario)

    def net_fare(line_km: np.ndarray | float, driven_km: np.ndarray | float) -> np.ndarray:
        """A rider who is served is one fewer lost, so that price counts as fare."""
        fare = fare_for(prices.base_fare, prices.fare_per_km, line_km) * factor
        fare += prices.per_lost_request
        return np.maximum(fare - prices.cost_per_km * driven_km, 0.01)

    if usual := _usual_demand(geography):
        shapes, weekday = scenario.geography.zones, scenario.demand.weekday
        zone_flows, pairs, zone_line_km, points_km = _zone_pattern(shapes, usual, weekday)
        at = np.clip((points_km - corner_km) // cell_km, 0, [columns - 1, rows - 1]).astype(int)
        shares = np.zeros((len(points_km), len(centres_km)))
        zones = np.arange(len(points_km))[:, None]
        np.add.at(shares, (zones, at[..., 1] * columns + at[..., 0]), 1 / _POINTS_PER_ZONE)
        flows = _mixed_with_uniform(scenario, shapes, zone_flows) @ shares
        flows *= geography.requests_per_day * asking_share
        pickups = zone_flows[:, 0].sum(axis=0) + 1e-12
        line_km = (pickups * zone_line_km) @ shares / (pickups @ shares + 1e-30)
        origin, destination = np.nonzero(pairs)
        sample = np.arange(len(origin)) % _POINTS_PER_ZONE
        trips_km = points_km[origin, sample], points_km[destination, sample - 1]
        stretch = travel.mean_km_per_line_km(scenario, *trips_km, pairs[origin, destination])
        mean_line_km = max(float(np.average(zone_line_km, weights=pickups)), 0.01)
        wanted = np.flatnonzero(shares.any(axis=0))
    else:
        flows, stretch = np.zeros((1, 2, len(centres_km))), km_per_line_km(scenario.layout)
        mean_line_km = max(float(size_km.mean()) / 3, 0.01)
        line_km, wanted = np.full(len(centres_km), mean_line_km), np.arange(len(centres_km))

    if alike := [other for other in of_other_days if other.is_blank == (usual is None)]:
        reach, first = alike[0].reach, alike[0].first
    else:
        spots_km, most_km = np.concatenate([layout.location_km, centres_km]), reaches_km.max()
        reach, first = _reach_lists(scenario, spots_km, centres_km, wanted, cell_km, most_km)
    # Where riders will hardly wait, a vehicle reaches only a part of its own cell.
    own_share = min(np.pi * (reaches_km.max() / cell_km) ** 2, 1.0)
    return Forecast(
        corner_km=corner_km,
        cell_km=cell_km,
        shape=(columns, rows),
        reach=reach,
        first=first,
        flows=np.ascontiguousarray(flows / QUARTER_S, np.float32),
        fares=net_fare(line_km, line_km * stretch) * own_share,
        fare=float(net_fare(mean_line_km, mean_line_km * stretch)),
        trip_km=mean_line_km * stretch,
    )


def _at_the_first_price(scenario: Scenario) -> tuple[float, float]:
    """The fare factor, which these controllers leave alone, and the share of riders who take it."""
    span, willingness = scenario.decisions.fare_factors, scenario.demand.willingness
    factor = min(max(1.0, span.low), span.high) if span else 1.0
    if not willingness:
        return factor, 1.0
    deviations = math.log(factor / willingness.median) / max(willingness.spread, 1e-9)
    return factor, math.erfc(deviations / math.sqrt(2)) / 2


def _usual_demand(geography: Geography) -> UsualDemand | None:
    """The pattern that the requests follow, unless there is none or it cannot be had."""
    try:
        return geography.usual_demand if geography.has_forecast else None
    except (ScenarioError, DataError):
        return None


@functools.lru_cache(maxsize=8)
def _zone_pattern(shapes: Zones, usual: UsualDemand, weekday: int | None) -> _ZonePattern:
    zones = len(shapes.ids)
    points_km = pattern.draw_points(
        pattern.zone_shapes(shapes),
        np.arange(zones).repeat(_POINTS_PER_ZONE),
        np.random.default_rng(0),
    ).reshape(zones, _POINTS_PER_ZONE, 2)
    on_day = usual.count * (usual.weekday == weekday)
    count, quarter = on_day if on_day.any() else usual.count, usual.simulated_quarter
    flows = [
        np.bincount(quarter * zones + end, count, QUARTERS_PER_DAY * zones).reshape(-1, zones)
        for end in (usual.origin, usual.destination)
    ]
    pairs = np.bincount(usual.origin * zones + usual.destination, count, zones**2)
    pairs, middles_km = pairs.reshape(zones, zones), points_km.mean(axis=1)
    spread = points_km.var(axis=1).sum(axis=1)
    squares = ((middles_km[:, None] - middles_km) ** 2).sum(axis=2) + spread[:, None] + spread
    line_km = (pairs * np.sqrt(squares)).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1)
    return _ZonePattern(np.stack(flows, axis=1) / count.sum(), pairs, line_km, points_km)


def _mixed_with_uniform(scenario: Scenario, zones: Zones, flows: np.ndarray) -> np.ndarray:
    demand = scenario.demand
    flows = flows + demand.uniform_times * (flows.mean(axis=0) - flows)
    uniform = flows.sum(axis=2, keepdims=True) * zones.areas_km2 / zones.areas_km2.sum()
    share = np.array([[demand.uniform_origins], [demand.uniform_destinations]])
    return flows + share * (uniform - flows)


def _reach_lists(
    scenario: Scenario,
    spots_km: np.ndarray,
    centres_km: np.ndarray,
    wanted: np.ndarray,
    cell_km: float,
    reach_km: float,
) -> tuple[np.ndarray, np.ndarray]:
    """List the `wanted` cells that each spot can reach, soonest first, then one that it cannot.

    A drive's time is stored as km at the usual speed, so that one list serves the whole day.
    """
    cells_km, lists = centres_km[wanted], []
    for start in range(0, len(spots_km), _SPOTS_AT_ONCE):
        from_km = spots_km[start : start + _SPOTS_AT_ONCE, None]
        is_own = np.abs(cells_km - from_km).max(axis=2) <= cell_km / 2
        for km in np.where(is_own, 0, scenario.geography.drives(from_km, cells_km, 0).usual_km):
            near = np.flatnonzero(km <= reach_km)
            near = near[np.argsort(km[near], kind="stable")]
            rows = np.empty(len(near) + 1, state.REACH)
            rows["cell"], rows["km"] = np.append(wanted[near], 0), np.append(km[near], np.inf)
            lists.append(rows)
    return np.concatenate(lists), np.cumsum([0, *map(len, lists[:-1])])
