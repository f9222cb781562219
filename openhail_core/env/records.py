"""What an episode tells of itself beyond the observation: summary, scene and log."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from openhail_core.env import codes
from openhail_core.env.summary import Summary

if TYPE_CHECKING:
    from openhail_core.engine.episode import Episode


@dataclass(frozen=True)
class Scene:
    """The fleet as it really is at one moment. During a ride the observation shows the drop-off."""

    time_s: float
    position_km: np.ndarray  # (N, 2)
    energy_kwh: np.ndarray  # (N,)
    activity: np.ndarray  # (N,) index into codes.ACTIVITIES
    request: np.ndarray  # (N,) the request being fetched or carried, or -1


@dataclass(frozen=True)
class Log:
    """What has happened so far, as structured arrays. It holds no request that is yet to come."""

    requests: np.ndarray  # time_s, origin_x_km, ..., distance_km
    rides: np.ndarray  # for each request: vehicle (-1 if none), pickup_s, drop_off_s
    stretches: np.ndarray  # engine.state.STRETCH rows; those of rides may end in the future


def scene_of(episode: "Episode") -> Scene:
    seen = episode.sightings()
    return Scene(
        time_s=episode.now_s,
        position_km=np.column_stack([seen["x_km"], seen["y_km"]]),
        energy_kwh=seen["energy_kwh"].copy(),
        activity=seen["activity"].copy(),
        request=seen["request"].copy(),
    )


def log_of(episode: "Episode") -> Log:
    state, issued = episode.state, episode.state.tally[0]["issued"]
    return Log(state.requests[:issued].copy(), state.rides[:issued].copy(), episode.stretches())


def summary_of(episode: "Episode") -> Summary:
    record = episode.totals()
    totals = {name: record[name].tolist() for name in record.dtype.names or ()}
    cost_per_km = episode.scenario.prices.cost_per_km
    ride_cost = cost_per_km * (totals["pickup_km"] + totals["carrying_km"])
    move_cost = cost_per_km * totals["moving_km"]
    service, reposition = totals["fares"] - ride_cost, 0.0 - move_cost - totals["electricity_cost"]
    issued, served = totals["issued"], totals["served"]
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
        requests_lost=issued - served - (totals["waiting"] if episode.running else 0),
        service_rate=served / max(issued, 1),
        mean_wait_s=totals["wait_s"] / max(served, 1),
        max_wait_s=totals["max_wait_s"],
        elapsed_s=episode.now_s - episode.scenario.horizon.start_s,
        vehicle_time_s=time_s,
        distance_km={
            "to_pickup": totals["pickup_km"],
            "carrying": totals["carrying_km"],
            "moving": totals["moving_km"],
        },
        energy_used_kwh=totals["used_kwh"],
        energy_charged_kwh=totals["charged_kwh"],
        charges=totals["charges"],
        mean_queue_wait_s=time_s["queued"] / max(totals["charges"], 1),
        rejected=totals["rejected"],
        epochs=sum(totals["epochs"]),
        epochs_by_type={name: totals["epochs"][code] for code, name in codes.EPOCH_NAMES.items()},
    )
