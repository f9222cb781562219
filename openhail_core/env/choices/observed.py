"""Splits an epoch's action into `OneChoice`'s questions, from the observation and the masks.

This serves remote and wrapped envs. kernels/ asks the same from the engine's own state.
"""

from collections.abc import Generator
from typing import Any

import gymnasium
import numpy as np

from openhail_core.env.choices.format import (
    CHOICE_FEATURES,
    ChoiceSettings,
    Question,
    half_width_km,
)
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes
from openhail_core.schema.actions import Action
from openhail_core.schema.observation_layout import Observation


def is_whole(space: gymnasium.Space) -> bool:
    parts = getattr(space, "spaces", {})
    needed = {
        "V": {"loc", "time", "Q", "type", "target_charger"},
        "request": {"time", "orig", "dest", "distance_km"},
        "chargers": {"capacity", "occupancy", "queue"},
        "time": set(),
        "epoch_type": set(),
    }
    return all(
        name in parts and fields <= set(getattr(parts[name], "spaces", ()))
        for name, fields in needed.items()
    )


class ObservedDialogue:
    """It asks the scenario's geography for the engine's drives."""

    action: Action  # the epoch's, once no question is left

    def __init__(self, env: gymnasium.Env, settings: ChoiceSettings) -> None:
        self._scenario: Scenario = env.get_wrapper_attr("scenario")
        self._ask_env, self._by_dispatcher = (
            env.get_wrapper_attr,
            env.get_wrapper_attr("dispatcher"),
        )
        self._layout, self._geography = self._scenario.layout, self._scenario.geography
        self._k, self._asks, self._low_soc = settings.k, settings.asks, settings.low_soc
        self._half_km = half_width_km(self._layout)

    def begin(self, observation: Observation) -> Question | None:
        self._questions = self._build_action(observation)
        return self.answer(None)

    def answer(self, answer: Any) -> Question | None:
        try:
            return self._questions.send(answer)
        except StopIteration as done:
            self.action = done.value
            return None

    def _build_action(self, observation: Observation) -> Generator[Question, int, Action]:
        """Yield each question of a kind that is asked and has several answers; take the answer."""

        def settle(question: Question) -> Generator[Question, int, int]:
            is_open = question.kind in self._asks and question.mask.sum() > 1
            return int(question.meanings[(yield question) if is_open else question.default])

        fleet, request, scenario = observation["V"], observation["request"], self._scenario
        (slots, vehicles, _), epoch = scenario.sizes, observation["epoch_type"]
        serve, reposition = np.full(slots, vehicles), np.zeros(vehicles, np.int64)
        loc, energy_kwh, assigned = fleet["loc"].copy(), fleet["Q"].copy(), np.zeros(vehicles, bool)
        rows = [] if self._by_dispatcher else np.flatnonzero(request["distance_km"] >= 0).tolist()
        if rows and scenario.pools:
            costs_s = self._ask_env("insertion_costs")()
        elif rows:
            costs_s = np.where(self._ask_env("assignment_mask")()[:, :-1], 0.0, np.inf)
        for row in rows:
            # The mask judges one ride at a time.
            question = self._who(observation, row, np.where(assigned, np.inf, costs_s[row]))
            serve[row] = vehicle = yield from settle(question)
            if vehicle < vehicles:
                assigned[vehicle] = True
                km = self._geography.travel_km(loc[vehicle], request["orig"][row])
                km += request["distance_km"][row]
                energy_kwh[vehicle] -= km * self._layout.consumption_kwh_per_km[vehicle]
                loc[vehicle] = request["dest"][row]

        soc = energy_kwh / self._layout.battery_kwh
        after_ride = assigned | ((fleet["type"] == codes.DROPPED_OFF) & (not self._by_dispatcher))
        is_low = (soc <= self._low_soc) & np.isin(fleet["type"], (codes.IDLE, codes.MOVING))
        is_tick = epoch != codes.AT_RESET if self._by_dispatcher else epoch == codes.AT_CLOCK
        idle = (fleet["type"] == codes.IDLE) & ("idle" in self._asks and is_tick)
        # With stops, a later insertion would cancel the order. It waits for the last drop-off.
        is_concerned = (after_ride | idle | is_low) & ~(assigned & scenario.has_stops)
        if len(concerned := np.flatnonzero(is_concerned)):
            allowed = self._ask_env("reposition_mask")(None if scenario.has_stops else serve)
        for vehicle in concerned.tolist():
            kind = "after_ride" if after_ride[vehicle] else "idle" if idle[vehicle] else "low"
            question = self._where(observation, kind, vehicle, loc[vehicle], soc[vehicle], allowed)
            reposition[vehicle] = yield from settle(question)
        return serve, reposition, np.array(-1.0)

    def _who(self, observation: Observation, row: int, costs_s: np.ndarray) -> Question:
        """A vehicle that is not allowed has an infinite cost. Others count only with pooling."""
        fleet, request = observation["V"], observation["request"]
        origin, found = request["orig"][row], np.flatnonzero(costs_s < np.inf)
        longest_s = max(self._scenario.demand.max_wait_s, 1)
        at_km = fleet["turn_loc" if self._scenario.pools else "loc"][found]
        km, keys, _ = self._geography.drives(at_km, origin, fleet["time"][found])
        wanted_s = request.get("wanted_time", request["time"])[row]
        burden = (keys - wanted_s) / longest_s
        if self._scenario.pools:
            keys = costs_s[found]
            burden = keys / (keys + longest_s)
        best = np.argsort(keys, kind="stable")[: self._k]
        found, jobs = found[best], fleet["type"][found[best]]
        choices = np.zeros((2 * self._k, CHOICE_FEATURES))
        choices[: len(found)] = np.column_stack(
            [
                np.ones(len(found)),
                km[best] / self._half_km,
                *((at_km[best] - origin) / self._half_km).T,
                burden[best],
                fleet["Q"][found] / self._layout.battery_kwh[found],
                (jobs == codes.CHARGING) * 1.0 - (jobs == codes.IDLE),
            ]
        )
        meanings = np.full(2 * self._k + 1, len(costs_s))
        meanings[1 : 1 + len(found)] = found
        trip = *self._place(request["dest"][row]), request["distance_km"][row] / (2 * self._half_km)
        features = self._features(observation, "request", origin, trip, choices)
        features[1] = wanted_s > request["time"][row]
        mask = np.append(True, choices[:, 0] > 0)
        return Question("request", int(row), features, mask, min(len(found), 1), meanings)

    def _where(
        self,
        observation: Observation,
        kind: str,
        vehicle: int,
        point_km: np.ndarray,
        soc: float,
        allowed: np.ndarray,
    ) -> Question:
        k, chargers, targets = self._k, observation["chargers"], observation["V"]["target_charger"]
        km = self._geography.travel_km(point_km, self._layout.location_km)
        # As in the engine, drives that differ only by rounding are a tie.
        order = np.argsort(km.round(9), kind="stable")
        order = order[allowed[vehicle, 1:][order]]
        parks, sites = order[:k], order[chargers["capacity"][order] > 0][:k]
        rows, found = np.append(np.arange(len(parks)), k + np.arange(len(sites))), [*parks, *sites]
        bound = np.bincount(targets[targets >= 0], minlength=len(km))[found]
        spare = (chargers["capacity"] - chargers["occupancy"] - chargers["queue"])[found]
        choices = np.zeros((2 * k, CHOICE_FEATURES))
        choices[rows] = np.column_stack(
            [
                np.ones(len(found)),
                km[found] / self._half_km,
                *((self._layout.location_km[found] - point_km) / self._half_km).T,
                bound / (bound + len(targets) / len(km)),
                spare / np.maximum(chargers["capacity"][found], 1),
                rows >= k,
            ]
        )
        meanings = np.zeros(2 * k + 1, np.int64)
        meanings[1 + rows] = codes.move_code(np.array(found), rows >= k)
        mask = np.append(allowed[vehicle, 0], choices[:, 0] > 0)
        default = 1 if kind == "after_ride" and len(parks) else int(mask.argmax())
        if soc <= self._low_soc and len(sites):
            default = k + 1
        features = self._features(observation, kind, point_km, (0.0, 0.0, soc), choices)
        return Question(kind, int(vehicle), features, mask, default, meanings)

    def _place(self, point_km: np.ndarray) -> np.ndarray:
        return (point_km - self._layout.midpoint_km) / self._half_km

    def _features(
        self, observation: Observation, kind: str, at_km: np.ndarray, own: Any, choices: np.ndarray
    ) -> np.ndarray:
        fleet, horizon, now_s = observation["V"], self._scenario.horizon, observation["time"]
        angle = 2 * np.pi * now_s / DAY_S
        general = [
            *(kind == "request", kind == "after_ride"),
            *(np.sin(angle), np.cos(angle), (horizon.end_s - now_s) / DAY_S),
            (fleet["Q"] / self._layout.battery_kwh).mean(),
            (fleet["type"] == codes.IDLE).mean(),
            observation["chargers"]["queue"].sum() / len(fleet["Q"]),
            *self._place(at_km),
            *own,
        ]
        return np.concatenate([general, choices.ravel()]).clip(-1, 1).astype(np.float32)
