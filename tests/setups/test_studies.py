"""What any study needs: further info, the log's tables, replayed days, and vector envs' tools."""

import copy
import datetime
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from openhail_cli.main import app
from openhail_core import OpenhailEnv, RecordEpisode, load_scenario, make_controller, simulate
from openhail_core.env.extra_info import EXTRA_INFO
from openhail_core.env.wrappers import FlatObservation
from openhail_core.errors import MalformedActionError, ScenarioError
from openhail_core.sampling.requests import replayed_day
from openhail_core.scenario.replaying import on_day
from openhail_core.schema.site_load import charge_energy_kwh, site_load
from tests.model.by_hand import Episode, charge, town
from tests.setups.helper import REPLAYING, SMALL, assert_same, kinds_of_engine

PATIENT = {"patience_s": {"low": 30, "high": 300}}
DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("kind", kinds_of_engine())
@pytest.mark.parametrize("keeps", [False, True])
def test_further_info_agrees_with_the_log(kind, keeps):
    keys = {"decisions": {"keep_requests": keeps, "request_slots": 3}}
    keys |= {"prices": {"per_lost_request": 2}, "demand": PATIENT if "pooled" in kind else {}}
    env = OpenhailEnv({"extends": kinds_of_engine()[kind], **keys}, extra_info=EXTRA_INFO)
    controller = make_controller("nearest", env.scenario)
    env.start_log()
    (observation, _), done, issued, lost, shown = env.reset(seed=1), False, 0, 0, {}
    while not done:
        observation, reward, done, _, info = env.step(controller(observation))
        assert info["vehicle_rewards"].sum() == pytest.approx(reward)
        issued, lost = (
            issued + info["requests_issued_by_zone"],
            lost + info["requests_lost_by_zone"],
        )
        assert lost.sum() == env.summary().requests_lost
        shown |= dict(zip(info["request_ids"], observation["request"]["time"], strict=True))
    requests = pd.DataFrame(env.log().tables()["requests"])
    assert shown.pop(-1) > env.scenario.horizon.end_s
    assert requests.time_s[list(shown)].tolist() == list(shown.values())
    inside = requests[requests.origin_zone != ""]
    for counts, rows in ((issued, inside), (lost, inside[inside.outcome != "served"])):
        by_zone = rows.origin_zone.value_counts().reindex(env.scenario.geography.zone_ids)
        assert abs(counts - by_zone.fillna(0)).sum() <= len(requests) - len(inside)
    assert 0 < lost.sum() < issued.sum() == len(requests)


def test_a_sites_load_by_hand():
    # Both charge at 36 kW: one for 400 s, and the other, which arrives after 100 s, for 600 s.
    env = OpenhailEnv(town(vehicles=[(0, 6), (1, 4.5), (2, 10)], sites=[(0, 2)]))
    env.start_log()
    Episode(env).step(move={0: charge(0), 1: charge(0), 2: charge(0)}).finish()
    tables = env.log().tables()
    # The third waits from 200 s for the first one's post, and lacks 1 kWh.
    assert tables["charges"]["queued_s"] == pytest.approx([0, 0, 200])
    assert tables["charges"]["energy_kwh"] == pytest.approx([4, 6, 1])
    assert tables["site_load"]["end_s"] == pytest.approx([100, 400, 500, 700])
    assert tables["site_load"]["power_kw"] == pytest.approx([36, 72, 72, 36])
    assert tables["site_load"]["vehicles"].tolist() == [1, 2, 2, 1]


def test_a_sites_load_follows_a_tapering_charge_as_the_engine_does():
    taper = {"taper_from_soc": 0.5, "taper_end_share": 0.2}
    env = OpenhailEnv(town(vehicles=[(0, 4), (3, 6)], sites=[(0, 2)], charging=taper))
    env.start_log()
    episode = Episode(env).step(move={0: charge(0), 1: charge(0)}, ask_s=300.0)
    gained_kwh = episode.observation["V"]["Q"][0] - 4
    episode.finish()
    load = env.log().tables()["site_load"]
    assert gained_kwh < 3 and load["energy_kwh"][0] == pytest.approx(gained_kwh)
    assert load["energy_kwh"].sum() == pytest.approx(env.summary().energy_charged_kwh)


