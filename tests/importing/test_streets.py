"""Reading street networks in each format, and what is kept of them."""

import json
from itertools import pairwise
from pathlib import Path

import networkx
import numpy as np
import osmium
import pyproj
import pytest
from scipy.sparse.csgraph import dijkstra

from openhail_core.errors import DataError
from openhail_core.importing import StreetOptions, import_streets
from openhail_core.importing.streets import area, graphs, tags
from openhail_core.importing.streets.source import EDGE
from openhail_core.importing.streets.thinning import MOST_BEND_KM, thin
from openhail_core.scenario.city import load_city
from openhail_core.scenario.streets import ROAD_CLASSES
from tests.importing.helper import DAY, MILE_KM, run_import

TOWN = Path(__file__).with_name("city-version-2")
TO_DEGREES = pyproj.Transformer.from_crs("EPSG:32618", "EPSG:4326", always_xy=True)
# Metres in the town's projection: a triangle whose sides are 1.2, 0.9 and 1.5 km.
METRES = {1: (584_500, 4_506_500), 2: (585_700, 4_506_500), 3: (585_700, 4_507_400)}
NODES = "id,lon,lat\n" + "".join(
    "{},{},{}\n".format(id_, *TO_DEGREES.transform(*point)) for id_, point in METRES.items()
)
EDGES = "from,to,length,travel_time\n1,2,1300,100\n2,3,950.5,80\n3,1,1500,120\n"
TRIANGLE = {(0, 1): (1.3, 100), (1, 2): (0.9505, 80), (2, 0): (1.5, 120)}


def run(folder, file=None, city=TOWN, **options):
    """Add no nodes unless the options ask for them, so that each of a file's edges can be seen."""
    options = StreetOptions(**{"replace": True, "node_spacing_m": 0} | options)
    report = import_streets(file, city, folder / "out", options)
    return report, load_city(folder / "out").streets


def run_tables(folder, nodes=NODES, edges=EDGES, **options):
    (folder / "nodes.csv").write_text(nodes)
    (folder / "edges.csv").write_text(edges)
    return run(folder, nodes=folder / "nodes.csv", edges=folder / "edges.csv", **options)


def edges_of(streets):
    """Return the km and seconds of each edge, by its ends."""
    columns = (streets.edge_from, streets.edge_to, streets.edge_km, streets.edge_s)
    return {(a, b): (round(km, 4), round(s, 1)) for a, b, km, s in zip(*columns, strict=True)}


def test_tables_keep_their_own_lengths_and_times(tmp_path):
    report, streets = run_tables(tmp_path, credit="Town hall")

    assert edges_of(streets) == TRIANGLE
    assert streets.node_km * 1000 == pytest.approx(np.array([*METRES.values()]), abs=1e-3)
    assert (streets.speed_factor_by_hour, streets.credit) == (None, "Town hall")
    assert (report["nodes"], report["edges"], report["fit"]) == (3, 3, None)
    assert load_city(tmp_path / "out").digest == load_city(TOWN).digest
    assert len(load_city(tmp_path / "out").recorded_trips(DAY)) == 3


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        ("Streets\n\nFrom;To;Length;Travel Time\n1;2;1.300;100\n2;3;950,5;80\n3;1;1.500;120\n", {}),
        ('u,v,length_m,time_s\n1.0,2.0,"1,300",100\n\n2,3,950.5,80\n3,1,"1,500",120\n', {}),
        ("source,target,length_km,speed_kmh\n1,2,1.3,46.8\n2,3,0.9505,42.7725\n3,1,1.5,45\n", {}),
        (
            "a,b,length,c\n1,2,1.3,1.66667\n2,3,0.9505,1.33333\n3,1,1.5,2\n",
            {"columns": {"from": "a", "to": "b", "length_km": "length", "travel_time_min": "c"}},
        ),
    ],
)
def test_edges_may_be_spelled_in_other_ways(tmp_path, edges, options):
    assert edges_of(run_tables(tmp_path, edges=edges, **options)[1]) == TRIANGLE


def test_an_edge_without_a_length_or_speed_takes_the_line_and_its_classs_speed(tmp_path):
    edges = "from,to,highway,maxspeed\n1,2,primary,36\n2,3,primary,\n3,1,residential,193\n"

    report, streets = run_tables(tmp_path, edges=edges)

    assert edges_of(streets) == {(0, 1): (1.2, 120), (1, 2): (0.9, 90), (2, 0): (1.5, 180)}
    assert "2 of the 3 edges in the area have no time and no credible speed" in report["notes"][1]


