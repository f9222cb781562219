"""Building packs from made-up files in the publishers' formats, and from the real ones."""

import csv
import gzip
import io
import json
import re
from datetime import date
from pathlib import Path

import pytest

from openhail_core.errors import DataError
from openhail_rail import load_course, load_pack, load_results
from openhail_rail.building.archive import recorded_times
from openhail_rail.building.disruptions import read_disruptions
from openhail_rail.building.geometry import derive_course
from openhail_rail.building.problems import RECOVERY_MIN, disrupted_problems, open_line_problem
from openhail_rail.building.services import read_archive, read_timetable
from openhail_rail.building.timetable import usual_timetables
from openhail_rail.grading import check_plan
from openhail_rail.line import load_line
from openhail_rail.stored import shipped
from tests.rail.helper import (
    DISRUPTIONS,
    archive_text,
    command,
    command_json,
    timetable_text,
    write,
)

LINE = load_line()
REAL = Path(__file__).parents[3] / "shared" / "rail"
needs_real_files = pytest.mark.skipif(not REAL.is_dir(), reason="the publishers' files are absent")


def build_words(folder, out="pack", timetable=None, disruptions=DISRUPTIONS):
    return [
        *("build", "--out", folder / out, "--eval-tasks", 1),
        *("--timetable", write(folder, "timetable.csv", timetable or timetable_text())),
        *("--disruptions", write(folder, "disruptions.csv", disruptions)),
    ]


def test_a_build_gives_a_task_for_each_place_and_says_what_it_left_out(tmp_path, capsys):
    report = command_json(capsys, *build_words(tmp_path))
    assert report["disruptions_left_out"] == {
        "another cause": 1,
        "no stretch between two stations": 1,
        "no end time": 1,
        "not on this line alone": 1,
        "the timetable has no saturday": 1,
    }
    assert report["tasks_left_out"] == {"changing nothing is legal": 1}
    assert report["tasks_proven"] == 3
    pack = load_pack(tmp_path / "pack")
    assert pack.task_ids("eval") == ["2-zh-gn-closed"]
    assert pack.task_ids("train") == ["1-lw-lwc-closed", "1-lwc-hdg-closed"]

    waiting = pack.task("1-lwc-hdg-closed")
    assert (waiting.problem.now_min, waiting.problem.window_end_min) == (495, 560)
    # Train 207 is due out of HDG at 08:32. Alone, it would end there and lose one stop. Its set is
    # needed at LW, so it waits 18 minutes, at two stops, and is 3 minutes late for train 109.
    assert (waiting.floor, waiting.optimum) == (30, 2 * 18 + 5 * 3)
    solved = command_json(capsys, "solve", waiting.task_id, "--pack", pack.folder)
    assert (solved["cost"], solved["optimal"]) == (waiting.optimum, True)
    assert {"train": "207", "hold": {"HDG": "08:50"}} in solved["plan"]

    stranded = pack.task("2-zh-gn-closed").problem
    assert stranded.closures[0].stranded_train == "108"
    assert stranded.by_train["108"].next_arrival_min == 8 * 60 + 42 + 30


def test_a_build_is_repeatable_with_or_without_its_cache(tmp_path, capsys):
    options = {"a": [], "b": ["--cache", tmp_path / "cache"], "c": ["--cache", tmp_path / "cache"]}
    for out, extra in options.items():
        command_json(capsys, *build_words(tmp_path, out), *extra)
    for name in ("pack.json.gz", "solutions.json.gz"):
        assert len({(tmp_path / out / name).read_bytes() for out in options}) == 1


def test_tasks_that_are_not_proven_are_left_out(tmp_path, capsys):
    status, _, errors = command(capsys, *build_words(tmp_path), "--max-effort", 0)
    assert status == 1
    assert "not proven within the effort limit (3)" in errors
    assert not (tmp_path / "pack").exists()


def test_a_timetable_that_does_not_fit_the_line_is_refused(tmp_path, capsys):
    late = timetable_text().replace(",2023-06-13 06:42:00", ",2023-06-13 06:58:00")
    _, _, errors = command(capsys, *build_words(tmp_path, timetable=late))
    assert re.search(r"weekday timetable breaks the rules.*108.*208.*J2-GN", errors)


