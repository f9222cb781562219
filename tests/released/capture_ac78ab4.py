"""Captures the stored files of the second release. `capturing.py` says how to run it."""

import json
import subprocess
import sys
from pathlib import Path

import capturing
import numpy as np
from capturing import CHECKOUT, EVERY_OPTION, FILES, PLAIN, REPLAY, Session, fresh, is_halfway

from openhail_client import RemoteOpenhailChoiceVectorEnv, RemoteOpenhailEnv
from openhail_core import load_scenario, record
from openhail_core.scenario.city import bundled_cities

# It leaves `request_slots` at that release's default of one.
UNSIZED_BATCHES = PLAIN | {"decisions": {"on_request": False, "clock_s": 600}}
RIDERS = {"party_shares": [0.7, 0.2, 0.1], "patience_s": {"low": 200, "high": 1500}}
PATIENCE = PLAIN | {
    "demand": PLAIN["demand"] | RIDERS,
    "fleet": PLAIN["fleet"] | {"boarding_s": 30},
    "decisions": {"kerbside": True, "keep_requests": True, "request_slots": 3},
}
HIDDEN = PLAIN | {
    "demand": PLAIN["demand"]
    | {"volume_noise": 0.3, "random_surges": {"per_day": 12, "zones": 2, "factor": 9}},
    "infrastructure": PLAIN["infrastructure"]
    | {"posts_per_site": 2, "site_limit_kw": 25, "random_outages": {"per_day": 12}},
    "prices": {
        "cost_per_kwh": 0.2,
        "energy_left_per_kwh": 0.2,
        "per_wait_min": 0.2,
        "per_lost_request": 5,
    },
}
STREETS = PLAIN | {"travel": {"streets": True}}
POOLED = PLAIN | {
    "horizon": {"start_s": 18_000, "end_s": 21_600},
    "demand": {"requests_per_day": 1200, "max_wait_s": 900, "max_delay_s": 1500} | RIDERS,
    "fleet": {"vehicles": 8, "battery_kwh": 12, "seats": 4, "boarding_s": 20},
    "prices": {"pooling_discount": 0.1, "per_wait_min": 0.2, "per_lost_request": 5},
    "decisions": {"kerbside": True, "clock_s": 300},
}
POOLED_STREETS = POOLED | {"travel": {"streets": True}}
TOWN_STREETS = REPLAY | {"travel": {"streets": True}}
GRID_AND_DETOUR = REPLAY | {"travel": {"detour_factor": "city", "grid_angle_deg": 29}}


def listed(origin_km, destination_km, **fleet):
    """A request a minute on Manhattan's streets, with vehicles that start at the first origins."""
    time_s = [60.0 * (1 + index) for index in range(len(origin_km))]
    requests = {"time_s": time_s, "origin_km": origin_km, "destination_km": destination_km}
    start = {"position_km": [[586.0, 4512.0]] * 4, "energy_kwh": [20] * 4}
    return {
        "city": "manhattan-2018",
        "travel": {"streets": True},
        "horizon": {"end_s": 2 * time_s[-1]},
        "demand": {"requests": requests, "max_wait_s": 2400}
        | ({"max_delay_s": 3600} if fleet else {}),
        "fleet": {"start": start, **fleet},
        "infrastructure": PLAIN["infrastructure"],
        "decisions": {"kerbside": True, "clock_s": 300},
    }


def same_kerb():
    """Riders who ask at two kerbs, and go to two others, so that insertions tie."""
    kerbs, ends = [[585.2, 4511.0], [586.6, 4513.2]], [[587.0, 4514.4], [584.9, 4509.5]]
    picks = np.random.default_rng(2).integers(2, size=(24, 2))
    origin_km, destination_km = [kerbs[i] for i, _ in picks], [ends[j] for _, j in picks]
    return listed(origin_km, destination_km, seats=4, boarding_s=30)


def on_motorways():
    """Riders at nodes that only motorways touch, where that release let them board."""
    from openhail_core.scenario.streets import ROAD_CLASSES

    streets = np.load(bundled_cities()["manhattan-2018"] / "streets.npz")
    is_ordinary = streets["edge_class"] != ROAD_CLASSES.index("motorway")
    served = np.union1d(streets["edge_from"][is_ordinary], streets["edge_to"][is_ordinary])
    points = np.delete(streets["node_km"], served, axis=0).astype(float).round(4)
    near = points[np.argsort(np.hypot(*(points - [586.0, 4512.0]).T))[:40]]
    origin_km, destination_km = np.random.default_rng(4).permutation(near).reshape(2, 20, 2)
    return listed(origin_km.tolist(), destination_km.tolist())


