"""`parallel_env`: a PettingZoo env with one agent for each vehicle."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from openhail_core.errors import (
    InfeasibleActionError,
    MalformedActionError,
    ResetNeededError,
    import_extra,
)
from openhail_core.rendering.modes import METADATA
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.schema.summary import Summary
from openhail_core.setups.vehicle_views import VehicleViews, Views
from openhail_core.setups.zone_state import ZONE_INFO, default_dispatcher

ParallelEnv: Any = import_extra("pettingzoo", "multi-agent").ParallelEnv
# What the fleet env's `extra_info` has to hold.
VEHICLE_INFO = (*ZONE_INFO, "vehicle_rewards")

ByAgent = dict[str, Any]


class VehicleAgents(ParallelEnv):
    """The vehicles of a local or remote env that has a dispatcher. All act at every tick."""

    metadata = METADATA | {"name": "openhail_vehicles_v0"}

    def __init__(self, fleet: Any, k: int) -> None:
        self.fleet, self.scenario, self.render_mode = fleet, fleet.scenario, fleet.render_mode
        self._viewer, (slots, vehicles, _) = VehicleViews(self.scenario, k), self.scenario.sizes
        self._serve = np.full(slots, vehicles)
        self.possible_agents = [f"vehicle_{vehicle}" for vehicle in range(vehicles)]
        self.agents: list[str] = []
        self._vehicle_of = {agent: vehicle for vehicle, agent in enumerate(self.possible_agents)}
        # Each agent has its own spaces, which are seeded apart.
        self.action_spaces = {agent: spaces.Discrete(2 * k + 1) for agent in self.possible_agents}
        self.observation_spaces = {
            agent: spaces.Dict(
                observation=spaces.Box(-1.0, 1.0, (self._viewer.features,), np.float32),
                action_mask=spaces.Box(0, 1, (2 * k + 1,), np.int8),
            )
            for agent in self.possible_agents
        }
        self.state_space = spaces.Box(-1.0, 1.0, (vehicles * self._viewer.features,), np.float32)

    def observation_space(self, agent: str) -> spaces.Dict:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        observation, info = self.fleet.reset(seed=seed, options=options)
        self._viewer.zones.begin()
        self.agents = list(self.possible_agents)
        return self._observe(observation, info), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        """An agent that is left out carries on, as does one with a masked action unless strict."""
        if not self.agents:
            raise ResetNeededError("No episode is under way. Call reset() first.")
        agents, views, answers = self.agents, self._views, self._parse(actions)
        chosen = np.arange(len(agents)), answers
        masked = ~views.masks[chosen]
        if masked.any() and self.scenario.decisions.strict:
            vehicle = int(masked.argmax())
            raise InfeasibleActionError(
                f"The action of {agents[vehicle]} is {answers[vehicle]}, which is masked. "
                f"Choose from {np.flatnonzero(views.masks[vehicle]).tolist()}."
            )
        action = self._serve, views.meanings[chosen], -1.0
        observation, _, terminated, _, info = self.fleet.step(action)
        self.agents = [] if terminated else agents
        return (
            self._observe(observation, info),
            dict(zip(agents, info["vehicle_rewards"].tolist(), strict=True)),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, False),
            {agent: {"masked": flag} for agent, flag in zip(agents, masked.tolist(), strict=True)},
        )

    def _parse(self, actions: Mapping[str, Any]) -> np.ndarray:
        if not isinstance(actions, Mapping):
            raise MalformedActionError("The actions should be a dict from agents to numbers.")
        answers, count = np.zeros(len(self.agents), np.int64), self._views.masks.shape[1]
        for agent, action in actions.items():
            if agent not in self._vehicle_of:
                raise MalformedActionError(
                    f"{agent!r} is no agent. They are vehicle_0 to {self.agents[-1]}."
                )
            answer = action[()] if isinstance(action, np.ndarray) else action
            if not isinstance(answer, numbers.Integral) or not 0 <= int(answer) < count:
                raise MalformedActionError(
                    f"The action of {agent} is {action!r}, but it should be a whole number from 0 "
                    f"to {count - 1}."
                )
            answers[self._vehicle_of[agent]] = answer
        return answers

    def _observe(self, observation: Any, info: dict[str, Any]) -> ByAgent:
        self._views: Views = self._viewer.view(observation, info, self.fleet.reposition_mask())
        rows = self._views.features.copy(), self._views.masks.astype(np.int8)
        return {
            agent: {"observation": features, "action_mask": mask}
            for agent, features, mask in zip(self.possible_agents, *rows, strict=True)
        }

    def state(self) -> np.ndarray:
        """All of the agents' observations, for a centralised critic."""
        return self._views.features.flatten()

    def summary(self) -> Summary:
        return self.fleet.summary()

    def render(self) -> Any:
        return self.fleet.render()

    def close(self) -> None:
        self.fleet.close()


def parallel_env(
    scenario: ScenarioSource = "manhattan-100",
    k: int = 4,
    dispatcher: str | None = None,
    render_mode: str | None = None,
) -> VehicleAgents:
    """Return a PettingZoo env in which a dispatcher assigns, and each vehicle moves and charges.

    Args:
        k: How many locations, and how many places to charge, a vehicle is offered.
        dispatcher: By default `insertion` in a scenario with pooling, and else `nearest`.
    """
    from openhail_core.env.single import OpenhailEnv  # The light client imports this module.

    scenario = load_scenario(scenario)
    dispatcher = dispatcher or default_dispatcher(scenario)
    fleet = OpenhailEnv(scenario, dispatcher, render_mode, copy=False, extra_info=VEHICLE_INFO)
    return VehicleAgents(fleet, k)
