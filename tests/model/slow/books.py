"""Turns the slow model's running totals into rewards and a summary."""

from types import SimpleNamespace

from tests.model.slow.vehicle import ACTIVITIES

EPOCH_NAMES = {0: "drop_off", 1: "charge_end", 3: "request", 4: "clock", 5: "asked", 6: "horizon"}


def lost_cost(totals, prices):
    per_booking = (
        prices.per_lost_request if prices.per_lost_booking is None else prices.per_lost_booking
    )
    bookings = totals["bookings_lost"]
    return prices.per_lost_request * (totals["lost"] - bookings) + per_booking * bookings


def reward_parts(totals, prices):
    ride_km = totals["to_pickup_km"] + totals["carrying_km"]
    riders_cost = prices.per_wait_min * totals["wait_s"] / 60
    riders_cost += lost_cost(totals, prices) + prices.per_late_min * totals["late_s"] / 60
    move_cost = prices.cost_per_km * totals["moving_km"]
    return {
        "service": totals["fares"] - prices.cost_per_km * ride_km - riders_cost,
        "reposition": totals["energy_value"] - move_cost - totals["electricity_cost"],
    }


def summarise(totals, prices):
    rewards = reward_parts(totals, prices)
    served, issued, charges = totals["served"], totals["issued"], totals["charges"]
    distance_km = {name: totals[f"{name}_km"] for name in ("to_pickup", "carrying", "moving")}
    carrying_km = distance_km["carrying"]
    epochs = {name: totals[f"{name} epochs"] for name in EPOCH_NAMES.values()}
    return SimpleNamespace(
        reward=sum(rewards.values()),
        service_reward=rewards["service"],
        reposition_reward=rewards["reposition"],
        fares=totals["fares"],
        driving_cost=prices.cost_per_km * sum(distance_km.values()),
        electricity_cost=totals["electricity_cost"],
        wait_cost=prices.per_wait_min * totals["wait_s"] / 60,
        lost_cost=lost_cost(totals, prices),
        late_cost=prices.per_late_min * totals["late_s"] / 60,
        requests_priced_out=totals["priced_out"],
        requests_booked=totals["booked"],
        bookings_lost=totals["bookings_lost"],
        requests_late=totals["late"],
        reassignments=totals["reassignments"],
        energy_value=totals["energy_value"],
        requests_total=issued,
        requests_served=served,
        requests_lost=totals["lost"],
        requests_lost_unseen=totals["lost_unseen"],
        requests_cancelled=totals["cancelled"],
        requests_too_large=totals["too_large"],
        service_rate=served / issued if issued else 0.0,
        mean_wait_s=totals["wait_s"] / served if served else 0.0,
        max_wait_s=totals["max_wait_s"],
        mean_delay_s=totals["delay_s"] / served if served else 0.0,
        mean_occupancy=totals["rider_km"] / carrying_km if carrying_km > 1e-9 else 0.0,
        shared_rate=totals["shared"] / served if served else 0.0,
        km_saved=totals["trip_km"] - carrying_km,
        elapsed_s=totals["elapsed_s"],
        vehicle_time_s={name: totals[f"{name}_s"] for name in ACTIVITIES},
        distance_km=distance_km,
        energy_used_kwh=totals["used_kwh"],
        energy_charged_kwh=totals["charged_kwh"],
        charges=charges,
        mean_queue_wait_s=totals["queued_s"] / max(totals["site_visits"], 1),
        rejected=totals["rejected"],
        epochs=sum(epochs.values()),
        epochs_by_type=epochs,
    )
