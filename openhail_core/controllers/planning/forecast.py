"""Expected demand on a grid, from the city's usual pattern. It never looks at an episode."""

import functools
import math
import weakref
from dataclasses import dataclass

import numpy as np

from openhail_core.controllers.planning.kernels import desk
from openhail_core.errors import OpenhailError
from openhail_core.scenario import pattern
from openhail_core.scenario.city import City
from openhail_core.scenario.clock import DAY_START_S, HOUR_S, QUARTER_S, QUARTERS_PER_DAY
from openhail_core.scenario.layout import Layout
from openhail_core.scenario.settings import Scenario

_CELLS_PER_REACH = 3.5
_LEAST_CELLS_ACROSS, _MOST_CELLS_ACROSS, _MOST_CELLS = 12, 200, 2500
_POINTS_PER_ZONE = 600
# Requests vary more than Poisson's law says, as the forecast is not the day's own pattern.
_DISPERSION = 1.3


@dataclass(frozen=True)
class Forecast:
    corner_km: np.ndarray  # (2,) of the grid
    cell_km: float
    shape: tuple[int, int]  # columns, rows
    reach: np.ndarray  # desk.REACH rows
    first: np.ndarray  # (D + C,) each spot's first row of `reach`
    flows: np.ndarray  # (96, 2, C) requests and drop-offs a second; one row of zeros if unknown
    fares: np.ndarray  # (C,) the mean net fare of a request from there
    fare: float
    trip_km: float

    @property
    def is_blank(self) -> bool:
        return len(self.flows) == 1


_FORECASTS: weakref.WeakKeyDictionary[Layout, Forecast] = weakref.WeakKeyDictionary()


def forecast_of(scenario: Scenario) -> Forecast:
    if scenario.layout not in _FORECASTS:
        _FORECASTS[scenario.layout] = _build(scenario)
    return _FORECASTS[scenario.layout]


@functools.cache
def shortage_table() -> np.ndarray:
    """Return the chance that requests outnumber vehicles; `desk` explains the axes."""
    from scipy.special import betainc

    load = np.exp(desk.LEAST_LOG_LOAD + np.arange(desk.LOADS) / desk.LOADS_PER_LOG)[:, None]
    surplus = desk.LEAST_SURPLUS + np.arange(desk.SURPLUSES) / desk.SURPLUSES_PER_DEVIATION
    vehicles = np.maximum(load + surplus * np.sqrt(load + 1), 0)
    # The tail of a negative binomial, which is smooth between whole numbers of vehicles.
    return betainc(vehicles + 1, load / (_DISPERSION - 1), 1 - 1 / _DISPERSION).astype(np.float32)


