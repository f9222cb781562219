import numpy as np
import pytest
from pettingzoo.test import parallel_api_test, parallel_seed_test

from openhail_core import parallel_env
from openhail_core.errors import InfeasibleActionError, MalformedActionError
from tests.setups.helper import SMALL, allowed, kinds_of_engine


@pytest.mark.filterwarnings("ignore:The option 'options'")
def test_pettingzoos_own_tests_pass():
    parallel_api_test(parallel_env(SMALL), num_cycles=20)
    parallel_seed_test(lambda: parallel_env(SMALL))


@pytest.mark.parametrize("kind", kinds_of_engine())
def test_the_agents_rewards_add_up_to_the_fleets(kind):
    env, random = parallel_env(kinds_of_engine()[kind], k=2), np.random.default_rng(0)
    (seen, _), earned = env.reset(seed=1), np.zeros(12)
    while env.agents:
        assert all(env.observation_space(agent).contains(seen[agent]) for agent in env.agents)
        actions = {agent: allowed(random, seen[agent]["action_mask"]) for agent in env.agents}
        seen, rewards, _, _, infos = env.step(actions)
        assert not any(info["masked"] for info in infos.values())
        earned += list(rewards.values())
    assert earned.sum() == pytest.approx(env.summary().reward)
    assert env.summary().charges > 0


def test_a_vehicle_pays_for_its_own_move_to_the_nearest_location():
    quiet = {"demand": {"requests_per_day": 0}, "decisions": {"clock_s": 3000, "strict": True}}
    env = parallel_env({"extends": SMALL, **quiet}, k=50)
    env.reset(seed=1)
    at_km = env.fleet.scene().position_km[3]
    with pytest.raises(InfeasibleActionError, match="vehicle_3 is 50, which is masked"):
        env.step({"vehicle_3": 50})
    for actions in ({"vehicle_3": 101}, {"vehicle_12": 0}, [0] * 12):
        with pytest.raises(MalformedActionError):
            env.step(actions)
    rewards = env.step({"vehicle_3": 1})[1]
    km = np.linalg.norm(env.scenario.layout.location_km - at_km, axis=1).min()
    assert rewards.pop("vehicle_3") == pytest.approx(-0.53 * km)
    assert set(rewards.values()) == {0}