def has_shared_ride(env, observation):
    return is_halfway(env, observation) and (observation["V"]["stop_count"] >= 3).any()


def capture_cities():
    """The town has a grid of streets, and a motorway that is nearest to some of its trips' ends."""
    from openhail_core.importing import ImportOptions, StreetOptions, import_streets, import_trips

    with capturing.town_files() as (zones, trips, stations):
        plain, nodes, edges = (zones.with_name(name) for name in ("plain", "n.csv", "e.csv"))
        options = ImportOptions(zones=zones, stations=stations, credit="Made up for the tests.")
        import_trips([trips], plain, options)
        places = [(x, y) for x in range(13) for y in range(5)]
        rows = [f"{5 * x + y},{-74.02 + x / 200:.4f},{40.7 + y / 200:.4f}" for x, y in places]
        rows += [f"{100 + x},{-74.0175 + x / 200:.4f},40.7075" for x in range(12)]
        nodes.write_text("\n".join(["id,longitude,latitude", *rows]))
        rows = [f"{5 * x + y},{5 * x + y + 1},residential" for x, y in places if y < 4]
        rows += [f"{5 * x + y},{5 * x + y + 5},secondary" for x, y in places if x < 12]
        ramps = [(1, 100), (111, 61), *((100 + x, 101 + x) for x in range(11))]
        rows += [f"{start},{end},motorway" for start, end in ramps]
        edges.write_text("\n".join(["from,to,highway", *rows]))
        options = StreetOptions(nodes=nodes, edges=edges, two_way=True, credit="Made up.")
        import_streets(None, plain, fresh("cities") / "town", options)
    capturing.describe_town(REPLAY | {"demand": {"requests_per_day": 300}})
    streets = load_scenario(capturing.located(TOWN_STREETS)).load_streets()
    arrays = ("node_km", "edge_from", "edge_to", "edge_km", "edge_s", "edge_class")
    content = {name: getattr(streets, name) for name in ("digest", *arrays)}
    capturing.write_expected("streets", content)


def capture_scenarios():
    more = {"patience": PATIENCE, "pooled": POOLED, "streets": STREETS}
    capturing.capture_scenarios(HIDDEN, UNSIZED_BATCHES, PATIENCE, ["manhattan-100"], **more)


def capture_snapshots():
    cases = {
        "plane": (EVERY_OPTION, None, is_halfway),
        "unsized-batches": (UNSIZED_BATCHES, None, is_halfway),
        "patience": (PATIENCE, None, is_halfway),
        "hidden-disruptions": (HIDDEN, None, is_halfway),
        "replayed-day": (REPLAY, None, is_halfway),
        "grid-and-detour": (GRID_AND_DETOUR, None, is_halfway),
        "streets": (STREETS, None, is_halfway),
        "town-streets": (TOWN_STREETS, None, is_halfway),
        "motorways": (on_motorways(), None, lambda _, seen: seen["time"] >= 600),
        "pooled": (POOLED, None, has_shared_ride),
        "pooled-streets": (POOLED_STREETS, "insertion", has_shared_ride),
        "same-kerb": (same_kerb(), "insertion", lambda _, seen: seen["time"] >= 600),
    }
    capturing.capture_snapshots(cases)


