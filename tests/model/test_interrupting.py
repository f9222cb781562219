"""`env.interrupt()` ends a step from another thread."""

import threading

import pytest

from openhail_core import OpenhailEnv, ResetNeededError
from openhail_core.errors import InterruptedStepError
from tests.model.by_hand import Episode, town


def test_the_next_step_raises_and_a_restore_carries_on():
    episode = Episode(OpenhailEnv(town(requests=[(100, 0, 1)])))
    saved = episode.env.snapshot()

    episode.env.interrupt()

    with pytest.raises(InterruptedStepError):
        episode.step()
    with pytest.raises(ResetNeededError):
        episode.step()
    episode.env.restore(saved)
    episode.step().step([0]).shows(reward=11)


def test_a_running_step_raises():
    # The dispatcher matches 1,500 riders to as many vehicles, batch after batch, in one step.
    riders = [(100 * (number // 1500), number % 7, number % 11) for number in range(15_000)]
    vehicles = [(number / 500, 10) for number in range(1500)]
    env = OpenhailEnv(town(vehicles, riders, decisions={"request_slots": 1500}), "nearest")
    episode, timer = Episode(env), threading.Timer(0.002, env.interrupt)

    with pytest.raises(InterruptedStepError):
        timer.start()
        episode.step()
    timer.join()


def test_working_out_the_costs_of_insertion_raises_too():
    keys = {"extends": town(requests=[(100, 0, 1)]), "fleet": {"seats": 2}}
    episode = Episode(OpenhailEnv(keys | {"demand": {"max_delay_s": 600}}))
    episode.step()

    episode.env.interrupt()

    with pytest.raises(InterruptedStepError):
        episode.env.insertion_costs()
