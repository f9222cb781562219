"""What is known of an episode at one moment, and the states that can follow from it."""

from typing import Any

import numpy as np

from openhail_core.engine import allocation, starting
from openhail_core.engine.allocation import Records
from openhail_core.engine.starting import Start
from openhail_core.engine.storage.migrations import Arrays
from openhail_core.futures.forecast import Forecast
from openhail_core.sampling.disruptions import Disruptions, draw_disruptions
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes


class Present:
    """It holds views of `stored`, so use it before the episode goes on."""

    def __init__(
        self, scenario: Scenario, records: Records, stored: Arrays, geography: Any
    ) -> None:
        tally = stored["tally"][0]
        self.now_s, self.is_over = float(tally["now_s"]), tally["epoch_type"] == codes.AT_HORIZON
        self._scenario, self._records = scenario, records
        issued = stored["requests"][: tally["issued"]], stored["riders"][: tally["issued"]]
        self._begun = Disruptions(stored["surges"], stored["outages"]).redrawn(
            Disruptions(), self.now_s + INSTANT_S
        )
        self._known = {**stored, "requests": issued[0], "riders": issued[1]}
        self._forecast = Forecast(scenario, geography, self.now_s, issued, self._begun)

    def draw(self, random: np.random.Generator, until_s: float) -> tuple[Arrays, int]:
        """Return the stored part of one future, and the seed of what `start` has yet to draw."""
        scenario, known = self._scenario, self._known
        # So long that no episode has it, and a future cannot be the true one by its number.
        seed = 2**128 + int.from_bytes(random.bytes(16))
        disruptions = self._begun.redrawn(draw_disruptions(scenario, seed), self.now_s + INSTANT_S)
        until_s = min(until_s, scenario.horizon.end_s)
        requests, riders = self._forecast.draw(seed, random, disruptions, until_s)
        requests = allocation.placed_requests(scenario, self._records, requests)
        drawn = {"requests": _joined(known["requests"], requests), **disruptions._asdict()}
        if len(known["riders"]) == len(known["requests"]) and len(riders) == len(requests):
            return known | drawn | {"riders": _joined(known["riders"], riders)}, seed
        return known | drawn | {"riders": riders[:0]}, seed

    def start(self, stored: Arrays, seed: int) -> Start:
        return starting.future_start(self._scenario, self._records, stored, seed)


def _joined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # As bytes: NumPy copies records field by field.
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(first.dtype)
