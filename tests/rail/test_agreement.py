"""The solver and the simulator are written apart, and must agree."""

import random
from collections import Counter
from copy import deepcopy
from itertools import combinations, islice

import pytest

from openhail_rail import grade_plan, load_pack
from openhail_rail.cost import run_costs
from openhail_rail.floor import floor_cost
from openhail_rail.grading import check_plan, play_out
from openhail_rail.line import Line
from openhail_rail.plan import Change, parse_plan, unchanged
from openhail_rail.simulation import Movement, time_run
from openhail_rail.solutions import load_solutions
from openhail_rail.solver import cp_model, solve
from openhail_rail.solver.formulation import Formulation
from openhail_rail.task import MAX_DELAY_MIN
from tests.rail.helper import TOY, problem, run

PACK = load_pack()
OPTIMAL = load_solutions(PACK.folder)
TASKS = PACK.tasks("eval") + PACK.tasks("train")
TINY = Line(
    **{
        **TOY.model_dump(),
        "points": [TOY.by_code[code] for code in "AMJB"],
    }
)


def extents(made, one):
    turns = [i for i, call in enumerate(one.calls) if made.line.by_code[call.point].can_turn]
    return [
        (first, last)
        for first, last in combinations(turns, 2)
        if not one.passed or (first == 0 and last >= len(one.passed))
    ]


def holdable(made, one, change):
    ahead = range(max(change.first, len(one.passed)), change.last)
    return [i for i in ahead if made.line.by_code[one.calls[i].point].is_station]


def neighbour(made, plan, rng):
    """Change one thing: a hold, or where a set turns between two of its runs."""
    plan = {r.train: deepcopy(plan.get(r.train)) or unchanged(r) for r in made.runs}
    one = rng.choice(made.runs)
    change = plan[one.train]
    stations = [] if change.cancel else holdable(made, one, change)
    if stations and rng.random() < 0.7:
        index = rng.choice(list(change.holds) * 3 + stations)
        was_min = change.holds.pop(index, one.calls[index].departure_min)
        if rng.random() < 0.8:
            moved_to = rng.choice([index, index, *stations])
            offset_min = one.calls[moved_to].departure_min - one.calls[index].departure_min
            change.holds[moved_to] = was_min + offset_min + rng.choice([-5, -1, -1, 0, 1, 2, 9])
        return plan
    chain = next(s.trains for s in made.sets if one.train in s.trains)
    back = made.by_train[chain[min(chain.index(one.train) + 1, len(chain) - 1)]]
    first, last = rng.choice(extents(made, one))
    turn = back.index_of.get(one.calls[last].point)
    if not one.passed and rng.random() < 0.3:
        for cancelled in (one, back):
            plan[cancelled.train] = Change(0, len(cancelled.calls) - 1, cancel=True)
    elif back is not one and turn is not None and turn < len(back.calls) - 1:
        plan[one.train] = Change(min(change.first, first), last)
        plan[back.train] = Change(turn, len(back.calls) - 1)
    else:
        plan[one.train] = Change(first, last)
    return plan


def test_every_shipped_optimum_is_legal_at_its_cost_and_scores_one():
    assert set(OPTIMAL) == {task.task_id for task in TASKS}
    for task in TASKS:
        grade = grade_plan(task, OPTIMAL[task.task_id])
        assert (grade.legal, grade.cost, grade.reward) == (True, task.optimum, 1.0), task.task_id
        assert task.floor == floor_cost(task.problem) <= task.optimum


def test_no_random_or_locally_improved_plan_beats_an_optimum():
    rng = random.Random(0)
    legal = 0
    for task in TASKS:
        made = task.problem
        plan, cost = parse_plan(made, OPTIMAL[task.task_id]), task.optimum
        for _ in range(25):
            outcome = play_out(made, neighbour(made, plan, rng))
            if outcome.legal:
                legal += 1
                assert outcome.cost >= task.optimum, task.task_id
                # Accepting worse plans now and then leads away from the optimum and back.
                if outcome.cost <= cost or rng.random() < 0.3:
                    plan, cost = outcome.plan, outcome.cost
    assert legal > 3 * len(TASKS)


def solver_cost_of(made, outcome):
    """Pin the solver's variables to simulated traffic; return its cost, or None if it refuses."""
    formulation = Formulation(cp_model.CpModel(), made)
    for train, movement in outcome.traffic.movements.items():
        variables, change = formulation.runs[train], movement.change
        extent = variables.extents[change.first, change.last]
        formulation.model.add((variables.cancelled if change.cancel else extent) == 1)
        for index in [] if change.cancel else holdable(made, movement.run, change):
            formulation.model.add(variables.departure[index] == movement.times[index].departure_min)
    solver = cp_model.CpSolver()
    solver.parameters.num_workers = 1
    status = solver.solve(formulation.model)
    assert status in (cp_model.OPTIMAL, cp_model.INFEASIBLE)
    return round(solver.objective_value) if status == cp_model.OPTIMAL else None


