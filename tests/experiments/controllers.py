"""Controllers that experiments under test name as tests.experiments.controllers:NAME."""

import ctypes
import os
import time
from pathlib import Path

from openhail_core import Scored, make_controller
from openhail_core.controllers.preparing import seed_for

# A user's controller gets a seed derived from the episode's. These act by episode.
EPISODE_OF = {seed_for("mine:policy", episode): episode for episode in range(100)}


def name_of(function):
    return f"{__name__}:{function.__name__}"


def scored(scenario):
    return Scored(scenario, ride=lambda candidate: candidate.reward)


def raises_on_seed_2(scenario, seed):
    if EPISODE_OF.get(seed) == 2:
        raise RuntimeError("<b>out of ideas</b>")
    return make_controller("nearest", scenario)


def crashes_on_seed_2(scenario, seed):
    if EPISODE_OF.get(seed) == 2:
        os._exit(3)
    return make_controller("nearest", scenario)


def hangs(observation):
    time.sleep(3600)


def hangs_in_native_code(scenario, folder):
    Path(folder, "hanging").touch()
    ctypes.PyDLL(None).sleep(120)  # PyDLL keeps the GIL


def gated(scenario, seed, folder):
    """Notes each start, and from seed 3 on waits for a file called `open`."""
    seed = EPISODE_OF[seed]
    with Path(folder, "starts").open("a") as starts:
        print(seed, os.getpid(), file=starts)
    while seed >= 3 and not Path(folder, "open").exists():
        time.sleep(0.05)
    return make_controller("nearest", scenario)


def needs_two_nodes(scenario, folder):
    """Notes its Ray node, and waits until another one has too."""
    import ray

    Path(folder, ray.get_runtime_context().get_node_id()).touch()
    while len(list(Path(folder).iterdir())) < 2:
        time.sleep(0.05)
    return make_controller("nearest", scenario)