def _build(scenario: Scenario) -> Forecast:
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

    def net_fare(line_km: np.ndarray | float, driven_km: np.ndarray | float) -> np.ndarray:
        fare = prices.base_fare + prices.fare_per_km * line_km - prices.cost_per_km * driven_km
        return np.maximum(fare, 0.01)

    if city := _city_of_demand(scenario):
        zone_flows, zone_line_km, points_km = _zone_pattern(city, scenario.demand.weekday)
        at = np.clip((points_km - corner_km) // cell_km, 0, [columns - 1, rows - 1]).astype(int)
        shares = np.zeros((len(points_km), len(centres_km)))
        zones = np.arange(len(points_km))[:, None]
        np.add.at(shares, (zones, at[..., 1] * columns + at[..., 0]), 1 / _POINTS_PER_ZONE)
        flows = _mixed_with_uniform(scenario, city, zone_flows) @ shares
        flows *= (
            city.trips_per_day if scenario.demand.replay_day else scenario.demand.requests_per_day
        )
        pickups = zone_flows[:, 0].sum(axis=0) + 1e-12
        line_km = (pickups * zone_line_km) @ shares / (pickups @ shares + 1e-30)
        # On a street grid, trips are 4 / pi times their straight line on average.
        stretch = layout.detour_factor * (
            1 if scenario.travel.grid_angle_deg is None else 4 / np.pi
        )
        mean_line_km = max(float(np.average(zone_line_km, weights=pickups)), 0.01)
        wanted = np.flatnonzero(shares.any(axis=0))
    else:
        flows, stretch = np.zeros((1, 2, len(centres_km))), layout.detour_factor
        mean_line_km = max(float(size_km.mean()) / 3, 0.01)
        line_km, wanted = np.full(len(centres_km), mean_line_km), np.arange(len(centres_km))

    spots_km = np.concatenate([layout.location_km, centres_km])
    reach, first = _reach_lists(scenario, spots_km, centres_km, wanted, cell_km, reaches_km.max())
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


def _city_of_demand(scenario: Scenario) -> City | None:
    """The city whose pattern the requests follow, unless they are given or it is elsewhere."""
    if scenario.demand.requests is not None:
        return None
    try:
        return scenario.load_city()
    except OpenhailError:
        return None


@functools.lru_cache(maxsize=8)
def _zone_pattern(city: City, weekday: int | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shares of a day's trips (96, 2, Z), mean straight lines (Z,), and points in each zone."""
    zones = len(city.zone_ids)
    points_km = pattern.draw_points(
        pattern.zone_shapes(city),
        np.arange(zones).repeat(_POINTS_PER_ZONE),
        np.random.default_rng(0),
    ).reshape(zones, _POINTS_PER_ZONE, 2)
    on_day = city.demand_weekday == weekday
    count = city.demand_count * on_day if on_day.any() else city.demand_count
    quarter = (city.demand_quarter - int(DAY_START_S // QUARTER_S)) % QUARTERS_PER_DAY
    flows = [
        np.bincount(quarter * zones + end, count, QUARTERS_PER_DAY * zones).reshape(-1, zones)
        for end in (city.demand_origin, city.demand_destination)
    ]
    pairs = np.bincount(city.demand_origin * zones + city.demand_destination, count, zones**2)
    pairs, middles_km = pairs.reshape(zones, zones), points_km.mean(axis=1)
    spread = points_km.var(axis=1).sum(axis=1)
    squares = ((middles_km[:, None] - middles_km) ** 2).sum(axis=2) + spread[:, None] + spread
    line_km = (pairs * np.sqrt(squares)).sum(axis=1) / np.maximum(pairs.sum(axis=1), 1)
    return np.stack(flows, axis=1) / count.sum(), line_km, points_km


def _mixed_with_uniform(scenario: Scenario, city: City, flows: np.ndarray) -> np.ndarray:
    demand = scenario.demand
    flows = flows + demand.uniform_times * (flows.mean(axis=0) - flows)
    sides = city.triangles_km[:, 1:] - city.triangles_km[:, :1]
    area = np.bincount(city.triangle_zone, np.abs(np.linalg.det(sides)))
    uniform = flows.sum(axis=2, keepdims=True) * area / area.sum()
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
    """List the `wanted` cells that each spot can reach, nearest first, then one that it cannot."""
    angle_deg = scenario.travel.grid_angle_deg
    turn = np.exp(1j * math.radians(angle_deg or 0))
    cells = centres_km[wanted] @ [1, 1j]
    lists = []
    for spot in spots_km @ [1, 1j]:
        apart = cells - spot
        is_own = np.maximum(np.abs(apart.real), np.abs(apart.imag)) <= cell_km / 2
        apart *= turn
        km = np.abs(apart) if angle_deg is None else np.abs(apart.real) + np.abs(apart.imag)
        km = np.where(is_own, 0, km * scenario.layout.detour_factor)
        near = np.flatnonzero(km <= reach_km)
        near = near[np.argsort(km[near], kind="stable")]
        rows = np.empty(len(near) + 1, desk.REACH)
        rows["cell"], rows["km"] = np.append(wanted[near], 0), np.append(km[near], np.inf)
        lists.append(rows)
    return np.concatenate(lists), np.cumsum([0, *map(len, lists[:-1])])
