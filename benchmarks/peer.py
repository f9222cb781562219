"""A peer simulator, ride-gym, on the same requests and number of vehicles."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from openhail_core import Scenario
from openhail_core.scenario.drawing import draw_requests

PACKAGE = "ride-gym==0.1.0"
CAP_S = 15.0
MINUTES_A_DAY = 1440


def time_peer_day(scenario: Scenario) -> tuple[float, int]:
    """Return the CPU seconds for a day, extrapolated, and the simulated minutes really run."""
    with tempfile.TemporaryDirectory() as folder:
        python, given = Path(folder, "bin", "python"), Path(folder, "given.npz")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", PACKAGE], check=True, capture_output=True)
        np.savez(
            given,
            requests=draw_requests(scenario, seed=1),
            area_km=scenario.layout.area_km,
            vehicles=scenario.fleet.vehicles,
            max_wait_s=scenario.demand.max_wait_s,
            speed_kmh=scenario.fleet.speed_kmh,
        )
        script = Path(__file__).with_name("peer_ride_gym.py")
        output = subprocess.check_output([python, "-P", script, given, str(CAP_S)])
    cpu_s, minutes, assigned = json.loads(output)
    if not assigned:
        raise RuntimeError("ride-gym assigned no request, so its time says nothing.")
    return cpu_s * MINUTES_A_DAY / minutes, minutes
