"""The cost of simulated traffic, in stop-minutes, item by item."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from openhail_rail.simulation import Movement, Traffic
from openhail_rail.task import LOST_STOP_COST, Problem


class CostItem(NamedTuple):
    at_min: int
    kind: Literal["delay", "lost_stop", "handed_on"]
    train: str
    station: str
    cost: int


def run_costs(problem: Problem, movement: Movement) -> Iterator[CostItem]:
    """Charge a run for each stop that it had not left when the disruption began."""
    run = movement.run
    for index in range(len(run.passed), len(run.calls)):
        call = run.calls[index]
        if not call.stop:
            continue
        if index not in movement.times:
            at_min = max(call.departure_min, problem.now_min)
            yield CostItem(at_min, "lost_stop", run.train, call.point, LOST_STOP_COST)
        elif delay_min := movement.delay_min(index):
            at_min = max(movement.times[index].departure_min, problem.now_min)
            yield CostItem(at_min, "delay", run.train, call.point, delay_min)


def cost_items(problem: Problem, traffic: Traffic) -> list[CostItem]:
    """Return every item, in the order in which they accrue."""
    items = [item for run in traffic.movements.values() for item in run_costs(problem, run)]
    for layover in traffic.layovers:
        next_run = layover.train_set.next_run
        if layover.leaves_as is None and next_run and layover.ready_min > next_run.departure_min:
            cost = (layover.ready_min - next_run.departure_min) * next_run.stops
            station = layover.train_set.end_station
            items.append(CostItem(layover.ready_min, "handed_on", next_run.train, station, cost))
    return sorted(items)
