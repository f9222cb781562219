"""Splits an epoch's action into the small questions that `OneChoice` asks."""

from collections.abc import Collection, Generator
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from openhail_core.env import codes
from openhail_core.env.actions import Action
from openhail_core.env.packing import Observation
from openhail_core.scenario.clock import DAY_S, HOUR_S
from openhail_core.scenario.settings import Scenario

KINDS = ("request", "after_ride", "idle")
_GENERAL_FEATURES, _CHOICE_FEATURES = 13, 7


class Question(NamedTuple):
    kind: str  # one of KINDS; "none" once the episode is over
    about: int  # the request's row, or the vehicle
    features: np.ndarray
    mask: np.ndarray
    default: int  # what `nearest` would answer
    meanings: np.ndarray  # each action's vehicle, or reposition code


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


class Asker:
    """Masks come from the env. Distances only rank and describe, so straight lines will do."""

    def __init__(self, env: gymnasium.Env, k: int, low_soc: float) -> None:
        self._scenario: Scenario = env.get_wrapper_attr("scenario")
        self._assignment_mask = env.get_wrapper_attr("assignment_mask")
        self._reposition_mask = env.get_wrapper_attr("reposition_mask")
        self._layout, self._k, self._low_soc = self._scenario.layout, k, low_soc
        self._half_km = max(float(np.ptp(self._layout.bounds_km, axis=0).max()) / 2, 1e-6)
        self.features = _GENERAL_FEATURES + 2 * k * _CHOICE_FEATURES

    def nothing(self) -> Question:
        actions = np.arange(2 * self._k + 1)
        return Question("none", -1, np.zeros(self.features, np.float32), actions == 0, 0, actions)

    def build_action(
        self, observation: Observation, asks: Collection[str]
    ) -> Generator[Question, int, Action]:
        """Yield each question of a kind in `asks` that has several answers, and take the answer."""

        def settle(question: Question) -> Generator[Question, int, int]:
            is_open = question.kind in asks and question.mask.sum() > 1
            return int(question.meanings[(yield question) if is_open else question.default])

        fleet, request = observation["V"], observation["request"]
        slots, vehicles, _ = self._scenario.sizes
        serve, reposition = np.full(slots, vehicles), np.zeros(vehicles, np.int64)
        loc, energy_kwh, after_ride = fleet["loc"].copy(), fleet["Q"].copy(), fleet["type"] < 0
        if len(rows := np.flatnonzero(request["distance_km"] >= 0)):
            feasible = self._assignment_mask()[:, :-1].copy()
        for row in rows.tolist():
            serve[row] = vehicle = yield from settle(self._who(observation, row, feasible[row]))
            if vehicle < vehicles:
                # The mask judges one ride at a time.
                feasible[:, vehicle], after_ride[vehicle] = False, True
                km = self._km(loc[vehicle], request["orig"][row]) + request["distance_km"][row]
                energy_kwh[vehicle] -= km * self._layout.consumption_kwh_per_km[vehicle]
                loc[vehicle] = request["dest"][row]

        soc = energy_kwh / self._layout.battery_kwh
        is_low = (soc <= self._low_soc) & np.isin(fleet["type"], (codes.IDLE, codes.MOVING))
        is_reviewed = "idle" in asks and observation["epoch_type"] == codes.AT_CLOCK
        idle = (fleet["type"] == codes.IDLE) & is_reviewed
        if len(concerned := np.flatnonzero(after_ride | idle | is_low)):
            allowed = self._reposition_mask(serve)
        for vehicle in concerned.tolist():
            kind = "after_ride" if after_ride[vehicle] else "idle" if idle[vehicle] else "low"
            question = self._where(observation, kind, vehicle, loc[vehicle], soc[vehicle], allowed)
            reposition[vehicle] = yield from settle(question)
        return serve, reposition, np.array(-1.0)

    def _km(self, points_km: np.ndarray, point_km: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points_km - point_km, axis=-1) * self._layout.detour_factor

    def _who(self, observation: Observation, row: int, feasible: np.ndarray) -> Question:
        fleet, request = observation["V"], observation["request"]
        origin, speed = request["orig"][row], observation.get("speed_kmh")
        speed_kmh = self._layout.speed_kmh["value"][0] if speed is None else speed
        found = np.flatnonzero(feasible)
        km = self._km(fleet["loc"][found], origin)
        wait_s = fleet["time"][found] + km * (HOUR_S / speed_kmh) - request["time"][row]
        best = np.argsort(wait_s, kind="stable")[: self._k]
        found, jobs = found[best], fleet["type"][found[best]]
        choices = np.zeros((2 * self._k, _CHOICE_FEATURES))
        choices[: len(found)] = np.column_stack(
            [
                np.ones(len(found)),
                km[best] / self._half_km,
                *((fleet["loc"][found] - origin) / self._half_km).T,
                wait_s[best] / max(self._scenario.demand.max_wait_s, 1.0),
                fleet["Q"][found] / self._layout.battery_kwh[found],
                (jobs == codes.CHARGING) * 1.0 - (jobs == codes.IDLE),
            ]
        )
        meanings = np.full(2 * self._k + 1, len(feasible))
        meanings[1 : 1 + len(found)] = found
        trip = *self._place(request["dest"][row]), request["distance_km"][row] / (2 * self._half_km)
        features = self._features(observation, "request", origin, trip, choices)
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
        km = self._km(self._layout.location_km, point_km)
        order = np.argsort(km, kind="stable")
        order = order[allowed[vehicle, 1:][order]]
        parks, sites = order[:k], order[chargers["capacity"][order] > 0][:k]
        rows, found = np.append(np.arange(len(parks)), k + np.arange(len(sites))), [*parks, *sites]
        bound = np.bincount(targets[targets >= 0], minlength=len(km))[found]
        spare = (chargers["capacity"] - chargers["occupancy"] - chargers["queue"])[found]
        choices = np.zeros((2 * k, _CHOICE_FEATURES))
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
        meanings[1 + rows] = 2 * np.array(found) + 1 + (rows >= k)
        mask = np.append(allowed[vehicle, 0], choices[:, 0] > 0)
        default = k + 1 if soc <= self._low_soc and len(sites) else int(mask.argmax())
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
