"""Prices on waits, losses and energy, and site limits, on numbers from the town in by_hand.py."""

from tests.model.by_hand import charge


def test_a_wait_is_paid_with_its_ride(start):
    episode = start(requests=[(0, 3, 4)], prices={"per_wait_min": 0.2}).step()

    episode.step([0]).shows(reward_components={"service": 12 - 4 - 1}).totals(wait_cost=1)


def test_a_lost_rider_is_paid_in_the_step_that_loses_them(start):
    keys = {"prices": {"per_lost_request": 5}, "decisions": {"keep_requests": True}}
    episode = start(requests=[(100, 0, 1), (1900, 0, 1)], **keys).step()

    episode.step(ask_s=499).shows(reward=0)
    episode.step().shows(time=1900, reward_components={"service": -5})
    episode.step().shows(time=2000, reward=-5).totals(lost_cost=10)


def test_stored_energy_counts_in_the_last_step_and_after_the_last_ride(start):
    episode = start(
        vehicles=[(0, 4), (0, 10)], requests=[(1900, 0, 4)], prices={"energy_left_per_kwh": 0.5}
    )

    episode.step(move={0: charge(0)}).shows(reward=0).step().shows(reward=0)

    episode.step([1]).shows(time=2000, reward_components={"reposition": (6 - 2) / 2})
    episode.totals(energy_value=2)


def test_a_post_is_handed_out_only_while_the_ratings_fit(start):
    episode = start(vehicles=[(0, 8)] * 3, sites=[(0, 3)], infrastructure={"site_limit_kw": 100})

    episode.step(move=dict.fromkeys(range(3), charge(0)), ask_s=100).shows(type=[1, 1, 2])
    episode.step().shows(time=200, type=[0, 0, 1])


def test_a_limit_below_one_vehicle_s_power_is_its_rating(start):
    episode = start(vehicles=[(0, 8)], infrastructure={"site_limit_kw": 18})

    episode.step(move={0: charge(0)}).shows(time=400, Q=[10])


def test_a_vehicle_that_would_fit_waits_behind_one_that_does_not(start):
    episode = start(
        vehicles=[(0, 8)] * 3,
        sites=[(0, 3)],
        fleet={"types": [{"share": 2}, {"share": 1, "charge_kw": 9}]},
        infrastructure={"site_limit_kw": 50},
    )

    episode.step(move=dict.fromkeys(range(3), charge(0)), ask_s=100).shows(type=[1, 2, 2])
    episode.step().shows(time=200, type=[0, 1, 1])


def test_a_rating_counts_in_full_while_the_power_tapers(start):
    episode = start(
        vehicles=[(0, 9.5)] * 2,
        sites=[(0, 2)],
        charging={"taper_from_soc": 0.5, "taper_end_share": 0.25},
        infrastructure={"site_limit_kw": 71},
    )

    episode.step(move={0: charge(0), 1: charge(0)}, ask_s=50).shows(type=[1, 2])
