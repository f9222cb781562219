"""Finds a scenario's values, and builds the arrays that the scoring functions work on."""

import functools
import zipfile
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from openhail_core import DataError, Scenario, ScenarioError, Scored, load_scenario

from . import scores
from .scores import HOUR_S, LEVELS, RECENT_S, STEP_S, Data, Values, Weights

FORMAT_VERSION = 2  # Version 1 lacks the weight per_busy_min.
SHIPPED = Path(str(resources.files("openhail_data"))) / "adp"
_REVIEW_S, _NOON_S = 300.0, 9 * HOUR_S
_AHEAD_S = 600.0  # the requests that matter to a vehicle come once it has got there


def _rounded(values: np.ndarray) -> np.ndarray:
    """NumPy's last bit differs between processors, and it would decide between equal scores."""
    return np.round(values * 2**20) / 2**20


def blank_values(scenario: Scenario) -> Values:
    steps, zones = int(scenario.horizon.end_s / STEP_S) + 2, len(scenario.geography.zone_ids)
    if not zones:
        raise ScenarioError("adp has values by zone, but this scenario has none. Give it a city.")
    return Values(*map(np.zeros, [(1, steps), (zones, 25), (1, LEVELS), (steps, LEVELS)]))


def new_data(scenario: Scenario, values: Values, weights: Weights, noted: int = 0) -> Data:
    """`noted` is the room for choices that training reads."""
    geography, prices, (slots, vehicles, _) = scenario.geography, scenario.prices, scenario.sizes
    centres_km, zones = geography.zone_centres_km, len(geography.zone_ids)
    drives_s = geography.travel_s(centres_km[:, None], centres_km, _NOON_S)
    near = _rounded(np.exp(-((drives_s / max(scenario.demand.max_wait_s, 1)) ** 2)))
    starts_s = STEP_S * np.arange(len(values.charge)) + _AHEAD_S
    pickups = [geography.expected_trips(each, each + STEP_S).sum(axis=1) for each in starts_s]
    trips = geography.expected_trips(0, scenario.horizon.end_s) + 1e-9
    line_km = np.average(np.linalg.norm(centres_km[:, None] - centres_km, axis=2), weights=trips)
    return Data(
        values,
        weights,
        fare=float(_rounded(prices.base_fare + prices.fare_per_km * line_km)),
        near=np.vstack([near, np.zeros(zones)]),  # and zone -1, of a vehicle not yet seen
        usual=_rounded(pickups @ near * (RECENT_S / STEP_S)),
        tariff=geography.cost_per_kwh(np.arange(0, 24 * HOUR_S, 60)) - prices.energy_left_per_kwh,
        recent=np.zeros(zones + 1),
        supply=np.zeros(zones),
        vehicles=np.zeros(vehicles, scores.VEHICLE),
        rows=np.zeros(slots, scores.ROW),
        choices=np.zeros(1 + noted, scores.CHOICE),
    )


class AdpController(Scored):
    """`values` is a file that `openhail train --method adp` wrote. The tasks' own are shipped."""

    def __init__(self, scenario: Scenario, values: str | Path | Data | None = None) -> None:
        if not isinstance(values, Data):
            values = new_data(scenario, *read_values(values or shipped_values(scenario), scenario))
        span = scenario.decisions.fare_factors
        prices = functools.partial(_fare_factors, span.low, span.high) if span else None
        functions = scores.ride, scores.move, scores.taken
        super().__init__(scenario, *functions, values, _REVIEW_S, prices)
        self.reset()

    def reset(self, seed: int = 0) -> None:
        super().reset(seed)
        data = self.data
        data.recent[:], data.supply[:], data.choices[0] = 0, 0, 0
        data.vehicles[:], data.rows[:] = (-1, 0), (-1, 0, 0)


def _fare_factors(low: float, high: float, observation: Any, data: Data) -> np.ndarray:
    requests = data.recent[:-1] + data.usual[int(observation["time"] / STEP_S)]
    each = (requests + 1) / (2 * (data.supply + 1))
    return _rounded(data.weights.factor * each**data.weights.surge).clip(low, high)


def shipped_values(scenario: Scenario) -> Path:
    for path in sorted(SHIPPED.glob("*.npz")):
        task = load_scenario(path.stem)
        is_alike = task.prices == scenario.prices and task.fleet == scenario.fleet
        if is_alike and _keys(task) == _keys(scenario):
            return path
    raise ScenarioError(
        "adp has values only for the benchmark's tasks. Train some for this scenario with "
        "`openhail train SCENARIO --method adp --out values.npz`, and give adp the option "
        "values=values.npz."
    )


def _keys(scenario: Scenario) -> dict[str, object]:
    return scenario.pinned().to_mapping() | {"description": None}


def read_values(path: str | Path, scenario: Scenario) -> tuple[Values, Weights]:
    try:
        with np.load(path) as file:
            if (version := int(file["version"])) > FORMAT_VERSION:
                raise DataError(f"{path} has version {version}. Upgrade OpenHail to read it.")
            values = Values(*(file[name].astype(float) for name in Values._fields))
            names = [name for name in Weights._fields if version > 1 or name != "per_busy_min"]
            weights = Weights(**{name: float(file[f"weights.{name}"]) for name in names})
            zone_ids = file["zone_ids"].tolist()
    except DataError:
        raise
    except (OSError, KeyError, ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise DataError(
            f"{path} is not a file that `openhail train --method adp` wrote: {error}"
        ) from None
    fits = [each.shape for each in values] == [each.shape for each in blank_values(scenario)]
    if not fits or zone_ids != scenario.geography.zone_ids.tolist():
        raise ScenarioError(f"{path} was trained for other zones or another horizon. Train anew.")
    return values, weights
