"""Plays designs on common seeds, each for as long as it needs to reach its steady state."""

import dataclasses
import json
import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from openhail_core.design import periods
from openhail_core.design.config import Config
from openhail_core.design.figures import Assets, Figures, figures_of
from openhail_core.design.space import Design, Space
from openhail_core.errors import ScenarioError
from openhail_core.experiments.rows import figures_in
from openhail_core.experiments.tasks import Outcome, Task
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.settings import Scenario


class Requirement(NamedTuple):
    figure: str
    limit: float
    sign: int  # 1 for at least, and -1 for at most

    def slack(self, value: float) -> float:
        """How far a value lies on the right side of the limit, as a share of the limit."""
        slack = self.sign * (value - self.limit) / (abs(self.limit) or 1)
        return -_FAR if math.isnan(slack) else slack


_FAR = 1e6  # the shortfall of a figure that has no value


@dataclasses.dataclass
class Trial:
    """What is known of a design."""

    burn_in_days: int = 0
    assets: Assets | None = None
    episodes: list[Figures] = dataclasses.field(default_factory=list)  # by seed
    # For each seed: the objective, to be made small, and then each requirement's slack.
    scores: list[list[float]] = dataclasses.field(default_factory=list)
    error: str | None = None

    def mean(self, figure: str) -> float:
        return sum(episode.get(figure, math.nan) for episode in self.episodes) / len(self.episodes)

    @property
    def is_steady(self) -> bool:
        """Whether the fleet charged back what it used."""
        used_kwh = self.mean("energy_used_kwh")
        allowed = periods.most_drain(sum(episode["requests_counted"] for episode in self.episodes))
        return used_kwh - self.mean("energy_charged_kwh") <= allowed * used_kwh


@dataclasses.dataclass
class Judge:
    """Its seeds are `first_seed` and those after it."""

    config: Config
    space: Space
    import_paths: tuple[str, ...]
    perform: Callable[[list[Task]], list[Outcome]]
    first_seed: int
    trials: dict[Design, Trial] = dataclasses.field(default_factory=dict)
    episodes: int = 0  # that it has asked for

    def __post_init__(self) -> None:
        middle = self.space.scenario(self.space.middle)
        self.days = periods.counted_days(middle)
        self.requests = self.days * middle.demand.requests_per_day  # counted in an episode
        self.requirements = [
            Requirement(figure, limit, sign)
            for figure, limits in self.config.require.items()
            for limit, sign in ((limits.at_least, 1), (limits.at_most, -1))
            if limit is not None
        ]

    def play(self, designs: Iterable[Design], seeds: int, least_burn_in_days: int = 0) -> None:
        """See that each design has been played on the first `seeds` seeds, or has an error."""
        wanted = dict.fromkeys(designs, seeds)
        for design in wanted:
            if design not in self.trials:
                self.trials[design] = self._new_trial(design, least_burn_in_days)
        while cases := [case for item in wanted.items() for case in self._missing(*item)]:
            self.episodes += len(cases)
            for (trial, _), outcome in zip(cases, self.perform([t for _, t in cases]), strict=True):
                self._note(trial, outcome)
            for design in wanted:
                trial = self.trials[design]
                can_wait = trial.burn_in_days < periods.MOST_BURN_IN_DAYS and not trial.error
                if can_wait and not trial.is_steady:
                    longer = min(2 * trial.burn_in_days + 1, periods.MOST_BURN_IN_DAYS)
                    wanted[design] = max(seeds, len(trial.episodes))
                    self.trials[design] = Trial(longer, trial.assets)

    def _new_trial(self, design: Design, least_burn_in_days: int) -> Trial:
        try:
            scenario = self.space.scenario(design)
        except ScenarioError as error:  # values that do not go together
            return Trial(error=str(error))
        days = periods.first_burn_in_days(scenario, self.space.straight_trip_km)
        return Trial(
            min(max(days, least_burn_in_days), periods.MOST_BURN_IN_DAYS), _assets(scenario)
        )

    def _missing(self, design: Design, seeds: int) -> list[tuple[Trial, Task]]:
        trial = self.trials[design]
        if trial.error or len(trial.episodes) >= seeds:
            return []
        # Whatever its burn-in, every design is counted on the same days, with the same requests.
        keys = periods.with_period(
            self.space.scenario(design), periods.MOST_BURN_IN_DAYS, trial.burn_in_days, self.days
        )
        task = Task(
            json.dumps(keys),
            self.first_seed,
            self.config.controller,
            import_paths=self.import_paths,
            key_figures=True,
            open_ended=True,
        )
        numbers = range(len(trial.episodes), seeds)
        return [(trial, task._replace(seed=self.first_seed + number)) for number in numbers]

    def _note(self, trial: Trial, outcome: Outcome) -> None:
        trial.error = trial.error or outcome.get("refusal") or outcome.get("error")
        if trial.error or not trial.assets:
            return
        figures = figures_of(
            figures_in(outcome), self.days, trial.assets, self.config.costs_per_day
        )
        trial.episodes.append(figures | {"requests_counted": figures["requests_total"] * self.days})
        objective = figures[self.config.objective] * (-1 if self.config.maximise else 1)
        slacks = [each.slack(figures[each.figure]) for each in self.requirements]
        trial.scores.append([math.inf if math.isnan(objective) else objective, *slacks])


def _assets(scenario: Scenario) -> Assets:
    layout = scenario.layout
    return Assets(
        vehicles=scenario.fleet.vehicles,
        battery_kwh=float(layout.battery_kwh.sum()),
        posts=int(layout.posts.sum()),
        sites=int(np.count_nonzero(layout.posts)),
        usual_cost_per_kwh=float(layout.cost_per_kwh["integral"][-1] / DAY_S),
    )
