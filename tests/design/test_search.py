"""The search and its confirmation, on made-up fleets whose best design is known.

Only the episodes are made up here, so that thousands of designs can be tried in moments.
"""

import json
import math
import zlib

import numpy as np
import pytest

from openhail_core.design.config import load_config
from openhail_core.design.confirming import confirm, meets, play_changes
from openhail_core.design.judging import Judge
from openhail_core.design.plots import frontier
from openhail_core.design.search import Search
from openhail_core.design.space import Space

STUDY = {
    "scenario": {
        "demand": {"requests_per_day": 2000},
        "infrastructure": {"locations": 4, "charging_sites": 1},
    },
    "choose": {
        "fleet.vehicles": {"low": 20, "high": 90},
        "fleet.battery_kwh": [10, 20, 40],
        "posts": {"low": 0, "high": 5},
    },
    "costs_per_day": {"vehicle": 40, "battery_kwh": 0.1, "post": 25},
    "require": {"service_rate": {"at_least": 0.95}},
}
FIRST_SEED = 7000


def true_service(vehicles, battery_kwh, posts):
    cover = np.sqrt(posts) @ [0.2, 0.5, 0.1, 0.35]
    return 1 - math.exp(-vehicles / 13 * cover / (cover + 0.2) * battery_kwh / (battery_kwh + 2))


def true_cost(vehicles, battery_kwh, posts):
    service = true_service(vehicles, battery_kwh, posts)
    cost = vehicles * (40 + 0.1 * battery_kwh) + 25 * sum(posts)
    return cost / (2000 * service) if service >= 0.95 else math.inf


def choices(keys):
    return keys["fleet"]["vehicles"], keys["fleet"]["battery_kwh"], keys["infrastructure"]["posts"]


def searched(twist=lambda figures, keys, seed: None, **changes):
    def episode(task):
        keys = json.loads(task.scenario_json)
        design = zlib.crc32(repr(choices(keys)).encode())  # so that other keys draw no other noise
        own, common = (np.random.default_rng([task.seed, n]) for n in (design, 0))
        noise = 0.002 * (own.normal() + common.normal())
        service = max(true_service(*choices(keys)) + noise, 0)
        figures = dict.fromkeys(["energy_value", "driving_cost", "electricity_cost", "peak_kw"], 0)
        figures |= dict.fromkeys(["fares", "reward"], 30_000 * service)
        figures |= {"energy_used_kwh": 1000, "energy_charged_kwh": 1000, "service_rate": service}
        figures |= {"requests_total": 10_000, "requests_served": 10_000 * service}
        twist(figures, keys, task.seed)
        return {"summary": figures}

    config, folder = load_config(STUDY, changes)
    perform = lambda tasks: [*map(episode, tasks)]  # noqa: E731
    search = Search(
        Judge(config, Space(config, folder), (), perform, FIRST_SEED + config.seed * 10**5)
    )
    search.run()
    design, judge = confirm(search)
    return choices(judge.space.scenario(design).to_mapping()), judge.trials[design], search


def every_design(space):
    return [(*space.values(each).values(), each.posts) for each in space.all_designs()]


@pytest.mark.parametrize("seed", range(3))
def test_it_comes_within_one_percent_of_the_best_of_all_designs(seed):
    found, trial, search = searched(seed=seed)

    designs = every_design(search.judge.space)
    assert meets(trial)
    assert true_cost(*found) <= 1.01 * min(true_cost(*each) for each in designs)
    assert len(search.judge.trials) < len(designs) / 20
    seeds = sorted(len(each.episodes) for each in search.judge.trials.values())
    assert seeds[0] == 1 < 12 <= seeds[-1]


def test_it_finds_the_greatest_profit_where_nothing_is_required():
    found, _, search = searched(require={}, maximise="profit_per_day")

    def profit(vehicles, battery_kwh, posts):
        fares = 6000 * true_service(vehicles, battery_kwh, posts)
        return fares - vehicles * (40 + 0.1 * battery_kwh) - 25 * sum(posts)

    assert profit(*found) >= 0.99 * max(profit(*each) for each in every_design(search.judge.space))


def test_a_design_that_was_lucky_on_the_searchs_seeds_is_not_taken():
    def lucky(figures, keys, seed):
        figures["service_rate"] += 0.008 * (seed < FIRST_SEED + 1000)

    found, trial, _ = searched(lucky)

    assert meets(trial)
    assert true_service(*found) >= 0.95


def test_a_large_fleet_that_fails_on_fresh_seeds_grows_until_it_holds():
    def lucky(figures, keys, seed):
        luck = 0.02 * (seed < FIRST_SEED + 1000)
        figures["service_rate"] = 0.85 + choices(keys)[0] / 50_000 + luck

    vehicles = {"low": 2500, "high": 7000, "step": 5}
    choose = {"fleet.vehicles": vehicles, "fleet.battery_kwh": [20], "posts": [4]}
    found, trial, _ = searched(lucky, choose=choose, episodes=80)

    assert meets(trial)
    assert 5000 <= found[0] <= 5050


def test_a_design_that_drains_its_batteries_slowly_is_played_until_that_shows():
    def drains(figures, keys, seed):
        if sum(choices(keys)[2]) < 5:
            is_empty = keys["horizon"]["burn_in_s"] > 10 * 86400
            figures["energy_charged_kwh"] *= 1 if is_empty else 0.95
            figures["service_rate"] *= 0.9 if is_empty else 1

    found, trial, _ = searched(drains, costs_per_day={"vehicle": 40, "post": 400}, episodes=300)

    assert (sum(found[2]), meets(trial)) == (5, True)


def test_the_frontier_holds_the_designs_that_none_beats():
    costs, services = np.array([3, 1, 2, 2.5, 4]), np.array([0.9, 0.5, 0.8, 0.7, 0.9])

    assert frontier(costs, services).tolist() == [1, 2, 0]


def test_a_large_design_is_changed_by_a_hundredth():
    def uses(figures, keys, seed):
        figures |= {f"site_{site}_use": 0.1 * site for site in range(4)}

    choose = {"fleet.vehicles": [450], "fleet.battery_kwh": [20], "posts": [230]}
    search = searched(uses, choose=choose)[2]
    design = search.champion()._replace(posts=(50, 60, 60, 60))
    search.judge.play([design], 1)

    changes = play_changes(search.judge, design)

    sizes = {label: (t.assets.vehicles, t.assets.posts) for label, t in changes.items()}
    assert sizes == {
        "4 vehicles more": (454, 230),
        "4 vehicles less": (446, 230),
        "2 posts more": (450, 232),
        "2 posts less": (450, 228),
    }
