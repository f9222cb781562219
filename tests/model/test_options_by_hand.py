"""Each option of electric operation, on numbers from the town in by_hand.py."""

import math

import numpy as np
import pytest

from openhail_core import load_scenario
from openhail_core.engine.starting import episode_requests
from tests.model.by_hand import charge, go

LN2 = math.log(2)
# From 36 kW at 5 kWh down to 9 kW when full: 5.4 kW less for each kWh, so the power halves
# every ln 2 / 5.4 hours.
TAPER = {"taper_from_soc": 0.5, "taper_end_share": 0.25}
HALVING_S = LN2 / 5.4 * 3600


def outage(start_s, end_s, **keys):
    return {"outages": [{"location": 0, "start_s": start_s, "end_s": end_s, **keys}]}


def test_the_weaker_of_post_and_vehicle_sets_the_power(start):
    episode = start(
        vehicles=[(0, 8), (1, 8)], sites=[(0, 1), (1, 1)], infrastructure={"power_kw": [18, 150]}
    )

    episode.step(move={0: charge(0), 1: charge(1)}).shows(time=200, Q=[9, 10])
    episode.step().shows(time=400, Q=[10, 10])


def test_tapering_power_halves_at_a_steady_pace(start):
    episode = start(vehicles=[(0, 4)], charging=TAPER)

    episode.step(move={0: charge(0)}, ask_s=100).shows(Q=[5], t_dest=[100 + 2 * HALVING_S])
    episode.step(ask_s=100 + HALVING_S).shows(Q=[5 + 18 / 5.4])
    episode.step().shows(time=100 + 2 * HALVING_S, epoch_type=1, Q=[10])


def test_a_weak_post_feels_the_taper_only_once_it_falls_below_the_post(start):
    episode = start(vehicles=[(0, 5)], charging=TAPER, infrastructure={"power_kw": 18})

    # 18 kW hold for 18 / 5.4 kWh, at 200 s a kWh, and then halve once.
    episode.step(move={0: charge(0)}).shows(time=200 * 18 / 5.4 + HALVING_S, Q=[10])


def test_charging_stops_at_the_target_level(start):
    episode = start(vehicles=[(0, 5), (0, 9)], sites=[(0, 2)], charging={"target_soc": 0.8})

    # The second vehicle is above the target: its charge takes no time and removes nothing.
    episode.step(move={0: charge(0), 1: charge(0)}).shows(time=0, epoch_type=1, q_dest=[8, 9])
    episode.step().shows(time=300, Q=[8, 9])
    episode.step(move={0: charge(0)}).shows(time=2000).totals(charges=2, energy_charged_kwh=3)


def test_without_chargers_the_masks_keep_no_energy_for_reaching_one(start):
    keys = {"vehicles": [(0, 1.01)], "requests": [(0, 0, 2)]}
    without, far = (start(**keys, sites=[(-2, 0), (9, posts)]).step() for posts in (0, 1))

    assert without.env.assignment_mask()[0, 0]
    assert without.env.reposition_mask().tolist() == [[True, True, False]]
    assert not far.env.assignment_mask()[0, 0]
    assert far.env.reposition_mask().tolist() == [[True, False, False]]


def test_a_charge_pays_each_price_for_the_energy_taken_at_it(start):
    prices = {"cost_per_kwh_by_time": {"03:05": 3, "22:00": 1}}
    episode = start(vehicles=[(0, 5)], prices=prices).shows(cost_per_kwh=1)

    # 3 kWh in the first five minutes, and 2 kWh after.
    episode.step(move={0: charge(0)}).shows(time=500, reward=-(3 * 1 + 2 * 3), cost_per_kwh=3)
    episode.totals(electricity_cost=9)


def test_prices_are_integrated_against_tapering_power(start):
    prices = {"cost_per_kwh_by_time": {"03:00": 0, "03:10": 1}}
    episode = start(vehicles=[(0, 5)], prices=prices, charging=TAPER)

    # Plugged in so that the power has halved, to 18 kW, when the price starts. It ends at 9 kW.
    episode.step(ask_s=600 - HALVING_S).step(move={0: charge(0)}).shows(reward=-9 / 5.4)


def test_speed_changes_in_the_middle_of_a_leg(start):
    travel = {"speed_kmh_by_time": {"03:00": 36, "03:05": 18}}
    episode = start(sites=[(5, 1)], travel=travel).shows(speed_kmh=36)

    # 3 km in the first 300 s, then 2 km at 200 s each.
    episode.step(move={0: go(0)}, ask_s=300).shows(speed_kmh=18, loc=[[3, 0]], t_dest=[700])
    episode.step(ask_s=500).shows(loc=[[4, 0]], Q=[8], reward=-1)


