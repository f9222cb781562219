"""Trains `adp`: its tables by temporal differences, and then a few numbers by direct search."""

import time
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import cma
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

# An iteration's search plays about this many requests, and its fit a tenth as many, within limits.
_REQUESTS_AN_ITERATION = 1_300_000
_GENERATIONS, _DAYS_A_FIT = (3, 12), (4, 16)
_POPULATION = 12
_SEEDS_A_RUN = 2**20
_USUAL_RIDE_KM = 3.5
_CHOICES_A_VEHICLE_HOUR = 15


class Searched(NamedTuple):
    """The trust in each table, the price of energy, and the `Weights` that are searched."""

    time: float = 0.95
    zone: float = 0.8
    pressure: float = 1.0
    energy: float = 0.005  # a kWh's worth, as a share of the fares that it brings...
    tariff: float = 1.0  # ...and of the mean price of the hours ahead
    ahead_h: float = 6.0
    reserve: float = 0.35  # the further share in an empty battery...
    low_soc: float = 0.15  # ...which fades over this much charge
    fade_h: float = 4.0  # before the horizon, over which all this fades
    moving: float = 0.35
    charging: float = 0.5
    unplugging: float = 0.5
    plugged_h: float = 0.6
    per_move: float = 0.03
    per_ride: float = 0.0
    per_wait_min: float = 0.005
    factor: float = 1.25
    surge: float = 0.15
    per_busy_min: float = 0.0  # searched only where requests are kept, and so can wait for another


# The size of the search's first steps, and the least values.
_STEPS = Searched(
    *(0.06, 0.15, 0.15),
    *(0.01, 0.15, 1.5, 0.1, 0.04, 1.2),
    *(0.12, 0.2, 0.25, 0.15, 0.012, 0.04, 0.007, 0.05, 0.04, 0.006),
)
_LEAST = Searched(*[0.0] * len(_STEPS))._replace(
    **dict.fromkeys(["energy", "per_ride", "per_wait_min"], -np.inf),
    **dict.fromkeys(["reserve", "low_soc", "fade_h", "plugged_h", "factor"], 0.02),
)


def _at(steps: np.ndarray) -> Searched:
    steps = np.pad(steps, (0, len(_STEPS) - len(steps)))
    return Searched(*np.maximum(np.array(Searched()) + steps * _STEPS, _LEAST).tolist())


def charge_table(scenario: Scenario, data: Data, searched: Searched) -> np.ndarray:
    """What stored energy is worth beyond its price at the horizon, where it fades to nothing."""
    times_s = (np.arange(len(data.values.charge)) + 0.5) * STEP_S
    soc, ahead_s = np.linspace(0, 1, LEVELS), np.linspace(0, searched.ahead_h * HOUR_S, 24)
    fares = data.fare / (_USUAL_RIDE_KM * max(scenario.layout.consumption_kwh_per_km.mean(), 0.01))
    coming = scenario.geography.cost_per_kwh(times_s[:, None] + ahead_s).mean(axis=1)
    price = searched.tariff * coming + searched.energy * fares
    price -= scenario.prices.energy_left_per_kwh
    reserve = searched.reserve * fares * searched.low_soc * np.exp(-soc / searched.low_soc)
    fade = np.clip((scenario.horizon.end_s - times_s) / (searched.fade_h * HOUR_S), 0, 1)
    return fade[:, None] * (price[:, None] * soc - reserve)


def usual_iterations(scenario: Scenario) -> int:
    """Half as many with prices: Python sets them at each tick, so a day takes far longer."""
    return 4 if scenario.decisions.fare_factors else 8


class AdpTraining:
    """An iteration fits the tables, and then searches. All days are training seeds."""

    def __init__(self, scenario: Scenario, out: Path, seed: int = 0, threads: int = 1) -> None:
        self.scenario, self.out, self.threads = scenario, out, threads
        self.data = new_data(scenario, blank_values(scenario), Weights())
        self.searched, self.episodes, self.curve = Searched(), 0, list[Point]()
        self.decisions = 0  # to which the tables were fitted
        self.rule = "insertion" if scenario.pools else "nearest"
        self._seed = FIRST_TRAINING_SEED + seed * _SEEDS_A_RUN
        self._fitted = ValueFit(self.data.values, self.data.near)
        random = np.random.default_rng(self._seed)
        # With a seed, cma would set NumPy's global one.
        options = {"seed": np.nan, "randn": lambda *shape: random.normal(size=shape)}
        start = np.zeros(len(_STEPS) - (not scenario.decisions.keep_requests))
        self._strategy = cma.CMAEvolutionStrategy(
            start, 1.0, options | {"popsize": _POPULATION, "verbose": -9}
        )

    def run(self, iterations: int, show: Callable[[Point], object]) -> None:
        """The values and the curve are written after each iteration."""
        started_s, cpu_s = time.perf_counter(), time.process_time()
        horizon = self.scenario.horizon
        requests = self.scenario.geography.expected_trips(horizon.start_s, horizon.end_s).sum()
        affordable = _REQUESTS_AN_ITERATION / max(requests, 1)
        with warnings.catch_warnings(action="ignore", category=LostUnseenWarning):
            # The curve is of days that nothing is fitted to.
            days = range(self._seed, self._seed + 2)
            plain = sum(simulate(self.scenario, Scored(self.scenario), day).reward for day in days)
            self._seed = days.stop
            for iteration in range(1, iterations + 1):
                # The tables begin blank, and the search needs something to trust.
                for _ in range(4 if iteration == 1 else 1):
                    self._fit(int(np.clip(affordable / 10, *_DAYS_A_FIT)))
                self._search(int(np.clip(affordable / _POPULATION, *_GENERATIONS)))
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

    def _fit(self, days: int) -> None:
        scenario = self.scenario
        hours = (scenario.horizon.end_s - scenario.horizon.start_s) / HOUR_S
        room = int(scenario.fleet.vehicles * (hours + 1) * _CHOICES_A_VEHICLE_HOUR)
        for _ in range(days):
            while (choices := self._play(self.searched, self._seed, room)[1])[0]["vehicle"] == room:
                room *= 2
            self._fitted.learn(choices[1 : choices[0]["vehicle"] + 1])
            self._seed, self.decisions = self._seed + 1, self.decisions + int(choices[0]["vehicle"])

    def _search(self, generations: int) -> None:
        """CMA-ES. A generation shares its day, so that luck does not rank it."""
        means = []
        with ThreadPoolExecutor(self.threads) as pool:
            for _ in range(generations):
                tried = self._strategy.ask()
                losses = pool.map(lambda each: -self._play(_at(each), self._seed)[0], tried)
                self._strategy.tell(tried, list(losses))
                means.append(self._strategy.mean.copy())
                self._seed += 1
        # Noise keeps the mean wandering about the best, so its places are averaged.
        self.searched = _at(np.mean(means, axis=0))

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
