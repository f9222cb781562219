"""Plays a tiny episode, so that all which its kind of scenario needs is compiled and built.

As a program, it reads the scenario from standard input, and leaves the results in the cache.
"""

import json
import os
import sys
from typing import Any

from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import OpenhailError
from openhail_core.scenario.settings import Scenario
from openhail_core.setups.choice import OpenhailChoiceVectorEnv
from openhail_core.wire.errors import pack_error
from openhail_server.runtime.stdin import when_stdin_closes

# Beside a scenario's keys, this asks for the kernels of the choice envs too.
CHOICES = "choices"


def engine_keys(scenario: Scenario) -> dict[str, Any]:
    """Return those of its keys for which the engine is compiled apart; none for the usual one."""
    keys: dict[str, Any] = {"travel": {"streets": True}} if scenario.travel.streets else {}
    if scenario.has_stops:  # Patience and boarding times use the engine that pools.
        keys |= {"fleet": {"seats": 2}, "demand": {"max_delay_s": 600}}
    return keys


def tiny_scenario(scenario: Scenario) -> dict[str, Any]:
    """Return the keys of a tiny scenario with the same engine and the same streets."""
    base: dict[str, Any] = {
        "horizon": {"end_s": 3_600},
        "demand": {"requests_per_day": 50},
        "fleet": {"vehicles": 2},
        "infrastructure": {"locations": 1, "charging_sites": 1},
    }
    if scenario.travel.streets:
        base["city"] = str(scenario.load_city().folder)
    return {"extends": base, **engine_keys(scenario)}


def rehearse(keys: dict[str, Any]) -> None:
    """Make every call that the server may make on the event loop, where none may compile."""
    env = OpenhailEnv({key: value for key, value in keys.items() if key != CHOICES})
    if CHOICES in keys:
        OpenhailChoiceVectorEnv(scenario=env.scenario).reset(seed=0)
    slots, vehicles, _ = env.scenario.sizes
    env.reset(seed=0)
    env.step(([vehicles] * slots, [0] * vehicles, -1.0))
    env.restore(env.snapshot())
    for call in (env.assignment_mask, env.reposition_mask, env.frame, env.log, env.check_state):
        call()


if __name__ == "__main__":
    given = json.loads(sys.stdin.readline())
    when_stdin_closes(lambda: os._exit(1))
    try:
        rehearse(given)
    except OpenhailError as error:
        print(json.dumps(pack_error(error)))
