"""What a scenario costs to refuse, or to draw from, grows no faster than the job needs."""

import pytest
import xxhash
from pydantic import ValidationError

from openhail_core import Scenario, ScenarioError, load_scenario
from openhail_core.sampling import pattern, requests


def lists_in(schema):
    if isinstance(schema, dict):
        if schema.get("type") == "list" or "variadic_item_index" in schema:
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from lists_in(part)


def test_every_list_in_a_scenario_stops_at_its_first_bad_value():
    lists = list(lists_in(Scenario.__pydantic_core_schema__))
    assert len(lists) >= 12
    assert [each for each in lists if not each.get("fail_fast")] == []


def test_a_long_list_in_metres_builds_one_error_a_column():
    metres = [[585_000.0, 4.0]] * 20_000
    keys = {"demand": {"requests": {"time_s": [0], "origin_km": metres, "destination_km": metres}}}
    with pytest.raises(ValidationError) as refusal:
        Scenario.model_validate(keys)
    assert refusal.value.error_count() == 2
    with pytest.raises(ScenarioError, match=r"origin_km\[0\]\[0\] is 585000.0"):
        load_scenario(keys)


def test_surges_give_the_requests_that_the_first_release_drew():
    surges = [
        {"start_s": 50_100.5, "end_s": 800_000, "zones": [161, 230], "factor": 30},
        {"start_s": 90_100, "end_s": 90_400, "zones": [161, 162, 237], "factor": 900},
    ]
    keys = {"demand": {"requests_per_day": 100, "surges": surges}, "horizon": {"end_s": 864_000}}
    drawn = requests.draw_requests(load_scenario(keys), 3)
    columns = drawn["time_s"].round(3).tobytes() + drawn["origin_x_km"].round(6).tobytes()
    assert (len(drawn), xxhash.xxh3_64_hexdigest(columns)) == (2865, "3f24090cd3604314")


def test_surges_build_tables_only_for_the_quarter_hours_that_they_draw_from(monkeypatch):
    year_s = 366 * 86_400
    idle = {"start_s": 0, "end_s": year_s, "zones": [161], "factor": 1.1}
    busy = {"start_s": 0, "end_s": 86_400, "zones": [161], "factor": 6}
    demand = {"requests_per_day": 10, "surges": [idle] * 50 + [busy]}
    scenario = load_scenario({"demand": demand, "horizon": {"end_s": year_s}})
    requests.draw_requests(load_scenario({"horizon": {"end_s": 7 * 86_400}}), 1)  # the usual tables
    quarters, pattern_of = [], pattern.pattern_of

    def counted(city, rows, quarter, weight):
        quarters.extend(set(quarter))
        return pattern_of(city, rows, quarter, weight)

    monkeypatch.setattr(pattern, "pattern_of", counted)
    extra = len(requests.draw_requests(scenario, 1)) - 3660
    assert 1 <= len(quarters) <= extra <= 4
