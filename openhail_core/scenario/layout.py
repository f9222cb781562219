"""What is the same in every episode of a scenario, resolved into arrays."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from openhail_core.errors import ScenarioError
from openhail_core.scenario.clock import HOUR_S, daily_schedule
from openhail_core.scenario.keys import Fleet, Outage, ScenarioKeys, check_length
from openhail_core.scenario.streets import StreetNetwork
from openhail_core.scenario.zones import grid_km_per_line_km

# From `time_s` on, `location` has `posts` posts in service.
CAPACITY_CHANGE = np.dtype([("time_s", "f8"), ("location", "i4"), ("posts", "i4")])


@dataclass(frozen=True, eq=False)
class Layout:
    area_km: np.ndarray  # (2, 2): the lower corner, then the upper
    bounds_km: np.ndarray  # (2, 2): the area, widened to hold every given point
    location_km: np.ndarray  # (D, 2)
    posts: np.ndarray  # (D,) installed, in service or not
    power_kw: np.ndarray  # (D,) of one post; infinite where only the vehicle limits it
    capacity_changes: np.ndarray  # CAPACITY_CHANGE rows in order of time
    vehicle_type: np.ndarray  # (N,) index into fleet.types; 0 if there are none
    battery_kwh: np.ndarray  # (N,)
    consumption_kwh_per_km: np.ndarray  # (N,)
    charge_kw: np.ndarray  # (N,)
    seats: np.ndarray  # (N,) infinite without pooling, where a party of any size fits
    detour_factor: float
    speed_kmh: np.ndarray  # a daily schedule (clock.SCHEDULE); on streets, over all edges together
    cost_per_kwh: np.ndarray  # a daily schedule
    streets: StreetNetwork | None  # None on the plane
    street_pace: np.ndarray  # a daily schedule: an edge takes its own time over this
    traffic_noise: float
    market_zones: int  # Z; 0 without prices or bookings

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def midpoint_km(self) -> np.ndarray:
        return (self.area_km[0] + self.area_km[1]) / 2


def build_layout(scenario: ScenarioKeys, rules_version: int) -> Layout:
    location_km, posts, power_kw = _place_locations(scenario)
    given_km, speeds = _given_points(scenario, location_km), _speeds_by_time(scenario)
    streets, paces, speed_kmh = scenario.load_streets(), None, scenario.fleet.speed_kmh
    if streets:
        location_km, paces = _snapped(streets, location_km), _street_paces(scenario, streets)
        speed_kmh = streets.edge_km.sum() / streets.edge_s.sum() * HOUR_S
        speeds = paces and {time: pace * speed_kmh for time, pace in paces.items()}
        given_km = np.concatenate([given_km, _bounding_box(streets.node_km)])
    if scenario.area:
        area_km = np.array([scenario.area.x_km, scenario.area.y_km]).T
    elif scenario.draws_from_city or scenario.city:
        area_km = np.array(scenario.load_city().area_km).T
    else:
        area_km = _bounding_box(given_km)
    fleet = scenario.fleet
    vehicle_type = _assign_types(fleet)

    def per_vehicle(key: str) -> np.ndarray:
        own = [getattr(kind, key) for kind in fleet.types] or [None]
        values = [getattr(fleet, key) if value is None else value for value in own]
        return np.array(values, float)[vehicle_type]

    layout = Layout(
        area_km=area_km,
        bounds_km=_bounding_box(np.concatenate([area_km, given_km])),
        location_km=location_km,
        posts=posts,
        power_kw=power_kw,
        capacity_changes=capacity_changes_of(scenario.infrastructure.outages, posts),
        vehicle_type=vehicle_type,
        battery_kwh=per_vehicle("battery_kwh"),
        consumption_kwh_per_km=per_vehicle("consumption_kwh_per_km"),
        charge_kw=per_vehicle("charge_kw"),
        seats=np.nan_to_num(per_vehicle("seats"), nan=np.inf),
        detour_factor=_detour_factor(scenario, rules_version),
        speed_kmh=daily_schedule(speeds, speed_kmh),
        traffic_noise=_traffic_noise(scenario, streets),
        market_zones=_market_zones(scenario),
        streets=streets,
        street_pace=daily_schedule(paces, 1.0),
        cost_per_kwh=daily_schedule(
            scenario.prices.cost_per_kwh_by_time, scenario.prices.cost_per_kwh
        ),
    )
    _check_start_energy(fleet, layout.battery_kwh)
    return layout


def pinned_keys(scenario: ScenarioKeys, layout: Layout) -> dict[str, Any]:
    """Return the scenario's keys, with all that its layout takes from the city written out."""
    keys = scenario.to_mapping()
    keys["area"] = dict(zip(("x_km", "y_km"), layout.area_km.T.tolist(), strict=True))
    if layout.market_zones:
        keys["area"]["zones"] = layout.market_zones
    if layout.traffic_noise:
        keys["travel"]["noise"] = layout.traffic_noise
    keys["infrastructure"] |= {
        "stations": False,
        "position_km": layout.location_km.tolist(),
        "posts": layout.posts.tolist(),
        "power_kw": [None if np.isinf(power) else power for power in layout.power_kw.tolist()],
    }
    keys["travel"] |= {
        "detour_factor": layout.detour_factor,
        "speed_kmh_by_time": _speeds_by_time(scenario),
    }
    return keys