def test_the_archive_gives_positions_and_the_dispatchers_plan(tmp_path, capsys):
    # 207 leaves ZH 4 minutes late, before the fault at 08:15; what follows is dispatching.
    delays = {(207, "ZH", "departure"): 4, (207, "BP", "arrival"): 6, (207, "BP", "departure"): 6}
    delays |= {(207, "HDG", "arrival"): 6, (109, "HDG", "departure"): 2}
    cancelled = [(207, "HDG", "departure"), (207, "LW", "arrival")]
    cancelled += [(109, "LW", "departure"), (109, "HDG", "arrival")]
    replaced = [(109, code, "departure") for code in ("HDG", "BP", "ZH")]
    replaced += [(109, code, "arrival") for code in ("BP", "ZH", "GN")]
    archive = tmp_path / "services-2023-06.csv.gz"
    text = archive_text("2023-06-14", delays, cancelled, replaced)
    archive.write_bytes(gzip.compress(text.encode()))
    command_json(capsys, *build_words(tmp_path), "--archive", archive)

    pack = load_pack(tmp_path / "pack")
    assert pack.task("2-zh-gn-closed").incident.positions == "timetable"
    task = pack.task("1-lwc-hdg-closed")
    assert task.incident.positions == "archive"
    late = task.problem.by_train["207"]
    assert (late.calls[len(late.passed)].point, late.next_arrival_min) == ("BP", 8 * 60 + 19 + 4)
    (results,) = load_results(tmp_path / "pack" / "results")
    attempt = next(a for a in results.attempts if a.task_id == task.task_id)
    assert attempt.plan == [
        {"train": "207", "to": "HDG", "hold": {"BP": "08:26"}},
        {"train": "109", "from": "HDG", "hold": {"HDG": "09:11"}},
    ]
    # Two stops 6 minutes late, two lost, and four stops 2 minutes late.
    assert (attempt.grade.legal, attempt.grade.cost) == (True, 12 + 60 + 8)
    assert 0.2 < attempt.reward < 1


def test_the_archive_serves_as_a_timetable(tmp_path):
    archive = write(tmp_path, "a.csv", archive_text("2023-06-13", {(108, "BP", "arrival"): 9}))
    assert timetables(archive) == timetables(write(tmp_path, "t.csv", timetable_text()))


def edited_archive(folder, edit):
    """`edit` turns each row of train 108 into any number of rows."""
    lines = archive_text("2023-06-14", {}).splitlines()
    rows = [row for line in lines for row in (edit(line) if ",108," in line else [line])]
    return write(folder, "archive.csv", "\n".join(rows))


def services_in(path):
    return read_archive(path, LINE)[date(2023, 6, 14)]


def test_a_service_keeps_its_stops_when_its_train_number_changes(tmp_path):
    def renumber(row):
        return [row.replace(",108,", ",508,") if re.search(",(ZH|GN),", row) else row]

    renumbered = services_in(edited_archive(tmp_path, renumber))

    assert renumbered == services_in(edited_archive(tmp_path, lambda row: [row]))


def test_two_services_may_share_a_train_number(tmp_path):
    def again_at_night(row):
        return [row, "7" + row.replace("T08:", "T22:").replace(",0,false,", ",9,false,")]

    def listed_twice(row):
        return [row, "7" + row]

    path = edited_archive(tmp_path, again_at_night)

    assert [services_in(path)[train][0].scheduled_min[1] for train in ("108", "108-2")] == [
        480,
        1320,
    ]
    usual = timetables(write(tmp_path, "t.csv", timetable_text()))
    assert recorded_times(usual["weekday"], services_in(path), 600)["108"][0] == (480, 480)
    assert timetables(edited_archive(tmp_path, listed_twice)) == usual


