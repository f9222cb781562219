"""A Gymnasium env that puts other observations and actions on a local or remote fleet env."""

from typing import Any

import gymnasium

from openhail_core.rendering.modes import METADATA
from openhail_core.schema.records import Log
from openhail_core.schema.seeding import check_seed, episode_seed
from openhail_core.schema.summary import Summary


class OverFleet(gymnasium.Env):
    """Not a wrapper, so that `unwrapped` is the set-up, as trainers expect."""

    metadata = METADATA

    def __init__(self, fleet: Any) -> None:
        self.fleet, self.scenario = fleet, fleet.scenario
        self.dispatcher, self.render_mode = fleet.dispatcher, fleet.render_mode

    def _episode_seed(self, seed: int | None) -> int:
        super().reset(seed=None if seed is None else check_seed(seed))
        return episode_seed(seed, self.np_random)

    def summary(self) -> Summary:
        return self.fleet.summary()

    def start_log(self, stretches: bool = True) -> None:
        self.fleet.start_log(stretches)

    def log(self) -> Log:
        return self.fleet.log()

    def render(self) -> Any:
        return self.fleet.render()

    def close(self) -> None:
        self.fleet.close()
