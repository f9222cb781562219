"""`openhail`: ride-hailing with a dispatcher, where the agent moves and charges vehicles."""

import random
from typing import Any, Literal

import numpy as np

from openhail_core.errors import OpenhailError, ResetNeededError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.actions import split_action
from openhail_rail import ToolResult, UnknownTaskError
from openhail_server.agents import fleet_tools
from openhail_server.agents.episodes import AgentSession, Environment, Json
from openhail_server.agents.fleet_view import FleetView
from openhail_server.agents.messages import TaskChoice
from openhail_server.fleet.admission import admit_scenario, digests_of
from openhail_server.fleet.calls import strict
from openhail_server.fleet.members import Member
from openhail_server.fleet.memory import estimate_memory_bytes, estimate_shared_bytes
from openhail_server.fleet.session import FleetSession
from openhail_server.http.decoding import validate
from openhail_server.sessions.journal import rules_version_of
from openhail_server.sessions.store import NotReadyError, SessionStore

DEFAULT_SCENARIO = "manhattan-100"
SEEDS = {"train": range(1000), "eval": range(1000, 1030)}
_EMPTY_SESSION_BYTES = 10_000


@strict
class FleetChoice(TaskChoice, total=False):
    scenario: str | dict[str, Any] | None
    """A bundled name, or a scenario's keys; manhattan-100 if left out."""
    dispatcher: Literal["nearest", "random", "insertion"] | None
    """Whose rules serve the requests; nearest if left out. insertion needs fleet.seats."""


def _choose(options: Json) -> tuple[str | Json, int]:
    """Return the scenario and the seed that a reset names."""
    if "task_id" in options:
        name, _, seed = options["task_id"].rpartition("/")
        if not (name and seed.isdecimal() and int(seed) < 2**64):
            raise UnknownTaskError(
                f"task_id is {options['task_id']!r}, but it should be a scenario and a seed, "
                f"as in '{DEFAULT_SCENARIO}/7'."
            )
        return name, int(seed)
    scenario, split = options.get("scenario", DEFAULT_SCENARIO), options.get("split", "train")
    if split not in SEEDS:
        raise UnknownTaskError(f"There is no split {split!r}; use {' or '.join(SEEDS)}.")
    seeds = SEEDS[split]
    if "index" in options:
        if not 0 <= options["index"] < len(seeds):
            raise UnknownTaskError(
                f"index is {options['index']}, but {split!r} has tasks 0 to {len(seeds) - 1}."
            )
        return scenario, seeds[options["index"]]
    if "seed" not in options:
        return scenario, random.choice(seeds)
    return scenario, seeds[options["seed"] % len(seeds)] if "split" in options else options["seed"]


