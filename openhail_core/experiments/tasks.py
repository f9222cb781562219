"""The units of work. A task carries all it needs, so any process on any machine can do it."""

import faulthandler
import functools
import hashlib
import json
import platform
import sys
import time
import traceback
from importlib import metadata
from typing import Any, NamedTuple

import openhail_core
from openhail_core.experiments.config import Entrant

# What a task came to: an `error`, or else a `summary` and times, or an `upper_bound`.
Outcome = dict[str, Any]

_STDERR = 2


class Task(NamedTuple):
    scenario_json: str
    seed: int
    entrant: Entrant | None  # None asks for the upper bound
    stepped: bool = False
    timeout_s: float | None = None
    import_paths: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The same for tasks that give the same outcome."""
        controller = self.entrant and (self.entrant.name, self.entrant.options)
        parts = [_digest(self.scenario_json), self.seed, controller, self.stepped]
        return _digest(json.dumps([*parts, versions()["openhail"]], sort_keys=True))


@functools.cache
def versions() -> dict[str, str]:
    packages = ("openhail", "numpy", "numba", "scipy", "gymnasium")
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in packages
    }


def perform(task: Task) -> Outcome:
    """Do a task in this process, which ends if the task outlasts its time limit."""
    sys.path.extend(path for path in task.import_paths if path not in sys.path)
    try:
        scenario = _load(task.scenario_json)
        if task.entrant is None:
            return {"upper_bound": openhail_core.upper_bound(scenario, task.seed)}
        warm_up_controller(task.entrant.name)
        if task.timeout_s:
            # Unlike a signal, this also stops compiled code, and shows where it was.
            faulthandler.dump_traceback_later(task.timeout_s, exit=True, file=_STDERR)
        return _play(task, task.entrant, scenario) | {"version": versions()}
    except (Exception, SystemExit) as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        message = f"{type(error).__name__}: {error}"[:2000]
        return {"error": f"{message} (in {where.name}, line {where.lineno})", "version": versions()}
    finally:
        faulthandler.cancel_dump_traceback_later()


def lost(task: Task) -> Outcome:
    """Return the outcome of a task whose process died."""
    limit = f", or outlasted timeout_s ({task.timeout_s:g})" if task.timeout_s else ""
    return {"error": f"The worker process crashed or ran out of memory{limit}."}


@functools.cache
def warm_up_controller(name: str) -> None:
    """Compile or load the engine and a built-in controller, which no timing should include."""
    openhail_core.warm_up()
    if ":" not in name:
        small = {"demand": {"requests_per_day": 20}, "fleet": {"vehicles": 2}}
        openhail_core.simulate(small, name)


def _play(task: Task, entrant: Entrant, scenario: Any) -> Outcome:
    from openhail_core.simulation import play

    controller = openhail_core.make_controller(entrant.name, scenario, task.seed, **entrant.options)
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