def test_fleetpys_tables_take_the_crs_beside_them(tmp_path):
    nodes = "node_index,is_stop_only,pos_x,pos_y\n"
    nodes += "".join(f"{id_},False,{x},{y}\n" for id_, (x, y) in METRES.items())
    edges = EDGES.replace("from,to,length", "from_node,to_node,distance")
    with pytest.raises(DataError, match=r"not longitudes and latitudes.*--crs"):
        run_tables(tmp_path, nodes, edges)
    assert edges_of(run_tables(tmp_path, nodes, edges, crs="EPSG:32618")[1]) == TRIANGLE

    (tmp_path / "crs.info").write_text("EPSG:32618\n")

    assert edges_of(run_tables(tmp_path, nodes, edges)[1]) == TRIANGLE


def test_what_is_dropped_is_counted_by_reason(tmp_path):
    # The town's zones end at x = 587.862 km.
    more = {4: (588_800, 4_507_000), 5: (588_900, 4_507_000), 6: (585_000, 4_507_000)}
    nodes = NODES + "7,,\n"
    nodes += "".join("{},{},{}\n".format(n, *TO_DEGREES.transform(*p)) for n, p in more.items())
    edges = "3,4,3200,300\n4,3,3200,300\n4,5,100,9\n5,4,100,9\n1,6,750,60\n1,7,9,9\n1,8,9,9\n"

    report, streets = run_tables(tmp_path, nodes, EDGES + edges + "1,2,1250,101\n2,2,50,5\n")

    assert edges_of(streets) == TRIANGLE | {(2, 3): (3.2, 300), (3, 2): (3.2, 300)}
    assert report["node_rows"]["dropped"] == {
        "no location": 1,
        "outside the area": 1,
        "not in the largest connected part": 1,
    }
    assert report["edge_rows"]["dropped"] == {
        "names a node that is missing": 2,
        "outside the area": 2,
        "ends where it starts": 1,
        "parallel to one as fast or faster": 1,
        "not in the largest connected part": 1,
    }


def test_nodes_at_one_position_stay_apart_and_trips_can_name_each(tmp_path):
    nodes = NODES + NODES.splitlines()[1].replace("1,", "4,", 1)
    _, streets = run_tables(tmp_path, nodes, EDGES.replace("3,1,", "3,4,") + "4,1,,7\n")
    demand = "rq_time,start,end,request_id\n37,4,2,0\n49,1,3,1\n55,1,99,2\n"

    report, city = run_import(
        tmp_path, demand, nodes=tmp_path / "nodes.csv", date=str(DAY), time_numbers="seconds"
    )

    assert edges_of(streets)[3, 0] == (0, 7)
    trips = city.recorded_trips(DAY)
    assert trips["time_s"].tolist() == [37, 49]
    origin_km = np.column_stack([trips["origin_x_km"], trips["origin_y_km"]])
    assert origin_km == pytest.approx(streets.node_km[[3, 0]], abs=1e-6)
    assert report["dropped"] == {"no location": 1}


def test_streets_listed_once_are_two_way_only_if_something_says_so(tmp_path):
    with pytest.raises(DataError, match="--two-way"):
        run_tables(tmp_path, edges="from,to\n1,2\n2,3\n")
    _, by_option = run_tables(tmp_path, edges="from,to\n1,2\n2,3\n", two_way=True)
    _, by_column = run_tables(tmp_path, edges="from,to,oneway\n1,2,\n2,3,yes\n1,3,-1\n")

    assert set(edges_of(by_option)) == {(0, 1), (1, 0), (1, 2), (2, 1)}
    assert set(edges_of(by_column)) == {(0, 1), (1, 0), (1, 2), (2, 0)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"nodes": NODES.replace(",40.", ",48.")}, r"misses the city.*latitude 48\.7.*--city"),
        ({"nodes": NODES.replace("lon,lat", "lat,lon")}, "misses the city.*swapped"),
        ({"city": "manhattan-2018"}, r"misses the city: only \d% of the demand"),
        ({"nodes": NODES + "1,-74,40.71\n"}, "gives node '1' two positions"),
        ({"nodes": NODES.replace("lon,lat", "a,b")}, "--column longitude=NAME"),
        ({"edges": EDGES.replace("from", "a")}, "--column from=NAME"),
        ({"edges": "from,to\n"}, "no rows below"),
        ({"edges": "from,to\n7,8\n"}, "names a node that is missing: 1"),
        ({"edges": "from,to,length\n1,2,1.3\n2,1,1.3\n"}, "Check the unit.*length_km"),
        ({"edges": "from,to,time\n1,2,1.5\n2,1,1.5\n"}, "2,880.0 km/h.*travel_time_min"),
        ({"edges": "from,to,oneway\n1,2,F\n2,1,no\n"}, "a oneway such as 'F'"),
        ({"crs": "UTM"}, "'UTM' is not a known coordinate"),
        ({"columns": {"lenght_m": "a"}}, "Did you mean 'length_m'"),
    ],
)
def test_a_network_that_cannot_be_used_is_refused_with_the_cause(tmp_path, change, cause):
    with pytest.raises(DataError, match=cause):
        run_tables(tmp_path, **change)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["edges.csv", "nodes.csv"]


