"""Draws anew all that is still hidden in an episode, given what is known of it."""

import numpy as np

from openhail_core.engine import allocation
from openhail_core.engine.allocation import Records
from openhail_core.engine.state.derived import State
from openhail_core.engine.storage.migrations import Arrays
from openhail_core.errors import ScenarioError
from openhail_core.sampling import pattern
from openhail_core.sampling.disruptions import Disruptions, all_surges, draw_disruptions
from openhail_core.sampling.requests import draw_demand
from openhail_core.sampling.riders import SLOWDOWNS, draw_riders, draw_slowdowns, redraw_patience
from openhail_core.sampling.so_far import draw_today
from openhail_core.sampling.streams import BOOKING_STREAM, TRAFFIC_STREAM, stream
from openhail_core.scenario.clock import INSTANT_S, QUARTER_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.records import PRICED_OUT, REQUEST, RIDER


def redrawn(scenario: Scenario, records: Records, stored: Arrays, seed: int) -> Arrays:
    """Return `stored` with the requests and disruptions that are still to come from `seed`."""
    demand, tally = scenario.demand, stored["tally"][0]
    is_fixed = bool(demand.requests or demand.replay_day)
    shocks = demand.random_surges or scenario.infrastructure.random_outages or scenario.travel.noise
    if is_fixed and not (shocks or demand.patience_s or demand.willingness or demand.bookings):
        raise ScenarioError(
            f"redraw_seed is {seed}, but this scenario's requests are given or replayed, "
            "so there is nothing to draw them from. Restore without it."
        )
    now_s, has_begun = tally["now_s"] + INSTANT_S, tally["epoch_type"] != codes.AT_RESET
    past = Disruptions(stored["surges"], stored["outages"])
    disruptions, today = past.redrawn(draw_disruptions(scenario, seed), now_s), None
    if demand.volume_noise and has_begun and not is_fixed and scenario.rules_version > 2:
        surges = all_surges(scenario, disruptions)
        today = draw_today(scenario, seed, stored["requests"]["time_s"], now_s, surges)
    requests, riders = draw_demand(scenario, seed, disruptions, today)
    # Those of this instant that await their turn in the slots are no longer to come.
    kept = first = 0
    if has_begun:
        kept = max(int(np.count_nonzero(stored["requests"]["time_s"] <= now_s)), tally["issued"])
        first = int(np.count_nonzero(requests["time_s"] <= now_s))
    future = requests[first:], riders[first:]
    return with_future(scenario, records, stored, kept, future, seed) | disruptions._asdict()


def with_future(
    scenario: Scenario,
    records: Records,
    stored: Arrays,
    kept: int,
    future: tuple[np.ndarray, np.ndarray],
    seed: int,
) -> Arrays:
    """Return `stored` with sampled REQUEST and RIDER rows after its first `kept` requests.

    The bookings that have been made take the place of the sample's own.
    """
    requests, riders = future
    requests = allocation.placed_requests(scenario, records, requests, riders)
    if scenario.demand.booking_terms:
        now_s = stored["tally"][0]["now_s"] + INSTANT_S
        is_to_come = (riders["booked"] == 0) | (riders["booked_s"] > now_s)
        made = _made_bookings(scenario, records, stored, kept, (requests, riders), seed)
        requests, riders = (
            _joined(made[0], requests[is_to_come]),
            _joined(made[1], riders[is_to_come]),
        )
        order = np.argsort(requests["time_s"], kind="stable")
        requests, riders = requests[order], riders[order]
    # An older snapshot of a replay may have no riders.
    has_riders = len(riders) == len(requests) and len(stored["riders"]) >= kept
    return stored | {
        "requests": _joined(stored["requests"][:kept], requests),
        "riders": _joined(stored["riders"][:kept], riders) if has_riders else riders[:0],
    }


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # As bytes: NumPy copies records field by field.
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)


