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
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from importlib import metadata
from typing import Any, NamedTuple

import openhail_core
from openhail_core.errors import LostUnseenWarning, OpenhailError, ScenarioError
from openhail_core.experiments.config import Entrant
from openhail_core.experiments.inputs import LIBRARIES, watcher
from openhail_core.scenario.clock import DAY_S

# What a task came to: an `error`, or else a `summary`, times and any `key_figures`,
# or an `upper_bound`.
# An error that only says "not this scenario" has its bare message under `refusal` too.
Outcome = dict[str, Any]

_STDERR = 2
# What a built-in controller needs compiled beside the engine.
_PARTS = {"planner": ["planner"], "ppo": ["planner"], "adp": ["scored"]}
_OPEN_END_S = 7 * DAY_S
_WARM: set[tuple[str, object]] = set()
# What a command wants to be told of compiling, which goes on in other processes.
compile_progress = ContextVar[Callable[[int, int], object] | None]("compile_progress", default=None)


class Task(NamedTuple):
    scenario_json: str
    seed: int
    entrant: Entrant | None  # None asks for the upper bound
    stepped: bool = False
    timeout_s: float | None = None
    import_paths: tuple[str, ...] = ()
    key_figures: bool = False
    # The controller is told of a later horizon, so that it does not run the batteries down.
    open_ended: bool = False
    fixed_batches: bool = False  # A stepped controller gets no epochs that it asks for.

    @property
    def key(self) -> str:
        """The same for tasks that give the same outcome, as long as their inputs stay."""
        controller = self.entrant and (self.entrant.name, self.entrant.options)
        parts = [_digest(self.scenario_json), self.seed, controller, self.stepped]
        parts += [self.key_figures, self.open_ended, self.fixed_batches]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@functools.cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {
        name: metadata.version(name) for name in ("openhail", *LIBRARIES)
    }


def perform(task: Task) -> Outcome:
    """Do a task in this process, which ends if the task outlasts its time limit."""
    look_in(task.import_paths)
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


def look_in(import_paths: Iterable[str]) -> None:
    """Let users' controllers be found there, but last, so as to shadow nothing."""
    sys.path.extend(path for path in import_paths if path not in sys.path)


def lost(task: Task) -> Outcome:
    """Return the outcome of a task whose process died."""
    limit = f", or outlasted timeout_s ({task.timeout_s:g})" if task.timeout_s else ""
    return {"error": f"The worker process crashed or ran out of memory{limit}."}


def warm_up_for(tasks: Iterable[Task]) -> None:
    """Compile or load the engine and the built-in controllers, which no timing should include."""
    from openhail_core import warming

    pairs = {(task.scenario_json, task.entrant.name) for task in tasks if task.entrant}
    cold = {(name, _load(text).engine_kind): _load(text) for text, name in sorted(pairs)}
    for (name, kind), scenario in cold.items():
        if (name, kind) in _WARM:
            continue
        _WARM.add((name, kind))
        # A scenario that cannot be played is reported by its own task.
        with contextlib.suppress(OpenhailError):
            parts = (*warming.CORE, *_PARTS.get(name, ()))
            warming.warm_up(scenario, parts=parts, progress=compile_progress.get())
            env = openhail_core.OpenhailEnv(scenario)
            controller = openhail_core.make_controller("nearest" if ":" in name else name, scenario)
            env.step(controller(env.reset(seed=0)[0]))


def _play(task: Task, entrant: Entrant, scenario: Any) -> Outcome:
    from openhail_core.controllers.preparing import seed_for
    from openhail_core.experiments.fixed_batches import FixedBatches
    from openhail_core.simulation import play

    own_seed = seed_for(entrant.name, task.seed)
    told = _load(task.scenario_json, _OPEN_END_S) if task.open_ended else scenario
    controller = openhail_core.make_controller(entrant.name, told, own_seed, **entrant.options)
    watcher().inputs(entrant)  # now, since its files may be edited while it plays
    logs: list[Any] = []
    started_s = time.perf_counter()
    if task.stepped:
        env = openhail_core.OpenhailEnv(scenario)
        if task.key_figures:
            env.start_log()
        played = play(FixedBatches(env) if task.fixed_batches else env, controller, task.seed)
        logs += [env.log()] if task.key_figures else []
        summary, times = played.summary, {"agent_s": played.agent_s, "env_s": played.env_s}
    else:
        take_log = logs.append if task.key_figures else None
        summary = openhail_core.simulate(scenario, controller, task.seed, take_log=take_log)
        times = {}
    outcome = {"wall_s": time.perf_counter() - started_s, **times, "summary": summary.to_dict()}
    return outcome | ({"key_figures": logs[0].key_figures()} if logs else {})


@functools.lru_cache(maxsize=32)
def _load(scenario_json: str, longer_s: float = 0.0) -> Any:
    keys = json.loads(scenario_json)
    if longer_s:
        keys["horizon"]["end_s"] += longer_s
    # Whoever made the task has been warned of this scenario.
    with warnings.catch_warnings(action="ignore"):
        return openhail_core.load_scenario(keys)


@functools.lru_cache(maxsize=32)
def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
