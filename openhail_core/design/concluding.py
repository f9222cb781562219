"""Gathers what a search and its confirmation found into the stored result."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from openhail_core.design import periods
from openhail_core.design.confirming import meets, slack_intervals
from openhail_core.design.judging import Judge, Trial
from openhail_core.design.placing import sites_of
from openhail_core.design.results import Change, Finding, Interval, Site, Study, Tried
from openhail_core.design.search import Search
from openhail_core.design.space import POSTS, Design, Space
from openhail_core.design.wording import HEADLINE, heading, spell, spell_limit
from openhail_core.experiments.statistics import mean_interval
from openhail_core.scenario.settings import Scenario


def conclude(
    search: Search, design: Design, judge: Judge, changes: dict[str, Trial], episodes: int
) -> Study:
    """`judge` has confirmed `design`, and played `changes`."""
    config, trial = judge.config, judge.trials[design]
    scenario = judge.space.scenario(design)
    city, choices = scenario.load_city(), _choices(judge.space, design)
    findings = [
        Finding(
            figure=figure, side="at_least" if sign > 0 else "at_most", limit=limit, met=low >= 0
        )
        for (figure, limit, sign), low in zip(
            judge.requirements, slack_intervals(trial)[:, 0].tolist(), strict=True
        )
    ]
    figures = {name: _interval(each[name] for each in trial.episodes) for name in trial.episodes[0]}
    study = Study(
        format="openhail-design",
        version=1,
        name=config.name,
        description=config.description,
        controller=config.controller.shown,
        objective=config.objective,
        maximises=bool(config.maximise),
        met=meets(trial),
        verdict="",
        notes=[*_edges(judge.space, choices)],
        choices=choices,
        scenario=periods.with_period(scenario, trial.burn_in_days, trial.burn_in_days, judge.days),
        burn_in_days=trial.burn_in_days,
        counted_days=judge.days,
        seeds=[judge.first_seed + number for number in range(len(trial.episodes))],
        figures=figures,
        requirements=findings,
        sites=_sites(scenario, trial),
        changes=[_change(label, other, trial, judge) for label, other in changes.items()],
        episodes=episodes,
        tried=tried_designs(search),
        locations_km=scenario.layout.location_km.round(3).tolist(),
        outlines_km=[ring.round(3).tolist() for ring in city.rings_km],
        credit=city.credit,
    )
    study.verdict = _verdict(study, trial.is_steady)
    if failed := [each.error for each in study.tried if each.error]:
        study.notes.append(f"{len(failed):,} of the designs could not be played. {failed[0]}")
    return study


def tried_designs(search: Search) -> list[Tried]:
    """Return the designs that have been played, the best first."""
    judge = search.judge
    names = dict.fromkeys([judge.config.objective, *judge.config.require, *HEADLINE])
    trials = {d: trial for d, trial in judge.trials.items() if trial.error or trial.episodes}
    rows = []
    for design in sorted(trials, key=search.rank):
        trial = trials[design]
        means = {name: math.nan if trial.error else search.figure(design, name) for name in names}
        is_steady = not trial.error and trial.is_steady
        rows.append(
            Tried(
                choices=_choices(judge.space, design),
                posts_by_location=design.posts
                and {s: design.posts[s] for s in sites_of(design.posts)},
                seeds=len(trial.episodes),
                burn_in_days=trial.burn_in_days,
                steady=is_steady,
                meets=is_steady and all(r.slack(means[r.figure]) >= 0 for r in judge.requirements),
                figures={name: None if math.isnan(mean) else mean for name, mean in means.items()},
                error=trial.error,
            )
        )
    return rows


def _choices(space: Space, design: Design) -> dict[str, Any]:
    posts = design.posts
    return space.values(design) | (
        {POSTS: sum(posts), "sites": len(sites_of(posts))} if posts else {}
    )


def _interval(values: Iterable[float]) -> Interval:
    numbers = list(values)
    mean, low, high = mean_interval(numbers if all(map(math.isfinite, numbers)) else [])
    return Interval(mean=mean, low=low, high=high)


def _change(label: str, other: Trial, own: Trial, judge: Judge) -> Change:
    names = [judge.config.objective, "cost_per_day", "service_rate", *judge.config.require]
    pairs = list(zip(other.episodes, own.episodes, strict=False))
    differences = {name: _interval(new[name] - old[name] for new, old in pairs) for name in names}
    label += "" if other.is_steady else " (runs its batteries down)"
    return Change(label=label, seeds=len(pairs), differences=differences)


def _sites(scenario: Scenario, trial: Trial) -> list[Site]:
    layout, names = scenario.layout, [*scenario.load_city().zone_names, ""]
    return [
        Site(
            location=site,
            position_km=layout.location_km[site].round(3).tolist(),
            zone=names[scenario.geography.nearest_zone_of(layout.location_km[site])],
            posts=layout.posts[site],
            use=trial.mean(f"site_{site}_use"),
        )
        for site in sites_of(tuple(layout.posts))
    ]


def _edges(space: Space, choices: dict[str, Any]) -> Iterator[str]:
    for axis in filter(None, [*space.axes, space.posts]):
        value = choices[axis.key]
        # Nothing lies below zero.
        if (
            axis.is_ordered
            and len(axis.values) > 1
            and value
            and value in (axis.values[0], axis.values[-1])
        ):
            end = "lower" if value == axis.values[0] else "upper"
            yield (
                f"{axis.key} is {value:g}, on the {end} edge of its range. "
                "A wider range may hold a better design."
            )


def _verdict(study: Study, is_steady: bool) -> str:
    def said(figure: str) -> str:
        name = heading(figure)
        return f"{name[0].lower()}{name[1:]} is {spell(figure, study.figures[figure])}"

    if study.met:
        met = " meets every requirement on fresh seeds" if study.requirements else " is steady"
        return f"The best design found{met}. Its {said(study.objective)}."
    misses = [
        f"its {said(each.figure)}, where {spell_limit(each)} is required"
        for each in study.requirements
        if not each.met
    ]
    misses += [] if is_steady else ["it uses more energy than it can charge"]
    missed = "; and ".join(misses)
    return f"No design was found that meets the requirements. For the closest, {missed}."
