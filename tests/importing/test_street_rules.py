"""Who may drive where, which way and where riders board: one rule for every kind of file."""

import json
from datetime import date
from pathlib import Path

import networkx
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from openhail_core.errors import DataError
from openhail_core.importing import ImportOptions, StreetOptions, import_streets, import_trips
from openhail_core.importing.streets import subdividing, tags
from openhail_core.importing.streets.paths import path_edges
from openhail_core.importing.streets.places import snap
from openhail_core.scenario.city import load_city
from tests.importing.helper import MILE_KM
from tests.importing.test_streets import METRES, TO_DEGREES, edges_of, run, run_tables

MISREAD = Path(__file__).with_name("misread")
DEGREES = {node: TO_DEGREES.transform(*point) for node, point in METRES.items()}


@pytest.mark.parametrize(
    ("name", "trips", "km"),
    [
        ("steps.graphml", "u", [2.2, 2.2]),
        ("undirected-edges.csv", "u", [2.2, 0.4]),
        ("gmns-edges.csv", "u", [2.2, 2.2]),
        ("josm-new-street.osm", "u", [0.4, 0.4]),
        ("josm-deleted-street.osm", "u", [2.2, 2.2]),
        ("psv-yes.osm", "u", [0.4, 0.4]),
        ("tunnel.osm", "tunnel", [0.2, 0.4]),
        ("straight-street.osm", "straight", [0.2, 0.8]),
    ],
)
def test_replayed_trips_take_the_right_way(tmp_path, name, trips, km):
    import_trips([MISREAD / f"{trips}-trips.csv"], tmp_path / "plain", ImportOptions(grid_km=0.5))
    file, options = MISREAD / name, StreetOptions()
    if name.endswith(".csv"):
        file, options = None, StreetOptions(nodes=MISREAD / "u-nodes.csv", edges=file)

    import_streets(file, tmp_path / "plain", tmp_path / "town", options)

    city = load_city(tmp_path / "town")
    streets, day = city.streets, city.recorded_trips(date(2024, 3, 5))
    start, end = (
        snap(streets, np.column_stack([day[f"{end}_x_km"], day[f"{end}_y_km"]]))[1]
        for end in ("origin", "destination")
    )
    paths = path_edges(streets, streets.edge_s, start, end)
    assert paths @ streets.edge_km == pytest.approx(km, rel=0.02)
    if name.startswith("gmns"):
        assert paths @ streets.edge_s == pytest.approx([132, 132], abs=0.1)


def write_town(folder, kind, side):
    """Write the triangle, with the tags `side` on the street from node 1 to node 2."""
    plain = {"highway": "residential", "oneway": "no"}
    streets = [(1, 2, {"highway": "residential"} | side), (2, 3, plain), (3, 1, plain)]
    keys = sorted({key for *_, own in streets for key in own})
    if kind == "table":
        rows = [
            ["u", "v", *keys],
            *([a, b, *(own.get(k, "") for k in keys)] for a, b, own in streets),
        ]
        return run_tables(folder, edges="\n".join(",".join(f'"{c}"' for c in r) for r in rows))
    path = folder / f"town.{kind}"
    if kind == "graphml":
        graph = networkx.MultiDiGraph(streets)
        graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in DEGREES.items())
        networkx.write_graphml(graph, path)
    elif kind == "geojson":
        features = [
            {"type": "Feature", "properties": own}
            | {"geometry": {"type": "LineString", "coordinates": [DEGREES[a], DEGREES[b]]}}
            for a, b, own in streets
        ]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    else:
        text = "".join(f'<node id="{n}" lon="{x}" lat="{y}"/>' for n, (x, y) in DEGREES.items())
        for a, b, own in streets:
            text += f'<way id="{a}"><nd ref="{a}"/><nd ref="{b}"/>'
            text += "".join(f'<tag k="{k}" v="{v}"/>' for k, v in own.items()) + "</way>"
        path.write_text(f"<osm>{text}</osm>")
    return run(folder, path)


def speeds_along_the_side(streets):
    """Return the km/h from node 1 to node 2 and back, and 0 where no edge leads."""
    one, two = (snap(streets, np.array(METRES[node]) / 1000)[1] for node in (1, 2))
    edges = edges_of(streets)
    return [round(3600 * 1.2 / edges[e][1]) if e in edges else 0 for e in ((one, two), (two, one))]


