"""Turns the engine's totals into a summary."""

import numpy as np

from openhail_core.engine.model.requests import count_lost
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.summary import Summary


def summarise(scenario: Scenario, record: np.void) -> Summary:
    """`record` is a tally in which the jobs under way have been settled."""
    totals = {name: record[name].tolist() for name in record.dtype.names or ()}
    cost_per_km = scenario.prices.cost_per_km
    ride_cost = cost_per_km * (totals["pickup_km"] + totals["carrying_km"])
    move_cost = cost_per_km * totals["moving_km"]
    service, reposition = totals["fares"] - ride_cost, 0.0 - move_cost - totals["electricity_cost"]
    issued, served, lost = totals["issued"], totals["served"], count_lost(totals)
    queued = totals["site_visits" if scenario.rules_version > 1 else "charges"]
    prices, is_over = scenario.prices, totals["epoch_type"] == codes.AT_HORIZON
    wait_cost = prices.per_wait_min * totals["wait_s"] / 60
    lost_cost = prices.per_lost_request * lost
    gained_kwh = totals["charged_kwh"] - totals["used_kwh"]
    energy_value = (
        prices.energy_left_per_kwh * gained_kwh if is_over and prices.energy_left_per_kwh else 0.0
    )
    service, reposition = service - wait_cost - lost_cost, reposition + energy_value
    # Taking back the part of rides still to come can leave a rounding error below zero.
    time_s = {
        name: max(value, 0.0)
        for name, value in zip(codes.ACTIVITIES, totals["activity_s"], strict=True)
    }
    return Summary(
        reward=service + reposition,
        service_reward=service,
        reposition_reward=reposition,
        fares=totals["fares"],
        driving_cost=ride_cost + move_cost,
        electricity_cost=totals["electricity_cost"],
        requests_total=issued,
        requests_served=served,
        requests_lost=lost,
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
        mean_queue_wait_s=time_s["queued"] / max(queued, 1),
        rejected=totals["rejected"],
        epochs=sum(totals["epochs"]),
        epochs_by_type={name: totals["epochs"][code] for code, name in codes.EPOCH_NAMES.items()},
        requests_lost_unseen=totals["lost_unseen"],
        requests_cancelled=totals["cancelled"],
        mean_delay_s=totals["delay_s"] / max(served, 1),
        mean_occupancy=totals["rider_km"] / totals["carrying_km"] if totals["carrying_km"] else 0.0,
        shared_rate=totals["shared"] / max(served, 1),
        km_saved=totals["direct_km"] - totals["carrying_km"] if scenario.pools else 0.0,
        wait_cost=wait_cost,
        lost_cost=lost_cost,
        energy_value=energy_value,
    )
