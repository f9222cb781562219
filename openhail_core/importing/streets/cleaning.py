"""From a file's network to one that vehicles can drive: near the city, and connected."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from openhail_core.errors import DataError
from openhail_core.importing.report import NO_LOCATION, OUTSIDE_THE_AREA, Tally
from openhail_core.importing.streets.area import Area, too_large
from openhail_core.importing.streets.shapes import place_shapes
from openhail_core.importing.streets.source import NO_NODE, SourceNetwork
from openhail_core.importing.streets.subdividing import KM_DECIMALS, subdivide
from openhail_core.importing.streets.thinning import thin
from openhail_core.importing.streets.times import complete_edges, storable_s
from openhail_core.scenario.streets import (
    EDGE_KM_RANGE,
    MOST_EDGES,
    MOST_NODES,
    StreetNetwork,
    boarding_nodes,
)

DISCONNECTED = "not in the largest connected part"
TWO_WAY_ADVICE = " If it lists each two-way street once, pass --two-way."


@dataclass(frozen=True)
class Cleaned:
    name: str  # for messages
    streets: StreetNetwork
    ways: Tally | None
    nodes: Tally
    edges: Tally
    notes: list[str]
    advice: str = ""  # for when too little of it is connected


def clean_network(source: SourceNetwork, area: Area, credit: str, spacing_km: float) -> Cleaned:
    """Clip a network to the area, and keep the largest part in which each node reaches each.

    Long streets get a node about every `spacing_km`, unless that is zero.
    """
    node_km = area.project(source.nodes.longitude, source.nodes.latitude).round(KM_DECIMALS)
    is_placed, is_inside = np.isfinite(source.nodes.longitude), area.contains(node_km)
    nodes, edges = Tally(), source.edges
    tally = Tally(source.left_out.total(), Counter(source.left_out))
    ends = np.stack([edges["start"], edges["end"]])
    is_on_road = np.isin(np.arange(len(node_km)), ends) | (not source.left_out)
    edges = edges[
        tally.sift(
            {
                "names a node that is missing": ((ends == NO_NODE) | ~is_placed[ends]).any(axis=0),
                OUTSIDE_THE_AREA: ~is_inside[ends].all(axis=0),
            }
        )
    ]
    if not len(edges):
        raise DataError(f"No edge of {source.name} can be used: {tally.explain_loss()}.")
    shapes_km = place_shapes(edges, source.shapes, node_km, area)
    edges, notes = complete_edges(source, edges, node_km, shapes_km)

    stand_in = _first_at_each_position(node_km, is_inside)
    edges["start"], edges["end"] = stand_in[edges["start"]], stand_in[edges["end"]]
    # Parallel streets that are told apart may each get nodes of their own.
    apart_by = ("shape", "boards") if spacing_km else ()
    edges = _without_loops_and_parallels(edges, tally, () if source.ways else apart_by)
    is_connected = _largest_part(len(node_km), edges)
    edges = _drop(
        edges, ~(is_connected[edges["start"]] & is_connected[edges["end"]]), DISCONNECTED, tally
    )
    nodes.sift(
        {
            NO_LOCATION: ~is_placed,
            OUTSIDE_THE_AREA: ~is_inside,
            "on no road for taxis": ~is_on_road,
            "merged with a node within a millimetre": stand_in != np.arange(len(node_km)),
            DISCONNECTED: ~is_connected,
        }
    )
    advice = TWO_WAY_ADVICE if source.may_lack_reverses else ""
    if nodes.dropped[DISCONNECTED] > nodes.rows_kept or not len(edges):
        fault = (
            f"Only {nodes.rows_kept:,} of the {nodes.rows_kept + nodes.dropped[DISCONNECTED]:,} "
            f"nodes of {source.name} in the area can all reach each other.{advice}"
        )
        if not len(edges):
            raise DataError(fault)
        notes.append(fault)

    if source.ways is not None:
        segments = len(edges)
        edges = thin(edges, node_km)
        tally.dropped["joined to the next along a street"] += segments - len(edges)
        edges = _without_loops_and_parallels(edges, tally, apart_by)
    kept = np.unique(edges["start"])
    nodes.dropped["only shapes a street"] += nodes.rows_kept - len(kept)
    if len(kept) > MOST_NODES or len(edges) > MOST_EDGES:
        raise too_large(source.name, f"{len(kept):,} nodes and {len(edges):,} edges")
    if spacing_km:
        edges, node_km, spaced_km = subdivide(edges, node_km, shapes_km, spacing_km)
        edges = _without_loops_and_parallels(edges, tally)
        kept = np.unique(edges["start"])
        if spaced_km > spacing_km:
            notes.append(
                f"Long streets have a node about every {1000 * spaced_km:,.0f} m, which keeps the "
                f"network to {len(kept):,} nodes."
            )
    nodes.dropped, tally.dropped = +nodes.dropped, +tally.dropped
    edge_from, edge_to = np.searchsorted(kept, [edges["start"], edges["end"]])
    streets = StreetNetwork(
        node_km=node_km[kept],
        edge_from=edge_from,
        edge_to=edge_to,
        edge_km=edges["km"].round(KM_DECIMALS).clip(*EDGE_KM_RANGE),
        edge_s=storable_s(edges["time_s"]),
        edge_class=edges["road_class"],
        node_boards=boarding_nodes(len(kept), edge_from, edge_to, edges["boards"]),
        credit=credit,
    )
    return Cleaned(source.name, streets, source.ways, nodes, tally, source.notes + notes, advice)


def _drop(edges: np.ndarray, is_dropped: np.ndarray, reason: str, tally: Tally) -> np.ndarray:
    tally.dropped[reason] += int(is_dropped.sum())
    return edges[~is_dropped]


def _first_at_each_position(node_km: np.ndarray, is_inside: np.ndarray) -> np.ndarray:
    inside = np.flatnonzero(is_inside)
    _, first, place = np.unique(node_km[inside] @ (1, 1j), return_index=True, return_inverse=True)
    stand_in = np.arange(len(node_km))
    stand_in[inside] = inside[first[place]]
    return stand_in


def _without_loops_and_parallels(
    edges: np.ndarray, tally: Tally, apart_by: tuple[str, ...] = ()
) -> np.ndarray:
    """Return the fastest edge from each node to each other, sorted by start, then end.

    Edges that differ in a field of `apart_by` are not compared.
    """
    edges = _drop(edges, edges["start"] == edges["end"], "ends where it starts", tally)
    keys = (*apart_by, "end", "start")
    edges = edges[np.lexsort([edges[key] for key in ("km", "time_s", *keys)])]
    repeats = (np.diff([edges[key] for key in keys], prepend=-2) == 0).all(axis=0)
    return _drop(edges, repeats, "parallel to one as fast or faster", tally)


def _largest_part(nodes: int, edges: np.ndarray) -> np.ndarray:
    links = coo_array((np.ones(len(edges)), (edges["start"], edges["end"])), (nodes, nodes))
    _, part = connected_components(links, connection="strong")
    return part == np.bincount(part).argmax()