@pytest.mark.parametrize(("leaves_s", "arrives_s"), [(100, 308), (200, 309), (300, 310)])
def test_a_vehicle_that_leaves_later_never_arrives_earlier(start, leaves_s, arrives_s):
    travel = {"speed_kmh_by_time": {"03:00": 3.6, "03:05": 360}}
    episode = start(sites=[(1, 1)], travel=travel).step(ask_s=leaves_s)

    # Each 100 s of crawling covers 0.1 km, which takes one second after 03:05.
    episode.step(move={0: go(0)}, ask_s=leaves_s).shows(t_dest=[arrives_s])


def test_a_detour_lengthens_the_driving_but_not_the_fare(start):
    episode = start(requests=[(0, 1, 3)], travel={"detour_factor": 1.5}).step()

    episode.shows(request={"distance_km": [3]})
    episode.step(serve=[0]).shows(time=450, reward=10 + 2 * 2 - 4.5, Q=[10 - 2.25])


@pytest.mark.parametrize(
    ("angle_deg", "place", "km"),
    [
        (0, (3, 4), 7),
        (45, (1, 1), math.sqrt(2)),
        (30, (1, math.sqrt(3)), 2),  # straight up an avenue 30° east of north
        (30, (-1, math.sqrt(3)), 1 + math.sqrt(3)),  # its mirror image needs a street too
    ],
)
def test_grid_distance_follows_the_turned_streets(start, angle_deg, place, km):
    episode = start(sites=[(place, 1)], travel={"grid_angle_deg": angle_deg})

    episode.step(move={0: go(0)}, ask_s=50 * km)

    episode.shows(t_dest=[100 * km], loc=[np.array(place) / 2], reward=-km / 2)


def test_each_vehicle_type_has_its_own_battery_consumption_and_power(start):
    van = {"share": 1, "battery_kwh": 20, "consumption_kwh_per_km": 1, "charge_kw": 72}
    episode = start(
        vehicles=[(2, 10), (2, 10)], sites=[(0, 2)], fleet={"types": [{"share": 1}, van]}
    )

    episode.shows(mean_soc=(1 + 0.5) / 2)
    episode.step(move={0: charge(0), 1: charge(0)}, ask_s=200)
    episode.shows(Q=[9, 8], q_dest=[10, 20], t_dest=[300, 200 + 12 * 50])


def test_an_outage_unplugs_the_latest_arrival_who_keeps_its_place(start):
    episode = start(
        vehicles=[(1, 1.5), (0, 1), (3, 2.5)],
        sites=[(0, 2)],
        infrastructure=outage(200, 500, posts=1),
    )

    # They arrive at 100 s, 0 s and 300 s, each with 1 kWh.
    episode.step(move=dict.fromkeys(range(3), charge(0)), ask_s=400)
    episode.shows(type=[2, 1, 2], Q=[2, 5, 1], capacity=[1], occupancy=[1], queue=[2])
    episode.step(ask_s=600).shows(type=[1, 1, 2], Q=[3, 7, 1], capacity=[2])
    assert episode.finish() == [(900, 1), (1300, 1), (1800, 1), (2000, 6)]


def test_a_site_with_no_post_in_service_takes_no_orders_but_its_queue_waits(start):
    episode = start(vehicles=[(2, 9), (2, 9)], infrastructure=outage(100, 500))

    episode.step(move={0: charge(0)}, ask_s=300).shows(type=[2, 0], capacity=[0])
    episode.step(move={1: charge(0)}).shows(rejected=1, time=500 + 200, Q=[10, 9])
    episode.totals(mean_queue_wait_s=300)


def test_a_surge_multiplies_the_demand_of_its_zones_and_hours_only():
    def requests(*surges):
        demand = {"requests_per_day": 1000, "surges": surges}
        return episode_requests(
            load_scenario({"extends": "manhattan-100", "demand": demand}), seed=1
        )

    everywhere = load_scenario("manhattan-100").load_city().zone_ids
    usual = requests()
    tripled = requests({"start_s": 0, "end_s": 86400, "zones": everywhere, "factor": 3})
    midtown = requests({"start_s": 50_000, "end_s": 60_000, "zones": [161], "factor": 20})
    extra = midtown[~np.isin(midtown["time_s"], usual["time_s"])]

    assert (len(usual), len(tripled)) == (1000, 3000)
    assert len(midtown) - len(extra) == 1000
    assert len(extra) > 50
    assert 50_000 <= extra["time_s"].min() < extra["time_s"].max() < 60_000
    # Midtown Center is about a kilometre across, while its riders go all over the island.
    assert np.ptp(extra["origin_y_km"]) < 2 < np.ptp(extra["destination_y_km"])
