"""A pattern search that follows the edge of the requirements, and races close designs.

The best design mostly lies where a requirement is just met. There, another post pays only if
vehicles go in return. So one axis, the fleet's size where that is chosen, serves as the *lever*:
a design is valued at what it would cost with the lever set so that it just meets the requirements.
"""

import math
from collections.abc import Callable, Container
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from openhail_core.design.judging import Judge
from openhail_core.design.neighbours import FINEST_REACH, neighbours
from openhail_core.design.space import VEHICLES, Design
from openhail_core.schema.key_figures import is_share

Rank = tuple[float, float]  # the shortfall from the requirements, and then the objective

_WORST: Rank = (math.inf, math.inf)
_SIMULATED_REQUESTS = 9e6  # which a search may spend, within the limits on its episodes
_LEAST_EPISODES, _MOST_EPISODES = 80, 2000
_DECIDING_REQUESTS = 120_000  # on which two close designs are compared
_WALKING_SHARE = 0.7  # of the budget; the rest settles whole numbers
_PATIENCE = 3  # rounds without a gain
_LEAST_GAIN = 3e-4
_PROBE_SHARE = 0.04  # of the lever's value
_TRUSTED_PROBES = 4
_FINALISTS = 6
_BAD_LUCK = 2.0  # standard errors


class _Slope(NamedTuple):
    """How scores change along the lever, by its index, around `centre`."""

    centre: int
    probe: int
    gradient: np.ndarray
    curvature: float  # of the objective