def test_run_writes_tables_that_pandas_and_polars_take_and_the_docs_describe(tmp_path):
    logs = []
    summary = simulate("manhattan-100", seed=2, take_log=logs.append)
    arguments = ["run", "manhattan-100", "--seed", "2", "--tables", str(tmp_path / "new")]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    tables, docs = logs[0].tables(), (DOCS / "reference/python.md").read_text()
    for name, table in tables.items():
        written = pd.read_csv(tmp_path / "new" / f"{name}.csv", converters=_ZONES_AS_TEXT)
        pd.testing.assert_frame_equal(written, pd.DataFrame(table), check_dtype=False)
        assert pl.DataFrame(table).shape == written.shape
        section = docs.split(f"### `{name}`")[1].split("\n#")[0]
        assert [column for column in table if f"`{column}`" not in section] == []
    assert tables["requests"]["fare"].sum() == pytest.approx(summary.fares)
    assert np.nanmean(tables["requests"]["wait_s"]) == pytest.approx(summary.mean_wait_s)
    assert tables["activities"]["km"].sum() == pytest.approx(sum(summary.distance_km.values()))
    for name in ("charges", "site_load"):
        assert tables[name]["energy_kwh"].sum() == pytest.approx(summary.energy_charged_kwh)


_ZONES_AS_TEXT = {"origin_zone": str, "destination_zone": str}


def test_tables_of_an_episode_without_a_log_or_a_city_are_empty_but_whole():
    env = OpenhailEnv(town())
    env.reset()
    frames = {name: pl.DataFrame(table) for name, table in env.log().tables().items()}
    assert [len(frames[name]) for name in ("requests", "charges", "site_load")] == [0, 0, 0]
    assert frames["site_load"]["power_kw"].dtype == pl.Float64


def issue_times(env, **reset):
    env.reset(**reset)
    return env.episode.state.requests["time_s"].tolist()


@pytest.mark.filterwarnings("ignore:demand.replay_day")
def test_a_reset_replays_the_day_that_it_names_and_a_list_draws_among_its_own():
    def replaying(days):
        return OpenhailEnv({"extends": REPLAYING, "demand": {"replay_day": days}})

    fifth, sixth = (issue_times(replaying(day), seed=1) for day in ("2019-03-05", "2019-03-06"))
    assert fifth != sixth
    env = replaying("2019-03-05")
    for day in ("2019-03-06", datetime.date(2019, 3, 6), np.datetime64("2019-03-06"), "6 Mar 2019"):
        assert issue_times(env, seed=1, options={"replay_day": day}) == sixth
    assert issue_times(copy.deepcopy(env), seed=1) == fifth
    assert issue_times(OpenhailEnv(REPLAYING), options={"replay_day": "2019-03-06"}) == sixth
    for day, message in (("2020-01-01", "has none then"), ("5/3/2019", "ambiguous"), (3, "not a")):
        with pytest.raises(ScenarioError, match=message):
            env.reset(options={"replay_day": day})
    with pytest.warns(UserWarning, match="'verbose' of reset.*Choose from: replay_day"):
        env.reset(options={"verbose": True})
    for misspelt in ({"replay": "2019-03-06"}, {"date": "2019-03-06"}, {"Replay-Day": 6}):
        with pytest.raises(ScenarioError, match=r"of reset.*Choose from: replay_day"):
            env.reset(options=misspelt)

    env = replaying(["2019-03-05", "2019-03-06"])
    days = [replayed_day(env.scenario, seed).day for seed in range(12)]
    assert set(days) == {5, 6}
    assert [issue_times(env, seed=seed) for seed in range(12)] == [
        fifth if day == 5 else sixth for day in days
    ]
    whole, less_one, less_both = (
        each.geography.usual_demand.count.sum()
        for each in (
            load_scenario(REPLAYING),
            on_day(env.scenario, datetime.date(2019, 3, 5)),
            env.scenario,
        )
    )
    assert whole > less_one > less_both


