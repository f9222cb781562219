"""The files that editors, Overpass, GIS programs and other simulators save."""

import gzip
import json

import networkx
import numpy as np
import osmium
import pyogrio
import pytest
import shapely

from openhail_core.errors import DataError
from openhail_core.importing.streets.places import snap
from tests.importing.helper import MILE_KM, openhail
from tests.importing.test_street_rules import DEGREES
from tests.importing.test_streets import (
    METRES,
    TOWN,
    edges_of,
    run,
    run_tables,
    write_extract,
)

# One way from 1 to 2 and from 3 to 1, and both ways between 2 and 3, all at 36 km/h.
EXPECTED = {(1, 2): (1.2, 120), (2, 3): (0.9, 90), (3, 2): (0.9, 90), (3, 1): (1.5, 150)}
STREETS = [(1, 2, "yes"), (2, 3, "no"), (3, 1, "yes")]


def named_edges(streets):
    """Like `edges_of`, by the ids of `METRES`."""
    name = {snap(streets, np.array(point) / 1000)[1]: id_ for id_, point in METRES.items()}
    return {(name[a], name[b]): (round(km, 3), s) for (a, b), (km, s) in edges_of(streets).items()}


def read(path, content=None, **options):
    if content is not None:
        path.write_bytes(
            gzip.compress(content.encode()) if path.suffix == ".gz" else content.encode()
        )
    return named_edges(run(path.parent, path, **options)[1])


def way_tags(oneway):
    return {"highway": "residential", "maxspeed": "36", "oneway": oneway}


@pytest.mark.parametrize("with_ids", [True, False])
@pytest.mark.parametrize("name", ["export.osm", "export.xml.gz", "export.json"])
def test_overpass_may_put_the_positions_in_the_ways(tmp_path, name, with_ids):
    ways = [
        {"type": "way", "id": a, "tags": way_tags(oneway)}
        | {"geometry": [dict(zip(("lon", "lat"), DEGREES[n], strict=True)) for n in (a, b)]}
        | ({"nodes": [a, b]} if with_ids else {})
        for a, b, oneway in STREETS
    ]
    text = '<note>From OpenStreetMap</note><meta osm_base="2024"/>'
    for way, (*ends, _) in zip(ways, STREETS, strict=True):
        text += f'<way id="{way["id"]}"><bounds minlat="0" minlon="0" maxlat="1" maxlon="1"/>'
        for node in ends:
            ref = f'ref="{node}"' * with_ids
            text += '<nd {} lon="{}" lat="{}"/>'.format(ref, *DEGREES[node])
        text += "".join(f'<tag k="{k}" v="{v}"/>' for k, v in way["tags"].items()) + "</way>"
    text += '<relation id="1"><member type="way" ref="1"><nd lat="1" lon="1"/></member></relation>'
    content = json.dumps({"elements": ways}) if name.endswith("json") else f"<osm>{text}</osm>"

    assert read(tmp_path / name, content) == EXPECTED


def test_an_editors_new_nodes_are_found_in_a_pbf_file(tmp_path):
    with osmium.SimpleWriter(tmp_path / "edited.osm.pbf") as writer:
        for id_, point in DEGREES.items():
            writer.add_node(osmium.osm.mutable.Node(id=-id_, location=point))
        for a, b, oneway in STREETS:
            writer.add_way(osmium.osm.mutable.Way(id=-a, nodes=[-a, -b], tags=way_tags(oneway)))

    assert read(tmp_path / "edited.osm.pbf") == EXPECTED


def test_a_way_that_is_no_longer_visible_is_left_out(tmp_path):
    ways = [([1, 2], way_tags("no")), ([2, 3], way_tags("no"))]
    text = write_extract(tmp_path / "old.osm", ways).read_text()

    found = read(tmp_path / "old.osm", text.replace('<way id="1"', '<way id="1" visible="false"'))

    assert set(found) == {(2, 3), (3, 2)}


def test_graphmls_defaults_hold_where_an_edge_says_nothing(tmp_path):
    text = '<key id="x" for="node" attr.name="x"/><key id="y" for="node" attr.name="y"/>'
    text += '<key id="s" for="edge" attr.name="maxspeed"><default>36</default></key>'
    text += '<key id="h" for="all" attr.name="highway"><default>residential</default></key>'
    text += '<graph edgedefault="undirected">'
    for id_, (x, y) in DEGREES.items():
        text += f'<node id="{id_}"><data key="x">{x}</data><data key="y">{y}</data></node>'
    text += '<edge source="1" target="2" directed="true"/><edge source="2" target="3"/>'
    text += '<edge source="3" target="1" directed="true"/>'
    text += '<edge source="1" target="3"><data key="h">steps</data></edge></graph>'

    assert read(tmp_path / "town.graphml", f"<graphml>{text}</graphml>") == EXPECTED


def test_osmnxs_undirected_graph_keeps_its_one_way_streets(tmp_path):
    graph = networkx.MultiGraph()
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in DEGREES.items())
    graph.add_edges_from((a, b, way_tags(one) | {"from": a, "to": b}) for a, b, one in STREETS)
    networkx.write_graphml(graph, tmp_path / "town.graphml")

    assert read(tmp_path / "town.graphml") == EXPECTED


