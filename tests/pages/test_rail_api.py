"""The rail pages' JSON, and the reading of a user's surroundings."""

import json
import re
import shutil

import pytest

from openhail_core.errors import DataError
from openhail_rail import load_pack, load_results
from openhail_rail.pack import write_pack
from openhail_server.pages.surroundings import load_surroundings
from tests.servers import Server, shared_server

RING = [[6.5, 53.2], [6.6, 53.2], [6.6, 53.3], [6.5, 53.2]]


def feature(properties, kind="Polygon", coordinates=(RING,)):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def read(tmp_path, *features, encoding="utf-8"):
    path = tmp_path / "around.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding)
    return load_surroundings(path)


def test_a_stored_plan_replays_to_its_stored_grade():
    http = shared_server().http
    for results in load_results():
        attempt = results.attempts[-1]
        query = {"task": attempt.task_id, "entrant": results.entrant}
        replay = http.get("/api/rail/replay", params=query).json()
        assert replay["grade"] == attempt.grade.model_dump()
    assert http.get("/api/rail/replay", params=query | {"entrant": "nobody"}).status_code == 404


def test_a_users_pack_is_served_with_its_own_results_alone(tmp_path):
    shipped = load_pack()
    task = shipped.tasks("eval")[0]
    write_pack(tmp_path, shipped.line, {"train": [task]})
    with Server(rail_pack=tmp_path) as server:
        http = server.http
        assert http.post("/reset").json()["metadata"]["task_id"] == task.task_id
        assert http.get("/api/rail/leaderboard").json() == []
        assert http.get("/api/rail/course").json()["level_crossings_km"]
        shutil.copytree(shipped.folder / "results", tmp_path / "results")
        assert "greedy" in http.get("/api/rail/tasks").json()["tasks"][0]["entrants"]
        assert http.get("/api/rail/leaderboard").json() == []
        greedy = (shipped.folder / "results" / "greedy.eval.json").read_text()
        others = {
            "empty.json": "",
            "list.json": "[1]",
            "nan.json": re.sub(r'"mean_reward":[\d.]+', '"mean_reward":NaN', greedy),
            "newer.json": '{"format": 3}',
            "pack.json": '{"format": 1}',
            "surrogate.json": greedy.replace("Turns", "\\ud83d"),
        }
        for name, content in others.items():
            (tmp_path / "results" / name).write_text(content)
        apart = http.get("/api/rail/set-apart")
        assert [each["file"] for each in apart.json()["skipped"]] == list(others)
        assert [run["reason"] for run in apart.json()["runs"]] == [
            "Played on another pack of tasks."
        ] * 3
        assert str(tmp_path) not in apart.text


def test_buildings_and_water_are_told_by_their_properties(tmp_path):
    found = read(
        tmp_path,
        feature({"Building": "yes", "height": "12,5 m"}),
        feature({"building": "house", "building:levels": 2}, "MultiPolygon", [[RING], [RING]]),
        feature({"kind": "building", "height": None}, coordinates=[[[*at, 9] for at in RING]]),
        feature({"natural": "Water", "building": None}),
        feature({"waterway": "canal"}, "LineString", RING),
        feature({"building": "no", "highway": "primary"}),
        {"type": "Feature", "properties": None, "geometry": None},
        encoding="utf-8-sig",
    )
    assert found["buildings"] == [{"rings": [RING], "height_m": h} for h in (12.5, 6, 6, 7)]
    assert (found["water"], found["waterways"]) == ([{"rings": [RING]}], [RING])


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        (feature({"building": "yes"}, coordinates=[[[233e3, 581e3]] * 4]), "EPSG:4326"),
        (feature({"building": "yes"}, coordinates=RING), "feature 1 is malformed"),
        (feature({"highway": "primary"}), "no feature has a property"),
        ("text", "feature 1 is malformed"),
    ],
)
def test_surroundings_that_cannot_be_drawn_are_refused_with_the_cause(tmp_path, wrong, words):
    with pytest.raises(DataError, match=words):
        read(tmp_path, wrong)
