"""Candidates and `Scored` in vector envs, through a server, and in experiments."""

import json

import gymnasium
import numpy as np
import pytest

from openhail_client import RemoteOpenhailEnv, RemoteOpenhailVectorEnv
from openhail_core import (
    OpenhailEnv,
    Scored,
    choose_moves,
    load_scenario,
    match,
    simulate,
)
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.local_pool import run_locally
from openhail_core.experiments.tasks import Task
from tests.core.test_light_client import python, run  # noqa: F401 - a fixture
from tests.methods.helper import no_orders, restless, stepped
from tests.servers import shared_server

BATCHED = {
    "horizon": {"start_s": 18_000, "end_s": 21_600},
    "fleet": {"vehicles": 30},
    "decisions": {"on_request": False, "on_drop_off": False, "clock_s": 300, "request_slots": 32},
}
# The same method, for an env, a vector env and the light client.
METHOD = """
def play(env, seed):
    env.reset(seed=seed)
    for _ in range(12):
        rides = env.ride_candidates()
        serve = match(rides, rides.reward - rides.wait_s / 60, env.scenario)
        moves = env.move_candidates(serve)
        reposition = choose_moves(moves, moves.reward + moves.end_zone % 3, env.scenario)
        env.step((serve, reposition, np.full(serve.shape[:-1], -1.0)))
    return env.summary()
"""
names = {"np": np, "match": match, "choose_moves": choose_moves}
exec(METHOD, names)
play = names["play"]


def test_a_vector_env_lists_and_matches_for_all_members_at_once_here_and_on_a_server():
    expected = tuple(play(OpenhailEnv(BATCHED), seed) for seed in (5, 6, 7))
    local = gymnasium.make_vec("openhail_core:Openhail-v0", 3, scenario=BATCHED)
    remote = RemoteOpenhailVectorEnv(shared_server().url, BATCHED, num_envs=3)

    assert play(local, 5) == play(remote, 5) == expected
    assert min(each.requests_served for each in expected) > 20
    local.close(), remote.close()


def test_a_batch_is_matched_by_member_whichever_rows_are_kept():
    envs = gymnasium.make_vec("openhail_core:Openhail-v0", 3, scenario=BATCHED)
    envs.reset(seed=5)
    envs.step((*(np.tile(each, (3, 1)) for each in no_orders(envs.scenario)), np.full(3, -1.0)))
    rides = envs.ride_candidates()
    whole, some = match(rides, rides.reward, envs.scenario), rides[rides.env < 2][::-1]

    serve = match(some, some.reward, envs.scenario)

    assert (serve[:2] < 30).sum() == (whole[:2] < 30).sum() > 0 and (serve[2] == 30).all()


def test_the_light_client_plays_the_same_day(python):  # noqa: F811
    code = f"""
import numpy as np
from openhail_client import RemoteOpenhailEnv
from openhail_core import choose_moves, match
{METHOD}
with RemoteOpenhailEnv("{shared_server().url}", {BATCHED}) as env:
    print(play(env, 5).reward)
"""
    printed, error = run(python, code)

    assert printed.strip() == repr(play(OpenhailEnv(BATCHED), 5).reward), error


def test_scored_plays_the_same_day_on_a_remote_env():
    scenario = load_scenario(BATCHED)
    with RemoteOpenhailEnv(shared_server().url, scenario) as remote:
        summary = stepped(remote, restless(scenario), seed=3)
        assert summary.reward == pytest.approx(simulate(scenario, restless(scenario), 3).reward)


def test_members_on_threads_share_a_scored_dispatcher():
    scenario = load_scenario(BATCHED)
    scored, action = Scored(scenario, lambda ride: ride.reward), (*no_orders(scenario), -1.0)
    envs = gymnasium.make_vec(
        "openhail_core:Openhail-v0", 2, scenario=scenario, dispatcher=scored, num_threads=2
    )
    envs.reset(seed=5)
    for _ in range(12):
        envs.step(tuple(np.stack([each] * 2) for each in action))

    alone = (stepped(OpenhailEnv(scenario, scored), lambda _: action, seed) for seed in (5, 6))
    assert envs.summary() == tuple(alone)
    envs.close()


def test_a_worker_process_plays_it_from_its_name():
    entrant = Entrant(name="tests.methods.helper:restless")
    task = Task(json.dumps(BATCHED), 3, entrant, import_paths=(".",))

    [(_, outcome)] = run_locally([task], 2)

    assert outcome["summary"]["reward"] == simulate(BATCHED, restless, 3).reward, outcome
