"""Captures the stored files of the first release. `capturing.py` says how to run it."""

import capturing
import numpy as np
from capturing import (
    BATCHES,
    EVERY_OPTION,
    KEPT,
    PLAIN,
    REPLAY,
    REPLAY_TIED,
    Policy,
    Session,
    fresh,
    has_queue,
    is_halfway,
)

from openhail_client import RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import record


def tied(**decisions):
    """Five requests at each of twelve instants, which is more than the slots hold."""
    random = np.random.default_rng(5)
    origin_km, destination_km = random.uniform(0, 3, (2, 60, 2)).round(3).tolist()
    requests = {"origin_km": origin_km, "destination_km": destination_km}
    requests["time_s"] = np.repeat(np.arange(1, 13) * 600, 5).tolist()
    return {
        "horizon": {"end_s": 8000},
        "demand": {"requests": requests, "max_wait_s": 900},
        "fleet": {"start": {"position_km": origin_km[:8], "energy_kwh": [9] * 8}},
        "infrastructure": {"position_km": [[0, 0], [2, 3]], "posts": [1, 0]},
        "decisions": decisions,
    }


def has_outage(env, observation):
    return 21_000 < observation["time"] < 27_000 and has_queue(env, observation)


def has_chained_ride(env, observation):
    rides = env.log().rides
    served = rides[rides["vehicle"] >= 0]
    return ((served["previous"] >= 0) & (served["pickup_s"] > observation["time"])).any()


def has_kept_requests(env, observation):
    return env._episode.state.tally[0]["waiting"] >= 3


SNAPSHOTS = {
    "at-reset": (PLAIN, None, lambda *_: True),
    "queue": (PLAIN, None, has_queue),
    "chained-rides": (PLAIN, None, has_chained_ride),
    "outage": (EVERY_OPTION, None, has_outage),
    "kept-requests": (KEPT, None, has_kept_requests),
    "batches": (BATCHES, None, is_halfway),
    "dispatcher": (EVERY_OPTION, "random", is_halfway),
    "replayed-day": (REPLAY, None, is_halfway),
    "at-horizon": (PLAIN, None, lambda env, seen: seen["time"] == env.scenario.horizon.end_s),
}


def start_sessions(http, url, clients):
    """Yield sessions in mid-episode, by name."""
    for name, keys, dispatcher, until in [
        ("plain", PLAIN, None, is_halfway),
        ("dispatcher", PLAIN, "nearest", is_halfway),
        ("still-queued", EVERY_OPTION, None, has_outage),
        ("kept-requests", KEPT, None, has_kept_requests),
        ("too-few-slots", BATCHES, None, is_halfway),
        ("shared-instants", tied(), None, is_halfway),
        ("shared-instants-kept", tied(request_slots=2, keep_requests=True), None, is_halfway),
        ("shared-instants-dispatcher", tied(), "nearest", is_halfway),
        ("replayed-day", REPLAY, None, is_halfway),
        ("replayed-quarter-hours", REPLAY_TIED, None, is_halfway),
    ]:
        session = Session(http, keys, dispatcher=dispatcher)
        session.call("reset", {"seed": 1})
        session.play(until)
        yield name, session

    session = Session(http, REPLAY_TIED, dispatcher="random")
    session.call("reset", {"seed": 2})
    for _ in range(2):
        session.play()
        session.call("reset", {})
    session.play(is_halfway)
    yield "three-episodes", session

    session = Session(http, PLAIN)
    session.call("reset", {"seed": 3})
    session.play(has_queue)
    saved = session.snapshot()
    session.play()
    session.call("restore", {"snapshot": saved, "redraw_seed": 4})
    session.play(is_halfway)
    yield "restored", session

    # The Python client sends packed arrays, which its journals then hold.
    env = RemoteOpenhailEnv(url, tied())
    policy, (observation, _) = Policy(env.scenario), env.reset(seed=1)
    while not is_halfway(env, observation):
        observation = env.step(policy(observation))[0]
    clients.append(env)
    yield "python-client", Session(http, tied(), env.session_id)

    envs = RemoteOpenhailVectorEnv(url, PLAIN, num_envs=3, dispatcher="nearest")
    envs.reset(seed=5)
    for step in range(22):  # through an autoreset
        codes = np.zeros((3, 10), int)
        codes[:, step % 10] = 2 * Policy(envs.scenario).sites[0] + 2
        envs.step((np.full((3, 1), 10), codes, np.full(3, -1.0)))
    clients.append(envs)
    session_id = envs._session.link.session["id"]
    yield "vector", Session(http, PLAIN, session_id, num_envs=3, dispatcher="nearest")


def capture_cities():
    from openhail_core.scenario.importing import ImportOptions, import_trips

    with capturing.town_files() as (zones, trips, stations):
        options = ImportOptions(zones=zones, stations=stations, credit="Made up for the tests.")
        import_trips([trips], fresh("cities") / "town", options)
    capturing.describe_town(REPLAY | {"demand": {"requests_per_day": 300}})


def capture_rail():
    from openhail_rail.entrants import run_and_store

    capturing.capture_rail(run_and_store)


BUNDLED = ("manhattan-100", "manhattan-scarce", "manhattan-realistic")
AGENTS = {"agent": (EVERY_OPTION, 2), "agent-shared-instants": (tied(), 1)}
PARTS = {
    "cities": capture_cities,
    "scenarios": lambda: capturing.capture_scenarios(EVERY_OPTION, KEPT, BATCHES, BUNDLED),
    "snapshots": lambda: capturing.capture_snapshots(SNAPSHOTS),
    "journals": lambda: capturing.capture_journals(start_sessions, AGENTS),
    "recordings": lambda: record(EVERY_OPTION, "nearest", seed=1).save(
        fresh("recordings") / "day.json.gz"
    ),
    "checkpoints": capturing.capture_checkpoints,
    "experiment": capturing.capture_experiment,
    "rail": capture_rail,
}

if __name__ == "__main__":
    capturing.main("f6d8489", PARTS)
