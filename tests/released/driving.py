"""Runs `drive.py` with another client than today's, and holds it to local envs."""

import json
import subprocess
from pathlib import Path

from openhail_core import OpenhailEnv
from openhail_core.env.vector import OpenhailVectorEnv
from tests.released import drive
from tests.released.helper import FILES, assert_holds, expected, located
from tests.servers import Server

SCENARIOS = [
    "manhattan-100",
    expected("snapshots")["outage"]["scenario"],
    expected("snapshots")["kept-requests"]["scenario"],
    # Only the server has this one's city, so the client must read the scenario that it sends back.
    expected("cities")["scenario"],
]


def drive_with(python, scenarios=SCENARIOS, **options):
    """Return the report of `drive.py`, after checking all that it saw against the engine."""
    with Server(cities=FILES / "cities") as server:
        command = [python, "-P", Path(drive.__file__), server.url, json.dumps(scenarios)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    for keys, seen in zip(scenarios, report["seen"], strict=True):
        scenario = keys if isinstance(keys, str) else located(keys)
        single = drive.play_single(OpenhailEnv(scenario))
        assert_holds(single, seen["single"])
        assert_holds(single, seen["with masks"])
        assert_holds(single[0][:2], seen["async"])
        assert_holds(single[0][0][0], seen["some fields"])
        assert set(seen["some fields"]) == {"time", "V"}
        envs = OpenhailVectorEnv(scenario=scenario, num_envs=2, dispatcher="nearest")
        assert_holds(drive.play(envs), seen["vector"])
        envs.close()
        assert "idle" in seen["text"]
    return report
