"""Running, the rules, the cost and the grade, worked out by hand on the toy line."""

import math

import pytest

from openhail_rail import MalformedPlanError, grade_plan
from openhail_rail.floor import floor_cost
from openhail_rail.grading import check_plan
from openhail_rail.plan import plan_to_json
from openhail_rail.task import Call, Run
from openhail_rail.views import report_outcome
from tests.rail.helper import NOON, problem, run, task


def hold(train, **times):
    return {"train": train, "hold": times}


def broken(made, *plan):
    return [(rule.rule, *rule.trains) for rule in check_plan(made, list(plan)).broken]


def report(made, *plan):
    return report_outcome(check_plan(made, list(plan)))


def shuttle(**options):
    return problem([run("1", "AB", 0), run("2", "BA", 20), run("3", "AB", 40)], **options)


def test_a_hold_delays_every_later_stop_and_an_early_one_does_nothing():
    first = report(shuttle(), hold("1", A="11:50", M="12:07"))["trains"][0]
    assert first["times"] == {
        "A": "12:00",
        "H": "12:02",
        "M": "12:04/12:07",
        "D": "12:09",
        "J": "12:11",
        "B": "12:13",
    }
    assert first["delay_min"] == {"M": 3, "D": 3, "B": 3}


def test_a_late_set_delays_its_next_run_by_what_the_turning_time_needs():
    # It arrives at 12:17 and has turned by 12:22.
    outcome = report(shuttle(), hold("1", A="12:07"))
    assert outcome["trains"][1]["times"]["B"] == "12:22"
    assert outcome["cost"] == 5 * 7 + 5 * 2


def test_a_late_train_cuts_a_long_wait_to_a_minute():
    calls = [Call("A", 720, 720, True), Call("H", 722, 722, False), Call("M", 724, 730, True)]
    calls += [Call("D", 732, 732, False), Call("J", 734, 734, False), Call("B", 736, 736, True)]
    made = problem([Run(train="1", calls=calls)])
    assert report(made, hold("1", A="12:08"))["trains"][0]["delay_min"] == {"A": 8, "M": 3, "B": 3}


def test_lateness_handed_on_counts_at_each_stop_of_the_next_run():
    outcome = report(shuttle(until=30), hold("2", H="12:37"))
    # It reaches A at 12:39, so it is ready 4 minutes after train 3, with 5 stops, is due out.
    assert outcome["handed_on"] == {"3": 20}
    assert outcome["cost_parts"] == {"delay": 18, "lost_stop": 0, "handed_on": 20}


def test_a_short_turn_loses_the_stops_beyond_it():
    outcome = report(shuttle(), {"train": "1", "to": "M"}, {"train": "2", "from": "M"})
    assert [train["lost_stops"] for train in outcome["trains"]] == [["D", "B"], ["B", "D"], []]
    assert (outcome["legal"], outcome["cost"]) == (True, 120)


def test_stops_already_left_and_stations_passed_cost_nothing():
    made = problem([run("1", "AB", 0, passes="D")], now=3)
    assert report(made, hold("1", M="12:10"))["trains"][0]["delay_min"] == {"M": 6, "B": 6}


def test_a_set_goes_on_with_its_next_run_that_is_not_cancelled():
    pair = [{"train": train, "cancel": True} for train in "12"]
    assert report(shuttle(), *pair)["cost"] == 300
    assert broken(shuttle(), *pair) == []
    assert broken(shuttle(), pair[0]) == [("set_position", "2")]
    assert broken(shuttle(), {"train": "3", "cancel": True}) == [("set_end", "2", "3")]


def test_an_opposing_train_may_enter_single_track_in_the_minute_that_the_other_leaves():
    made = problem([run("1", "AB", 0)], [run("2", "BA", 10)])
    assert broken(made) == []
    assert broken(made, hold("1", D="12:07")) == [("single_track", "1", "2")]


def test_a_train_held_inside_a_section_still_occupies_it():
    made = problem([run("1", "AB", 0)], [run("2", "BA", 0)])
    assert broken(made, hold("1", H="12:04")) == []
    assert broken(made, hold("1", H="12:05")) == [("single_track", "1", "2")]


def test_trains_going_the_same_way_keep_three_minutes_apart():
    made = problem([run("1", "AB", 0)], [run("2", "AB", 3)])
    assert broken(made) == []
    assert broken(made, hold("1", D="12:07")) == [("headway", "1", "2")]


def test_a_train_may_be_overtaken_at_a_loop_but_not_at_a_halt():
    made = problem([run("1", "AB", 0)], [run("2", "AB", 3)])
    assert broken(made, hold("1", M="12:10")) == []
    assert broken(made, hold("1", D="12:12")) == [("station_tracks", "1", "2")]


def test_a_standing_set_takes_a_track_up_to_the_minute_that_it_leaves():
    turning = [run("1", "AM", 0), run("2", "MA", 16)]
    made = problem(turning, [run("3", "AB", 5)], [run("4", "AB", 8)])
    assert broken(made) == []
    assert broken(made, hold("3", M="12:12"), hold("4", M="12:15")) == [
        ("station_tracks", "1", "3", "4")
    ]
    assert broken(made, hold("3", M="12:11"), hold("4", M="12:14")) == []


