"""Render modes, in process and through a server."""

import copy
import subprocess
import sys

import gymnasium
import imageio_ffmpeg
import matplotlib
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailEnv, ResetNeededError, ScenarioError, make_controller
from openhail_core.rendering import picture, window
from openhail_core.schema import codes
from openhail_core.simulation import play
from tests.model.by_hand import Episode, charge, town
from tests.pages.samples import STREETS_HOUR
from tests.servers import shared_server

MORNING = {
    "extends": "manhattan-100",
    "horizon": {"start_s": 18000, "end_s": 18300},
    "fleet": {"vehicles": 30},
}


@pytest.fixture(params=["local", "remote"])
def make_env(request):
    def make(scenario, render_mode):
        if request.param == "local":
            envs.append(OpenhailEnv(scenario, render_mode=render_mode))
        else:
            envs.append(RemoteOpenhailEnv(shared_server().url, scenario, render_mode=render_mode))
        return envs[-1]

    envs = []
    yield make
    for env in envs:
        env.close()


def renders_of(env):
    controller = make_controller("nearest", env.scenario)
    observation, done = env.reset(seed=3)[0], False
    renders = [env.render()]
    while not done:
        observation, _, done, _, _ = env.step(controller(observation))
        renders.append(env.render())
    return renders


def queueing_town(env_maker, mode):
    """After 50 s one vehicle carries a rider, one charges and one queues; a request was lost."""
    scenario = town([(5, 10), (0, 1), (0, 5)], [(0, 5, 9), (20, (0, 15), 0)])
    episode = Episode(env_maker(scenario, mode)).step(move={1: charge(0), 2: charge(0)})
    if episode.observation["time"] == 0:
        episode.step(serve=[0])
    return episode.step(ask_s=50.0).env


@pytest.mark.parametrize("mode", ["rgb_array", "ansi"])
def test_a_remote_env_draws_what_a_local_one_does_and_neither_changes_the_episode(mode):
    plain, local = OpenhailEnv(MORNING), OpenhailEnv(MORNING, render_mode=mode)
    play(plain, "nearest", seed=3)
    with RemoteOpenhailEnv(shared_server().url, MORNING, render_mode=mode) as remote:
        here, there = renders_of(local), renders_of(remote)
        assert remote.state_checksum() == local.state_checksum() == plain.state_checksum()

    assert np.array_equal(here, there)
    assert not np.array_equal(here[0], here[-1])


def test_text_gives_the_clock_the_counts_and_the_stations(make_env):
    lines = queueing_town(make_env, "ansi").render().splitlines()

    # The fare of 10 + 2 × 4, less 4 km. The charges are 9.75, 1.5 and 5 kWh of 10.
    assert lines[0] == "03:00   reward 14   served 1   lost 1   mean charge 54%"
    assert "carrying (c) 1   moving (m) 0   queued (q) 1   charging (+) 1" in lines[-2]
    assert lines[-1].endswith("0: 1/1 +1")


def test_a_carrying_vehicle_is_drawn_where_it_is_and_not_at_its_drop_off(make_env):
    image = queueing_town(make_env, "rgb_array").render()

    blue = np.rint(255 * np.array(to_rgb(picture.ACTIVITY_COLOURS[codes.IS_CARRYING])))
    map_px = int(0.68 * picture.WIDTH_PX)
    _, columns = np.nonzero((image[:, :map_px] == blue).all(axis=2))
    assert (image.shape, image.dtype) == ((picture.HEIGHT_PX, picture.WIDTH_PX, 3), np.uint8)
    # The map spans the town's 40 km and a margin of 6%.
    assert (columns.mean() / map_px - 0.5) * 42.4 == pytest.approx(5.5, abs=0.2)


def test_streets_are_drawn_and_credited(make_env):
    on_streets, on_plane = (
        make_env(STREETS_HOUR | {"travel": {"streets": streets}}, "rgb_array")
        for streets in (True, False)
    )
    white = []
    for env in (on_streets, on_plane):
        env.reset(seed=1)
        white.append((env.render()[:, : int(0.68 * picture.WIDTH_PX)] == 255).all(axis=2).sum())

    assert white[0] < 0.8 * white[1]
    assert "OpenStreetMap" in on_streets.stage().credit[:150]
    assert "OpenStreetMap" not in on_plane.stage().credit


def test_record_video_writes_a_frame_for_the_reset_and_each_step(make_env, tmp_path):
    env = gymnasium.wrappers.RecordVideo(make_env(MORNING, "rgb_array"), str(tmp_path / "videos"))
    steps = play(env, "nearest", seed=3).summary.epochs
    env.close()

    [video] = (tmp_path / "videos").glob("*.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(str(video))[0] == steps + 1


def test_a_window_follows_the_episode_once_a_simulated_minute(make_env, monkeypatch):
    shown, show = [], window.Window.show
    matplotlib.use("agg")
    # Stands in for a desktop, which CI lacks.
    monkeypatch.setattr(FigureCanvasAgg, "required_interactive_framework", "headless")
    monkeypatch.setattr(window.pyplot.Figure, "show", lambda _: None)
    monkeypatch.setattr(window.Window, "show", lambda *given: shown.append(show(*given)))
    env = make_env(town(horizon={"end_s": 120}, decisions={"clock_s": 20}), "human")

    assert len(Episode(env).finish()) == 6
    assert len(shown) == 3
    env.close()
    assert window.pyplot.get_fignums() == []


def test_without_a_desktop_the_human_mode_says_so_and_the_episode_goes_on():
    matplotlib.use("agg")
    with pytest.warns(UserWarning, match="opens no window") as warned:
        summary = play(OpenhailEnv(MORNING, render_mode="human"), "nearest", seed=3).summary

    assert len(warned) == 1
    assert summary == play(OpenhailEnv(MORNING), "nearest", seed=3).summary


def test_an_unknown_mode_and_a_render_before_reset_are_refused(make_env):
    with pytest.raises(ScenarioError, match=r"'rgb'\. Choose from: rgb_array, ansi, human"):
        make_env(MORNING, "rgb")
    with pytest.raises(ResetNeededError):
        make_env(MORNING, "ansi").render()


@pytest.mark.filterwarnings("ignore")
def test_gymnasiums_checker_accepts_every_mode():
    matplotlib.use("agg")
    check_env(gymnasium.make("openhail_core:Openhail-v0", scenario=MORNING).unwrapped)


def test_an_env_that_has_drawn_can_be_copied():
    env = OpenhailEnv(MORNING, render_mode="rgb_array")
    last = renders_of(env)[-1]

    assert np.array_equal(copy.deepcopy(env).render(), last)


def test_matplotlib_is_not_loaded_until_something_is_drawn():
    code = "import sys, openhail_client.env, openhail_core.recording.recorder; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    assert "openhail_core.rendering.modes" in loaded.split()
    assert "matplotlib" not in loaded.split()