def test_too_many_nodes_are_refused_before_the_edges_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(area, "MOST_NODES", 2)

    with pytest.raises(DataError, match=r"has 3 nodes .* may have 2 nodes"):
        run_tables(tmp_path, edges="")


def osmnx_graph():
    graph = networkx.MultiDiGraph(crs="EPSG:32618")
    graph.add_nodes_from((id_, {"x": str(x), "y": str(y)}) for id_, (x, y) in METRES.items())
    graph.add_edge(1, 2, osmid="[7, 8]", length="1300", maxspeed="['30', '60']", oneway="True")
    graph.add_edge(2, 3, osmid="9", highway="['residential', 'primary_link']", oneway="False")
    graph.add_edge(3, 1, osmid="10", maxspeed="25 mph", travel_time="77", oneway="True")
    return graph


@pytest.mark.parametrize("kind", ["graphml", "links", "edges"])
def test_graphs_are_read_as_osmnx_and_networkx_save_them(tmp_path, kind):
    path = tmp_path / ("town.graphml" if kind == "graphml" else "town.JSON")
    if kind == "graphml":
        networkx.write_graphml(osmnx_graph(), path)
    else:
        path.write_text(json.dumps(networkx.node_link_data(osmnx_graph(), edges=kind)))

    _, streets = run(tmp_path, path)

    # Half at 30 and half at 60 km/h is 40 km/h. A primary road is usually driven at 50.
    assert edges_of(streets) == {
        (0, 1): (1.3, 117),
        (1, 2): (0.9, 64.8),
        (2, 1): (0.9, 64.8),
        (2, 0): (1.5, 77),
    }
    assert ROAD_CLASSES[streets.edge_class[1]] == "primary"
    assert "OpenStreetMap" in streets.credit


def test_too_many_nodes_are_refused_before_a_graphs_edges_are_parsed(tmp_path, monkeypatch):
    path = tmp_path / "town.graphml"
    networkx.write_graphml(osmnx_graph(), path)
    monkeypatch.setattr(graphs, "MOST_NODES", 2)
    assert run(tmp_path, path)[0]["edges"] == 4
    monkeypatch.setattr(area, "MOST_NODES", 2)
    path.write_text(path.read_text().replace("</edge>", "", 1))

    with pytest.raises(DataError, match="has 3 nodes"):
        run(tmp_path, path)


def test_an_undirected_graph_is_driven_both_ways(tmp_path):
    networkx.write_graphml(osmnx_graph().to_undirected(), tmp_path / "town.graphml")

    report, _ = run(tmp_path, tmp_path / "town.graphml")

    assert report["edges"] == 6
    assert "undirected" in report["notes"][0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.graphml", "<graphml><graph", "cannot be read as GraphML"),
        ("a.json", '{"type": "Graph"}', "node-link JSON: 'nodes' is missing"),
        ("a.json", "[" * 100_000, "cannot be read as JSON"),
        ("a.json", '{"nodes": [], "links": []}', "without edges"),
        ("a.osm.pbf", "<html>", "cannot be read as an OpenStreetMap extract"),
        ("a.osm", '<osm version="0.6"></osm>', "no drivable street"),
        ("a.csv", EDGES, "--nodes FILE --edges FILE"),
    ],
    ids=lambda value: value[:20],
)
def test_a_file_that_is_not_a_network_is_named(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)

    with pytest.raises(DataError, match=cause):
        run(tmp_path, tmp_path / name)


def write_extract(path, ways):
    """Write ways before nodes, as Overpass may. Node 4 halves the side from 1 to 2."""
    text = "".join(
        f'<way id="{id_}">'
        + "".join(f'<nd ref="{ref}"/>' for ref in refs)
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in way_tags.items())
        + "</way>"
        for id_, (refs, way_tags) in enumerate(ways, 1)
    )
    for id_, point in (METRES | {4: (585_100, 4_506_500)}).items():
        text += '<node id="{}" lon="{:.7f}" lat="{:.7f}"/>'.format(
            id_, *TO_DEGREES.transform(*point)
        )
    path.write_text(f'<osm version="0.6">{text}</osm>')
    return path


