"""Controllers that experiments under test name as tests.experiments.controllers:NAME."""

import os
import time
from pathlib import Path

from openhail_core import make_controller


def name_of(function):
    return f"{__name__}:{function.__name__}"


def raises_on_seed_2(scenario, seed):
    if seed == 2:
        raise RuntimeError("<b>out of ideas</b>")
    return make_controller("nearest", scenario)


def crashes_on_seed_2(scenario, seed):
    if seed == 2:
        os._exit(3)
    return make_controller("nearest", scenario)


def hangs(observation):
    time.sleep(3600)


def gated(scenario, seed, folder):
    """Notes each start, and from seed 3 on waits for a file called `open`."""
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
