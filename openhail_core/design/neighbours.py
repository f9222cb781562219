"""The designs that differ from one in a single choice."""

import bisect
from collections.abc import Iterator

import numpy as np

from openhail_core.design.axes import Axis
from openhail_core.design.placing import Posts, changed, sites_of
from openhail_core.design.space import Design, Space

FINEST_REACH = 1 / 32
_MOST_LISTED = 6  # An axis with no more values has all of them tried at once.
_MOST_NUDGED = 40  # With more posts, moving one is lost in the noise.
_NUDGES = 10


def neighbours(
    space: Space,
    design: Design,
    reach: float,
    random: np.random.Generator,
    fixed: int | None = None,
) -> list[Design]:
    """`reach` is how far a number may move, as a share of its range. The axis `fixed` stays."""
    found = [
        design.at(number, index)
        for number, axis in enumerate(space.axes)
        if number != fixed
        for index in _indices(axis, design.indices[number], reach)
    ]
    if space.posts and design.posts is not None:
        layouts = _layouts(space, space.posts, design.posts, reach, random)
        found += [
            design._replace(posts=each) for each in layouts if sum(each) in space.posts.values
        ]
    return [each for each in dict.fromkeys(found) if each != design]


def _indices(axis: Axis, index: int, reach: float) -> list[int]:
    count = len(axis.values)
    if not axis.is_ordered or count <= _MOST_LISTED:
        return list(range(count))
    step = max(round(reach * count), 1)
    return [max(index - step, 0), min(index + step, count - 1)]


def _layouts(
    space: Space, axis: Axis, posts: Posts, reach: float, random: np.random.Generator
) -> Iterator[Posts]:
    placer, count, sites = space.placer, sum(posts), sites_of(posts)
    sites_per_post = len(sites) / count if count else 1
    for index in _indices(axis, bisect.bisect_left(axis.values, count), reach):
        yield placer.spread(axis.values[index], round(axis.values[index] * sites_per_post))
    factor = 1 + 4 * reach
    for other in (int(len(sites) / factor), int(len(sites) * factor) + 1):
        yield placer.spread(count, other)
    if count <= _MOST_NUDGED and reach * len(axis.values) < 1.5:
        yield placer.with_new_site(posts)
        for change, tries in ((1, 1), (-1, 2)):
            yield from (changed(posts, (s, change)) for s in random.permutation(sites)[:tries])
        yield from (placer.nudged(posts, random) for _ in range(_NUDGES if sites else 0))
