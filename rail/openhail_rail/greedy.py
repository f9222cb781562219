"""A greedy dispatcher, which works by rules of thumb and never looks ahead."""

from copy import deepcopy

from openhail_rail.floor import wait_for_closures
from openhail_rail.grading import Outcome, play_out
from openhail_rail.plan import Plan, PlanJson, plan_to_json, unchanged
from openhail_rail.rules import BrokenRule, passages
from openhail_rail.task import MAX_DELAY_MIN, Problem, Run

# It tries each limit on how long a train may wait for a closure before it is turned back instead.
_PATIENCE_MIN = (MAX_DELAY_MIN, 30, 15)
# It gives up after this many holds, sooner with `first_come`, where more means gridlock.
_MAX_HOLDS_A_RUN = {True: 8, False: 50}
_CONFLICTS = ("closure", "single_track", "headway", "station_tracks")


def greedy_plan(problem: Problem) -> PlanJson:
    """Turn back trains that would wait long, then settle conflicts one by one, earliest first."""
    starts: list[Plan] = []
    for patience_min in _PATIENCE_MIN:
        if (plan := _turn_back(problem, patience_min)) not in starts:
            starts.append(plan)
    outcomes = [
        settle_conflicts(problem, deepcopy(plan), first_come)
        for plan in starts
        for first_come in (True, False)
    ]
    best = min(outcomes, key=lambda outcome: (len(outcome.unclean_trains), outcome.cost))
    return plan_to_json(problem, best.plan)


def _turn_back(problem: Problem, patience_min: int) -> Plan:
    plan = {run.train: unchanged(run) for run in problem.runs}
    for train_set in problem.sets:
        chain = [problem.by_train[train] for train in train_set.trains]
        while len(chain) > 1:
            out, back = chain.pop(0), chain[0]
            waiting = wait_for_closures(problem, out, unchanged(out))
            blocked_at = min(waiting.change.holds, default=None)
            if blocked_at is None or waiting.delay_min(blocked_at) <= patience_min:
                continue
            turn = _last_turning_call(problem, out, blocked_at)
            if turn == 0 and back.calls[-1].point == out.calls[0].point:
                plan[out.train].cancel = plan[back.train].cancel = True
            elif turn and back.index_of.get(out.calls[turn].point, 99) < len(back.calls) - 1:
                plan[out.train].last = turn
                plan[back.train].first = back.index_of[out.calls[turn].point]
            else:
                continue
            chain.pop(0)
    return plan


def _last_turning_call(problem: Problem, run: Run, up_to: int) -> int | None:
    ahead = range(len(run.passed), up_to + 1)
    return max(
        (i for i in ahead if problem.line.by_code[run.calls[i].point].can_turn), default=None
    )


def settle_conflicts(problem: Problem, plan: Plan, first_come: bool) -> Outcome:
    """Add holds to a plan that has an entry for every run, until no hold can help.

    With `first_come`, the train that comes later gives way, which is cheap but can end in gridlock.
    Otherwise the one that starts later in the timetable does, which is dear but safe.
    """
    for _ in range(_MAX_HOLDS_A_RUN[first_come] * len(problem.runs)):
        outcome = play_out(problem, plan)
        if not any(
            _give_way(problem, outcome, rule, train)
            for rule in outcome.broken
            if rule.rule in _CONFLICTS
            for train in _who_gives_way(problem, rule, first_come)
        ):
            break
    return play_out(problem, plan)


def _who_gives_way(problem: Problem, rule: BrokenRule, first_come: bool) -> list[str]:
    if not first_come:
        return [run.train for run in reversed(problem.runs) if run.train in rule.trains]
    latest_first = list(reversed(rule.trains))
    if rule.rule != "station_tracks":
        return latest_first
    # Two trains going the same way would shut the other direction out of the station.
    origins = [problem.by_train[train].calls for train in latest_first]
    rising = [
        problem.line.km(calls[0].point) < problem.line.km(calls[1].point) for calls in origins
    ]
    followers = [t for t, way in zip(latest_first, rising, strict=True) if rising.count(way) > 1]
    return followers[:1] + latest_first


def _give_way(problem: Problem, outcome: Outcome, rule: BrokenRule, train: str) -> bool:
    """Hold a train just long enough to clear a conflict, if it can still be held."""
    movement = outcome.traffic.movements[train]
    run, change = movement.run, movement.change
    entry = min(run.index_of[end] for end in rule.ends)
    if rule.rule == "station_tracks":
        wait_min = rule.end_min + 1 - movement.times[entry].arrival_min
        entry -= 1
    elif rule.rule == "closure":
        ends_min = max(closure.end_min for closure in problem.closures if closure.ends == rule.ends)
        wait_min = ends_min - movement.times[entry].departure_min
    else:
        crossing = {p.train: p for p in passages(problem, outcome.traffic, rule.ends)}
        own, other = crossing[train], crossing[next(t for t in rule.trains if t != train)]
        wait_min = other.leaves_min - own.enters_min
        if rule.rule == "headway":
            behind_min = max(other.enters_min - own.enters_min, other.leaves_min - own.leaves_min)
            wait_min = behind_min + problem.line.headway_min
    stations = [
        index
        for index in range(max(change.first, len(run.passed)), entry + 1)
        if problem.line.by_code[run.calls[index].point].is_station
    ]
    if not stations or movement.delay_min(stations[-1]) + wait_min > MAX_DELAY_MIN:
        return False
    at = stations[-1]
    # A train that waits inside a single-track section blocks it, so it waits before if it can.
    while at != stations[0] and problem.line.is_single(problem.line.km(run.calls[at].point)):
        at = stations[stations.index(at) - 1]
    change.holds[at] = movement.times[at].departure_min + wait_min
    return True
