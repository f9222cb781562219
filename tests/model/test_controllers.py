"""The built-in controllers follow their rules, and give the same episode by every route."""

from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from openhail_core import OpenhailEnv, load_scenario, make_controller, simulate
from tests.model.by_hand import Episode, go, town
from tests.model.compare import assert_identical, assert_matches
from tests.model.generate import ErraticPolicy, attempt, mixed_scenario, seeds
from tests.model.slow import rules
from tests.model.slow.dispatcher import DispatchedByHand
from tests.model.slow.vehicle import CHARGING, GOING_TO_CHARGE, IDLE, QUEUED
from tests.model.slow.world import World

CONTROLLERS = ["nearest", "random"]


def erratic_observations(scenario, seed):
    """Yield observations of states that a sensible controller would seldom reach by itself."""
    env, policy = OpenhailEnv(scenario), ErraticPolicy(World(scenario), seed)
    observation, terminated = env.reset(seed=0)[0], False
    while not terminated:
        yield observation
        observation, _, terminated, _, _ = env.step(policy(observation))


def check_assignment(world, observation, serve):
    """`serve` costs the least possible. A lone request goes to the lowest index on a tie."""
    waits, fleet = rules.waits_s(world, observation), observation["V"]
    nobody = waits.shape[1]
    costs = np.c_[waits, np.full(len(waits), world.max_wait_s + 1)]
    chosen, best = (
        costs[range(len(waits)), choice[: len(waits)]].sum()
        for choice in (serve, rules.assign(world, observation))
    )
    assert chosen == pytest.approx(best, abs=1e-7)
    assert (serve[len(waits) :] == nobody).all()
    assert len(set(serve) - {nobody}) == (serve != nobody).sum()
    if len(waits) == 1 and (vehicle := serve[0]) != nobody:
        # Rounding may part two other waits that tie here, unless they are exact in binary.
        alike = (fleet["loc"] == fleet["loc"][vehicle]).all(axis=1)
        alike &= fleet["time"] == fleet["time"][vehicle]
        travel = world.scenario.travel
        exact = not travel.speed_kmh_by_time and travel.grid_angle_deg in (None, 0)
        exact &= not travel.streets or len(world.travel.pace.changes) == 1
        exact &= (fleet["loc"] % 0.125 == 0).all(axis=1) & (waits[0, vehicle] % 1 == 0)
        assert not ((waits[0] == waits[0, vehicle]) & (alike | exact))[:vehicle].any()


def without_repeats(world, observation, serve, codes):
    """Replace by 0 each order for what the vehicle does already, which changes nothing."""
    fleet, targets_kwh = observation["V"], np.array([*map(world.target_kwh, world.specs)])
    is_same_place = (codes - 1) // 2 == fleet["target_charger"]
    is_same_place[serve[serve < len(codes)]] = False
    wants_post = np.isin(fleet["type"], (CHARGING, QUEUED, GOING_TO_CHARGE))
    is_full = (fleet["type"] == IDLE) & (fleet["Q"] >= targets_kwh - 0.1)
    return np.where(is_same_place & (is_full | (wants_post == (codes % 2 == 0))), 0, codes)


