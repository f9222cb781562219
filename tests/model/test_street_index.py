"""The indexes, above all the lists by node, change no result: they equal a scan of the fleet."""

import numpy as np
import pytest

from openhail_core import OpenhailEnv, assignment_mask, load_scenario, make_controller, simulate
from openhail_core.engine.index import node_lists
from openhail_core.routing import nearby
from tests.model.cities import city_with_streets
from tests.model.generate import seeds

SIDE = 7


def crowded_town(seed):
    """Equal blocks and few locations, so that many tie, and batteries that often run short."""
    random = np.random.RandomState(seed)
    nodes = [(x / 4, y / 4) for x in range(SIDE) for y in range(SIDE)]
    edges = {
        (a, b): (random.choice([40, 40, 75]), 0.25)
        for a, here in enumerate(nodes)
        for b, there in enumerate(nodes)
        if abs(here[0] - there[0]) + abs(here[1] - there[1]) == 0.25
    }
    vehicles, requests = random.randint(5, 60), 150

    def points(count):
        return np.array(nodes)[random.randint(len(nodes), size=count)].tolist()

    times = {f"03:{minute:02}": random.choice([0.5, 1, 2]) for minute in range(0, 60, 3)}
    stops = [{}, {}, {"travel": {"noise": 0.3}}, {"fleet": {"boarding_s": 20}}][seed % 4]
    trips = {"time_s": np.sort(random.randint(180, size=requests) * 10.0).tolist()}
    trips |= {"origin_km": points(requests), "destination_km": points(requests)}
    start = {"position_km": (points(4) * 15)[:vehicles]}
    start["energy_kwh"] = random.uniform(0, 2, vehicles).tolist()
    town = {
        "city": city_with_streets(nodes, edges),
        "travel": {"streets": True, "time_factor_by_time": times if seed % 3 else None},
        "horizon": {"end_s": 2400},
        "fleet": {"start": start, "battery_kwh": 2},
        "infrastructure": {"position_km": points(4), "posts": [1, 2, 0, 0]},
        "demand": {"requests": trips, "max_wait_s": random.choice([100, 200, 400]).item()},
        "decisions": {"on_request": seed % 5 > 0, "clock_s": 60, "request_slots": 20},
    }
    return load_scenario({"extends": town, **stops})


@pytest.mark.parametrize("seed", seeds(12))
def test_the_lists_by_node_give_the_scans_episode(seed, monkeypatch):
    # Short rows and small groups bring a small town to the limits that a large one meets.
    monkeypatch.setattr(nearby, "MOST_NEAR_NODES", [6, 20, 49][seed // 4 % 3])
    monkeypatch.setattr(node_lists, "VEHICLES_A_GROUP", 7)
    scenario = crowded_town(seed)

    by_node = simulate(scenario, "nearest", seed=0)
    monkeypatch.setattr(node_lists, "MOST_NODES_A_VEHICLE", 0)
    by_scan = simulate(scenario, "nearest", seed=0)

    assert by_node.to_dict() == by_scan.to_dict()
    assert by_node.requests_served > 10


@pytest.mark.parametrize("streets", [True, False])
@pytest.mark.parametrize("seed", [0, 1, 4, 5, 8, 20])
def test_a_losss_reason_is_what_the_mask_says_after_the_assignments(seed, streets):
    town = crowded_town(seed)
    plane = {"travel": {"streets": False, "time_factor_by_time": None}}
    scenario = town if streets else load_scenario({"extends": town, **plane})
    env, nearest = OpenhailEnv(scenario), make_controller("nearest", scenario)
    env.start_log()
    observation, expected, done = env.reset(seed=0)[0], [], False
    nobody, random = scenario.fleet.vehicles, np.random.RandomState(seed)
    reasons = ["served", "declined", "nobody_with_charge", "nobody_in_reach"]
    while not done:
        seen, (serve, reposition, _) = observation, nearest(observation)
        serve = np.where(random.rand(len(serve)) < 0.3, nobody, serve)
        observation, _, *ends, _ = env.step((serve, reposition * 0, -1.0))
        done, rows = any(ends), np.flatnonzero(seen["request"]["distance_km"] >= 0)
        # An assigned vehicle is next seen as it will be at its drop-off, unless that has passed.
        taken, after = serve[serve < nobody], observation["V"]
        if not (after["time"][taken] > observation["time"]).all():
            expected += [None] * len(rows)
            continue
        for name in {"loc", "node", "time", "Q"} & set(after):
            seen["V"][name][taken] = after[name][taken]
        able = assignment_mask(seen, scenario)[:, :-1].any(axis=1)
        seen["V"]["Q"][:] = 1e9
        near = assignment_mask(seen, scenario)[:, :-1].any(axis=1)
        expected += [reasons[np.argmax([serve[r] < nobody, able[r], near[r], 1])] for r in rows]

    outcomes = env.log().tables()["requests"]["outcome"]
    outcomes = outcomes[outcomes != "never_shown"]
    pairs = [pair for pair in zip(outcomes, expected, strict=True) if pair[1]]
    assert [logged for logged, _ in pairs] == [reason for _, reason in pairs]
    assert {"declined", "nobody_with_charge"} <= {reason for _, reason in pairs}
