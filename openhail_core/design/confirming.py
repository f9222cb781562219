"""Confirms the search's winner on fresh seeds, and tries one vehicle or post more or less."""

import dataclasses
import math

import numpy as np

from openhail_core.design.judging import Judge, Trial
from openhail_core.design.placing import changed, sites_of
from openhail_core.design.search import Search
from openhail_core.design.space import Design
from openhail_core.errors import ScenarioError
from openhail_core.experiments.statistics import mean_interval

SEEDS_APART = 1000  # between the first seeds of the search and of each confirmation
_CONFIRMING_REQUESTS = 150_000
_DOUBLINGS = 2  # of the seeds, while an interval holds a limit
_MOST_BOLD_ATTEMPTS = 3
_MOST_ATTEMPTS = 8
_WORTH_A_TRY = 0.005  # the gain for which a design is tried that only just meets the requirements


def confirm(search: Search) -> tuple[Design, Judge]:
    """Return the best design that holds on fresh seeds, or else the closest, and its judge.

    Each attempt has seeds of its own, so that no design is picked for its luck on them.
    """
    seeds = first_seeds(search.judge)
    if error := search.judge.trials[search.champion()].error:
        raise ScenarioError(f"No design could be played. {error}")
    # With less slack than the interval's width and the luck of a winner, it would hardly hold.
    errors = 2 / math.sqrt(seeds << _DOUBLINGS) + 1 / math.sqrt(2 * seeds)
    search.margins = errors * search.deviations()[1:]
    design = search.polish()
    tried: dict[Design, Judge] = {}

    def attempt(design: Design, doublings: int) -> Trial:
        first_seed = search.judge.first_seed + SEEDS_APART * (len(tried) + 1)
        judge = tried[design] = dataclasses.replace(search.judge, first_seed=first_seed, trials={})
        burn_in_days = 2 * search.judge.trials[design].burn_in_days
        return _play_until_clear(judge, design, burn_in_days, doublings)

    bold_left, caution = _MOST_BOLD_ATTEMPTS, 0.5
    while design not in tried and len(tried) < _MOST_ATTEMPTS:
        # Each fallback costs more than the last, so more designs become worth a try.
        near = search.near_things(design, _WORTH_A_TRY, tried) if bold_left else []
        for bold in near[:bold_left]:
            bold_left -= 1
            if meets(attempt(bold, _DOUBLINGS + 1)):
                return bold, tried[bold]
        trial = attempt(design, _DOUBLINGS)
        if meets(trial):
            return design, tried[design]
        if not trial.is_steady or (scores := search.estimate(design)) is None:
            search.judge.trials[design] = trial
        else:
            # The next must do better on the search's seeds, by ever more of what this one lacked.
            lacking, clearly_lacking = np.maximum(-slack_intervals(trial), 0).T
            raised = np.maximum(search.margins, scores[1:] + caution * lacking + 1e-9)
            search.margins, caution = np.where(lacking > 0, raised, search.margins), 2 * caution
            if clearly_lacking.any():  # Then those with still less slack have no hope.
                bold_left = 0
        design = search.polish()
        if search.rank(design)[0] > search.margins.sum():  # It fails on the search's own seeds.
            break
    return min(tried.items(), key=lambda item: _shortfall(item[1].trials[item[0]]))


def first_seeds(judge: Judge) -> int:
    most = min((judge.config.episodes or 150) // 5, 30)  # A short search gets a short check.
    return max(min(round(_CONFIRMING_REQUESTS / judge.requests), most), 4)


def slack_intervals(trial: Trial) -> np.ndarray:
    """Return the ends of each requirement's 95% interval."""
    slacks = np.array(trial.scores)[:, 1:].T.tolist()
    return np.array([mean_interval(each)[1:] for each in slacks], float).reshape(-1, 2)


def meets(trial: Trial) -> bool:
    return trial.is_steady and bool((slack_intervals(trial)[:, 0] >= 0).all())


def play_changes(judge: Judge, design: Design) -> dict[str, Trial]:
    """Return the designs next to this one, played on its first seeds, by what they change."""
    scenario, own = judge.space.scenario(design), judge.trials[design]
    posts, vehicles = (
        tuple(scenario.layout.posts.tolist()),
        _telling_change(scenario.fleet.vehicles),
    )
    sites = sorted(sites_of(posts), key=lambda site: own.mean(f"site_{site}_use"))
    count = min(_telling_change(sum(posts)), max(len(sites), 1))
    # Where a new site is dear, the busiest ones may be the better places.
    if sites and (judge.config.costs_per_day.site or count > 1 or all(posts)):
        more = changed(posts, *((site, 1) for site in sites[-count:]))
    else:
        more = judge.space.placer_for(scenario).with_new_site(posts)
    changes = {
        f"{_counted(vehicles, 'vehicle')} more": design._replace(extra_vehicles=vehicles),
        f"{_counted(vehicles, 'vehicle')} less": design._replace(extra_vehicles=-vehicles),
        f"{_counted(count, 'post')} more": design._replace(posts=more),
    }
    if sites:
        fewer = changed(posts, *((site, -1) for site in sites[:count]))
        changes[f"{_counted(count, 'post')} less"] = design._replace(posts=fewer)
    judge.play(changes.values(), min(first_seeds(judge), 10), own.burn_in_days)
    trials = {name: judge.trials[each] for name, each in changes.items()}
    return {name: trial for name, trial in trials.items() if not trial.error}


def _telling_change(count: int) -> int:
    """One, or in a large design a hundredth, since one among thousands is lost in the noise."""
    return max(count // 100, 1)


def _counted(count: int, thing: str) -> str:
    return f"One {thing}" if count == 1 else f"{count:,} {thing}s"


def _play_until_clear(judge: Judge, design: Design, burn_in_days: int, most: int) -> Trial:
    for doublings in range(most + 1):
        judge.play([design], first_seeds(judge) << doublings, burn_in_days)
        trial = judge.trials[design]
        if trial.error:
            raise ScenarioError(f"The best design failed on a fresh seed. {trial.error}")
        if meets(trial) or not trial.is_steady or (slack_intervals(trial)[:, 1] < 0).any():
            break
    return trial


def _shortfall(trial: Trial) -> tuple[bool, float]:
    return not trial.is_steady, float(np.maximum(-slack_intervals(trial)[:, 0], 0).sum())
