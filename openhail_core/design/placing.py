"""Where posts might go: close to where rides end. The search tries these places, and moves on."""

import functools

import numpy as np
from scipy.spatial.distance import cdist

Posts = tuple[int, ...]  # at each location

_NEARBY = 8
_SWAP_ROUNDS = 3


class Placer:
    def __init__(self, location_km: np.ndarray, drop_off_km: np.ndarray) -> None:
        self.location_km, self.locations = location_km, len(location_km)
        self._to_drop_off_km = cdist(location_km, drop_off_km)
        self.spread = functools.cache(self._spread)
        self._sites = functools.cache(self._central_sites)

    def _spread(self, posts: int, sites: int) -> Posts:
        """Share posts among the most central sites, by the drop-offs that are nearest to each."""
        counts = np.zeros(self.locations, int)
        if posts:
            chosen = self._sites(min(max(sites, 1), posts, self.locations))
            nearest = np.bincount(
                self._to_drop_off_km[chosen].argmin(axis=0), minlength=len(chosen)
            )
            counts[chosen] = 1
            for _ in range(posts - len(chosen)):
                counts[chosen[(nearest / (counts[chosen] + 0.5)).argmax()]] += 1
        return tuple(counts.tolist())

    def with_new_site(self, posts: Posts) -> Posts:
        """Add a post where it most shortens the way to one."""
        return changed(posts, (self._best_addition(np.flatnonzero(posts).tolist()), 1))

    def nudged(self, posts: Posts, random: np.random.Generator) -> Posts:
        """Move a post or a whole site: mostly to a location nearby, else to wherever rides end."""
        site = random.choice(np.flatnonzero(posts))
        kind = random.random()
        if kind < 0.6:
            away_km = cdist(self.location_km[[site]], self.location_km)[0]
            target = random.choice(
                np.argsort(away_km, kind="stable")[1 : _NEARBY + 1].tolist() or [site]
            )
        elif kind < 0.75:
            target = random.choice(np.flatnonzero(posts))
        else:
            target = random.choice(self._to_drop_off_km.T).argmin()
        count = random.choice([1, posts[site]])
        return changed(posts, (site, -count), (target, count))

    def _central_sites(self, count: int) -> list[int]:
        """A p-median: sites are added greedily, and then each is exchanged for a better one."""
        chosen: list[int] = []
        for _ in range(count):
            chosen.append(self._best_addition(chosen))
        for _ in range(_SWAP_ROUNDS * count if count < 64 else 0):
            chosen = [*chosen[1:], self._best_addition(chosen[1:])]
        return chosen

    def _best_addition(self, sites: list[int]) -> int:
        way_km = self._to_drop_off_km[sites].min(axis=0, initial=np.inf)
        total_km = np.minimum(self._to_drop_off_km, way_km).sum(axis=1)
        total_km[sites] = np.inf
        return int(total_km.argmin())


def changed(posts: Posts, *changes: tuple[int, int]) -> Posts:
    """Each change is a location, and the number of posts that it gains."""
    counts = list(posts)
    for location, count in changes:
        counts[location] += int(count)
    return tuple(counts)


def sites_of(posts: Posts) -> list[int]:
    return [location for location, count in enumerate(posts) if count]
