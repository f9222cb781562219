"""Generated street networks."""

import numpy as np

from openhail_core.scenario.streets import StreetNetwork


def network_of(node_km, edges):
    """Make a network from {(from, to): (seconds, km)}."""
    pairs = sorted(edges)
    starts, ends = np.array(pairs).T
    seconds, km = np.array([edges[pair] for pair in pairs]).T
    return StreetNetwork(node_km, starts, ends, km, seconds)


def one_way(seed, count=60):
    """A ring through random points, and twice as many random one-way edges."""
    rng = np.random.default_rng(seed)
    ring = rng.permutation(count)
    pairs = [*zip(ring, np.roll(ring, 1), strict=True), *rng.integers(count, size=(2 * count, 2))]
    edges = {(a, b): (rng.uniform(1, 90), rng.uniform(0.02, 0.9)) for a, b in pairs if a != b}
    return network_of(rng.uniform(-3, 3, (count, 2)), edges)


def grid(side, seconds=(10.0,), km=(0.125,), seed=0):
    """Two-way streets, each way with a time and a length drawn from those given."""
    rng = np.random.default_rng(seed)
    index = np.arange(side * side).reshape(side, side)
    a = np.concatenate([index[:, :-1].ravel(), index[:-1].ravel()])
    b = np.concatenate([index[:, 1:].ravel(), index[1:].ravel()])
    pairs = zip([*a, *b], [*b, *a], strict=True)
    values = zip(rng.choice(seconds, 2 * len(a)), rng.choice(km, 2 * len(a)), strict=True)
    node_km = 0.125 * np.column_stack(np.divmod(index.ravel(), side))
    return network_of(node_km, dict(zip(pairs, values, strict=True)))
