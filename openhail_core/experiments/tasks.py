"""The units of work. A task carries all it needs, so any process on any machine can do it."""

import contextlib
import faulthandler
import functools
import hashlib
import json
import platform
import sys
import time
import traceback
import warnings
from collections.abc import Iterable
from importlib import metadata
from typing import Any, NamedTuple

import openhail_core
from openhail_core.errors import LostUnseenWarning, OpenhailError, ScenarioError
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.inputs import LIBRARIES, watcher

# What a task came to: an `error`, or else a `summary` and times, or an `upper_bound`.
# An error that only says "not this scenario" has its bare message under `refusal` too.
Outcome = dict[str, Any]

_STDERR = 2
_WARM: set[tuple[str, bool, bool]] = set()


class Task(NamedTuple):
    scenario_json: str
    seed: int
    entrant: Entrant | None  # None asks for the upper bound
    stepped: bool = False
    timeout_s: float | None = None
    import_paths: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The same for tasks that give the same outcome, as long as their inputs stay."""
        controller = self.entrant and (self.entrant.name, self.entrant.options)
        parts = [_digest(self.scenario_json), self.seed, controller, self.stepped]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@functools.cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in ("openhail", *LIBRARIES)
    }


def perform(task: Task) -> Outcome:
    """Do a task in this process, which ends if the task outlasts its time limit."""
    sys.path.extend(path for path in task.import_paths if path not in sys.path)
    try:
        scenario = _load(task.scenario_json)
        if task.entrant is None:
            return {"upper_bound": openhail_core.upper_bound(scenario, task.seed)}
        warm_up_for([task])
        if task.timeout_s:
            # Unlike a signal, this also stops compiled code, and shows where it was.
            faulthandler.dump_traceback_later(task.timeout_s, exit=True, file=_STDERR)
        # The runner warns once for all of a variation's episodes.
        with warnings.catch_warnings(action="ignore", category=LostUnseenWarning):
            with watcher().watching(task.entrant):
                outcome = _play(task, task.entrant, scenario)
            return outcome | {"version": versions(), "inputs": watcher().inputs(task.entrant)}
    except (Exception, SystemExit) as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__}: {error}"[:2000]
        failure = {"error": f"{message} (in {where.name}, line {where.lineno})"}
        if isinstance(error, ScenarioError):
            failure["refusal"] = str(error)[:2000]
        return failure | {"version": versions()}
    finally:
        faulthandler.cancel_dump_traceback_later()


def lost(task: Task) -> Outcome:
    """Return the outcome of a task whose process died."""
    limit = f", or outlasted timeout_s ({task.timeout_s:g})" if task.timeout_s else ""
    return {"error": f"The worker process crashed or ran out of memory{limit}."}


def warm_up_for(tasks: Iterable[Task]) -> None:
    """Compile or load the engine and the built-in controllers, which no timing should include."""
    pairs = {(task.scenario_json, task.entrant.name) for task in tasks if task.entrant}
    for scenario_json, given in sorted(pairs):
        scenario, name = _load(scenario_json), "nearest" if ":" in given else given
        # Each kind of scenario has machine code of its own.
        if (kind := (given, scenario.travel.streets, scenario.has_stops)) in _WARM:
            continue
        _WARM.add(kind)
        # A scenario that cannot be played is reported by its own task.
        with contextlib.suppress(OpenhailError):
            env = openhail_core.OpenhailEnv(scenario)
            observation, _ = env.reset(seed=0)
            if name != given or name == "mpc":
                openhail_core.assignment_mask(observation, scenario)
                openhail_core.reposition_mask(observation, scenario)
            env.step(openhail_core.make_controller(name, scenario)(observation))


def _play(task: Task, entrant: Entrant, scenario: Any) -> Outcome:
    from openhail_core.controllers.preparing import seed_for
    from openhail_core.simulation import play

    own_seed = seed_for(entrant.name, task.seed)
    controller = openhail_core.make_controller(entrant.name, scenario, own_seed, **entrant.options)
    watcher().inputs(entrant)  # now, since its files may be edited while it plays
    started_s = time.perf_counter()
    if task.stepped:
        played = play(openhail_core.OpenhailEnv(scenario), controller, task.seed)
        summary, times = played.summary, {"agent_s": played.agent_s, "env_s": played.env_s}
    else:
        summary, times = openhail_core.simulate(scenario, controller, task.seed), {}
    return {"wall_s": time.perf_counter() - started_s, **times, "summary": summary.to_dict()}


@functools.lru_cache(maxsize=32)
def _load(scenario_json: str) -> Any:
    return openhail_core.load_scenario(json.loads(scenario_json))


@functools.lru_cache(maxsize=32)
def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