def test_a_split_train_or_a_repeated_stop_costs_only_that_service(tmp_path, capsys):
    lines = archive_text("2023-06-14", {}).splitlines()
    portion = [row.replace(",111,", ",511,") for row in lines if re.search(",111,.*,(ZH|GN),", row)]
    repeated = [row for row in lines if re.search(",112,.*,BP,", row)]
    later = [re.sub(r"T(\d\d):\d", r"T\1:5", row) for row in portion + repeated]
    archive = write(tmp_path, "archive.csv", "\n".join(lines + later))

    report = command_json(capsys, *build_words(tmp_path), "--archive", archive)

    assert report["services_left_out"] == {"the train is split": 1, "a stop is repeated": 1}
    assert len(services_in(archive)) == 12
    assert load_pack(tmp_path / "pack").task("1-lwc-hdg-closed").incident.positions == "archive"


@pytest.mark.parametrize("delay", ["1200", '"1,200"', "1.200", "1 200"])
def test_a_long_delay_may_have_a_thousands_separator(delay, tmp_path):
    text = archive_text("2023-06-14", {(108, "LW", "departure"): delay})

    assert services_in(write(tmp_path, "a.csv", text))["108"][0].departure.delay_min == 1200


@pytest.mark.parametrize("time", ["06:00 CEST", "06:00:00 UTC+2", "04:00:00 +0000 UTC", "4:00 AM"])
def test_a_time_may_name_its_zone(time, tmp_path):
    text = timetable_text().replace("04:00:00", time)

    assert (
        timetables(write(tmp_path, "t.csv", text))["weekday"].runs[0].calls[0].departure_min == 360
    )


def test_a_line_description_is_read_as_scenarios_are(tmp_path):
    text = shipped("groningen-leeuwarden.yaml").read_text(encoding="utf-8")
    for old, new in {"turn_min: 5": "Turn_min: 010", "km: 36.1": "km: 36,1", "GK": "NO"}.items():
        text = text.replace(old, new)

    line = load_line(write(tmp_path, "line.yaml", text))

    assert (line.turn_min, line.km("HDG"), line.km("NO")) == (10, 36.1, 61.9)


def test_tracks_may_have_their_facts_as_text(tmp_path):
    def track(is_open, latitude):
        facts = {"ID": f"t{latitude}", "Open line": is_open, "KM_FROM": "26,0", "KM_TO": "80,4"}
        parts = [[[5.8, latitude], [6.5, latitude]]]
        geometry = {"type": "MultiLineString", "coordinates": parts}
        return {"properties": facts | {"LENGTH_KM": "54,400"}, "geometry": geometry}

    course = derive_course(
        LINE,
        write(
            tmp_path, "t.json", json.dumps({"features": [track("TRUE", 53), track("false", 54)]})
        ),
        write(
            tmp_path,
            "c.csv",
            "SPOORTAK_IDENTIFICATIE;DOORSNIJDINGSYSTEEM;SPOORTAK_LRS_VAN;SPOORTAK_LRS_TOT\n"
            "t53;Overweg;1,400;1,400",
        ),
        write(tmp_path, "s.csv", "code,geo_lat,geo_lng\nLW,53,5.8\nGN,53,6.5"),
    )

    assert {latitude for _, _, latitude in course.points} == {53}
    assert course.level_crossings_km == (27.4,)


def timetables(path):
    return usual_timetables(read_timetable(path, LINE), LINE)


def test_the_commonest_day_stands_for_its_day_type(tmp_path):
    lines = timetable_text(["2023-06-12", "2023-06-13", "2023-06-14"]).splitlines()
    holiday = [line for line in lines if not line.startswith("108,2023-06-12")]
    assert len(timetables(write(tmp_path, "t.csv", "\n".join(holiday)))["weekday"].runs) == 14


def resaved(text, delimiter):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows(csv.reader(io.StringIO(text)))
    return saved.getvalue()


def dates(pattern):
    return lambda text: re.sub(r"(\d{4})-(\d\d)-(\d\d)", pattern, text)


