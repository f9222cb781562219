"""All that a planning controller knows and remembers, as arrays.

The area is a grid of *cells*. A *spot* is where a vehicle can wait: the D locations, then the
cells. A vehicle at a spot *covers* the cells that it can reach within a rider's longest wait.
"""

from typing import NamedTuple

import numpy as np

from openhail_core.engine.policy.observed import Rows, Vehicles
from openhail_core.engine.support.matching import Matching
from openhail_core.scenario.clock import QUARTERS_PER_DAY
from openhail_core.schema.records import record

# A vehicle chooses among staying as it is and a few places of each of these kinds.
NEAR_OPTIONS, NEEDY_OPTIONS, CHARGE_OPTIONS = 3, 4, 3
OPTIONS = 1 + NEAR_OPTIONS + NEEDY_OPTIONS + CHARGE_OPTIONS

# The network's sizes. Changing these, or what network.py feeds it, needs a new checkpoint version.
CONTEXT_FEATURES, OPTION_FEATURES = 16, 16
FIRST_UNITS, SECOND_UNITS = 32, 16

# The table of P(requests > vehicles): rows by the logarithm of the expected requests, columns by
# the vehicles' surplus over that, in standard deviations.
LOADS, LEAST_LOG_LOAD, LOADS_PER_LOG = 128, -7.0, 8.0
SURPLUSES, LEAST_SURPLUS, SURPLUSES_PER_DEVIATION = 128, -4.0, 10.0


OPTION = record(f8="km wait_s gain path_gain", i4="code spot", i1="charges")
SCALARS = record(
    # Fixed for the controller's life.
    record(i1="learned kerbside learns_demand", i8="columns rows max_stops"),
    record(
        f8="west_km south_km cells_per_km review_s recount_s window_s patience_s drain_s ride_s"
    ),
    record(f8="per_lost_request per_wait_s"),  # the scenario's prices
    # The planner's weights; see planner.Weights.
    record(
        f8="travel_s path_share inertia charging_cover charge_s crowding "
        "range_price low_price low_km scarce_price scarce_from need_slack "
        "loss_share drop_off_share time_share unplug_s wait_price keep_from"
    ),
    # As of the last review.
    record(
        f8="now_s due_s counted_s forecast_s newest_s watched_s km_per_s reach_km fare trip_km "
        "cost_per_kwh later_cost_per_kwh busy later_busy scarcity need_km mean_soc mean_gain "
        "post_pressure charge_duration_s longest_range_km km_price shortage_price useful_km "
        "left_km_price kwh_worth",
        i8="reviews stamp options decisions rides",
    ),
    # Tables of a fixed size are kept here, since every array slows each call and its compiling.
    np.dtype(
        [
            ("offers", OPTION, (OPTIONS,)),
            ("totals", "f8", (QUARTERS_PER_DAY,)),  # requests a second
            ("tails", "f4", (LOADS, SURPLUSES)),
        ]
    ),
)
CELL = record(
    f4="supply marginal "  # the vehicles that cover it, and what one more would gain
    "outflow inflow worth "  # requests and drop-offs a second; its part of the fares nearby
    "scale offset fare",  # these two turn supply into a column of the table
    i4="row",
)
SPOT = record(
    f8="gain loss supply outflow inflow settled_km rank km",
    u8="first last",  # its rows of `reach`; unsigned, which spares a check on each index
    i8="stamp queued claims "  # claims: the vehicles that hold or want its posts
    "most_posts",  # those that the site's power limit lets run at once
)
REACH = record(u4="cell", f4="km")
# Where a vehicle will wait and how much of it counts there; in training, its last billing.
PLAN = record(f8="weight x_km y_km energy_kwh", i8="spot decision ordered")
NETWORK = np.dtype(
    [
        ("context_weights", "f4", (CONTEXT_FEATURES, FIRST_UNITS)),
        ("option_weights", "f4", (OPTION_FEATURES, FIRST_UNITS)),
        ("first_bias", "f4", (FIRST_UNITS,)),
        ("second_weights", "f4", (FIRST_UNITS, SECOND_UNITS)),
        ("second_bias", "f4", (SECOND_UNITS,)),
        ("score_weights", "f4", (SECOND_UNITS,)),
    ]
)
# One vehicle's choice, and what it earned until its next one.
DECISION = record(
    np.dtype(
        [("context", "f4", (CONTEXT_FEATURES,)), ("features", "f4", (OPTIONS, OPTION_FEATURES))]
    ),
    f8="time_s",
    f4="log_probability reward",
    i4="options chosen next",
)
# `backup` is the vehicle that would have served otherwise, for `saving` more.
RIDE = record(f8="time_s net_fare saving", i8="decision vehicle backup")
LAYERS = np.dtype(
    [
        ("shared", "f4", (FIRST_UNITS,)),
        ("first", "f4", (FIRST_UNITS,)),
        ("second", "f4", (SECOND_UNITS,)),
        ("scores", "f4", (OPTIONS,)),
    ]
)


class PlannerState(NamedTuple):
    scalars: np.ndarray  # (1,) SCALARS
    cells: np.ndarray  # (C,) CELL
    spots: np.ndarray  # (D + C,) SPOT
    reach: np.ndarray  # REACH: each spot's cells, nearest first
    locations: np.ndarray  # (D,) the engine's LOCATION, with the observed capacities
    plans: np.ndarray  # (N,) PLAN


class Demand(NamedTuple):
    """The requests to expect, and room for assigning those on show."""

    flows: np.ndarray  # (quarter-hours, 2, C) requests and drop-offs a second
    requests: np.ndarray  # (M,) REQUEST
    flags: np.ndarray  # for `list_nearby`
    listed: np.ndarray  # (N,) vehicles
    matching: Matching


class PolicyNetwork(NamedTuple):
    """The network, and in training the record of its choices."""

    network: np.ndarray  # (1,) NETWORK
    layers: np.ndarray  # (1,) LAYERS
    decisions: np.ndarray  # DECISION; one row of scratch outside training
    rides: np.ndarray  # RIDE
    uniforms: np.ndarray  # one for each decision; empty outside training, where the best is taken


class ObservationArrays(NamedTuple):
    """The fields of an observation that the controllers read."""

    vehicles: Vehicles
    rows: Rows
    targets: np.ndarray  # V.target_charger
    capacity: np.ndarray  # chargers.capacity
    stop_counts: np.ndarray  # V.stop_count; empty where vehicles hold no stops
    wanted_s: np.ndarray  # request.wanted_time; empty without bookings
    fare_factors: np.ndarray  # request.fare_factor; empty without prices


# The places of V.loc, V.Q and V.type in `vehicles`, which is a plain tuple for speed.
POSITIONS, ENERGIES, JOBS = 0, 3, 4