@pytest.mark.parametrize("as_pbf", [False, True])
def test_an_extract_gives_its_drivable_ways_between_junctions(tmp_path, as_pbf):
    path = write_extract(
        tmp_path / "town.osm",
        [
            ([99, 1, 4, 2], {"highway": "primary", "maxspeed": "36", "maxspeed:backward": "18"}),
            ([3, 2], {"highway": "residential", "oneway": "-1", "maxspeed": "20 mph"}),
            ([3, 1], {"highway": "motorway"}),
            ([4, 3], {"highway": "footway"}),
            ([4, 3], {"highway": "residential", "access": "private"}),
            ([1, 2, 3, 1], {"building": "yes"}),
        ],
    )
    if as_pbf:
        with osmium.SimpleWriter(tmp_path / "town.osm.pbf") as writer:
            for item in osmium.FileProcessor(path):
                writer.add(item)
        path = tmp_path / "town.osm.pbf"

    report, streets = run(tmp_path, path)

    assert edges_of(streets) == {
        (0, 1): (1.2, 120),
        (1, 0): (1.2, 240),
        (1, 2): (0.9, round(3600 * 0.9 / (20 * MILE_KM), 1)),
        (2, 0): (1.5, 60),
    }
    assert report["way_rows"]["dropped"] == {"not a road for cars": 1, "closed to taxis": 1}
    assert report["node_rows"]["dropped"] == {"no location": 1, "only shapes a street": 1}
    assert "OpenStreetMap" in streets.credit


def test_a_ring_road_without_a_junction_keeps_its_corners(tmp_path):
    ring = [([1, 4, 2, 3, 1], {"highway": "tertiary", "junction": "roundabout"})]

    _, streets = run(tmp_path, write_extract(tmp_path / "RING.OSM", ring))

    assert edges_of(streets) == {(0, 1): (1.2, 108), (1, 2): (0.9, 81), (2, 0): (1.5, 135)}


@pytest.mark.parametrize(
    ("way", "is_open"),
    [
        ({"access": "destination"}, True),
        ({"access": "no", "motor_vehicle": "yes"}, True),
        ({"motor_vehicle": "no", "taxi": "designated"}, True),
        ({"motor_vehicle": "agricultural;forestry"}, False),
        ({"oneway": "reversible"}, False),
        ({"area": "yes"}, False),
    ],
)
def test_the_most_specific_access_tag_decides(way, is_open):
    assert (not tags.road_of(way).fault) == is_open


def test_speed_limits_are_read_as_mappers_write_them():
    texts = ("50", "50 km/h", "10\u00a0MPH", "30;60", "DE:zone30", "walk", "7,5", "none", "0", "")

    assert [tags.speed_limit_kmh(text) for text in texts] == pytest.approx(
        [50, 50, 10 * MILE_KM, 40, 30, 7, 7.5, np.nan, np.nan, np.nan], nan_ok=True
    )


@pytest.mark.parametrize("seed", range(10))
def test_thinning_keeps_every_time_between_the_nodes_that_remain(seed):
    random = np.random.RandomState(seed)
    node_km, rows = list(random.uniform(0, 2, (8, 2))), []
    ring = [(node, (node + 1) % 8) for node in range(8)]
    for start, end in ring + random.randint(8, size=(5, 2)).tolist():
        shape_km = np.linspace(node_km[start], node_km[end], 8)[1:-1]
        chain = [start, *range(len(node_km), len(node_km) + 6), end]
        node_km += list(shape_km + random.normal(0, MOST_BEND_KM / 2, shape_km.shape))
        steps = list(pairwise(chain))
        steps += [step[::-1] for step in steps if start % 2]
        rows += [(*step, 1, random.uniform(1, 9), 0, 0, True, -1) for step in steps]
    edges = np.array(sorted(rows), EDGE)

    joined = thin(edges, np.array(node_km))

    def times_s(edges):
        table = np.full((len(node_km),) * 2, np.inf)
        np.minimum.at(table, (edges["start"], edges["end"]), edges["time_s"])
        return dijkstra(table, indices=kept)[:, kept]

    kept = np.unique(joined["start"])
    assert len(kept) < len(node_km) / 2
    assert joined["km"].sum() == len(edges)
    assert times_s(joined) == pytest.approx(times_s(edges))