class Search:
    def __init__(self, judge: Judge) -> None:
        self.judge, self._space = judge, judge.space
        self._random = np.random.default_rng(judge.config.seed)
        affordable = round(_SIMULATED_REQUESTS / (judge.requests * (1 + 2 / judge.days)))
        self.budget = judge.config.episodes or min(max(affordable, _LEAST_EPISODES), _MOST_EPISODES)
        most = max(min(round(_DECIDING_REQUESTS / judge.requests), self.budget // 15, 12), 2)
        self._levels = sorted({1, round(math.sqrt(most)), most})  # numbers of seeds
        self._lever = self._choose_lever()
        self._slope: _Slope | None = None
        self._reference: Design | None = None
        self.margins = np.zeros(len(judge.requirements))  # the slack that each must have

    def run(self) -> None:
        """Try designs, until no better one turns up or the budget is spent."""
        if self._space.size <= self.budget / 8:
            self.judge.play(self._space.all_designs(), 1)
            return
        self._walk(self._settle(self._race(self._starts(), self.rank, [1])[0]))
        self.polish(_PATIENCE)

    def polish(self, patience: int = 1) -> Design:
        """Return the best design, once that many rounds of small changes have found no better."""
        stale, seen = 0, [self.champion()]
        while stale < patience:
            self.judge.play(self._last_hopes(seen[-1]), 1)
            best = self.champion()
            gains = best not in seen and self._gains(self.rank(best), self.rank(seen[-1]))
            stale = patience if self.judge.episodes >= self.budget else 0 if gains else stale + 1
            seen.append(best)
        return seen[-1]

    def champion(self) -> Design:
        """Return the best design tried, having given more seeds to all that might beat it."""
        levels, trials = [*self._levels, 2 * self._levels[-1]], self.judge.trials
        last_episode = max(self.judge.episodes, self.budget) + 3 * levels[-1]
        while True:
            best = min(trials, key=self.rank)
            if trials[best].error:
                return best
            self.judge.play(self._whole_leverings([best]), 1)
            if len(trials[best].episodes) < levels[-1]:
                rivals = [best]
            elif self.judge.episodes < last_episode:
                self._reference, bar = best, self.rank(best)
                unsure = (d for d, trial in trials.items() if len(trial.episodes) < levels[-1])
                rivals = sorted((d for d in unsure if self.rank(d, 1.0) < bar), key=self.rank)
            else:
                rivals = []
            if not rivals:
                return best
            for design in rivals[:_FINALISTS]:
                played = len(trials[design].episodes)
                self.judge.play([design], next(level for level in levels if level > played))

    def near_things(self, safe: Design, gain: float, failed: Container[Design]) -> list[Design]:
        """Return designs that beat `safe` by the share `gain` but lack its slack, surest first."""
        bar = self.rank(safe)[1] - gain * abs(self.rank(safe)[1])

        def slack(design: Design, luck: float = 0.0) -> float:
            if (scores := self._with_luck(design, luck)) is None or scores[0] >= bar:
                return -math.inf
            return scores[1:].min(initial=1)

        # A design with few seeds may only have been unlucky, so the likeliest gets more of them.
        levels, trials = [*self._levels, 2 * self._levels[-1]], self.judge.trials
        last_episode = self.judge.episodes + _FINALISTS * levels[-1]
        while self.judge.episodes < last_episode:
            hopeful = [d for d in trials if d not in failed and slack(d, _BAD_LUCK) >= 0]
            hopeful = sorted(hopeful, key=lambda d: -slack(d, _BAD_LUCK))[:3]
            unsure = [d for d in hopeful if len(trials[d].episodes) < levels[-1]]
            if not unsure:
                break
            for design in unsure:
                played = len(trials[design].episodes)
                self.judge.play([design], next(level for level in levels if level > played))
        hopeful = [d for d in trials if d not in failed and len(trials[d].episodes) >= levels[-2]]
        hopeful.sort(key=slack, reverse=True)
        return [design for design in hopeful if slack(design) >= 0]

    def rank(self, design: Design, luck: float = 0.0) -> Rank:
        """With `luck`, the design is taken to be that many standard errors better than it seems."""
        if (scores := self._with_luck(design, luck)) is None:
            return _WORST
        return float(np.maximum(self.margins - scores[1:], 0).sum()), float(scores[0])

    def _with_luck(self, design: Design, luck: float) -> np.ndarray | None:
        if (scores := self.estimate(design)) is None or not luck:
            return scores
        errors = luck * self.deviations() / math.sqrt(len(self.judge.trials[design].scores))
        # Designs' objectives rise and fall together from seed to seed.
        return np.concatenate([scores[:1] - errors[:1] / 2, scores[1:] + errors[1:]])

    def estimate(self, design: Design) -> np.ndarray | None:
        """Return the mean scores, corrected for how easy its seeds were for the reference."""
        trial = self.judge.trials[design]
        if trial.error or not trial.is_steady:
            return None
        scores, known = np.mean(trial.scores, axis=0), self._reference_scores()
        if len(known) > len(trial.scores):
            scores += known.mean(axis=0) - known[: len(trial.scores)].mean(axis=0)
        return scores

    def figure(self, design: Design, name: str) -> float:
        """Return a figure's mean, with the same correction."""
        trial = self.judge.trials[design]
        episodes = self.judge.trials[self._reference].episodes if self._reference else []
        known, played = [each[name] for each in episodes], len(trial.episodes)
        offset = fmean(known) - fmean(known[:played]) if len(known) > played else 0.0
        mean = trial.mean(name) + (offset if math.isfinite(offset) else 0.0)
        return float(np.clip(mean, 0, 1)) if is_share(name) else mean

    def deviations(self) -> np.ndarray:
        """Return how much each score differs from seed to seed."""
        known = self._reference_scores()
        return known.std(axis=0, ddof=1) if len(known) > 1 else np.zeros(1 + len(self.margins))

    def _reference_scores(self) -> np.ndarray:
        scores = np.array(self.judge.trials[self._reference].scores if self._reference else [])
        return scores if np.isfinite(scores).all() else scores[:0]

    def _choose_lever(self) -> int | None:
        axes = self._space.axes
        able = [n for n, axis in enumerate(axes) if axis.is_ordered and len(axis.values) > 2]
        return max(able, key=lambda n: (axes[n].key == VEHICLES, len(axes[n].values)), default=None)

    def _starts(self) -> list[Design]:
        """The middle of all ranges, and some designs that are spread evenly over them."""
        space = self._space
        count = min(4 * (len(space.axes) + bool(space.posts)), self.budget // 12)
        starts = [space.middle]
        for *shares, of_posts, of_sites in qmc.Halton(
            len(space.axes) + 2, seed=self._random
        ).random(count):
            indices = (
                int(s * len(axis.values)) for s, axis in zip(shares, space.axes, strict=True)
            )
            starts.append(Design(tuple(indices)))
            if space.posts:
                posts = space.posts.values[int(of_posts * len(space.posts.values))]
                sites = math.ceil(of_sites * min(posts, space.placer.locations))
                starts[-1] = starts[-1]._replace(posts=space.placer.spread(posts, sites))
        return starts

    def _settle(self, design: Design) -> Design:
        """Bring the lever near its best value, by halving."""
        if self._lever is not None:
            step = len(self._space.axes[self._lever].values) // 4
            while step >= self._probe(design):
                rivals = [design, self._levered(design, -step), self._levered(design, step)]
                design, before = self._race(rivals, self.rank, [1])[0], design
                step = step // 2 if design == before else step
        return design

    def _walk(self, current: Design) -> None:
        reach, stale, last_episode = 1 / 4, 0, _WALKING_SHARE * self.budget
        seen: set[Design] = set()
        while stale < _PATIENCE and self.judge.episodes < last_episode:
            seen.add(current)
            current = self._recentre(current)
            rivals = neighbours(self._space, current, reach, self._random, fixed=self._lever)
            leaders = self._race(rivals, self._promise, self._levels[:-1])[:2]
            # The slope holds only roughly for other designs, so they must prove their promise.
            leaders = [self._levered(each, round(self._project(each)[1])) for each in leaders]
            hopeful = self._race([current, *leaders], self._promise, self._levels[:-1])
            best = self._race(
                hopeful[: hopeful.index(current) + 1]
                if current in hopeful
                else [current, *hopeful],
                self._promise,
                self._levels[-1:],
            )[0]
            # The slope differs from place to place, which could lead the walk in a circle.
            seen.add(current)
            if best not in seen and self._gains(self._promise(best), self._promise(current)):
                current, stale = best, 0
            elif self._is_finest(reach):
                stale += 1
            else:
                reach /= 2

    def _is_finest(self, reach: float) -> bool:
        others = [axis for n, axis in enumerate(self._space.axes) if n != self._lever]
        sizes = [len(axis.values) for axis in (*others, self._space.posts) if axis]
        return reach <= FINEST_REACH or reach * max(sizes, default=0) < 1.5

    def _recentre(self, design: Design) -> Design:
        """Measure the slope around a design. Return it, with the lever where it should then be."""
        if self._lever is not None:
            probe, seeds = self._probe(design), self._levels[-2]
            trio = [self._levered(design, shift) for shift in (-probe, 0, probe)]
            self.judge.play(trio, seeds)
            trials = {each.indices[self._lever]: self.judge.trials[each] for each in trio}
            means = {i: np.mean(t.scores[:seeds], axis=0) for i, t in trials.items() if not t.error}
            if len(means) > 1 and np.isfinite(scores := np.array([*means.values()])).all():
                shifts = np.array([*means]) - design.indices[self._lever]
                gradient = (scores[-1] - scores[0]) / (shifts[-1] - shifts[0])
                curvature = 2 * np.polyfit(shifts, scores[:, 0], 2)[0] if len(means) > 2 else 0
                self._slope = _Slope(
                    design.indices[self._lever], probe, gradient, max(curvature, 0)
                )
                moved = self._levered(design, round(self._project(design)[1]))
                design = self._race([design, moved], self._promise, [seeds])[0]
        self.judge.play([design], self._levels[-1])
        self._reference = design
        return design

    def _project(self, design: Design) -> tuple[Rank, float]:
        """Return the best rank that the lever should give a design, and its shift for that."""
        scores, slope = self.estimate(design), self._slope
        if scores is None or slope is None or self._lever is None:
            return self.rank(design), 0.0
        index, far = design.indices[self._lever], _TRUSTED_PROBES * slope.probe
        room = len(self._space.axes[self._lever].values) - 1 - index
        shifts = np.union1d(np.linspace(-min(far, index), min(far, room), 801), [0])
        moved = scores + np.outer(shifts, slope.gradient)
        objective = moved[:, 0] + slope.curvature * shifts * (index - slope.centre + shifts / 2)
        shortfall = np.maximum(self.margins - moved[:, 1:], 0).sum(axis=1)
        best = np.lexsort([np.abs(shifts), objective, shortfall])[0]
        rank = float(shortfall[best]), float(objective[best])
        # Of two designs that promise the same, the one that needs less of a guess is the surer.
        doubt = 0.1 * abs(shifts[best] * slope.gradient[0])
        return (rank[0], rank[1] + doubt), float(shifts[best])

    def _promise(self, design: Design) -> Rank:
        return self._project(design)[0]

    def _whole_leverings(self, designs: list[Design]) -> list[Design]:
        """Return each design with the lever on either side of where it should be."""
        shifts = {design: self._project(design)[1] for design in designs}
        return [
            self._levered(d, whole(s))
            for d, s in shifts.items()
            for whole in (math.floor, math.ceil)
        ]

    def _last_hopes(self, best: Design) -> list[Design]:
        """The lever moves in whole steps, so a design that promised less may be the better one."""
        trials, bar = self.judge.trials, self.rank(best)
        promising = sorted((d for d in trials if self._promise(d) < bar), key=self._promise)
        hopes = [
            each for each in dict.fromkeys(self._whole_leverings(promising)) if each not in trials
        ]
        cheaper = (d for d in trials if self.rank(d)[1] < bar[1])
        # Another place for a post may lift a cheaper design over the line.
        for design in (*sorted(cheaper, key=self.rank)[:2], best):
            hopes += neighbours(self._space, design, FINEST_REACH, self._random)
        fresh = [each for each in dict.fromkeys(hopes) if each not in trials]
        return fresh[: max((self.budget - self.judge.episodes) // 3, _FINALISTS)]

    def _race(
        self, designs: list[Design], key: Callable[[Design], Rank], levels: list[int]
    ) -> list[Design]:
        """Play designs on ever more seeds, keeping the best third. Return those, in order."""
        designs = list(dict.fromkeys(designs))
        for number, seeds in enumerate(levels):
            designs = designs[: max(len(designs) // 3, 3)] if number else designs
            self.judge.play(designs, seeds)
            designs.sort(key=key)
        return designs

    def _levered(self, design: Design, shift: int) -> Design:
        if self._lever is None:
            return design
        last = len(self._space.axes[self._lever].values) - 1
        return design.at(self._lever, min(max(design.indices[self._lever] + shift, 0), last))

    def _probe(self, design: Design) -> int:
        """Return the number of the lever's steps over which its slope is measured."""
        values = self._space.axes[self._lever or 0].values
        step = (values[-1] - values[0]) / (len(values) - 1)
        probe = round(_PROBE_SHARE * abs(values[design.indices[self._lever or 0]]) / step)
        return max(min(probe, len(values) // 4), 1)

    @staticmethod
    def _gains(new: Rank, old: Rank) -> bool:
        if new[0] != old[0]:
            return new[0] < old[0]
        return new[1] < old[1] - _LEAST_GAIN * abs(old[1])
