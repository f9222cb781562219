"""The compact text says all that a plan depends on: the data can be read back from it."""

import json
import re

from openhail_rail import RailEpisode, load_pack, load_results
from openhail_rail.solutions import load_solutions

PACK = load_pack()
OPTIMAL = load_solutions(PACK.folder)
GREEDY = {attempt.task_id: attempt.plan for attempt in load_results()[1].attempts}
CALL = re.compile(r"\b([A-Z][A-Z0-9]*)([ *])(\d\d:\d\d(?:/\d\d:\d\d)?)(?: ([+-]\d+))?")


def started(task_id):
    episode = RailEpisode()
    episode.reset(task_id)
    return episode


def test_the_situations_text_holds_the_line_the_closures_the_sets_and_every_time():
    for task_id in OPTIMAL:
        result = started(task_id).call_tool("get_situation")
        data, text = result.data, result.text
        assert len(text) < len(json.dumps(data)) / 2
        assert data["description"] in text and f"window ends at {data['window_end']}" in text
        assert ", ".join(data["single_track"]) in text
        for point in data["points"]:
            assert f"{point['code']} {point['kind']} {point.get('tracks', '')}".strip() in text
        trains = {train["train"]: train for train in data["trains"]}
        blocks = text.removesuffix("\nChecks left: 10").split("\nSet ")[1:]
        for train_set, block in zip(data["sets"], blocks, strict=True):
            head, *runs = block.split("\n")
            assert head.startswith(train_set["set"])
            assert f"must_end_at {train_set['must_end_at']}" in head
            assert ("at {at}, ready {ready}".format(**train_set) in head) == bool(train_set["at"])
            if next_run := train_set["next_run"]:
                assert "next_run {train} at {departs}, {stops} stops".format(**next_run) in head
            for number, run in zip(train_set["runs"], runs, strict=True):
                train, (name, calls) = trains[number], run.split(": ")
                waiting = train["position"] == "not started"
                assert name == (number if waiting else f"{number} ({train['position']})")
                found = CALL.findall(calls)
                assert [(c[0], c[2]) for c in found] == list(train["timetable"].items())
                assert [c[0] for c in found if c[1] == " "] == train["stops"]


def read_run(line, timetable):
    """Apply a check's line to a train's timetable, as its reader must."""
    times, delays, delay_min = dict(timetable), {}, 0
    if ends := re.search(r"runs (\w+)-(\w+)", line):
        points = list(times)
        kept = points[points.index(ends[1]) : points.index(ends[2]) + 1]
        times = {point: times[point] for point in kept}
        times[ends[1]], times[ends[2]] = times[ends[1]][-5:], times[ends[2]][:5]
    for point, mark, time, change in CALL.findall(line):
        times[point], delay_min = time, int(change or delay_min)
        if mark == " " and delay_min:
            delays[point] = delay_min
    lost = re.search(r"loses ([^,]+)", line)
    cost = re.search(r"cost (\d+)", line)
    return times, delays, lost[1].split() if lost else [], int(cost[1]) if cost else 0


def test_a_checks_text_and_the_timetable_give_every_time_delay_cost_and_broken_rule():
    cancelled = 0
    for task in PACK.tasks("eval"):
        episode = started(task.task_id)
        timetables = episode.call_tool("get_situation").data["trains"]
        last = [{"train": task.problem.runs[-1].train, "cancel": True}]
        for plan in ([], last, GREEDY[task.task_id], OPTIMAL[task.task_id]):
            result = episode.call_tool("check_plan", {"plan": plan})
            data, lines = result.data, result.text.split("\n")
            verdict = "Legal" if data["legal"] else "Not legal"
            assert lines[0].startswith(f"{verdict}. Cost {data['cost']}:")
            assert re.findall(r"\d+", lines[0])[1:] == list(map(str, data["cost_parts"].values()))
            assert all(rule["message"] in lines for rule in data["broken_rules"])
            assert all(f"{t} cost {cost}" in lines[-2] for t, cost in data["handed_on"].items())
            for train, planned in zip(data["trains"], timetables, strict=True):
                line = next(
                    (each for each in lines if re.match(f"{train['train']} cost", each)), ""
                )
                if train["cancelled"]:
                    assert line == f"{train['train']} cost {train['cost']}: cancelled"
                    cancelled += 1
                    continue
                expected = train["times"], train["delay_min"], train["lost_stops"], train["cost"]
                assert read_run(line, planned["timetable"]) == expected
    assert cancelled