@pytest.mark.parametrize("kind", ["osm", "graphml", "table", "geojson"])
def test_every_kind_of_file_follows_the_same_rule(tmp_path, kind):
    cases = [
        ({"highway": "steps"}, [0, 0]),
        ({"highway": "['residential', 'footway']"}, [0, 0]),
        ({"access": "no", "psv": "yes"}, [30, 30]),
        ({"motor_vehicle:backward": "no"}, [30, 0]),
        ({"oneway": "-1", "maxspeed": "RO:urban"}, [0, 50]),
        ({"oneway": "yes", "oneway:psv": "no", "maxspeed:backward": "20 mph"}, [32, 32]),
        ({"junction": "roundabout"}, [30, 0]),
        ({"highway": "motorway"}, [90, 0]),
        ({"maxspeed": "60", "maxspeed:backward": "40"}, [60, 40]),
    ]
    for side, kmh in cases:
        assert speeds_along_the_side(write_town(tmp_path, kind, side)[1]) == kmh, side


@pytest.mark.parametrize(
    ("way", "forward", "backward"),
    [
        ({"psv": "no", "motorcar": "yes"}, False, False),
        ({"psv": "yes", "taxi": "no"}, False, False),
        ({"access": "no", "bus": "yes"}, False, False),
        ({"access": "['yes', 'private']"}, False, False),
        ({"access": "delivery;destination"}, True, True),
        ({"vehicle:forward": "no"}, False, True),
        ({"vehicle:forward": "no", "psv": "yes"}, True, True),
        ({"oneway": "yes", "taxi": "yes"}, True, False),
        ({"oneway": "yes", "psv:backward": "yes"}, True, True),
        ({"oneway": "yes", "oneway:bus": "no", "oneway:bicycle": "no"}, True, False),
        ({"oneway": "yes", "oneway:psv": "no", "oneway:taxi": "yes"}, True, False),
        ({"oneway:motor_vehicle": "yes"}, True, False),
        ({"highway": "motorway", "oneway": "no"}, True, True),
        ({"junction": "circular"}, True, False),
        ({"highway": "service"}, False, False),
        ({"highway": "service", "access": "no", "psv": "designated"}, True, True),
        ({"highway": "footway", "taxi": "yes"}, False, False),
        ({"highway": "SIDEWALK"}, False, False),
        ({"highway": "class 3"}, True, True),
        ({"allowed_uses": "WALK, BIKE"}, False, False),
        ({"allowed_uses": "auto;bike"}, True, True),
    ],
)
def test_the_most_specific_tag_decides_for_each_direction(way, forward, backward):
    road = tags.road_of(way)

    assert (road.forward, road.backward) == (forward, backward)


@pytest.mark.parametrize(
    ("way", "boards"),
    [
        ({"highway": "trunk", "tunnel": "no", "bridge": "yes"}, True),
        ({"highway": "trunk", "motorroad": "yes"}, False),
        ({"highway": "['secondary', 'primary_link']"}, False),
        ({"highway": "Freeway"}, False),
        ({"highway": "residential", "tunnel": "building_passage"}, False),
        ({"highway": "residential", "tunnel": "F"}, True),
    ],
)
def test_nobody_boards_on_a_motorway_on_a_ramp_or_in_a_tunnel(way, boards):
    assert tags.road_of(way).boards == boards


def test_an_implicit_limit_is_its_countrys():
    texts = (
        "RO:urban",
        "RU:urban",
        "DE:rural",
        "BE-VLG:rural",
        "GB:nsl_single",
        "GB:zone20",
        "X:y",
    )

    assert [tags.speed_limit_kmh(text) for text in texts] == pytest.approx(
        [50, 60, 100, 70, 60 * MILE_KM, 20 * MILE_KM, np.nan], nan_ok=True
    )
    assert tags.road_of({"maxspeed": "signals", "zone:maxspeed": "DE:30"}).forward_kmh == 30


def test_osmnxs_second_row_of_a_street_takes_the_tags_of_the_other_side(tmp_path):
    edges = "u,v,oneway,reversed,maxspeed,maxspeed:backward\n1,2,False,False,60,40\n"

    _, streets = run_tables(tmp_path, edges=edges + "2,1,False,True,60,40\n2,3,False,False,,\n")

    assert speeds_along_the_side(streets) == [60, 40]