def test_without_copies_observations_are_read_only_views_of_the_present():
    viewing, copying = OpenhailEnv(SMALL, copy=False), OpenhailEnv(SMALL)
    first, controller = viewing.reset(seed=1)[0], make_controller("nearest", copying.scenario)
    observation = copying.reset(seed=1)[0]
    for _ in range(30):
        expected = copying.step(controller(observation))
        found = viewing.step(controller(first))
        assert_same(found, expected)
        observation = expected[0]
    assert_same(first, observation)
    with pytest.raises(ValueError, match="read-only"):
        first["V"]["Q"][0] = 0


def test_a_vector_env_truncates_sets_attributes_reports_seeds_and_can_be_copied():
    envs = gymnasium.make_vec("Openhail-v0", 2, scenario=SMALL, max_episode_steps=3)
    envs.action_space.seed(0)
    envs.reset(seed=7)
    assert envs.np_random_seed == envs.get_attr("np_random_seed") == (7, 8)
    envs.set_attr("label", ["a", "b"])
    assert envs.get_attr("label") == ("a", "b")
    truncated = []
    for _ in range(8):
        twin, actions = copy.deepcopy(envs), envs.action_space.sample()
        assert_same(twin.step(actions), step := envs.step(actions))
        truncated.append(bool(step[3].all()))
    assert truncated == [False, False, True, False] * 2


@pytest.mark.parametrize("wrapper", [FlatObservation, RecordEpisode])
def test_a_wrapper_can_be_copied(wrapper):
    env = wrapper(OpenhailEnv(SMALL))
    env.reset(seed=1)
    action = env.action_space.sample()
    assert_same(copy.deepcopy(env).step(action), env.step(action))


@pytest.mark.parametrize("kind", {"pooled"} & kinds_of_engine().keys())
def test_routes_reach_the_members_of_a_vector_env(kind):
    pooled = {"fleet": {"seats": 2}, "demand": {"max_delay_s": 900}}
    scenario = town(requests=[(10, 0, 2)], **pooled)
    envs = gymnasium.make_vec("Openhail-v0", 2, scenario=scenario)
    envs.reset(seed=1)
    nothing = [[1], [1]], [[0], [0]], [-1, -1]
    envs.step(nothing)
    with pytest.raises(MalformedActionError, match="vehicle 5"):
        envs.step((*nothing, [{0: [0, 0]}, {5: []}]))
    assert envs.step((*nothing, [None, {0: [0, 0]}]))[4]["requests_served"].tolist() == [0, 1]


def test_a_sites_load_adds_up_its_charges_curves_and_skips_those_of_no_length():
    scenario = load_scenario({"extends": "manhattan-realistic", "horizon": {"end_s": 30_000}})
    logs = []
    simulate(scenario, "random", take_log=logs.append)
    charges, load = (logs[0].tables()[name] for name in ("charges", "site_load"))
    assert len(load["start_s"]) > 50 and (load["end_s"] > load["start_s"]).all()
    for row in pd.DataFrame(load).itertuples():
        covers = (charges["start_s"] <= row.start_s) & (charges["end_s"] >= row.end_s)
        own = {k: v[covers & (charges["location"] == row.location)] for k, v in charges.items()}
        from_kwh, to_kwh = (charge_energy_kwh(own, s, scenario) for s in (row.start_s, row.end_s))
        assert row.vehicles == len(from_kwh)
        assert row.energy_kwh == pytest.approx((to_kwh - from_kwh).sum(), abs=1e-9)
    instant = {name: column[:1] for name, column in charges.items()}
    instant["end_s"] = instant["start_s"]
    assert len(site_load(instant, scenario)["power_kw"]) == 0


def test_the_table_of_charges_has_those_of_no_length_that_the_summary_counts():
    env = OpenhailEnv(town(vehicles=[(0, 10), (0, 6)], sites=[(0, 2)]))
    env.start_log()
    Episode(env).step(move={0: charge(0), 1: charge(0)}).finish()
    tables = env.log().tables()
    assert tables["charges"]["energy_kwh"] == pytest.approx([0, 4])
    assert env.summary().charges == 2 and tables["site_load"]["vehicles"].tolist() == [1]