def check_destinations(world, observation, serve, codes, expected):
    """Each order is the expected one, or goes as far where rounding parts two equal distances."""
    states = rules.after_rides(world, observation, serve)
    if world.has_stops:
        codes, expected = (without_repeats(world, observation, serve, c) for c in (codes, expected))
    for (position, _, _), code, other in zip(states, codes, expected, strict=True):
        if code != other:
            assert code and other and code % 2 == other % 2
            places = [world.locations[(each - 1) // 2] for each in (code, other)]
            assert places[0] != places[1]
            assert not world.scenario.travel.streets
            assert world.scenario.travel.grid_angle_deg or (np.array(position) % 0.125).any()
            km = [world.distance_km(position, place) for place in places]
            assert km[0] == pytest.approx(km[1], abs=1e-12)


@pytest.mark.parametrize("seed", seeds(40))
def test_nearest_chooses_what_brute_force_chooses(seed):
    scenario, low_soc = mixed_scenario(seed, strict=False), [0.2, 0.5][seed // 4 % 2]
    options = {"low_soc": low_soc, "kerbside": scenario.decisions.kerbside and seed % 5 > 0}
    world, nearest = World(scenario), make_controller("nearest", scenario, **options)

    for observation in erratic_observations(scenario, seed):
        serve, codes, epoch = nearest(observation)

        check_assignment(world, observation, serve)
        expected = rules.send_to_closest(world, observation, serve, **options)
        check_destinations(world, observation, serve, codes, expected)
        assert epoch <= 0


@pytest.mark.parametrize("seed", seeds(20))
def test_random_draws_allowed_codes_on_the_clock_and_goes_to_the_closest_between(seed):
    scenario, every_epoch = mixed_scenario(seed, strict=False), seed % 4 == 0
    world = World(scenario)
    controller = make_controller("random", scenario, seed=seed, every_epoch=every_epoch)

    for observation in erratic_observations(scenario, seed):
        serve, codes, _ = controller(observation)

        check_assignment(world, observation, serve)
        if every_epoch or observation["epoch_type"] == 4:
            allowed = rules.allowed_codes(world, observation, serve)
            assert all(code in some for code, some in zip(codes, allowed, strict=True))
        else:
            expected = rules.random_between_draws(world, observation, serve)
            check_destinations(world, observation, serve, codes, expected)


def test_random_draws_every_allowed_code_equally_often():
    scenario = load_scenario("manhattan-100")
    observation, _ = OpenhailEnv(scenario).reset(seed=0)
    observation["V"]["Q"][:] = 20
    controller = make_controller("random", scenario, seed=0, every_epoch=True)

    counts = Counter(code for _ in range(50) for code in controller(observation)[1].tolist())

    assert len(counts) == 1 + 40 + 10  # stay, go to a location, charge at a site
    assert chisquare(list(counts.values())).pvalue > 0.001


def check_simulate_equals_stepping(scenario, name, seed, **options):
    env, controller = OpenhailEnv(scenario), make_controller(name, scenario, seed, **options)
    observation, terminated = env.reset(seed=seed)[0], False
    while not terminated:
        observation, _, terminated, _, _ = env.step(controller(observation))

    env.check_state()
    assert env.summary().rejected == 0
    simulated = simulate(scenario, make_controller(name, scenario, seed, **options), seed=seed)
    assert_identical(simulated.to_dict(), env.summary().to_dict())
    return env.summary()


@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.parametrize("seed", seeds(40))
def test_simulate_equals_stepping(seed, name):
    check_simulate_equals_stepping(mixed_scenario(seed), name, seed)


@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.parametrize("seed", seeds(48))
def test_simulate_equals_stepping_for_hundreds_of_vehicles(seed, name):
    slots = {"request_slots": [1, 1, 40][seed // 3 % 3], "on_request": seed % 5 > 0, "clock_s": 96}
    scenario = mixed_scenario(seed, vehicles=300, reach_km=[2, 4][seed % 2], **slots)

    assert check_simulate_equals_stepping(scenario, name, seed).requests_served > 0


def test_the_last_of_thousands_parked_at_one_location_is_found():
    # Only the two highest indices have the energy for the ride.
    vehicles = [(0, 0.1)] * 4998 + [(0, 10)] * 2
    scenario = town(vehicles, requests=[(100, 1, 2)], decisions={"clock_s": 1000})
    episode = Episode(OpenhailEnv(scenario, dispatcher="nearest"))

    episode.step(move=dict.fromkeys(range(5000), go(0)))

    assert episode.observation["V"]["Q"][-2:].tolist() == [8, 10]


def test_vehicles_idle_at_one_point_serve_by_index_if_they_have_the_energy():
    # A ride takes 1 kWh, and the way on to the location 1.5.
    energies_kwh = [0.1, 10, 0.1, 10, 10, 0.1, 10, 10]
    scenario = town(
        [(1, energy_kwh) for energy_kwh in energies_kwh],
        requests=[(100 + second, 1, 3) for second in range(3)],
        decisions={"clock_s": 1000},
    )
    episode = Episode(OpenhailEnv(scenario, dispatcher="nearest"))

    episode.step(move={3: go(0)})  # from the middle of those that stand there

    assert episode.observation["V"]["Q"].tolist() == [0.1, 7.5, 0.1, 9.5, 7.5, 0.1, 7.5, 10]


@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.parametrize("base", ["manhattan-500", "manhattan-scarce", "manhattan-realistic"])
def test_simulate_equals_stepping_in_manhattan(base, name):
    scenario = load_scenario({"extends": base, "horizon": {"start_s": 14_400, "end_s": 32_400}})

    assert check_simulate_equals_stepping(scenario, name, seed=3).requests_served > 100


@pytest.mark.parametrize("name", CONTROLLERS)
@pytest.mark.parametrize("seed", seeds(40))
def test_a_dispatcher_equals_its_rule_applied_by_hand(seed, name):
    scenario = mixed_scenario(seed, vehicles=60 if seed % 8 == 7 else None)
    nearest, undrawn = (make_controller(each, scenario) for each in CONTROLLERS)

    def without_draws(observation):
        return undrawn(observation | {"epoch_type": np.array(3, np.int32)})

    check_dispatcher(scenario, name, nearest if name == "nearest" else without_draws, seed)


def check_dispatcher(scenario, name, rule, seed):
    env, policy = OpenhailEnv(scenario, dispatcher=name), ErraticPolicy(World(scenario), seed)
    by_hand = DispatchedByHand(OpenhailEnv, scenario, rule)
    observation, terminated = env.reset(seed=0)[0], False
    by_hand.reset(seed=0)

    while not terminated:
        action, saved = policy(observation), env.snapshot()
        where = f"after {action} at {observation['time']} s: "
        step, expected = attempt(env, action), attempt(by_hand, action)
        assert (step is None) == (expected is None), f"{where}only one of the two refused"
        if step is None:
            assert env.snapshot() == saved
            continue
        assert_matches(dict(enumerate(step)), dict(enumerate(expected)), where)
        assert_matches(vars(env.summary()), vars(by_hand.summary()), where + "summary")
        env.check_state()
        observation, terminated = step[0], step[2]
