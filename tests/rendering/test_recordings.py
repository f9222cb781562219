"""A recording shows what the engine showed, and its file is checked."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

from openhail_cli.main import app
from openhail_core import (
    DataError,
    OpenhailEnv,
    OpenhailError,
    RecordEpisode,
    export_film,
    load_scenario,
    make_controller,
    read_recording,
    record,
    simulate,
)
from openhail_core.recording import format as recording_format
from openhail_core.recording.playback import Playback
from tests.model.by_hand import Episode, charge, go, town
from tests.model.generate import mixed_scenario, random_scenario
from tests.pages.samples import POOLED_HOUR, STREETS_HOUR
from tests.servers import shared_server

COUNTS = ("issued", "served", "lost", "activity", "capacity", "occupancy", "queue", "outcome")
COUNTS += ("station", "load")
# Written by the first release. It must stay readable, and show the same.
FIRST_RELEASE = Path(__file__).with_name("version-1.json.gz")
VERSION_2 = Path(__file__).with_name("version-2.json.gz")
VERSION_3 = Path(__file__).with_name("version-3.json.gz")
RUSH = {"travel": {"time_factor_by_time": {"03:00": 1.0, "08:20": 2.0}}}


def errand():
    """Vehicle 0 carries a rider from 1 to 3 and moves to 0; vehicle 1 charges at 0.5 a kWh."""
    scenario = town([(0, 10), (0, 4)], [(100, 1, 3), (700, 15, 0)], prices={"cost_per_kwh": 0.5})
    episode = Episode(RecordEpisode(OpenhailEnv(scenario)))
    episode.step(move={1: charge(0)}).step(serve=[0]).step(move={0: go(0)}).finish()
    return episode.env.recording("errand", "by hand")


@pytest.fixture(params=[None, FIRST_RELEASE, VERSION_2, VERSION_3], ids=["now", "1", "2", "3"])
def errand_file(request, tmp_path):
    if request.param:
        return request.param
    errand().save(tmp_path / "errand")
    return tmp_path / "errand"


def test_a_moment_between_events_is_as_worked_by_hand(errand_file):
    playback = Playback(read_recording(errand_file))
    riding, moving, last = (playback.frame_at(time_s) for time_s in (300, 550, 2000))

    assert riding.position_km.tolist() == [[2, 0], [0, 0]]
    assert riding.soc == pytest.approx([0.9, 0.7])
    # The fare of 14 less 3 km, and 3 kWh so far.
    assert (riding.reward, riding.occupancy.tolist()) == (pytest.approx(11 - 1.5), [1])
    assert moving.position_km[0].tolist() == [1.5, 0]
    assert moving.reward == pytest.approx(11 - 1.5 - 2.75)
    assert (last.reward, last.served, last.lost) == (pytest.approx(11 - 3 - 3), 1, 1)


def test_a_loss_has_the_engines_reason_and_version_1_has_none():
    assert read_recording(VERSION_2).requests.outcome == ["served", "nobody_in_reach"]
    assert errand().requests.outcome == ["served", "nobody_in_reach"]
    assert read_recording(FIRST_RELEASE).requests.outcome == ["served", "lost"]


def frames_and_playback(scenario, controller, seed):
    """Record an episode. Return the engine's frames between its decisions and at its end."""
    env = RecordEpisode(OpenhailEnv(scenario))
    engine = env.unwrapped
    scenario, twin = engine.scenario, OpenhailEnv(engine.scenario)
    controller = make_controller(controller, scenario, seed)
    observation, done, frames = env.reset(seed=seed)[0], False, []
    while not done:
        serve, reposition, _ = controller(observation)
        before_s = float(observation["time"])
        twin.restore(engine.snapshot())
        observation, _, done, _, _ = env.step((serve, reposition, -1.0))
        # A look between the two decisions, on a copy, so as not to add an epoch to the episode.
        if (gap_s := float(observation["time"]) - before_s) > 0.1:
            twin.step((serve, reposition, round(before_s + 0.377 * gap_s, 3)))
            frames.append(twin.frame())
    assert frames
    return [*frames, engine.frame()], Playback(env.recording())


def shown_with_the_counts_of(frame, playback):
    shown = playback.frame_at(round(frame.time_s, 3))
    for name in COUNTS:
        assert np.array_equal(getattr(shown, name), getattr(frame, name)), (name, frame.time_s)
    return shown


@pytest.mark.parametrize("seed", [*range(30), 64, 196])
def test_every_moment_has_the_engines_counts(seed):
    scenario = load_scenario(random_scenario(seed))
    frames, playback = frames_and_playback(scenario, ["nearest", "random"][seed % 2], seed)

    for frame in frames:
        shown = shown_with_the_counts_of(frame, playback)
        assert shown.position_km == pytest.approx(frame.position_km, abs=0.002)
        assert shown.soc == pytest.approx(frame.soc, abs=0.002)
        assert shown.reward == pytest.approx(frame.reward, abs=0.01)