def test_the_solver_accepts_just_the_legal_plans_at_the_same_cost():
    rng = random.Random(1)
    seen = Counter()
    for task in rng.sample([task for task in TASKS if len(task.problem.runs) <= 14], 12):
        made = task.problem
        plan = parse_plan(made, OPTIMAL[task.task_id])
        for _ in range(12):
            outcome = play_out(made, neighbour(made, plan, rng))
            assert solver_cost_of(made, outcome) == (outcome.cost if outcome.legal else None)
            seen.update({rule.rule for rule in outcome.broken} or {"legal"})
            plan = outcome.plan if outcome.legal else plan
    assert {"legal", "closure", "single_track", "headway", "station_tracks"} <= set(seen)


def tiny_problem(seed):
    rng = random.Random(seed)
    out, back = rng.choice([("AB", "BA"), ("BA", "AB"), ("AM", "MA")])
    chains = [[run("1", out, 0, TINY), run("2", back, rng.randint(15, 20), TINY)]]
    for train in "34"[: rng.randint(0, 2)]:
        chains.append([run(train, rng.choice(["AB", "BA", "AM", "MB"]), rng.randint(2, 22), TINY)])
    effect, ends = rng.choice([("closed", "AM"), ("closed", "MB"), ("one_track", "MB")])
    now = rng.choice([0, 0, 2])
    closure = (effect, ends, now + rng.choice([0, 4]), rng.choice([7, 9, 12, 100, 150]))
    return problem(*chains, closures=[closure], now=now, line=TINY)


def every_change(made, one, budget):
    """Return each way to work a run that keeps out of the closure, with its cost on its own."""
    closure = made.closures[0]

    def with_holds(change, stations, least_delay_min):
        if not stations:
            yield change
            return
        # These runs stop everywhere, so a delay costs at least its own minutes.
        for delay_min in range(least_delay_min, min(budget, MAX_DELAY_MIN) + 1):
            holds = {**change.holds, stations[0]: one.calls[stations[0]].departure_min + delay_min}
            held = Change(change.first, change.last, holds=holds)
            yield from with_holds(held, stations[1:], delay_min)

    found = []
    if not one.passed:
        found.append(Movement(one, Change(0, len(one.calls) - 1, cancel=True), {}))
    for extent in extents(made, one):
        for change in with_holds(Change(*extent), holdable(made, one, Change(*extent)), 0):
            times = time_run(made, one, change, made.now_min)
            entry, exit_ = sorted(one.index_of.get(end, -1) for end in closure.ends)
            crosses = closure.effect == "closed" and entry in times and exit_ in times
            if (
                crosses
                and times[entry][1] < closure.end_min
                and times[exit_][0] > closure.start_min
            ):
                continue
            found.append(Movement(one, change, times))
    costs = [(sum(item.cost for item in run_costs(made, m)), m.change) for m in found]
    return sorted(costs, key=lambda option: option[0])


def plans_within(options, budget):
    """Yield every combination of the runs' options that costs no more than the budget."""
    if not options:
        yield {}
        return
    (train, own), *rest = options
    least_of_rest = sum(others[0][0] for _, others in rest)
    for cost, change in own:
        if cost + least_of_rest > budget:
            return
        for plan in plans_within(rest, budget - cost):
            yield {train: change, **plan}


def test_tiny_cases_match_exhaustive_search():
    most_plans = 4000
    used = Counter()
    for seed in range(24):
        made = tiny_problem(seed)
        solution = solve(made)
        assert solution.optimal
        if not solution.plan:
            continue
        assert check_plan(made, solution.plan).legal
        options = [(one.train, every_change(made, one, solution.cost)) for one in made.runs]
        plans = list(islice(plans_within(options, solution.cost), most_plans))
        if len(plans) < most_plans:
            outcomes = (play_out(made, plan) for plan in plans)
            assert min(o.cost for o in outcomes if o.legal) == solution.cost, seed
            used.update({key for entry in solution.plan for key in entry})
    assert used["train"] >= 8
    assert set(used) == {"train", "hold", "to", "from", "cancel"}


def test_the_solver_proves_that_a_hopeless_case_has_no_plan():
    solution = solve(problem([run("1", "AB", 0)], closures=[("closed", "MD", 2, 200)], now=1))
    assert (solution.plan, solution.optimal) == (None, True)


@pytest.mark.parametrize("task", sorted(TASKS, key=lambda t: len(t.problem.runs))[:4], ids=range(4))
def test_solving_again_gives_the_shipped_optimum(task):
    solution = solve(task.problem)
    assert (solution.cost, solution.optimal) == (task.optimum, True)