def _place_locations(scenario: ScenarioKeys) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    sites = scenario.infrastructure
    if sites.position_km is not None:
        location_km, posts = np.array(sites.position_km, float), np.array(sites.posts, np.int32)
    else:
        location_km, posts = _draw_locations(scenario)
    power_kw = np.full(len(posts), np.inf)
    if sites.stations:
        stations = _from_city(scenario, "infrastructure.stations", True, "stations")
        location_km = np.concatenate([location_km, stations.position_km])
        posts = np.concatenate([np.zeros_like(posts), stations.posts]).astype(np.int32)
        power_kw = np.concatenate([power_kw, stations.power_kw])
    if isinstance(sites.power_kw, tuple):
        powered = posts > 0
        if len(sites.power_kw) != powered.sum():
            measure = f"the number of charging sites is {powered.sum()} and that of locations"
            check_length("infrastructure.power_kw", sites.power_kw, len(posts), measure)
            powered[:] = True
        power_kw[powered] = [np.inf if power is None else power for power in sites.power_kw]
    elif sites.power_kw is not None:
        power_kw[:] = sites.power_kw
    return location_km, posts, power_kw


def _draw_locations(scenario: ScenarioKeys) -> tuple[np.ndarray, np.ndarray]:
    sites, lots_km = scenario.infrastructure, scenario.load_city().lots_km
    if sites.locations > len(lots_km):
        raise ScenarioError(
            f"infrastructure.locations is {sites.locations}, but the city has only "
            f"{len(lots_km)} candidate lots. Lower it, or give infrastructure.position_km."
        )
    # The legacy generator, used just so, gives the paper's layouts.
    random = np.random.RandomState(sites.seed)
    lots = np.sort(random.choice(len(lots_km), sites.locations, replace=False))
    posts = np.zeros(sites.locations, np.int32)
    if not sites.stations:
        chosen = random.choice(sites.locations, sites.charging_sites, replace=False)
        posts[chosen] = sites.posts_per_site
    return lots_km[lots], posts


def _given_points(scenario: ScenarioKeys, location_km: np.ndarray) -> np.ndarray:
    given: list[Any] = [location_km]
    if requests := scenario.demand.requests:
        given += [requests.origin_km, requests.destination_km]
    if start := scenario.fleet.start:
        given.append(start.position_km)
    return np.concatenate([np.array(points, float).reshape(-1, 2) for points in given])


def _bounding_box(points_km: np.ndarray) -> np.ndarray:
    return np.array([points_km.min(axis=0), points_km.max(axis=0)])


def _assign_types(fleet: Fleet) -> np.ndarray:
    """Number the vehicles type by type, rounding shares by the largest remainder."""
    shares = np.array([kind.share for kind in fleet.types] or [1.0])
    exact = shares / shares.sum() * fleet.vehicles
    counts = np.floor(exact).astype(int)
    counts[np.argsort(counts - exact, kind="stable")[: fleet.vehicles - counts.sum()]] += 1
    return np.repeat(np.arange(len(shares), dtype=np.int32), counts)