def test_a_train_may_clear_a_closure_as_it_starts_or_enter_as_it_ends():
    made = problem([run("1", "AB", 0)], closures=[("closed", "MD", 6, 20)])
    assert broken(made) == broken(made, hold("1", M="12:20")) == []
    for time in ("12:05", "12:19"):
        assert broken(made, hold("1", M=time)) == [("closure", "1")]


def test_double_track_with_one_track_out_is_single_track_for_that_time():
    chains = [run("1", "AB", 0)], [run("2", "BA", 0)]
    # They are both between M and B from 12:04 to 12:06.
    assert broken(problem(*chains, closures=[("one_track", "MB", 6, 30)])) == []
    made = problem(*chains, closures=[("one_track", "MB", 5, 30)])
    assert broken(made) == [("single_track", "2", "1")]
    assert broken(made, hold("1", M="12:06")) == []


def test_no_train_may_be_more_than_two_hours_late():
    made = problem([run("1", "AB", 0)])
    assert broken(made, hold("1", A="14:00")) == []
    assert broken(made, hold("1", A="14:01")) == [("too_late", "1")]


@pytest.mark.parametrize("written", ["00:10", "24:10", "0:10", "00:10:00"])
def test_a_hold_may_lie_past_midnight(written):
    made = problem([run("1", "AB", 715)], now=710, until=800)
    assert check_plan(made, [hold("1", A=written)]).plan["1"].holds == {0: NOON + 730}


def test_the_floor_lets_each_run_wait_turn_or_be_cancelled_alone():
    def floor(end):
        return floor_cost(problem([run("1", "AB", 0)], closures=[("closed", "MD", 0, end)]))

    assert floor(14) == 3 * 10
    assert floor(60) == 2 * 30


def test_a_legal_plan_is_graded_by_its_gap():
    grade = grade_plan(task(shuttle(), optimum=10, floor=4), [hold("3", A="12:50")])
    quality = math.exp(-((50 - 10) / (10 - 4 + 100)) / 0.5)
    assert grade.reward == pytest.approx(0.2 + 0.8 * quality)
    assert grade.rubric == {"runs_clean": 1.0, "cost_quality": pytest.approx(quality)}


def test_an_illegal_plan_is_graded_by_its_clean_runs():
    made = problem([run("1", "AB", 0)], [run("2", "AB", 3)], [run("3", "AB", 30)])
    grade = grade_plan(task(made), [hold("1", A="12:01")])
    assert grade.reward == pytest.approx(0.2 / 3)
    assert grade.rubric == {"runs_clean": pytest.approx(1 / 3), "cost_quality": 0.0}


def test_plans_are_read_as_agents_write_them():
    loose = '[{"train": 1, "from": "A", "to": " middle", "hold": {"h": "12:09"}, "cancel": null}]'
    plan = check_plan(shuttle(), loose).plan
    assert plan_to_json(shuttle(), plan) == [{"train": "1", "to": "M", "hold": {"H": "12:09"}}]


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        ("2", 'the key "train"'),
        ({"train": "9"}, "no train '9'"),
        ({"train": ["2"]}, "no train"),
        ({"train": "3"}, "listed twice"),
        ({"train": "2", "delay": 3}, "unknown key 'delay'"),
        ({"train": "2", "cancel": "yes"}, "true or false"),
        ({"train": "2", "cancel": True, "to": "M"}, "takes no"),
        ({"train": "2", "to": "H"}, "turn only at A, M, B"),
        ({"train": "2", "to": 5}, "not one of the stations"),
        ({"train": "2", "from": "M", "to": "B"}, "must end beyond"),
        ({"train": "2", "hold": "12:30"}, "maps stations to times"),
        (hold("2", J="12:30"), "not one of the stations"),
        (hold("2", A="12:30"), "does not depart from A"),
        (hold("2", M="12:30:30"), "whole minutes"),
        (hold("2", M=5), "whole minutes"),
        (hold("2", M="12:30", m="12:31"), "twice"),
        ({"train": "1", "cancel": True}, "already left A"),
        ({"train": "1", "from": "M"}, "already left A"),
        ({"train": "1", "to": "M"}, "already left M"),
        (hold("1", M="12:30"), "already left M"),
    ],
)
def test_a_malformed_entry_is_named(entry, complaint):
    with pytest.raises(MalformedPlanError, match=rf"^Plan entry 2\b.*{complaint}"):
        check_plan(shuttle(now=5), [{"train": "3"}, entry])


@pytest.mark.parametrize(
    "plan", [None, {"train": "1"}, "[", "[" * 50_000, " " * 200_000], ids=range(5)
)
def test_what_is_not_a_list_is_refused_briefly(plan):
    with pytest.raises(MalformedPlanError) as refused:
        check_plan(shuttle(), plan)
    assert len(str(refused.value)) < 200
