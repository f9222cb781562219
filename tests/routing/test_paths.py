"""Fastest paths, from tables and from hub labels, against independent answers."""

import numba
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from openhail_core import DataError, OpenhailError
from openhail_core.routing import (
    contraction,
    distances_km,
    fastest_paths_of,
    labels,
    nearby,
    rounded_edges,
    snap,
    times_s,
    trace_path,
    trace_paths,
)
from openhail_core.routing.queries import TICK_S, UNIT_KM
from tests.routing.networks import grid, network_of, one_way

NETWORKS = {
    **{f"one-way {seed}": one_way(seed) for seed in range(3)},
    "all ties": grid(7),
    "ties in time": grid(7, km=(0.125, 0.25, 0.3)),
    "some ties": grid(7, seconds=(10, 20), km=(0.125, 0.25)),
    "two nodes": network_of([(0, 0), (0, 1)], {(0, 1): (0.001, 1e-6), (1, 0): (70, 1)}),
}
each_network = pytest.mark.parametrize("network", NETWORKS.values(), ids=NETWORKS)
each_kind = pytest.mark.parametrize("as_labels", [False, True], ids=["tables", "labels"])


def all_pairs(network):
    nodes = np.arange(len(network.node_km))
    return nodes[:, None], nodes


def best_paths(network, start):
    """For each node, the least (seconds, km, nodes on the way), by Bellman and Ford's method."""
    edges = list(zip(network.edge_from, network.edge_to, *rounded_edges(network), strict=True))
    best, before = {start: (0.0, 0.0, [start])}, None
    while best != before:
        before = dict(best)
        for a, b, seconds, km in edges:
            if a in best:
                way = (best[a][0] + seconds, best[a][1] + km, [*best[a][2], b])
                best[b] = min(best.get(b, way), way)
    return best


@each_kind
@each_network
def test_times_are_those_of_dijkstra_on_the_unrounded_edges(network, as_labels):
    expected = dijkstra(csr_array((network.edge_s, (network.edge_from, network.edge_to))))
    paths, (a, b) = fastest_paths_of(network, labels=as_labels), all_pairs(network)

    assert (len(paths.labels) > 0) == (len(paths.to_ticks) == 0) == as_labels
    assert times_s(paths, a, b) == pytest.approx(expected, abs=0.001)
    assert (times_s(paths, a, b) == times_s(paths, b, a).T).all()


@each_kind
@each_network
def test_paths_are_the_fastest_then_the_shortest_then_by_the_lowest_nodes(network, as_labels):
    paths, goals = fastest_paths_of(network, labels=as_labels), np.arange(len(network.node_km))

    for start in goals[::3]:
        nodes, offsets = trace_paths(paths, start, goals)
        walks = [list(walk) for walk in np.split(nodes, offsets[1:-1])]
        answers = times_s(paths, start, goals), distances_km(paths, start, goals), walks

        assert dict(enumerate(zip(*answers, strict=True))) == best_paths(network, start)


@pytest.mark.parametrize("network", [one_way(5, 150), grid(12, (10, 20), (0.125, 0.25))])
def test_tables_and_labels_give_identical_answers_and_are_one_type(network):
    tables, hubs = fastest_paths_of(network), fastest_paths_of(network, labels=True)
    a, b = all_pairs(network)

    assert (times_s(tables, a, b) == times_s(hubs, a, b)).all()
    assert (distances_km(tables, a, b) == distances_km(hubs, a, b)).all()
    assert np.array_equal(trace_paths(tables, a[::9], b)[0], trace_paths(hubs, a[::9], b)[0])
    assert numba.typeof(tables) == numba.typeof(hubs)


def test_labels_are_right_where_too_many_streets_meet_to_search_round_them():
    rng = np.random.default_rng(0)
    pairs = [(a, b) for a in range(110) for b in range(110) if a != b]
    network = network_of(rng.random((110, 2)), {pair: (rng.integers(1, 99), 1) for pair in pairs})
    expected = dijkstra(csr_array((network.edge_s, (network.edge_from, network.edge_to))))

    assert (times_s(fastest_paths_of(network, labels=True), *all_pairs(network)) == expected).all()


@each_network
def test_the_bounds_and_the_triangle_inequality_hold_exactly(network):
    paths, (a, b) = fastest_paths_of(network), all_pairs(network)
    seconds, constants = times_s(paths, a, b), paths.constants[0]
    line_km = np.linalg.norm(network.node_km[a] - network.node_km[b], axis=-1)

    assert ((seconds[:, :, None] + seconds[None]).min(axis=1) == seconds).all()
    assert (line_km / constants["top_km_per_s"] <= seconds).all()
    assert seconds.max() <= constants["most_s"]
    assert distances_km(paths, a, b).max() <= constants["most_km"]


def test_each_node_lists_its_outgoing_edges():
    network = one_way(0)
    paths, (edge_s, edge_km) = fastest_paths_of(network), rounded_edges(network)

    for index, node in enumerate(paths.nodes):
        out = paths.edges[node["first_out"] : node["end_out"]]
        leaves = network.edge_from == index
        assert list(out["to_node"]) == list(network.edge_to[leaves])
        assert list(out["km"]) == list(edge_km[leaves])
        assert list(out["time_s"]) == list(edge_s[leaves])


