"""A user's controller is not handed the episode's seed, and nobody is lost without a warning."""

import warnings

import pytest

from openhail_core import OpenhailEnv, load_scenario, make_controller, record, simulate
from openhail_core.controllers.rules import RandomController
from openhail_core.errors import LostUnseenWarning
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.runner import run_experiment
from openhail_core.experiments.tasks import Task, perform
from openhail_core.simulation import play

SHORT = {"horizon": {"start_s": 18_000, "end_s": 21_600}}
BATCHES = SHORT | {
    "decisions": {"on_request": False, "on_drop_off": False, "clock_s": 300, "request_slots": 1}
}
WAYS = [
    simulate,
    record,
    lambda scenario, controller, seed: play(OpenhailEnv(scenario), controller, seed),
]
SEEDS_SEEN = []


class Noting(RandomController):
    def reset(self, seed):  # which the constructor calls too
        SEEDS_SEEN.append(seed)
        super().reset(seed)


def noting_factory(scenario, seed):
    return Noting(scenario, seed)


def seeds_seen(run):
    SEEDS_SEEN.clear()
    run()
    assert len(SEEDS_SEEN) == 2
    return set(SEEDS_SEEN)


@pytest.mark.parametrize("controller", [Noting, noting_factory])
def test_a_users_controller_gets_the_same_derived_seed_on_every_path(controller):
    [derived] = seeds_seen(lambda: simulate(SHORT, controller, 7))
    assert derived != 7
    assert seeds_seen(lambda: simulate(SHORT, controller, 8)).isdisjoint({7, 8, derived})
    for way in WAYS:
        assert seeds_seen(lambda way=way: way(SHORT, controller, 7)) == {derived}
    entrant = Entrant(name=f"{__name__}:{controller.__name__}")
    task = Task(load_scenario(SHORT).model_dump_json(), 7, entrant)
    assert seeds_seen(lambda: perform(task)) == {derived}
    assert seeds_seen(lambda: simulate(SHORT, controller, 7, controller_seed=7)) == {7}


def test_a_built_in_controller_keeps_the_episodes_seed():
    expected = simulate(SHORT, "random", 7, controller_seed=7)
    for controller in ("random", RandomController, make_controller("random", SHORT)):
        assert simulate(SHORT, controller, 7) == expected


@pytest.mark.parametrize("way", WAYS)
def test_requests_lost_unseen_are_counted_in_a_warning_that_names_the_key(way):
    with pytest.warns(LostUnseenWarning, match=r"Raise decisions.request_slots, which is 1\.$"):
        lost = simulate(BATCHES, "nearest", 1).requests_lost_unseen
    with pytest.warns(LostUnseenWarning, match=f"^{lost} requests were lost"):
        way(BATCHES, "nearest", 1)
    with warnings.catch_warnings(action="error"):
        way(SHORT, "nearest", 1)


def test_the_clock_is_named_where_requests_expire_between_epochs():
    decisions = BATCHES["decisions"] | {"clock_s": 900, "request_slots": 100, "keep_requests": True}
    with pytest.warns(LostUnseenWarning, match="decisions.clock_s, which is 900, to at most"):
        simulate(SHORT | {"decisions": decisions})


def test_an_experiment_warns_once_for_a_variation(tmp_path):
    config = {"scenario": BATCHES, "controllers": ["nearest"], "seeds": [1, 2]}
    with pytest.warns(LostUnseenWarning, match="in 2 of the episodes.*request_slots") as caught:
        run_experiment(config, tmp_path, workers=1)
    assert sum(each.category is LostUnseenWarning for each in caught) == 1