def capacity_changes_of(outages: tuple[Outage, ...], posts: np.ndarray) -> np.ndarray:
    newly_out: defaultdict[tuple[float, int], int] = defaultdict(int)
    for number, outage in enumerate(outages):
        if outage.location >= len(posts) or not posts[outage.location]:
            raise ScenarioError(
                f"infrastructure.outages[{number}].location is {outage.location}, which has no "
                f"posts. Choose from: {np.flatnonzero(posts)[:50].tolist()}."
            )
        count = outage.posts or int(posts[outage.location])
        newly_out[outage.start_s, outage.location] += count
        newly_out[outage.end_s, outage.location] -= count
    in_service = posts.tolist()
    changes = []
    for (time_s, location), count in sorted(newly_out.items()):
        in_service[location] -= count
        changes.append((time_s, location, max(in_service[location], 0)))
    return np.array(changes, CAPACITY_CHANGE)


def _detour_factor(scenario: ScenarioKeys, rules_version: int) -> float:
    factor = 1.0 if scenario.travel.streets else scenario.travel.detour_factor
    if factor != "city":
        return factor
    recorded = _from_city(scenario, "travel.detour_factor", "city", "detour_factor")
    # The recorded distances already include the way round the blocks.
    if (angle_deg := scenario.travel.grid_angle_deg) is not None and rules_version > 2:
        recorded /= grid_km_per_line_km(scenario.load_city(), angle_deg)
    return max(1.0, recorded)


def _traffic_noise(scenario: ScenarioKeys, streets: StreetNetwork | None) -> float:
    if (noise := scenario.travel.noise) != "city":
        return noise
    streets = streets or scenario.load_city().streets
    if not streets or streets.time_spread is None:
        raise ScenarioError(
            "travel.noise is 'city', but the city's streets have no fit to take it from. Give a "
            "number, such as 0.3, or fit them with openhail import-streets --trips."
        )
    return streets.time_spread


def _market_zones(scenario: ScenarioKeys) -> int:
    if not scenario.has_market:
        return 0
    if scenario.area and scenario.area.zones:
        return scenario.area.zones
    return len(scenario.load_city().zone_ids) if scenario.has_city else 1


def _speeds_by_time(scenario: ScenarioKeys) -> dict[str, float] | None:
    speeds = None if scenario.travel.streets else scenario.travel.speed_kmh_by_time
    if speeds == "city":
        key = "travel.speed_kmh_by_time"
        return _by_hour(_from_city(scenario, key, "city", "speed_kmh_by_hour"))
    return speeds


def _by_hour(values: tuple[float, ...]) -> dict[str, float]:
    return {f"{hour:02}:00": value for hour, value in enumerate(values)}


def _street_paces(scenario: ScenarioKeys, streets: StreetNetwork) -> dict[str, float] | None:
    if factors := scenario.travel.time_factor_by_time:
        return {time: 1 / factor for time, factor in factors.items()}
    return _by_hour(streets.speed_factor_by_hour) if streets.speed_factor_by_hour else None


def _snapped(streets: StreetNetwork, points_km: np.ndarray) -> np.ndarray:
    """Move a few points to their nearest nodes. A client must do so without compiled code."""
    x_km, y_km = streets.node_km.T.copy()
    return streets.node_km[[((x_km - x) ** 2 + (y_km - y) ** 2).argmin() for x, y in points_km]]


def _from_city(scenario: ScenarioKeys, key: str, value: object, attribute: str) -> Any:
    city = scenario.load_city()
    if (found := getattr(city, attribute)) is None:
        raise ScenarioError(
            f"{key} is {value!r}, but the city {city.name} has no {attribute}. "
            "Give the values yourself, or import a city from files that hold them."
        )
    return found


def _check_start_energy(fleet: Fleet, battery_kwh: np.ndarray) -> None:
    if fleet.start and (over := np.flatnonzero(fleet.start.energy_kwh > battery_kwh)).size:
        vehicle = over[0]
        raise ScenarioError(
            f"fleet.start.energy_kwh[{vehicle}] is {fleet.start.energy_kwh[vehicle]:g}, but the "
            f"battery holds {battery_kwh[vehicle]:g} kWh. Lower it or raise fleet.battery_kwh."
        )