SPELLINGS = {
    "semicolons": lambda text: "\ufeff" + resaved(text, ";"),
    "tabs": lambda text: resaved(text, "\t"),
    "title and empty rows": lambda text: "Export, June\n\n" + text.replace("\n", "\n,,,\n"),
    "upper case": str.upper,
    "lower case": str.lower,
    "day first": dates(r"\3-\2-\1"),
    "month first": dates(r"\2/\3/\1"),
    "year first with slashes": dates(r"\1/\2/\3"),
    "serial dates": lambda text: text.replace(",2023-06-13,", ",45090,").replace(
        "2023-06-16 12:00:00", "45093.5"
    ),
    "no seconds": lambda text: re.sub(r"(\d\d:\d\d):\d\d", r"\1", text),
    "rows reversed": lambda text: "\n".join(text.split("\n")[:1] + text.split("\n")[:0:-1]),
}


@pytest.mark.parametrize("respell", SPELLINGS.values(), ids=SPELLINGS)
def test_files_saved_another_way_read_the_same(tmp_path, respell):
    readers = {timetable_text(): timetables, DISRUPTIONS: lambda p: read_disruptions(p, LINE)}
    for text, read in readers.items():
        assert read(write(tmp_path, "b.csv", respell(text))) == read(write(tmp_path, "a.csv", text))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (dates(r"\3/\2/\1")(timetable_text(["2023-06-05"])), "line 2.*day or the month first"),
        (timetable_text().replace("2023-06-13 04:00:00", "04:00"), "line 2: departure is '04:00'"),
        (timetable_text().replace("train_number", "number"), "columns train_number"),
        (timetable_text().replace(",106,", ",IC 1,"), "line 2: train is 'IC 1'"),
        (timetable_text().replace(",Name,", ",Name,too,"), "9 values under 8 headings"),
        (timetable_text().replace(",GN,", ",GK,"), "start or end at GK"),
        ("", "no header row"),
    ],
    ids=range(7),
)
def test_a_doubtful_file_gets_a_message_naming_the_cause(tmp_path, text, complaint):
    with pytest.raises(DataError, match=complaint):
        timetables(write(tmp_path, "t.csv", text))


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("format: 1", "format: 2", "format 2"),
        ("km: 36.1", "km: 20", "rising km"),
        ("halt, tracks: 1", "halt, tracks: 2", "halt LWC needs 1 track"),
        ("[J1, ZH]", "[J9, ZH]", "J9"),
        ("turn_min", "turning_min", "turn_min"),
    ],
)
def test_a_faulty_line_description_is_refused(tmp_path, old, new, complaint):
    text = shipped("groningen-leeuwarden.yaml").read_text(encoding="utf-8").replace(old, new)
    with pytest.raises(DataError, match=complaint):
        load_line(write(tmp_path, "line.yaml", text))


@needs_real_files
def test_the_real_timetable_is_legal_and_gives_the_shipped_problems():
    days = timetables(REAL / "train_services_2023-05-15_21_gn-lw.csv")
    assert {kind: len(day.runs) for kind, day in days.items()} == {
        "weekday": 138,
        "saturday": 98,
        "sunday": 70,
    }
    for day in days.values():
        outcome = check_plan(open_line_problem(LINE, day, 0, 2000), [])
        assert (outcome.broken, outcome.cost) == ([], 0)
    disruptions, _ = read_disruptions(REAL / "disruptions-2011-2024_gn-lw.csv", LINE)
    by_id = {disruption.incident.record_id: disruption for disruption in disruptions}
    for task in load_pack().tasks("eval"):
        cause = by_id[task.incident.record_id]
        day = days[cause.incident.day_type]
        base = open_line_problem(LINE, day, cause.start_min, cause.end_min + RECOVERY_MIN)
        assert task.problem.model_dump() in [
            p.model_dump() for p in disrupted_problems(base, cause)
        ]


@needs_real_files
def test_the_shipped_course_comes_from_the_real_files():
    names = "prorail_v17_tracks.geojson", "prorail_v17_crossings_bridges.csv"
    paths = [REAL / name for name in (*names, "stations-2023-09_gn-lw.csv")]
    assert derive_course(LINE, *paths) == load_course()