@pytest.mark.parametrize("with_nodes", [True, False])
def test_osmnxs_lines_give_the_direction_that_u_and_v_have_lost(tmp_path, with_nodes):
    edges = "u,v,osmid,oneway,maxspeed,geometry\n"
    for a, b, oneway in STREETS:
        line = shapely.LineString([DEGREES[a], DEGREES[b]])
        edges += f'{min(a, b)},{max(a, b)},7,{oneway},36,"{line}"\n'

    _, streets = run_tables(tmp_path, edges=edges)
    if not with_nodes:
        _, streets = run(tmp_path, edges=tmp_path / "edges.csv")

    assert named_edges(streets) == EXPECTED


def write_layer(path, lines, fields, crs="EPSG:32618", **options):
    shapes = [shapely.LineString([METRES.get(point, point) for point in line]) for line in lines]
    columns = [
        np.array(values, object if isinstance(values[0], str) else None)
        for values in fields.values()
    ]
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        columns,
        [*fields],
        crs=crs,
        geometry_type="LineString",
        **options,
    )
    return path


def test_osmnxs_geopackage_is_read_from_its_layer_of_edges(tmp_path):
    fields = {
        "u": [1, 2, 1],
        "v": [2, 3, 3],
        "from": [1, 2, 3],
        "to": [2, 3, 1],
        "osmid": ["7"] * 3,
    }
    fields |= {"oneway": [True, False, True], "travel_time": [120.0, 90, 150]}
    path = write_layer(tmp_path / "town.gpkg", [(1, 3)], {"name": ["River"]}, layer="rivers")
    write_layer(path, [(1, 2), (2, 3), (3, 1)], fields, layer="edges")

    assert read(path) == EXPECTED
    assert "OpenStreetMap" in run(tmp_path, path)[0]["credit"]
    assert set(read(path, layer="rivers")) == {(1, 3), (3, 1)}
    with pytest.raises(DataError, match=r"--layer .*: rivers, edges"):
        read(path, layer="roads")


def test_osmnxs_geojson_may_hold_lists(tmp_path):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "LineString", "coordinates": [DEGREES[a], DEGREES[b]]},
        }
        | {"properties": way_tags(oneway) | {"reversed": False}}
        for a, b, oneway in [*STREETS, (2, 1, "yes")]
    ]
    features[1]["properties"] |= {"reversed": [False, True], "maxspeed": ["24", "72"]}
    features[3]["properties"] |= {"highway": ["residential", "steps"]}
    content = json.dumps({"type": "FeatureCollection", "features": features})

    assert read(tmp_path / "edges.geojson", content) == EXPECTED


def test_geofabriks_shapefile_has_its_own_letters_for_directions(tmp_path):
    fields = {
        "fclass": ["primary"] * 3 + ["track_grade1"],
        "oneway": [*"FBTB"],
        "maxspeed": [36] * 4,
    }
    lines = [(1, 2), (2, 3), (1, 3), (1, 3)]

    assert read(write_layer(tmp_path / "roads.shp", lines, fields)) == EXPECTED
    (tmp_path / "roads.prj").unlink()
    with pytest.raises(DataError, match=r"\.prj .*--crs"):
        read(tmp_path / "roads.shp")
    assert read(tmp_path / "roads.shp", crs="EPSG:32618") == EXPECTED
    with pytest.raises(DataError, match="misses the city"):
        read(tmp_path / "roads.shp", crs="EPSG:32632")


def test_an_extract_that_qgis_saved_keeps_its_tags_and_loses_its_rivers(tmp_path):
    tags = [f'"maxspeed"=>"36","oneway"=>"{oneway}"' for *_, oneway in STREETS]
    fields = {"highway": ["primary"] * 3 + [""], "other_tags": [*tags, ""]}
    lines = [(1, 2), (2, 3), (3, 1), (2, 1)]

    assert read(write_layer(tmp_path / "lines.gpkg", lines, fields)) == EXPECTED


def test_a_drawn_line_meets_the_one_that_it_ends_on_and_passes_over_one_that_it_crosses(tmp_path):
    stem = ((585_100, 4_506_500.4), (585_100, 4_506_900))
    bridge = ((585_300, 4_506_400), (585_300, 4_506_600))
    path = write_layer(tmp_path / "drawn.gpkg", [(1, 2), stem, bridge], {"time_s": [60.0, 40, 20]})

    report, streets = run(tmp_path, path)

    assert sorted(edges_of(streets).values()) == [(0.3996, 40)] * 2 + [(0.6, 30)] * 4
    assert report["node_rows"]["dropped"] == {"not in the largest connected part": 2}