class FleetAgentSession(AgentSession, FleetSession):
    """It is a `FleetSession` too, so that people can watch the agent."""

    kind = "fleet_agent"

    def __init__(self, store: SessionStore) -> None:
        FleetSession.__init__(self, {}, _EMPTY_SESSION_BYTES, store.settings)
        self._store = store

    def loaded(self) -> list[Member]:
        self._catch_up()
        if not self.members:
            raise ResetNeededError("The agent has not started an episode yet.")
        return self.members

    def _begin(self, options: Json) -> Json:
        source, seed = _choose(options)
        scenario = admit_scenario(source, self.settings)
        label = source if isinstance(source, str) else "custom"
        self._start(scenario, options.get("dispatcher", "nearest"), f"{label}/{seed}", seed)
        return {
            "task_id": self.label,
            "description": scenario.description,
            "seed": seed,
            "watch_id": self.watch_id,
            "instructions": fleet_tools.instructions(scenario, str(self.dispatcher)),
        }

    def _start(self, scenario: Scenario, dispatcher: str, label: str, seed: int) -> None:
        for last_look in self.before_reset.values():
            last_look()
        before = vars(self).copy()
        try:
            # Claimed before the sum is taken, so that two resets at once cannot both slip through.
            self.memory_bytes = estimate_memory_bytes(scenario)
            self.shared_bytes = estimate_shared_bytes(scenario)
            self._store.check_memory(self)
            self.dispatcher, self.label = dispatcher, label
            self.start(scenario, None)
            # Onlookers notice a new episode by this count.
            self.members[0].episodes = sum(member.episodes for member in before["members"])
            self.members[0].start_log(stretches=False)  # The map says why riders were lost.
            self.change([{"op": "reset", "seed": seed}], None)
        except BaseException as error:
            if isinstance(error, NotReadyError):  # Tables count while they are being built.
                before["shared_bytes"] = before["shared_bytes"] | self.shared_bytes
            vars(self).update(before, ended_by=self.ended_by)
            raise
        self._orders = np.zeros(scenario.fleet.vehicles, np.int64)

    def _call(self, name: str, arguments: Json) -> ToolResult:
        if name not in fleet_tools.ARGUMENTS:
            error = f"There is no tool {name!r}. Use {', '.join(fleet_tools.ARGUMENTS)}."
            return ToolResult(error=error, error_type="tool_not_found", done=self.done)
        if self.done and name in ("give_orders", "advance"):
            error = "The episode is over. Reset to start another."
            return ToolResult(error=error, error_type="execution_error", done=True)
        try:
            checked = validate(fleet_tools.ARGUMENTS[name], arguments, self.settings)
            if name != "advance":
                return ToolResult(self._look_or_order(name, checked), done=self.done)
            prices = {}
            if checked.get("fare_factor") is not None:
                prices = {"fare_factors": checked["fare_factor"]}
                split_action(prices, self.scenario)  # which refuses a factor out of range
        except OpenhailError as error:
            return ToolResult(error=str(error), error_type="invalid_args", done=self.done)
        return self._advance(checked.get("epochs", 1), prices)

    def _look_or_order(self, name: str, arguments: Json) -> Json:
        view = FleetView(self.members[0].env)
        if name == "give_orders":
            return view.add_orders(arguments["orders"], self._orders)
        return view.vehicles(**arguments) if name == "list_vehicles" else view.situation()

    def _advance(self, epochs: int, prices: Json) -> ToolResult:
        member, reward, skipped = self.members[0], 0.0, 0
        for _ in range(epochs):
            action: Json = {"reposition": self._orders, **prices}
            if not self.scenario.decisions.clock_s:
                action["epoch"] = member.now_s() + fleet_tools.period_s(self.scenario)
            [outcome] = self.change([{"op": "step", "action": action}], None)
            self._orders = np.zeros_like(self._orders)
            reward += outcome["reward"]
            skipped += outcome["info"]["rejected"]
            if done := bool(outcome["terminated"]):
                break
        data = {"reward": reward, "done": done, "orders_skipped": skipped}
        metadata = (
            {"task_id": self.label, "summary": member.env.summary().to_dict()} if done else {}
        )
        situation = FleetView(member.env).situation()
        return ToolResult(data | situation, reward=reward, done=done, metadata=metadata)

    def _save(self) -> Json:
        return {
            "scenario": self.scenario.to_mapping(),
            **digests_of(self.scenario),
            "rules_version": self.scenario.rules_version,
            "dispatcher": self.dispatcher,
            "label": self.label,
            "member": self.members[0].save(),
            "orders": self._orders.tolist(),
        }

    def _load(self, saved: Json) -> None:
        self.dispatcher, self.label = saved["dispatcher"], saved["label"]
        rules_version_of(saved)  # which refuses a later release's
        self.start(admit_scenario(saved["scenario"], self.settings, saved), None)
        self.members[0].start_log(stretches=False)
        self.members[0].load(saved["member"])
        self._orders = np.array(saved["orders"], np.int64)


def _tasks() -> dict[str, list[Json]]:
    return {
        split: [
            {
                "task_id": f"{DEFAULT_SCENARIO}/{seed}",
                "split": split,
                "index": index,
                "scenario": DEFAULT_SCENARIO,
                "seed": seed,
            }
            for index, seed in enumerate(seeds)
        ]
        for split, seeds in SEEDS.items()
    }


def fleet_environment(store: SessionStore) -> Environment:
    return Environment(
        name="openhail",
        description="Move and charge an electric ride-hailing fleet through a day, while a "
        "dispatcher serves the requests. The reward is the money earned.",
        reset_type=FleetChoice,
        tools=fleet_tools.tool_definitions(),
        session_type=FleetAgentSession,
        new_session=lambda: FleetAgentSession(store),
        tasks=_tasks,
    )
