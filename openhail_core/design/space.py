"""The designs that a study allows, and the scenario of each."""

import contextlib
import copy
import functools
import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from openhail_core.design.axes import Axis, read_axis
from openhail_core.design.config import Config
from openhail_core.design.placing import Placer, Posts
from openhail_core.errors import ScenarioError
from openhail_core.experiments.variations import dotted, refuse_idle_keys
from openhail_core.sampling.requests import draw_requests
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.loading import load_scenario
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.validation import validate

POSTS = "posts"
VEHICLES = "fleet.vehicles"
_SAMPLED_TRIPS = 2000
_MOST_POSTS = 100_000
_LAYOUT_KEYS = ("locations", "charging_sites", "posts_per_site", "seed", "stations", "position_km")


class Design(NamedTuple):
    indices: tuple[int, ...]  # into the values of each axis
    posts: Posts | None = None  # None leaves them as the scenario has them
    extra_vehicles: int = 0  # beyond the axes, to show what one more or less would do

    def at(self, axis: int, index: int) -> "Design":
        return self._replace(indices=(*self.indices[:axis], index, *self.indices[axis + 1 :]))


class Space:
    """Making one checks the study's scenario and every value that it may choose."""

    def __init__(self, config: Config, folder: Path) -> None:
        self._folder = folder
        with contextlib.chdir(folder):
            self.base = load_scenario(config.scenario)
        self._base_keys = self.base.to_mapping() | {"description": "", "horizon": {}}
        choices = dotted(config.choose)
        _check_searchable(self.base, choices)
        given = choices.pop(POSTS, ())
        self.posts = _read_posts(given) if POSTS in config.choose else None
        self.axes = [
            read_axis(key, values, functools.partial(self._is_whole, key))
            for key, values in choices.items()
        ]
        self.scenario = functools.lru_cache(maxsize=256)(self._scenario)
        self._trips = self._sample_trips()
        self._check_values()

    @functools.cached_property
    def placer(self) -> Placer:
        return self.placer_for(self.base)

    def placer_for(self, scenario: Scenario) -> Placer:
        return Placer(scenario.layout.location_km, self._trips[:, 1])

    @property
    def straight_trip_km(self) -> float:
        return float(np.linalg.norm(self._trips[:, 1] - self._trips[:, 0], axis=1).mean())

    @property
    def middle(self) -> Design:
        count = self.posts and self.posts.values[len(self.posts.values) // 2]
        posts = None if count is None else self.placer.spread(count, count)
        return Design(tuple(len(axis.values) // 2 for axis in self.axes), posts)

    @property
    def size(self) -> int:
        places, counts = len(self.base.layout.posts), self.posts.values if self.posts else [0]
        # Beyond a few dozen posts, it only matters that the number is huge.
        layouts = sum(math.comb(min(count, 50) + places - 1, places - 1) for count in counts)
        return layouts * math.prod(len(axis.values) for axis in self.axes)

    def all_designs(self) -> Iterator[Design]:
        places = range(len(self.base.layout.posts))
        layouts: list[Posts | None] = [
            tuple(map(chosen.count, places))
            for count in (self.posts.values if self.posts else ())
            for chosen in itertools.combinations_with_replacement(places, count)
        ]
        for indices in itertools.product(*(range(len(axis.values)) for axis in self.axes)):
            yield from (Design(indices, posts) for posts in layouts or [None])

    def values(self, design: Design) -> dict[str, Any]:
        return {axis.key: axis.values[i] for axis, i in zip(self.axes, design.indices, strict=True)}

    def _scenario(self, design: Design) -> Scenario:
        keys = self._keys(self.values(design))
        keys["fleet"]["vehicles"] += design.extra_vehicles
        if design.posts is not None:
            _place(keys, self.base if self.posts else self._load(keys), design.posts)
        return self._load(keys)

    def _keys(self, values: Mapping[str, Any]) -> dict[str, Any]:
        keys = copy.deepcopy(self._base_keys)
        for key, value in values.items():
            *path, name = key.split(".")
            section: Any = keys
            for part in path:
                if not isinstance(section.setdefault(part, {}), dict):
                    if section[part] is not None:
                        raise ScenarioError(f"choose has {key}, but {part} holds no keys.")
                    section[part] = {}
                section = section[part]
            section[name] = value
        return keys

    def _load(self, keys: dict[str, Any]) -> Scenario:
        # The study's own scenario has given its warnings once.
        with contextlib.chdir(self._folder), warnings.catch_warnings(action="ignore"):
            return load_scenario(keys)

    def _is_whole(self, key: str, value: Any) -> bool:
        held: Any = self._checked({key: value})
        for part in key.split("."):
            held = held[part] if isinstance(held, Mapping) else getattr(held, part)
        return isinstance(held, int)

    def _checked(self, values: Mapping[str, Any]) -> Scenario:
        try:
            return validate(self._keys(values))
        except ScenarioError as error:
            raise ScenarioError(f"In choose: {error}") from None

    def _check_values(self) -> None:
        middle, scenarios = self.middle, []
        designs = [
            middle.at(number, index)
            for number, axis in enumerate(self.axes)
            for index in axis.telling_indices
        ]
        if self.posts:
            designs.append(middle._replace(posts=self.placer.spread(self.posts.values[-1], 1)))
        for design in designs:
            try:
                scenarios.append(self.scenario(design))
            except ScenarioError as error:
                raise ScenarioError(f"In choose: {error}") from None
            _check_searchable(scenarios[-1], {})
        refuse_idle_keys([each.to_mapping() for each in scenarios], self.values(middle))

    def _sample_trips(self) -> np.ndarray:
        """Return (trip, origin or destination, x or y), in km."""
        usual = {"demand.requests_per_day": _SAMPLED_TRIPS, "horizon.end_s": DAY_S}
        trips = draw_requests(self._load(self._keys(usual)), 0)[: 4 * _SAMPLED_TRIPS]
        ends = [[trips[f"{end}_{c}_km"] for c in "xy"] for end in ("origin", "destination")]
        return np.array(ends).transpose(2, 0, 1)


def _check_searchable(scenario: Scenario, choices: Mapping[str, Any]) -> None:
    if scenario.demand.requests or scenario.demand.replay_day:
        key = "demand.requests" if scenario.demand.requests else "demand.replay_day"
        raise ScenarioError(
            f"The scenario has {key}, but a study needs many different days. Remove it, and give "
            "demand.requests_per_day: the days are then drawn from the city's trips."
        )
    if not scenario.demand.requests_per_day and "demand.requests_per_day" not in choices:
        raise ScenarioError("demand.requests_per_day is 0, so there is nothing to serve. Raise it.")
    layout_keys = ("city", "infrastructure.posts", *(f"infrastructure.{n}" for n in _LAYOUT_KEYS))
    for key in choices:
        if key.partition(".")[0] == "horizon":
            raise ScenarioError(f"choose has {key}, but a study sets the horizon. Remove it.")
        if POSTS in choices and key in layout_keys:
            raise ScenarioError(
                f"choose has both posts and {key}. With posts, the study itself places them among "
                "one set of locations. Remove one of the two."
            )


def _read_posts(given: Any) -> Axis:
    axis = read_axis(POSTS, given, lambda _: True)
    if not all(type(count) is int and 0 <= count <= _MOST_POSTS for count in axis.values):
        raise ScenarioError(f"choose.posts should hold whole numbers from 0 to {_MOST_POSTS:,}.")
    return axis


def _place(keys: dict[str, Any], scenario: Scenario, posts: Posts) -> None:
    """Write out the scenario's locations, with these posts."""
    sites, layout = keys["infrastructure"], scenario.layout
    if sites["stations"] or isinstance(sites["power_kw"], list):
        # A new site gets the power that is usual among the scenario's own.
        own_kw = layout.power_kw[layout.posts > 0]
        usual_kw = np.sort(own_kw)[len(own_kw) // 2] if len(own_kw) else np.inf
        power_kw = np.where(
            (layout.posts == 0) & np.isinf(layout.power_kw), usual_kw, layout.power_kw
        )
        sites["power_kw"] = [None if math.isinf(power) else power for power in power_kw.tolist()]
    for name in _LAYOUT_KEYS:
        del sites[name]
    sites |= {"position_km": layout.location_km.tolist(), "posts": list(posts)}
    sites["outages"] = [outage for outage in sites["outages"] if posts[outage["location"]]]
