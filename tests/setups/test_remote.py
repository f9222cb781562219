"""Through a real server, each set-up and each call gives what it gives in process."""

import copy
import dataclasses

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import openhail_client
import openhail_core
from openhail_client import RemoteOpenhailEnv
from openhail_client.tcp import run_sync
from openhail_core import OpenhailEnv, OpenhailError, load_scenario, make_controller
from openhail_core.env.extra_info import EXTRA_INFO
from openhail_core.errors import InfeasibleActionError, MalformedActionError, ScenarioError
from openhail_core.wire.arrays import pack_array
from tests.model.by_hand import town
from tests.servers import Server, shared_server
from tests.setups.helper import (
    EVERYTHING,
    REPLAYING,
    SMALL,
    allowed,
    assert_same,
    kinds_of_engine,
)

pytestmark = pytest.mark.filterwarnings("ignore:demand.replay_day")


def both(make, name, *arguments, url=None, **options):
    url = url or shared_server().url
    return make(f"Remote{name}", *arguments, url=url, **options), make(name, *arguments, **options)


@pytest.mark.parametrize("kind", kinds_of_engine())
def test_a_batch_of_choices_takes_one_message_a_step(kind):
    options = {"scenario": kinds_of_engine()[kind], "asks": EVERYTHING, "max_episode_steps": 30}
    remote, local = both(gymnasium.make_vec, "OpenhailChoice-v0", 3, **options)
    assert_same(remote.reset(seed=1), local.reset(seed=1))
    random, counted = np.random.default_rng(0), 'openhail_call_seconds_count{op="choose"}'
    before = shared_server().metric(counted)
    for _ in range(40):
        actions = allowed(random, remote.action_masks())
        assert_same(remote.step(actions), local.step(actions))
    assert shared_server().metric(counted) == before + 40
    assert remote.summary() == local.summary()
    twin = copy.deepcopy(remote)
    assert_same(twin.step(actions), local.step(actions))
    twin.close()
    remote.close()


@pytest.mark.parametrize("kind", kinds_of_engine())
def test_zones_and_vehicles_and_single_choices_are_the_same(kind):
    scenario, random = kinds_of_engine()[kind], np.random.default_rng(0)
    for name, options in (("OpenhailZones-v0", {"zones": 4}), ("OpenhailChoice-v0", {})):
        remote, local = both(gymnasium.make, name, scenario=scenario, **options)
        assert_same(remote.reset(seed=1)[1], local.reset(seed=1)[1])
        local.action_space.seed(0)
        for _ in range(6):
            action = local.action_space.sample()
            found, expected = remote.step(action), local.step(action)
            assert data_equivalence(found[0], expected[0])
            assert_same(found[1:], expected[1:])
        remote.close()
    remote = openhail_client.parallel_env(shared_server().url, scenario)
    local = openhail_core.parallel_env(scenario)
    assert_same(remote.reset(seed=1), local.reset(seed=1))
    while local.agents:
        actions = {agent: random.integers(9) for agent in local.agents}
        assert_same(remote.step(actions), local.step(actions))
    remote.close()


def test_further_info_the_scene_and_the_log_are_the_same():
    remote, local = both(gymnasium.make, "Openhail-v0", scenario=SMALL, extra_info=EXTRA_INFO)
    remote, local = remote.unwrapped, local.unwrapped
    controller, done = make_controller("nearest", local.scenario), False
    remote.start_log()
    local.start_log()
    assert_same(remote.reset(seed=1), step := local.reset(seed=1))
    while not done:
        action = controller(step[0])
        assert_same(remote.step(action), step := local.step(action))
        done = step[2]
    assert_same(dataclasses.asdict(remote.scene()), dataclasses.asdict(local.scene()))
    assert_same(remote.log().tables(), local.log().tables())
    remote.close()


def test_an_action_can_be_checked_without_taking_it():
    scenario = town(requests=[(10, 9, 2)], decisions={"strict": True})
    with RemoteOpenhailEnv(shared_server().url, scenario) as env:
        env.reset(seed=1)
        env.step(([1], [0], -1))
        before = env.state_checksum()
        with pytest.raises(InfeasibleActionError):
            env.check_action(([0], [0], -1))
        with pytest.raises(MalformedActionError):
            env.check_action(([1], [3], -1))
        env.check_action(([1], [1], -1))
        assert env.state_checksum() == before


def test_a_remote_vector_env_has_the_tools_of_a_local_one():
    options = {"scenario": SMALL, "render_mode": "ansi", "max_episode_steps": 2}
    remote, local = both(gymnasium.make_vec, "Openhail-v0", 2, autoreset_mode="SameStep", **options)
    assert_same(remote.reset(seed=5), local.reset(seed=5))
    for _ in range(5):
        actions = local.action_space.sample()
        assert_same(remote.step(actions), local.step(actions))
    twin = copy.deepcopy(remote)
    assert twin.render() == local.render()
    assert remote.call("state_checksum") == local.call("state_checksum")
    assert remote.np_random_seed == (5, 6)
    remote.set_attr("label", "same")
    assert remote.get_attr("label") == ("same", "same")
    twin.close()
    remote.close()


def test_a_session_of_choices_takes_nothing_that_would_break_it():
    envs = gymnasium.make_vec("RemoteOpenhailChoice-v0", 2, url=shared_server().url, scenario=SMALL)
    envs.reset(seed=1)
    before = envs.call("state_checksum")
    for call in (
        {"op": "reset", "seed": 1},
        {"op": "step", "action": {}},
        {"op": "start_log"},
        {"op": "choose", "answers": pack_array(np.array([0, 9]))},
        {"op": "choose", "answers": pack_array(np.array([0, -2]))},
        {"op": "choose", "answers": pack_array(np.array([0]))},
        {"op": "choose", "answers": pack_array(np.array([0, 0])), "resets": [{"op": "reset"}]},
    ):
        with pytest.raises(OpenhailError, match=r"choice|answers|actions|seed"):
            run_sync(envs._session.caller.call(call))
    assert envs.call("state_checksum") == before
    envs.close()


def test_choices_a_replayed_day_and_further_info_outlast_a_restart(tmp_path):
    city, day = load_scenario(REPLAYING), {"replay_day": "2019-03-06"}
    cities = city._city_folder.parent
    with Server(state_dir=tmp_path, cities=cities, snapshot_every=7) as server:
        options = {"url": server.url, "scenario": SMALL, "asks": EVERYTHING}
        remote, local = both(gymnasium.make_vec, "OpenhailChoice-v0", 3, **options)
        assert_same(remote.reset(seed=1), local.reset(seed=1))
        far = RemoteOpenhailEnv(server.url, city, dispatcher="nearest", extra_info=EXTRA_INFO)
        near = OpenhailEnv(city, "nearest", extra_info=EXTRA_INFO)
        assert_same(far.reset(seed=1, options=day), near.reset(seed=1, options=day))
        random, idle = np.random.default_rng(0), ([0], [0] * 4, -1)
        for step in range(40):
            if step == 25:
                server.restart()
            actions = allowed(random, local.action_masks())
            assert_same(remote.step(actions), local.step(actions))
            assert_same(far.step(idle), near.step(idle))
        with pytest.raises(ScenarioError, match="has none then"):
            far.reset(options={"replay_day": "2020-01-01"})
        far.close()
        remote.close()
