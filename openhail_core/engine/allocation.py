"""Allocates an episode's arrays. Compiled code never does."""

import numpy as np

from openhail_core.engine.index.grid_layout import new_grid_index
from openhail_core.engine.index.scan import new_scan_index
from openhail_core.engine.state.derived import (
    CONTROL,
    DRAFT,
    LINKS,
    LOCATION,
    QUOTE,
    Logs,
    Market,
    State,
    Tours,
)
from openhail_core.engine.state.stored import RIDE, STOP, TALLY, TOUR, VEHICLE, ZONE
from openhail_core.engine.support.flag_scan import new_flags
from openhail_core.engine.support.heap import new_heap
from openhail_core.engine.support.rows import convert, extended
from openhail_core.engine.support.work_lists import new_lists
from openhail_core.engine.travel import seam
from openhail_core.engine.travel.snapping import snap_requests, snap_rows
from openhail_core.engine.world import World, world_of
from openhail_core.errors import ScenarioError
from openhail_core.sampling.disruptions import DISRUPTION
from openhail_core.scenario.clock import QUARTER_S
from openhail_core.scenario.locating import zone_or_nearest
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.zones import zones_of
from openhail_core.schema.observation_layout import booked_quarters
from openhail_core.schema.records import (
    DECISION,
    ENTRY,
    PLANNED_STOP,
    REQUEST,
    RIDER,
    STRETCH,
    record,
)

NO_LOGS = Logs(*(np.empty(0, rows) for rows in (STRETCH, ENTRY, PLANNED_STOP, DECISION, float)))
_NO_MARKET = Market(np.empty(0, ZONE), np.empty(0, np.int64), np.empty((0, 0), np.int32))


class Records:
    """The dtypes of a scenario's rows, which on streets hold nodes too."""

    def __init__(self, scenario: Scenario) -> None:
        travel = world_of(scenario).travel
        added = seam.row_fields(travel)
        self.kind = scenario.engine_kind
        self.has_nodes = self.kind.has_nodes
        booking = record(f8="early_s") if scenario.has_stops else record()  # as in its RIDER row
        self.request = extended(REQUEST, record(booking, added.request))
        self.vehicle = extended(VEHICLE, added.course)
        self.location = extended(LOCATION, added.place)
        self.stored = {
            "tally": TALLY,
            "fleet": self.vehicle,
            "requests": self.request,
            "rides": RIDE,
            "slots": np.dtype("<i8"),
            "riders": RIDER,
            "tours": extended(TOUR, added.course),
            "stops": extended(STOP, added.place),
            "zones": ZONE,
            "surges": DISRUPTION,
            "outages": DISRUPTION,
        }


def placed_requests(
    scenario: Scenario, records: Records, requests: np.ndarray, riders: np.ndarray | None = None
) -> np.ndarray:
    """Return sampled REQUEST rows as the engine keeps them, and give their riders their zones."""
    if requests.dtype != records.request:
        requests = convert(requests, records.request)
    if scenario.pools:
        requests["distance_km"] = np.nan  # A shared ride takes no recorded route.
    snap_requests(world_of(scenario).travel, requests)
    if riders is None:
        return requests
    if scenario.demand.booking_terms:
        requests["early_s"] = riders["early_s"]
    if scenario.has_market and scenario.has_city:
        zones = zones_of(scenario.load_city())
        if len(zones.ids) != scenario.layout.market_zones:
            raise ScenarioError(f"area.zones is not the city's {len(zones.ids)}. Leave it out.")
        origins_km = np.column_stack([requests["origin_x_km"], requests["origin_y_km"]])
        riders["zone"] = zone_or_nearest(zones, origins_km)
    return requests


def place_rows(world: World, records: Records, rows: np.ndarray, points_km: np.ndarray) -> None:
    rows["x_km"], rows["y_km"] = points_km.T
    if records.has_nodes:
        snap_rows(world.travel, rows)


def new_locations(scenario: Scenario, records: Records) -> np.ndarray:
    layout = scenario.layout
    locations = np.zeros(len(layout.posts), records.location)
    place_rows(world_of(scenario), records, locations, layout.location_km)
    locations["power_kw"] = np.minimum(
        layout.power_kw, scenario.infrastructure.site_limit_kw or np.inf
    )
    locations["capacity"] = layout.posts
    return locations


def _new_tours(scenario: Scenario, records: Records) -> Tours:
    (_, vehicles, locations), most, stop = (
        scenario.sizes,
        scenario.max_stops,
        records.stored["stops"],
    )
    tours = np.zeros(vehicles, records.stored["tours"])
    tours["next_event_s"] = np.inf
    return Tours(
        tours=tours,
        stops=np.zeros((vehicles, most), stop),
        draft=np.zeros(most + 1, stop),
        new_stops=np.zeros(2, stop),
        asked=np.empty(vehicles, np.int32),
        quotes=np.empty(vehicles, QUOTE),
        routes=np.zeros(1 + vehicles * (most + 3), np.int64),
        reassigns=np.zeros(3 + 2 * vehicles * most * scenario.decisions.reassign, np.int64),
        ids=np.empty(0, np.int32),
        orders=np.zeros(vehicles, np.int64),
        claims=np.zeros(locations, np.int64),
    )


def _new_market(scenario: Scenario, riders: np.ndarray) -> Market:
    if not scenario.has_market:
        return _NO_MARKET
    zones, span = np.zeros(scenario.layout.market_zones, ZONE), scenario.decisions.fare_factors
    zones["fare_factor"] = np.clip(1.0, span.low, span.high) if span else 1.0
    undecided = np.flatnonzero((riders["booked"] != 0) & (riders["fare_factor"] == 0))
    quarters = booked_quarters(scenario)
    if quarters:
        quarters += int((scenario.horizon.end_s - scenario.horizon.start_s) // QUARTER_S) + 2
    order = undecided[np.argsort(riders["booked_s"][undecided], kind="stable")]
    return Market(zones, order, np.zeros((quarters, len(zones)), np.int32))


def new_state(
    scenario: Scenario, records: Records, requests: np.ndarray, riders: np.ndarray
) -> State:
    slots, vehicles, locations = scenario.sizes
    by_grid = seam.keeps_straight_course(world_of(scenario).travel) and not scenario.has_stops
    return State(
        tally=np.zeros(1 + bool(scenario.horizon.burn_in_s), TALLY),
        fleet=np.zeros(vehicles, records.vehicle),
        requests=requests,
        rides=np.empty(len(requests), RIDE),
        slots=np.zeros(slots, np.int64),
        riders=riders,
        tours=_new_tours(scenario, records) if scenario.has_stops else None,
        market=_new_market(scenario, riders),
        control=np.zeros(1, CONTROL),
        locations=new_locations(scenario, records),
        capacity_changes=scenario.layout.capacity_changes.copy(),
        links=np.zeros(vehicles, LINKS),
        lists=new_lists(max(vehicles, locations)),
        heap=new_heap(vehicles),
        index=new_grid_index(scenario) if by_grid else new_scan_index(scenario),
        stale_s=np.empty(vehicles),
        flags=new_flags(vehicles),
        serve=np.empty(slots, np.int64),
        drafts=np.empty(vehicles, DRAFT),
        logs=NO_LOGS,
    )
