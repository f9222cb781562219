"""Turns the engine's totals into a summary."""

from typing import Any

import numpy as np

from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.ledger import figures_of
from openhail_core.schema.summary import Summary


def summarise(scenario: Scenario, record: np.void, riders: np.ndarray) -> Summary:
    """`record` is a tally in which the jobs under way have been settled."""
    totals = {name: record[name].tolist() for name in record.dtype.names or ()}
    issued, served = totals["issued"], totals["served"]
    waiting = 0 if totals["epoch_type"] == codes.AT_HORIZON else totals["waiting"]
    # Taking back the part of rides still to come can leave a rounding error below zero.
    time_s = {
        name: max(value, 0.0)
        for name, value in zip(codes.ACTIVITIES, totals["activity_s"], strict=True)
    }
    money: dict[str, Any] = figures_of(totals["amounts"])
    return Summary(
        **money,
        requests_total=issued,
        requests_served=served,
        requests_lost=issued - served - waiting,
        service_rate=served / max(issued, 1),
        mean_wait_s=totals["wait_s"] / max(served, 1),
        max_wait_s=totals["max_wait_s"],
        elapsed_s=totals["now_s"] - scenario.horizon.start_s,
        vehicle_time_s=time_s,
        distance_km={
            "to_pickup": totals["pickup_km"],
            "carrying": totals["carrying_km"],
            "moving": totals["moving_km"],
        },
        energy_used_kwh=totals["used_kwh"],
        energy_charged_kwh=totals["charged_kwh"],
        charges=totals["charges"],
        mean_queue_wait_s=time_s["queued"] / max(totals["site_visits"], 1),
        rejected=totals["rejected"],
        epochs=sum(totals["epochs"]),
        epochs_by_type={name: totals["epochs"][code] for code, name in codes.EPOCH_NAMES.items()},
        requests_lost_unseen=totals["lost_unseen"],
        requests_cancelled=totals["cancelled"],
        requests_too_large=int((riders["party"][:issued] > scenario.layout.seats.max()).sum()),
        mean_delay_s=totals["delay_s"] / max(served, 1),
        mean_occupancy=totals["rider_km"] / totals["carrying_km"] if totals["carrying_km"] else 0.0,
        shared_rate=totals["shared"] / max(served, 1),
        km_saved=totals["direct_km"] - totals["carrying_km"] if scenario.pools else 0.0,
    )