def _made_bookings(
    scenario: Scenario,
    records: Records,
    stored: Arrays,
    kept: int,
    sample: tuple[np.ndarray, np.ndarray],
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Those yet to be issued. Only their zones, quarter-hours and fare factors are known."""
    requests, riders = stored["requests"][kept:], stored["riders"][kept:]
    is_made = (
        (riders["booked"] != 0) & (riders["fare_factor"] > 0) & (riders["status"] != PRICED_OUT)
    )
    requests, riders, terms = requests[is_made], riders[is_made], scenario.demand.booking_terms
    if scenario.demand.requests or not len(requests) or terms is None:
        return requests, riders  # Any controller can read the scenario's list.
    random, now_s = stream(seed, BOOKING_STREAM, 1), stored["tally"][0]["now_s"]
    # By zone and quarter-hour alone, so that not even their order tells anything.
    quarter_s = (requests["time_s"] + requests["early_s"] + INSTANT_S) // QUARTER_S * QUARTER_S
    order = np.lexsort([riders["fare_factor"], riders["zone"], quarter_s])
    quarter_s, zones, factors = (
        quarter_s[order],
        riders["zone"][order],
        riders["fare_factor"][order],
    )
    wanted_s = random.uniform(np.maximum(quarter_s, now_s + terms.release_s), quarter_s + QUARTER_S)
    shapes, trips = pattern.zone_shapes(scenario.load_city()), np.zeros(len(zones), REQUEST)
    trips["time_s"], trips["distance_km"] = np.maximum(wanted_s - terms.release_s, now_s), np.nan
    for end in ("origin", "destination"):
        trips[f"{end}_x_km"], trips[f"{end}_y_km"] = pattern.draw_points(shapes, zones, random).T
    # A trip from the same zone, if there is one, says where each is bound.
    others, their_zones = (
        _joined(stored[name][:kept], rows)
        for name, rows in zip(("requests", "riders"), sample, strict=True)
    )
    for zone in np.unique(zones) if len(others) else ():
        alike = others[their_zones["zone"] == zone]
        chosen = random.choice(alike if len(alike) else others, np.count_nonzero(zones == zone))
        for name in ("destination_x_km", "destination_y_km"):
            trips[name][zones == zone] = chosen[name]
    known = np.zeros(len(zones), RIDER)
    known["patience_s"], known["booked"], known["booked_s"] = np.nan, 1, now_s
    known["fare_factor"], known["early_s"] = factors, wanted_s - trips["time_s"]
    riders = draw_riders(scenario, int(random.integers(2**63)), known)
    requests = allocation.placed_requests(scenario, records, trips, riders)
    riders["zone"] = zones
    return requests, riders


def redraw_issued(scenario: Scenario, state: State, seed: int) -> None:
    """Draw anew what is hidden of the riders who have asked. A leg under way keeps its traffic."""
    if scenario.demand.patience_s:
        _redraw_patience(scenario, state, seed)
    if scenario.layout.traffic_noise:
        tours, stops = state.tours.tours, state.tours.stops
        held = stops["request"][np.arange(stops.shape[1]) < tours["count"][:, None]]
        ids = np.union1d(held, state.slots[: state.tally[0]["waiting"]])
        drawn = draw_slowdowns(scenario, stream(seed, TRAFFIC_STREAM, 1), len(ids))
        next_stops, known = stops[tours["count"] > 0, 0], tours["slowdown"][tours["count"] > 0]
        for name, slowdowns, sign in zip(SLOWDOWNS, drawn.T, (1, -1), strict=True):
            is_known = np.sign(next_stops["change"]) == sign
            state.riders[name][ids] = slowdowns
            state.riders[name][next_stops["request"][is_known]] = known[is_known]


def _redraw_patience(scenario: Scenario, state: State, seed: int) -> None:
    """The riders who still wait have lasted until now, and that is all that is known of them."""
    tally, (tours, stops, *_) = state.tally[0], state.tours
    issued = state.requests[: tally["issued"]]
    wanted_s = issued["time_s"] + issued["early_s"]
    is_pickup = (np.arange(stops.shape[1]) < tours["count"][:, None]) & (stops["change"] > 0)
    waiting = np.union1d(stops["request"][is_pickup], state.slots[: tally["waiting"]])
    waited_s = tally["now_s"] + 2 * INSTANT_S - wanted_s[waiting]
    patience_s = redraw_patience(scenario, seed, waited_s)
    state.riders["patience_s"][waiting] = np.maximum(patience_s, waited_s)
    ids = stops["request"] * is_pickup
    cancels_s = (
        wanted_s.take(ids) + state.riders["patience_s"].take(ids) if len(waiting) else np.inf
    )
    first_stop_s = np.where(tours["count"] > 0, stops["arrive_s"][:, 0], np.inf)
    tours["next_event_s"] = np.minimum(
        first_stop_s, np.where(is_pickup, cancels_s, np.inf).min(axis=1)
    )