@pytest.mark.filterwarnings("ignore:.*lost without ever being shown")
@pytest.mark.parametrize("seed", range(12))
def test_so_has_every_moment_with_prices_bookings_traffic_and_a_burn_in(seed):
    keys = mixed_scenario(seed, market=True).to_mapping()
    keys["horizon"]["burn_in_s"] = 300
    frames, playback = frames_and_playback(keys, "nearest", seed)

    for frame in frames:
        shown = shown_with_the_counts_of(frame, playback)
        assert shown.position_km == pytest.approx(frame.position_km, abs=0.002)
        assert shown.reward == pytest.approx(frame.reward, abs=0.01)


@pytest.mark.parametrize(
    ("scenario", "controller"),
    [(STREETS_HOUR, "nearest"), (STREETS_HOUR | RUSH, "random"), (POOLED_HOUR, "insertion")],
)
def test_on_streets_every_vehicle_is_where_the_engine_had_it(scenario, controller):
    frames, playback = frames_and_playback(scenario, controller, seed=1)

    for frame in frames:
        shown = shown_with_the_counts_of(frame, playback)
        assert shown.position_km == pytest.approx(frame.position_km, abs=0.002)
        assert shown.reward == pytest.approx(frame.reward, abs=0.01)
    assert shown.served > 5


def test_a_rider_who_cancels_after_being_assigned_counts_as_served_until_then():
    demand = {"patience_s": {"low": 150, "high": 150}}
    scenario = town(requests=[(100, 3, 4)], demand=demand, prices={"per_lost_request": 5})
    recording = record(scenario)
    on_the_way, after = (Playback(recording).frame_at(time_s) for time_s in (200, 250))

    assert (on_the_way.served, on_the_way.lost, after.served, after.lost) == (1, 0, 0, 1)
    assert (recording.requests.outcome, recording.requests.would_wait_s) == (["cancelled"], [150])
    assert on_the_way.reward == 12 - 4  # The fare, less the 4 km that were planned.
    assert (recording.plans.time_s, recording.plans.stops) == ([100, 250], [[-1, 0], []])
    assert after.reward == -5 - 1.5  # It had driven 1.5 km.


def test_a_dispatchers_assignments_of_waiting_requests_have_their_own_times():
    decisions = {"keep_requests": True, "request_slots": 2, "clock_s": 1000}
    # The second request is too long for the battery, and waits in its slot until it expires.
    scenario = town([(0, 1)], [(100, 0, 1.5), (150, 0, 30)], decisions=decisions, area=None)
    env = RecordEpisode(OpenhailEnv(scenario, dispatcher="nearest"))
    env.unwrapped.start_log()
    Episode(env).finish()

    logged = env.unwrapped.log().tables()["requests"]
    assert env.recording().requests.decided_s == pytest.approx(logged["decided_s"].tolist())
    assert env.recording().requests.outcome == logged["outcome"].tolist()


@pytest.mark.parametrize(
    "decisions",
    [{}, {"on_request": False, "keep_requests": True, "clock_s": 120, "request_slots": 4}],
)
def test_a_controllers_recording_is_of_the_episode_that_simulate_runs(decisions):
    scenario = {
        "extends": "manhattan-realistic",
        "demand": {"requests_per_day": 600},
        "fleet": {"vehicles": 12},
        "decisions": decisions,
    }
    recording, summary = record(scenario, "nearest", seed=2), simulate(scenario, "nearest", seed=2)
    last = Playback(recording).frame_at(recording.end_s)

    assert recording.summary == summary.to_dict()
    assert summary.electricity_cost > 0
    assert (last.served, last.lost) == (summary.requests_served, summary.requests_lost)
    assert last.reward == pytest.approx(summary.reward, abs=0.01)


def test_the_same_demand_has_the_same_digest():
    first, other_fleet, other_day = (
        record({"fleet": {"vehicles": vehicles}}, seed=seed).demand_digest
        for vehicles, seed in [(5, 1), (9, 1), (5, 2)]
    )
    assert first == other_fleet != other_day


def test_an_unseeded_unfinished_episode_with_a_dispatcher_is_recorded_so_far():
    env = RecordEpisode(OpenhailEnv("manhattan-100", dispatcher="nearest"))
    env.reset(seed=1)
    env.reset()
    for _ in range(24):
        env.step(([100], [0] * 100, -1.0))
    recording = env.recording()

    assert recording.end_s == 6 * 3600
    assert Playback(recording).frame_at(6 * 3600).served == env.unwrapped.frame().served > 0


def test_an_env_that_was_stepped_behind_the_wrappers_back_is_refused():
    env = RecordEpisode(OpenhailEnv(town()))
    Episode(env)
    env.unwrapped.step(([1], [0], 10.0))

    with pytest.raises(OpenhailError, match="not the one recorded"):
        env.recording()


