"""What is known of an episode at one moment, and the states that can follow from it."""

from typing import Any

import numpy as np

from openhail_core.engine import starting
from openhail_core.engine.allocation import Records
from openhail_core.engine.redrawing import with_future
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
        self._stored, self._kept = stored, int(tally["issued"])
        past = Disruptions(stored["surges"], stored["outages"])
        self._begun = past.redrawn(Disruptions(), self.now_s + INSTANT_S)
        issued = stored["requests"][: self._kept], stored["riders"][: self._kept]
        self._forecast = Forecast(scenario, geography, tally, issued, self._begun)
        if scenario.demand.requests and tally["epoch_type"] != codes.AT_RESET:
            # Listed ones of this instant may still await their turn in the slots.
            due = np.count_nonzero(stored["requests"]["time_s"] <= self.now_s + INSTANT_S)
            self._kept = max(self._kept, int(due))

    def draw(self, random: np.random.Generator, until_s: float) -> tuple[Arrays, int]:
        """Return the stored part of one future, and the seed of what `start` has yet to draw."""
        scenario = self._scenario
        # So long that no episode has it, and a future cannot be the true one by its number.
        seed = 2**128 + int.from_bytes(random.bytes(16))
        disruptions = self._begun.redrawn(draw_disruptions(scenario, seed), self.now_s + INSTANT_S)
        if terms := scenario.demand.booking_terms:  # Riders book now for a later time.
            until_s += max(terms.lead_s.high, terms.release_s)
        future = self._forecast.draw(
            seed, random, disruptions, min(until_s, scenario.horizon.end_s)
        )
        stored = with_future(scenario, self._records, self._stored, self._kept, future, seed)
        return stored | disruptions._asdict(), seed

    def start(self, stored: Arrays, seed: int) -> Start:
        return starting.future_start(self._scenario, self._records, stored, seed)