def test_the_reverse_of_a_street_is_added_beside_a_longer_one_that_is_listed(tmp_path):
    edges = "from,to,oneway,length\n1,2,no,1200\n2,1,no,1900\n2,3,no,900\n"

    assert edges_of(run_tables(tmp_path, edges=edges)[1])[1, 0][0] == 1.2


def test_two_way_is_advised_only_where_the_file_states_no_directions(tmp_path):
    with pytest.raises(DataError, match=r"can all reach each other\.$"):
        run_tables(tmp_path, edges="from,to,oneway\n1,2,yes\n2,3,yes\n")


def test_footways_are_counted_and_their_nodes_are_not_called_cut_off(tmp_path):
    report, _ = run_tables(tmp_path, edges="u,v,highway\n1,2,primary\n2,1,primary\n2,3,path\n")

    assert report["edge_rows"]["dropped"] == {"not a road for cars": 1}
    assert report["node_rows"]["dropped"] == {"on no road for taxis": 1}


LONG = "from,to,length,travel_time,highway\n1,2,1300,130,\n2,1,1300,260,\n2,3,900,80,\n"
LONG += "3,1,1500,60,motorway\n"


def test_a_long_street_gets_nodes_that_both_directions_share_and_a_motorway_gets_none(tmp_path):
    report, streets = run_tables(tmp_path, edges=LONG, node_spacing_m=100)

    assert (report["nodes"], report["nodes_added"], report["edges"]) == (
        22,
        11 + 8,
        12 + 12 + 9 + 1,
    )
    on_side = streets.node_km[abs(streets.node_km[:, 1] - 4506.5) < 1e-4, 0]
    assert np.sort(on_side) == pytest.approx(584.5 + np.arange(13) / 10, abs=1e-5)
    table = dijkstra(csr_array((streets.edge_s, (streets.edge_from, streets.edge_to))))
    assert table[[0, 1, 1], [1, 2, 0]] == pytest.approx([130, 80, 140], abs=0.01)
    assert streets.edge_km.sum() == pytest.approx(5, abs=1e-4)


@pytest.mark.parametrize(("tables", "nodes", "expected"), [(18, 99, 18), (9, 99, 22), (5, 9, 9)])
def test_nodes_lie_further_apart_to_keep_to_a_limit(tmp_path, monkeypatch, tables, nodes, expected):
    monkeypatch.setattr(subdividing, "MOST_TABLE_NODES", tables)
    monkeypatch.setattr(subdividing, "MOST_NODES", nodes)

    report, _ = run_tables(tmp_path, edges=LONG, node_spacing_m=100)

    assert expected - 1 <= report["nodes"] <= expected
    assert any("a node about every" in note for note in report["notes"]) == (expected < 22)


def test_new_nodes_follow_a_streets_own_line_and_a_crescent_keeps_its_own(tmp_path):
    south = [TO_DEGREES.transform(x, 4_506_300) for x in (585_700, 584_500)]
    line = ", ".join(f"{x} {y}" for x, y in (DEGREES[2], *south, DEGREES[1]))
    edges = f'from,to,geometry\n1,2,"LINESTRING ({line})"\n1,2,\n2,3,\n3,1,\n'

    _, streets = run_tables(tmp_path, edges=edges, node_spacing_m=100)

    y_km = streets.node_km[:, 1].round(3)
    assert ((y_km == 4506.3).sum(), (y_km == 4506.5).sum()) == (13, 13)
    line_km = np.hypot(*(streets.node_km[streets.edge_from] - streets.node_km[streets.edge_to]).T)
    assert line_km == pytest.approx(0.1, abs=1e-4)


def test_new_nodes_on_two_levels_stay_apart(tmp_path):
    nodes = "id,x,y\n1,585000,4506500\n2,585200,4506500\n3,585100,4506400\n4,585100,4506600\n"
    edges = "from,to\n1,2\n2,3\n3,4\n4,1\n"

    report, _ = run_tables(tmp_path, nodes, edges, crs="EPSG:32618", node_spacing_m=100)

    assert (report["nodes"], report["edges"]) == (6, 6)