def start_sessions(http, url, clients):
    """Yield sessions in mid-episode, by name."""
    for name, keys, dispatcher in [
        ("plain", PLAIN, None),
        ("unsized-batches", UNSIZED_BATCHES, None),
        ("patience", PATIENCE, None),
        ("replayed-day", REPLAY, "nearest"),
        ("grid-and-detour", GRID_AND_DETOUR, "nearest"),
        ("streets", STREETS, "nearest"),
        ("town-streets", TOWN_STREETS, "nearest"),
        ("motorways", on_motorways(), None),
        ("pooled", POOLED, None),
        ("pooled-streets", POOLED_STREETS, "insertion"),
        ("same-kerb", same_kerb(), None),
        ("same-kerb-dispatcher", same_kerb(), "insertion"),
    ]:
        session = Session(http, keys, dispatcher=dispatcher)
        session.call("reset", {"seed": 1})
        session.play(is_halfway)
        yield name, session

    session = Session(http, HIDDEN, dispatcher="nearest")
    session.call("reset", {"seed": 3})
    session.play(lambda _, seen: seen["time"] >= 21_000)
    session.call("restore", {"snapshot": session.snapshot(), "redraw_seed": 4})
    session.play(is_halfway)
    yield "redrawn", session

    env = RemoteOpenhailEnv(url, PLAIN)
    env.start_log()
    policy, (observation, _) = capturing.Policy(env.scenario), env.reset(seed=1)
    while not is_halfway(env, observation):
        observation = env.step(policy(observation))[0]
    clients.append(env)
    yield "logged", Session(http, PLAIN, env.session_id)

    for name, keys in [("choices", PLAIN), ("choices-streets", STREETS)]:
        envs = RemoteOpenhailChoiceVectorEnv(url, keys, num_envs=2)
        envs.reset(seed=5)
        random = np.random.default_rng(6)
        for _ in range(30):
            envs.step(
                (envs.action_masks() * random.uniform(1, 2, envs.action_masks().shape)).argmax(
                    axis=1
                )
            )
        clients.append(envs)
        session_id = envs._session.caller.session["id"]
        yield name, Session(http, keys, session_id, num_envs=2, is_of_choices=True)


def capture_recordings():
    folder = fresh("recordings")
    record(HIDDEN, "nearest", seed=1).save(folder / "day.json.gz")
    record(POOLED_STREETS, "insertion", seed=1).save(folder / "pooled-streets.json.gz")


def openhail(*words):
    subprocess.run([Path(sys.executable).with_name("openhail"), *words], check=True)


def capture_benchmark():
    out = fresh("benchmark") / "nearest.json"
    task = ["--task", "bench-rebalance-v1", "--workers", "1"]
    openhail("benchmark", "--controller", "nearest", "--option", "low_soc=0.3", *task, "--out", out)


def capture_rail():
    from openhail_rail import load_pack
    from openhail_rail.evaluation import run_and_store

    sys.path.append(str(CHECKOUT / "tests" / "rail"))
    from stand_in import calling, stand_in, submitting

    capturing.capture_rail(run_and_store)
    folder = FILES / "rail"
    with stand_in() as endpoint:
        for task_id in load_pack(folder).task_ids("eval"):
            endpoint.script += [
                calling("check_plan", json.dumps({"plan": []})),
                submitting(task_id),
            ]
        model = ["--model", "stand-in", "--base-url", endpoint.url]
        openhail("rail", "eval", *model, "--pack", folder, "--out", folder / "model-results")


# Besides those in an `__all__`: what the docs, the examples and the entry points name.
DOCUMENTED = """
    openhail_cli.main:main
    openhail_client.env:RemoteOpenhailEnv
    openhail_client.vector:RemoteOpenhailVectorEnv
    openhail_core.env.single:OpenhailEnv
    openhail_core.env.vector:OpenhailVectorEnv
    openhail_core.experiments.results:read_results
    openhail_core.experiments.runner:run_experiment
    openhail_core.experiments.statistics:summarise
    openhail_core.importing:ImportOptions
    openhail_core.importing:StreetOptions
    openhail_core.importing:import_streets
    openhail_core.importing:import_trips
    openhail_core.setups.sb3:Sb3VecEnv
    openhail_server.launch:local_server
"""
WITH_ALL = "openhail_client openhail_core openhail_core.env.wrappers openhail_rail"

AGENTS = {"agent": (PATIENCE, 2), "agent-same-kerb": (same_kerb(), 1)}
PARTS = {
    "interface": lambda: capturing.capture_interface(DOCUMENTED, WITH_ALL),
    "cities": capture_cities,
    "checkpoints": capturing.capture_checkpoints,
    "experiment": capturing.capture_experiment,
    "rail": capture_rail,
    "scenarios": capture_scenarios,
    "snapshots": capture_snapshots,
    "journals": lambda: capturing.capture_journals(start_sessions, AGENTS),
    "recordings": capture_recordings,
    "benchmark": capture_benchmark,
}

if __name__ == "__main__":
    capturing.main("ac78ab4", PARTS)
