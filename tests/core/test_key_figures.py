"""Key figures, against hand-worked numbers and against the summary."""

import math

import numpy as np
import pytest

from openhail_core import OpenhailEnv, OpenhailError, load_scenario, make_controller, simulate

# At 60 km/h a kilometre takes a minute. The vehicle fetches a rider from 1 km away, drives 3 km,
# and then 4 km to the post, where it takes 9 kWh in 15 minutes. The second rider is out of reach.
LINE = {
    "horizon": {"end_s": 3600},
    "demand": {
        "requests": {
            "time_s": [60, 3000],
            "origin_km": [[1, 0], [50, 0]],
            "destination_km": [[4, 0], [51, 0]],
        }
    },
    "fleet": {
        "battery_kwh": 10,
        "charge_kw": 36,
        "consumption_kwh_per_km": 1,
        "speed_kmh": 60,
        "start": {"position_km": [[0, 0]], "energy_kwh": [9]},
    },
    "infrastructure": {"position_km": [[0, 0]], "posts": [2]},
}


def played(scenario, controller="nearest"):
    logs = []
    summary = simulate(scenario, controller, 1, take_log=logs.append)
    return summary, logs[0].key_figures(), logs[0].tables()


def test_one_ride_and_one_charge_by_hand():
    _, figures, _ = played(LINE, make_controller("nearest", LINE, low_soc=0.6))

    expected = {
        "wait_p95_s": 60,
        "empty_share": 5 / 8,
        "utilisation": 180 / 3600,
        "trips_per_vehicle_day": 24,
        "lost_nobody_in_reach": 1,
        "lost_declined": 0,
        "post_use": 900 / 7200,
        "site_0_use": 900 / 7200,
        "site_0_energy_kwh": 9,
        "peak_kw": 36,
        "energy_start_kwh": 9,
        "energy_used_kwh": 8,
        "energy_charged_kwh": 9,
        "energy_end_kwh": 10,
        "energy_from_start_share": 0,
    }
    assert {name: figures[name] for name in expected} == pytest.approx(expected)
    assert math.isnan(figures["worst_zone_service_rate"])


def test_the_burn_in_is_left_out():
    # The charge lasts from 540 s to 1,440 s, so a third of it is counted.
    scenario = LINE | {"horizon": {"end_s": 3600, "burn_in_s": 1140}}

    _, figures, _ = played(scenario, make_controller("nearest", scenario, low_soc=0.6))

    assert math.isnan(figures["wait_p50_s"])
    assert (figures["utilisation"], figures["lost_nobody_in_reach"]) == (0, 1)
    assert figures["site_0_use"] == pytest.approx(300 / 2 / 2460)
    assert (figures["energy_start_kwh"], figures["energy_charged_kwh"]) == pytest.approx((7, 3))


@pytest.mark.parametrize("burn_in_s", [0, 40_000])
@pytest.mark.parametrize(
    ("name", "controller"), [("manhattan-scarce", "planner"), ("bench-pool-v1", "insertion")]
)
def test_the_figures_agree_with_the_summary_and_the_tables(name, controller, burn_in_s):
    scenario = load_scenario({"extends": name, "horizon": {"burn_in_s": burn_in_s}})

    summary, figures, tables = played(scenario, controller)

    km, requests, load = summary.distance_km, tables["requests"], tables["site_load"]
    close = {"rel": 0.01 if burn_in_s else 1e-6}
    assert sum(n for key, n in figures.items() if key.startswith("lost_")) == summary.requests_lost
    assert figures["empty_share"] == pytest.approx(1 - km["carrying"] / sum(km.values()), **close)
    assert figures["energy_used_kwh"] == pytest.approx(summary.energy_used_kwh, **close)
    assert figures["energy_charged_kwh"] == pytest.approx(summary.energy_charged_kwh, **close)
    assert figures["utilisation"] * sum(summary.vehicle_time_s.values()) == pytest.approx(
        summary.vehicle_time_s["carrying"]
    )
    zones = np.where(requests["time_s"] >= burn_in_s, requests["origin_zone"], "")
    served = {zone: requests["vehicle"][zones == zone] >= 0 for zone in set(zones) - {""}}
    rates = {zone: own.mean() for zone, own in served.items() if len(own) >= 10}
    assert figures["worst_zone_service_rate"] == rates[figures["worst_zone"]] == min(rates.values())
    moments_s = load["start_s"][load["start_s"] >= burn_in_s, None] + 0.01
    is_on = (load["start_s"] <= moments_s) & (moments_s < load["end_s"])
    assert figures["peak_kw"] == pytest.approx((is_on * load["power_kw"]).sum(axis=1).max())


def test_a_log_that_began_late_is_refused():
    env = OpenhailEnv(LINE)
    observation, _ = env.reset(seed=1)
    for _ in range(4):
        observation, *_ = env.step(make_controller("nearest", LINE)(observation))
    env.start_log()

    with pytest.raises(OpenhailError, match="start_log"):
        env.log().key_figures()