def write_gmns(folder, unit_km, speed, config):
    folder.mkdir()
    nodes = "".join(f"{id_},{x},{y}\n" for id_, (x, y) in (METRES if config else DEGREES).items())
    (folder / "node.csv").write_text("node_id,x_coord,y_coord\n" + nodes)
    links = "link_id,from_node_id,to_node_id,directed,length,free_speed,allowed_uses\n"
    for a, b, oneway in STREETS:
        links += f"{a},{a},{b},{int(oneway == 'yes')},{EXPECTED[a, b][0] / unit_km},{speed},ALL\n"
    (folder / "link.csv").write_text(links + f'4,1,3,1,{1.5 / unit_km},5,"WALK, BIKE"\n')
    if config:
        (folder / "config.csv").write_text(f"dataset_name,long_length,speed,crs\nTown,{config}\n")
    return folder


@pytest.mark.parametrize(
    ("unit_km", "speed", "config"),
    [
        (MILE_KM, 36 / MILE_KM, "mile,mph,32618"),
        (1, 10, "km,m/s,EPSG:32618"),
        (1, 36, None),
        (MILE_KM, 36 / MILE_KM, None),
        (MILE_KM / 5280, 36 / MILE_KM, None),
    ],
)
def test_gmns_is_read_in_its_own_units(tmp_path, unit_km, speed, config):
    report, streets = run(tmp_path, write_gmns(tmp_path / "gmns", unit_km, speed, config))

    assert named_edges(streets) == EXPECTED
    assert any("No config.csv" in note for note in report["notes"]) == (config is None)


def test_a_unit_that_gmns_misnames_is_refused(tmp_path):
    with pytest.raises(DataError, match="long_length as 'furlong'"):
        run(tmp_path, write_gmns(tmp_path / "a", 1, 36, "furlong,kph,32618"))
    with pytest.raises(DataError, match="Check the unit"):
        run(tmp_path, write_gmns(tmp_path / "b", 0.001, 36, "mile,kph,32618"))


def test_lengths_in_feet_are_not_taken_for_metres(tmp_path):
    edges = "from,to,length\n" + "1,2,3937\n2,1,3937\n" * 11

    with pytest.raises(DataError, match=r"3\.28 times .*length_ft"):
        run_tables(tmp_path, edges=edges)
    assert (
        edges_of(run_tables(tmp_path, edges=edges, columns={"length_ft": "length"})[1])[0, 1][0]
        == 1.2
    )


def test_matsims_network_is_read_with_its_modes_and_its_crs(tmp_path):
    name = "coordinateReferenceSystem"
    crs = f"<attributes><attribute name={name!r}>EPSG:32618</attribute></attributes>"
    text = '<!DOCTYPE network SYSTEM "network_v2.dtd">' + f"<network>{crs}<nodes>"
    text += "".join(f'<node id="{id_}" x="{x}" y="{y}"/>' for id_, (x, y) in METRES.items())
    text += "</nodes><links>"
    for (a, b), (km, _) in EXPECTED.items():
        text += f'<link from="{a}" to="{b}" length="{1000 * km}" freespeed="10" modes="bus,car"/>'
    text += (
        '<link from="2" to="1" length="1200" freespeed="Infinity" modes="pt"/></links></network>'
    )

    assert read(tmp_path / "network.xml.gz", text) == EXPECTED
    with pytest.raises(DataError, match="--crs"):
        read(tmp_path / "network.xml", text.replace(crs, ""))
    done = openhail(
        tmp_path, f"openhail import-streets network.xml --crs EPSG:32618 --city {TOWN} --out b"
    )
    assert "Riders board at 36 of 36 nodes, of which 33 were added" in done.stdout, done.stderr


def test_sumos_network_is_read_with_its_offset_and_its_lanes_permissions(tmp_path):
    text = '<net><location netOffset="-584000,-4506000" projParameter="+proj=utm +zone=18"/>'
    text += '<edge id=":1_0" function="internal"><lane speed="5"/></edge>'
    for a, b in EXPECTED:
        text += f'<edge from="{a}" to="{b}" type="highway.primary">'
        text += '<lane speed="2" allow="pedestrian"/>'
        text += '<lane speed="10" disallow="tram rail"/></edge>'
    text += '<edge from="2" to="1"><lane speed="10" allow="bus bicycle"/></edge>'
    for id_, (x, y) in METRES.items():
        text += f'<junction id="{id_}" type="priority" x="{x - 584_000}" y="{y - 4_506_000}"/>'

    assert read(tmp_path / "town.net.xml", text + "</net>") == EXPECTED
    with pytest.raises(DataError, match="where on Earth"):
        read(tmp_path / "town.net.xml", text.replace("+proj=utm +zone=18", "!"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("town.edg.xml", "<edges/>", "holds <edges>.*netconvert"),
        ("town.xml", "<network><nodes><node id='1'/>", "MATSim network: 'x' is missing"),
        ("town.osm", "<osm><node id='1' lat='a' lon='b'/></osm>", "as an OpenStreetMap extract"),
        ("town.gpkg", "nothing", "cannot be read as a map of roads"),
        ("town.json", '{"type": "FeatureCollection", "features": []}', "holds no lines"),
        ("town.xlsx", "PK\x03\x04", "soffice --headless --convert-to csv"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(DataError, match=cause):
        read(tmp_path / name, content)