def edited(path=FIRST_RELEASE, **changes):
    keys = json.loads(gzip.decompress(path.read_bytes()))
    for name, change in changes.items():
        keys[name] = keys[name] | change if isinstance(change, dict) else change
    return gzip.compress(json.dumps(keys).encode())


# One way round a triangle, with a short cut back from its second corner.
TRIANGLE = {"x_km": [0, 0, 1], "y_km": [0, 1, 0], "edge_from": [0, 1, 1, 2]}
TRIANGLE |= {"edge_to": [1, 0, 2, 0], "edge_s": [30, 5, 10, 5], "is_main": [False] * 4}


def with_drive(turns, streets=TRIANGLE):
    """The errand, whose vehicle 0 drives to its rider from 100 s to 200 s, by these turns."""
    tracks = read_recording(VERSION_2).tracks
    is_pickup = [activity == 1 for activity in tracks.activity]
    drives = {
        "node": [each - 1 for each in is_pickup],
        "turns": [turns * each for each in is_pickup],
    }
    return edited(VERSION_2, stage={"streets": streets}, tracks=drives)


def test_a_drive_follows_its_turns_and_gives_each_edge_its_share_of_the_time(tmp_path):
    (tmp_path / "day").write_bytes(with_drive("01"))
    playback = Playback(read_recording(tmp_path / "day"))

    places = [playback.frame_at(time_s).position_km[0].tolist() for time_s in (137.5, 175, 187.5)]
    assert places == [[0, 0.5], [0, 1], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: b"", "is not a recording"),
        (lambda: b"fleet: {vehicles: 3}", "is not a recording"),
        (lambda: gzip.compress(b'{"format": "other"}'), "is not a recording"),
        (lambda: FIRST_RELEASE.read_bytes()[:-30], "is damaged"),
        (lambda: edited(version=4), "version 4, but this OpenHail reads versions 1 to 3"),
        (lambda: edited(requests=None), "is damaged"),
        (lambda: with_drive("02"), "a drive leaves the streets"),
        (lambda: with_drive("00", streets=None), "but no streets"),
        (lambda: edited(tracks={"soc": [1]}), "at tracks: .* columns differ in length"),
        (lambda: edited(track_rows=[1, 1]), "do not fit together"),
        (lambda: edited(end_s="noon"), "damaged at end_s"),
    ],
)
def test_a_file_that_is_no_sound_recording_is_refused_with_the_cause(tmp_path, content, message):
    (tmp_path / "day").write_bytes(content())
    with pytest.raises(DataError, match=message):
        read_recording(tmp_path / "day")


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(recording_format, "MOST_JSON_BYTES", 1000)
    with pytest.raises(DataError, match="more than the limit of 1,000 bytes"):
        read_recording(FIRST_RELEASE)


def test_run_records_the_same_file_in_process_and_through_a_server(tmp_path):
    def run(*options):
        result = CliRunner().invoke(app, ["run", "manhattan-100", "--seed=4", "--json", *options])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    here, there = tmp_path / "here", tmp_path / "there"
    summary = run()

    assert run(f"--record={here}") == summary
    assert run(f"--record={there}", f"--url={shared_server().url}") == summary
    assert read_recording(here).summary == summary
    assert here.read_bytes() == there.read_bytes()


def test_export_writes_a_gif_without_loading_the_engine(tmp_path):
    code = (
        "import sys; from openhail_cli.main import app; app(standalone_mode=False); "
        "sys.exit('numba' in sys.modules)"
    )
    options = [FIRST_RELEASE, "--out", tmp_path / "day.GIF", "--seconds=1", "--fps=5"]
    subprocess.run([sys.executable, "-c", code, "export", *options], check=True)

    with Image.open(tmp_path / "day.GIF") as film:
        images = [np.asarray(image.convert("RGB")) for image in ImageSequence.Iterator(film)]
        assert film.info["duration"] == 200
    assert len({image.tobytes() for image in images}) == 5


def test_an_mp4_lasts_as_long_as_asked(tmp_path):
    export_film(read_recording(FIRST_RELEASE), tmp_path / "day.mp4", seconds=1, fps=6, end_s=600)

    assert imageio_ffmpeg.count_frames_and_secs(str(tmp_path / "day.mp4"))[0] == 6
    assert [path.name for path in tmp_path.iterdir()] == ["day.mp4"]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("day.avi", {}, "End it in .gif or .mp4"),
        ("day.gif", {"seconds": 600}, "6,000 frames"),
        ("day.gif", {"fps": 0}, "fps is 0"),
        ("day.gif", {"end_s": 3000}, "0 s to 2000 s"),
        ("absent/day.gif", {}, "there is no folder"),
    ],
)
def test_a_film_that_cannot_be_made_is_refused(tmp_path, name, options, message):
    with pytest.raises(OpenhailError, match=message):
        export_film(read_recording(FIRST_RELEASE), tmp_path / name, **options)
    assert list(tmp_path.iterdir()) == []
