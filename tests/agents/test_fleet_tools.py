"""The ride-hailing tools."""

import json

import jsonschema
import pytest

from tests.agents.helpers import FLEET, MORNING, Episode, local_reward, rows

# Three idle vehicles on a line, one of them nearly empty. Only location 0 has a post.
STREET = {
    "horizon": {"end_s": 3600},
    "demand": {
        "requests": {
            "time_s": [1000, 1100],
            "origin_km": [[0, 0], [40, 0]],
            "destination_km": [[0.5, 0], [0, 0]],
        }
    },
    "fleet": {
        "vehicles": 3,
        "battery_kwh": 20,
        "start": {"position_km": [[0, 0], [2, 0], [0, 0]], "energy_kwh": [10, 20, 0.2]},
    },
    "infrastructure": {"position_km": [[0, 0], [2, 0]], "posts": [1, 0]},
}


@pytest.fixture
def street(server):
    episode = Episode(server, FLEET, scenario=STREET)
    yield episode
    episode.close()


def activities(episode):
    return {row["vehicle"]: row["activity"] for row in rows(episode.data("list_vehicles"))}


def test_the_situation_counts_vehicles_and_recent_requests_by_location(street):
    first = street.data("get_situation")
    assert (first["clock"], first["minutes_left"], first["fleet"]["idle"]) == ("03:00", 60, 3)
    assert [(row["posts"], row["idle"]) for row in rows(first["locations"])] == [(1, 2), (0, 1)]
    assert first["lowest_on_charge"]["rows"][0] == [2, "idle", 1, 0]
    later = street.data("advance", epochs=2)
    assert (later["clock"], later["requests_served"], later["requests_lost"]) == ("03:30", 1, 1)
    assert [(row["requests"], row["lost"]) for row in rows(later["locations"])] == [(1, 0), (1, 1)]


def test_vehicles_are_listed_by_place_and_emptiest_first(street):
    listed = street.data("list_vehicles", location=0, activity="idle", limit=1, offset=1)
    assert (listed["rows"], listed["not_shown"]) == ([[0, "idle", 50, 0]], 1)


def test_an_order_by_count_charges_the_emptiest(street):
    street.data("give_orders", orders=[{"count": 1, "to": 0, "charge": True}])
    street.data("advance")
    assert activities(street) == {0: "idle", 1: "idle", 2: "charging"}


def test_impossible_orders_are_refused_and_the_others_stand(street):
    orders = [{"vehicles": [0, 2], "to": 1}, {"vehicles": [1], "to": 1, "charge": True}]
    answer = street.data("give_orders", orders=orders)
    assert answer["sent_by_each_order"] == [1, 0]
    assert "[2] lack the energy" in answer["refused"][0] and "no post" in answer["refused"][1]
    assert street.step("advance")["reward"] == pytest.approx(-2 * 0.53)


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({"vehicles": [3], "to": 0}, "orders.1.vehicles has 3"),
        ({"vehicles": [0], "to": 2}, "orders.1.to is 2"),
        ({"to": 0}, "either vehicles or count"),
        ({"vehicle": 0, "to": 0}, "orders.1.vehicle"),
    ],
)
def test_a_malformed_order_is_named_and_none_is_given(street, order, words):
    error = street.error("give_orders", orders=[{"vehicles": [0], "to": 1}, order])
    assert error["error_type"] == "invalid_args" and words in error["message"]
    assert street.step("advance")["reward"] == 0


def test_the_episode_ends_with_its_summary(server):
    episode = Episode(server, FLEET, scenario=MORNING, seed=1)
    last = episode.step("advance", epochs=1000)
    assert last["done"] and last["reward"] == pytest.approx(local_reward(MORNING, 1, {}))
    assert last["metadata"]["summary"]["reward"] == pytest.approx(last["reward"])
    assert episode.error("advance")["error_type"] == "execution_error"


def test_a_scenario_without_a_clock_advances_by_quarter_hours(server):
    episode = Episode(server, FLEET, scenario=STREET | {"decisions": {"clock_s": None}})
    assert episode.data("advance")["clock"] == "03:15"


def test_a_reset_can_change_the_scenario_and_a_refused_one_changes_nothing(server, street):
    street.data("give_orders", orders=[{"vehicles": [0], "to": 1}])
    for scenario in ("nowhere", {"extends": "manhattan-100", "fleet": {"vehicles": 10**7}}):
        again = {"episode_id": street.id, "scenario": scenario}
        assert server.http.post(f"{FLEET}/reset", json=again).status_code == 422
    assert street.step("advance")["reward"] == pytest.approx(-2 * 0.53)
    Episode(server, FLEET, episode_id=street.id, scenario=MORNING)
    assert street.data("get_situation")["fleet"]["idle"] == 100


def test_the_situation_stays_short_for_a_large_fleet(server):
    episode = Episode(server, FLEET, scenario="manhattan-2000", seed=1)
    assert len(json.dumps(episode.data("advance", epochs=20))) < 3000
    episode.close()


@pytest.mark.parametrize("base", ["", FLEET])
def test_each_tools_example_fits_its_schema_and_works(server, base):
    listed = server.http.post(f"{base}/step", json={"action": {"type": "list_tools"}})
    episode = Episode(server, base)
    for tool in listed.json()["observation"]["tools"]:
        [example] = tool["input_schema"]["examples"]
        jsonschema.validate(example, tool["input_schema"])
        assert episode.data(tool["name"], **example)