@pytest.mark.parametrize("as_labels", [False, True])
def test_each_node_lists_those_that_reach_it_soonest(as_labels, monkeypatch):
    monkeypatch.setattr(nearby, "MOST_NEAR_NODES", 9)
    network = one_way(41)
    paths, nodes = fastest_paths_of(network, labels=as_labels), np.arange(len(network.node_km))

    near_s = paths.near_nodes["ticks"] * TICK_S

    assert (near_s == np.sort(times_s(paths, nodes, nodes[:, None]))[:, :9]).all()
    assert (near_s == times_s(paths, paths.near_nodes["node"], nodes[:, None])).all()
    near_km = distances_km(paths, paths.near_nodes["node"], nodes[:, None])
    assert (paths.near_nodes["units"] * UNIT_KM == near_km).all()
    assert all(len(set(row)) == 9 for row in paths.near_nodes["node"])


@each_kind
def test_a_very_slow_edge_that_no_path_uses_does_no_harm(as_labels):
    edges = {(0, 1): (86_400, 900), (0, 2): (5, 1), (2, 1): (5, 1), (1, 0): (5, 1)}
    paths = fastest_paths_of(network_of([(0, 0), (0, 1), (1, 0)], edges), labels=as_labels)

    assert list(trace_path(paths, 0, 1)) == [0, 2, 1]
    assert paths.constants[0]["most_km"] == 3


def test_networks_that_tables_cannot_hold_exactly_get_labels():
    spokes = {pair: (7, 1) for node in range(1, 300) for pair in [(0, node), (node, 0)]}
    star = fastest_paths_of(network_of([(node, 0) for node in range(300)], spokes))
    vast = fastest_paths_of(grid(3, seconds=(20_000.25,), km=(300.5,)))

    assert list(trace_path(star, 1, 299)) == [1, 0, 299]
    assert len(vast.labels) > 0
    assert (times_s(vast, 0, 8), distances_km(vast, 0, 8)) == (80_001, 1202)


@pytest.mark.parametrize(
    ("seconds", "km", "message"), [(20_000, 1, r"44\.4 hours.*in seconds"), (1, 900, "km long")]
)
def test_a_network_whose_paths_would_overflow_is_refused(seconds, km, message):
    with pytest.raises(DataError, match=message):
        fastest_paths_of(grid(5 if km == 1 else 7, (seconds,), (km,)))


@pytest.mark.parametrize(
    ("module", "limit"), [(contraction, "_MOST_ARCS"), (labels, "_MOST_ENTRIES")]
)
def test_a_network_whose_labels_outgrow_their_memory_is_refused(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 50)

    with pytest.raises(DataError, match="do not fit in memory"):
        fastest_paths_of(one_way(99), labels=True)


def test_a_large_network_that_thickens_as_it_is_contracted_is_refused(monkeypatch):
    monkeypatch.setattr(contraction, "_MOST_CROWDED_NODES", 20)

    fastest_paths_of(grid(30, np.linspace(10, 30, 99)), labels=True)
    with pytest.raises(DataError, match="between distant nodes"):
        fastest_paths_of(one_way(98, 1500), labels=True)


@pytest.mark.parametrize("node", [-1, 49, 1.5, [0, 2**40], "3"])
def test_what_is_not_a_node_is_refused(node):
    with pytest.raises(OpenhailError, match="from 0 to 48"):
        times_s(fastest_paths_of(grid(7)), 0, node)


def test_no_questions_get_no_answers():
    paths = fastest_paths_of(grid(7))

    assert times_s(paths, [], []).shape == snap(paths, np.empty((0, 2))).shape == (0,)
    assert [list(part) for part in trace_paths(paths, [], [])] == [[], [0]]


LAYOUTS = {
    "scattered": np.random.default_rng(0).uniform(-3, 3, (80, 2)),
    "lattice": np.random.default_rng(0).permutation(grid(8).node_km),
    "line": np.column_stack([np.zeros(30), np.arange(30) / 8]),
    "cluster and outlier": np.vstack([np.random.default_rng(0).normal(0, 1e-4, (50, 2)), (40, 9)]),
}


@pytest.mark.parametrize("node_km", LAYOUTS.values(), ids=LAYOUTS)
def test_snapping_finds_the_nearest_node_and_the_lowest_on_a_tie(node_km):
    rng, count = np.random.default_rng(1), len(node_km)
    paths = fastest_paths_of(
        network_of(node_km, {(n, (n + 1) % count): (9, 1) for n in range(count)})
    )
    near = [rng.normal(0, spread, (100, 2)) for spread in (1e-4, 1, 30, 1e9, 1e120)]
    points = np.vstack([node_km, rng.integers(-4, 20, (300, 2)) / 16, *near])

    expected = ((points[:, None] - node_km) ** 2).sum(axis=-1).argmin(axis=1)

    assert (snap(paths, points) == expected).all()
    assert snap(paths, points[1]).shape == ()
    assert list(snap(paths, [(np.nan, 0), (0, np.inf), (-np.inf, np.nan), (1e308, 1)])) == [0] * 4
