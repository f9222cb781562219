"""Trains `adp`: its tables by temporal differences, and then a few numbers by direct search."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openhail_core import Scenario, Scored, simulate
from openhail_core.controllers.adp.controller import (
    FORMAT_VERSION,
    AdpController,
    blank_values,
    new_data,
)
from openhail_core.controllers.adp.scores import HOUR_S, LEVELS, STEP_S, Data, Values, Weights
from openhail_core.controllers.planning.checkpoint import Point
from openhail_core.errors import LostUnseenWarning
from openhail_core.learning.curve import write_curve
from openhail_core.learning.settings import FIRST_TRAINING_SEED
from openhail_core.learning.values import ValueFit
from openhail_core.writing import replacing

ITERATIONS = 8
_DAYS_A_FIT = 8
_SEEDS_A_RUN = 2**20
_USUAL_RIDE_KM, _LOW_SOC, _FADE_S = 3.5, 0.15, 4 * HOUR_S
_CHOICES_A_VEHICLE_HOUR = 15
_FLAT = 0.004  # of the reward: a smaller loss on both sides of a number is taken for noise


class Searched(NamedTuple):
    """The trust in each table, the price of energy, and the `Weights` that are searched."""

    time: float = 1.0
    zone: float = 0.8
    pressure: float = 1.1
    energy: float = 0.005  # a kWh's worth, as a share of the fares that it brings...
    tariff: float = 1.0  # ...and of the mean price of the hours ahead
    ahead_h: float = 6.0
    reserve: float = 0.35  # the further share in an empty battery
    moving: float = 0.4
    unplugging: float = 0.5
    per_move: float = 0.02
    per_ride: float = 0.0
    per_wait_min: float = 0.0
    factor: float = 1.2
    surge: float = 0.15


_STEPS = Searched(0.15, 0.3, 0.25, 0.015, 0.25, 2.5, 0.15, 0.2, 0.4, 0.02, 0.07, 0.015, 0.15, 0.1)
_LEAST = Searched(0, 0, 0, -np.inf, 0, 0, 0.02, 0, 0, 0, -np.inf, -np.inf, 0.1, 0)
_OF_PRICES = 2  # the last ones


def charge_table(scenario: Scenario, data: Data, searched: Searched) -> np.ndarray:
    """What stored energy is worth beyond its price at the horizon, where it fades to nothing."""
    times_s = (np.arange(len(data.values.charge)) + 0.5) * STEP_S
    soc, ahead_s = np.linspace(0, 1, LEVELS), np.linspace(0, searched.ahead_h * HOUR_S, 24)
    fares = data.fare / (_USUAL_RIDE_KM * max(scenario.layout.consumption_kwh_per_km.mean(), 0.01))
    price = searched.tariff * scenario.geography.cost_per_kwh(times_s[:, None] + ahead_s).mean(
        axis=1
    )
    price += searched.energy * fares - scenario.prices.energy_left_per_kwh
    reserve = searched.reserve * fares * _LOW_SOC * np.exp(-soc / _LOW_SOC)
    fade = np.clip((scenario.horizon.end_s - times_s) / _FADE_S, 0, 1)
    return fade[:, None] * (price[:, None] * soc - reserve)


class AdpTraining:
    """Half of the iterations fit the tables, and the others search. All days are training seeds."""

    def __init__(self, scenario: Scenario, out: Path, seed: int = 0, threads: int = 1) -> None:
        self.scenario, self.out, self.threads = scenario, out, threads
        self.data = new_data(scenario, blank_values(scenario), Weights())
        self.searched, self.episodes, self.curve = Searched(), 0, list[Point]()
        self.decisions = 0  # to which the tables were fitted
        self.rule = "insertion" if scenario.pools else "nearest"
        self._seed = FIRST_TRAINING_SEED + seed * _SEEDS_A_RUN

    def run(self, iterations: int, show: Callable[[Point], object]) -> None:
        """The values and the curve are written after each iteration."""
        started_s, cpu_s = time.perf_counter(), time.process_time()
        fit, fitted = ValueFit(self.data.values, self.data.near), (iterations + 1) // 2
        with warnings.catch_warnings(action="ignore", category=LostUnseenWarning):
            # The curve is of days that nothing is fitted to.
            days = range(self._seed, self._seed + 2)
            plain = sum(simulate(self.scenario, Scored(self.scenario), day).reward for day in days)
            self._seed = days.stop
            for iteration in range(1, iterations + 1):
                if iteration <= fitted:
                    self._fit(fit, kept=0.8 + 0.15 * iteration / fitted)
                else:
                    self._search()
                gain = (sum(self._play(self.searched, day)[0] for day in days) - plain) / (
                    abs(plain) or 1
                )
                times = {
                    "wall_s": time.perf_counter() - started_s,
                    "cpu_s": time.process_time() - cpu_s,
                }
                gains = {f"adp over {self.rule}": gain}
                self.curve.append(
                    Point(
                        iteration=iteration,
                        episodes=self.episodes,
                        decisions=self.decisions,
                        gain=gain,
                        gains=gains,
                        **times,
                    )
                )
                self._save()
                show(self.curve[-1])

    def _fit(self, fit: ValueFit, kept: float) -> None:
        scenario = self.scenario
        hours = (scenario.horizon.end_s - scenario.horizon.start_s) / HOUR_S
        room = int(scenario.fleet.vehicles * (hours + 1) * _CHOICES_A_VEHICLE_HOUR)
        for _ in range(_DAYS_A_FIT):
            while (choices := self._play(self.searched, self._seed, room)[1])[0]["vehicle"] == room:
                room *= 2
            fit.learn(choices[1 : choices[0]["vehicle"] + 1], kept)
            self._seed, self.decisions = self._seed + 1, self.decisions + int(choices[0]["vehicle"])

    def _search(self) -> None:
        """Try each number a step up and down on one day, and go part of the way to the best."""
        now, steps = np.array(self.searched), np.diag(_STEPS)
        steps = steps if self.scenario.decisions.fare_factors else steps[:-_OF_PRICES]
        tried = [Searched(*np.maximum(each, _LEAST)) for each in (now, *now + steps, *now - steps)]
        with ThreadPoolExecutor(self.threads) as pool:
            here, *around = pool.map(lambda each: self._play(each, self._seed)[0], tried)
        up, down = np.reshape(around, (2, -1))
        bend = np.maximum(2 * here - up - down, _FLAT * abs(here) + 1e-9)
        moved = now + 0.6 * np.clip((up - down) / (2 * bend), -1, 1) @ steps
        self.searched, self._seed = Searched(*np.maximum(moved, _LEAST).tolist()), self._seed + 1

    def _policy(self, searched: Searched) -> tuple[Values, Weights]:
        fitted, charge = self.data.values, charge_table(self.scenario, self.data, searched)
        by_time, by_zone = fitted.time * searched.time, fitted.zone * searched.zone
        shared = {
            name: float(it) for name, it in searched._asdict().items() if name in Weights._fields
        }
        return Values(by_time, by_zone, fitted.pressure * searched.pressure, charge), Weights(
            **shared
        )

    def _play(self, searched: Searched, seed: int, noted: int = 0) -> tuple[float, np.ndarray]:
        values, weights = self._policy(searched)
        own = {
            name: getattr(self.data, name).copy()
            for name in ("recent", "supply", "vehicles", "rows")
        }
        choices = np.zeros(1 + noted, self.data.choices.dtype)
        data = self.data._replace(values=values, weights=weights, choices=choices, **own)
        self.episodes += 1
        return simulate(self.scenario, AdpController(self.scenario, data), seed).reward, choices

    def _save(self) -> None:
        values, weights = self._policy(self.searched)
        arrays = {name: table.astype(np.float32) for name, table in values._asdict().items()}
        arrays |= {f"weights.{name}": value for name, value in weights._asdict().items()}
        arrays |= {"version": FORMAT_VERSION, "zone_ids": self.scenario.geography.zone_ids}
        with replacing(self.out) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)
        write_curve(self.out, self.curve, f"Reward over {self.rule} on two training days, %")
