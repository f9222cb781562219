"""Samples the episodes of a batch's members on its other threads, ahead of their resets."""

import datetime
import functools
from collections.abc import Iterator, Mapping, Sequence

from openhail_core.engine.starting import Start, sampled_start
from openhail_core.env.crew import Crew, Errand
from openhail_core.env.single import OpenhailEnv
from openhail_core.scenario.replaying import on_day
from openhail_core.scenario.settings import Scenario

_MOST_BYTES_AHEAD = 512 * 2**20
# Sampling holds the GIL for a fixed time, and releases it for about as long with so many requests.
_REQUESTS_A_THREAD = 4000


class Starts:
    def __init__(self, envs: Sequence[OpenhailEnv], crew: Crew) -> None:
        self._envs, self._crew = envs, crew
        self._ahead: dict[int, tuple[int, Errand[Start]]] = {}  # by member, with the seed
        self._threads, self._most_ahead = 1, 0

    def expect(self, seeds: Mapping[int, int]) -> None:
        """Note the seeds of these members' next episodes."""
        if seeds and self._crew.has_threads:
            room = max(self._most_ahead - len(self._ahead), 0)
            new = [member for member in seeds if member not in self._ahead][:room]
            errands = [self._errand(self._envs[0].scenario, seeds[member]) for member in new]
            self._ahead |= {m: (seeds[m], each) for m, each in zip(new, errands, strict=True)}
            self._crew.send(errands, self._threads)

    def begin(
        self, seeds: Mapping[int, int], day: datetime.date | None
    ) -> Iterator[tuple[int, float]]:
        """Reset these members, and yield each with its mean charge."""
        if not seeds:
            return
        source, errands, new = on_day(self._envs[0].scenario, day), {}, []
        for member, seed in seeds.items():
            expected, errand = self._ahead.pop(member, (None, None))
            if errand is None or expected != seed or day is not None:
                if errand:
                    errand.cancel()
                new.append(errand := self._errand(source, seed))
            errands[member] = errand
        # The threads begin at the far end, and this one meets them.
        self._crew.send(new[:0:-1][: self._most_ahead], self._threads)
        for member in seeds:
            start = errands.pop(member).result()
            yield member, self._envs[member].begin(start, day)
        requests, vehicles = len(start.state.requests), len(start.state.fleet)
        self._threads = 1 + requests // _REQUESTS_A_THREAD
        self._most_ahead = _MOST_BYTES_AHEAD // (100 * requests + 1500 * vehicles)

    def _errand(self, source: Scenario, seed: int) -> Errand[Start]:
        return Errand(functools.partial(sampled_start, source, self._envs[0].episode.records, seed))
