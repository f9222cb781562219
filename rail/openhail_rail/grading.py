"""Checking a plan, and turning the outcome into a reward."""

import math
from dataclasses import dataclass
from typing import Any

from openhail_rail.cost import CostItem, cost_items
from openhail_rail.plan import Plan, parse_plan
from openhail_rail.rules import BrokenRule, broken_rules
from openhail_rail.simulation import Traffic, simulate_plan
from openhail_rail.stored import Frozen
from openhail_rail.task import Problem, Task

LEGAL_REWARD = 0.2
GAP_SCALE = 0.5
GAP_PADDING = 100


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    traffic: Traffic
    broken: list[BrokenRule]
    items: list[CostItem]

    @property
    def legal(self) -> bool:
        return not self.broken

    @property
    def cost(self) -> int:
        return sum(item.cost for item in self.items)

    @property
    def unclean_trains(self) -> set[str]:
        return {train for rule in self.broken for train in rule.trains}


class Grade(Frozen):
    """`gap` is None, and `cost_quality` 0, for a plan that breaks a rule."""

    reward: float
    legal: bool
    cost: int
    optimum: int
    gap: float | None
    runs_clean: float
    cost_quality: float

    @property
    def rubric(self) -> dict[str, float]:
        return {"runs_clean": self.runs_clean, "cost_quality": self.cost_quality}


def play_out(problem: Problem, plan: Plan) -> Outcome:
    traffic = simulate_plan(problem, plan)
    return Outcome(plan, traffic, broken_rules(problem, traffic), cost_items(problem, traffic))


def check_plan(problem: Problem, entries: Any) -> Outcome:
    """Simulate a plan as an agent writes it. Raise MalformedPlanError if it cannot be read."""
    return play_out(problem, parse_plan(problem, entries))


def grade_outcome(task: Task, outcome: Outcome) -> Grade:
    runs_clean = 1 - len(outcome.unclean_trains) / len(task.problem.runs)
    gap, quality, reward = None, 0.0, LEGAL_REWARD * runs_clean
    if outcome.legal:
        gap = (outcome.cost - task.optimum) / (task.optimum - task.floor + GAP_PADDING)
        quality = math.exp(-gap / GAP_SCALE)
        reward = LEGAL_REWARD + (1 - LEGAL_REWARD) * quality
    return Grade(
        reward=reward,
        legal=outcome.legal,
        cost=outcome.cost,
        optimum=task.optimum,
        gap=gap,
        runs_clean=runs_clean,
        cost_quality=quality,
    )


def grade_plan(task: Task, entries: Any) -> Grade:
    """Grade a plan as an agent writes it. Raise MalformedPlanError if it cannot be read."""
    return grade_outcome(task, check_plan(task.problem, entries))
