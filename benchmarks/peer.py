"""A peer simulator, ride-gym, on the same requests, network, vehicles and seats."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from openhail_core import Scenario
from openhail_core.sampling.requests import draw_requests

PACKAGES = ("ride-gym==0.1.0", "networkx")
CAP_S = 15.0
MINUTES_A_DAY = 1440


class PeerDay(NamedTuple):
    day_s: float  # CPU time, extrapolated from the minutes that were run
    minutes: int
    demand_share: float  # the requests of those minutes, over the day's mean for as many
    occupancy: float  # riders in each vehicle that carries any, at the end


@contextmanager
def installed_peer() -> Iterator[Path]:
    """Yield the Python of a new environment that has ride-gym."""
    with tempfile.TemporaryDirectory() as folder:
        python = Path(folder, "bin", "python")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", *PACKAGES], check=True, capture_output=True)
        yield python


def time_peer_day(python: Path, scenario: Scenario, seed: int, start_s: float = 0.0) -> PeerDay:
    """Run the peer from `start_s` on the simulation's clock, until it has had CAP_S of CPU."""
    day = draw_requests(scenario, seed)
    requests = day[day["time_s"] >= start_s]
    requests["time_s"] -= start_s
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            given := Path(folder, "given.npz"),
            requests=requests,
            area_km=scenario.layout.area_km,
            vehicles=scenario.fleet.vehicles,
            seats=scenario.fleet.seats or 1,
            max_wait_s=scenario.demand.max_wait_s,
            speed_kmh=scenario.fleet.speed_kmh,
            minutes=MINUTES_A_DAY - start_s / 60,
            **_network(scenario),
        )
        script = Path(__file__).with_name("peer_ride_gym.py")
        output = subprocess.check_output([python, "-P", script, given, str(CAP_S)])
    cpu_s, minutes, assigned, occupancy = json.loads(output)
    if not assigned:
        raise RuntimeError("ride-gym assigned no request, so its time says nothing.")
    part = minutes / MINUTES_A_DAY
    issued = np.count_nonzero(requests["time_s"] < 60 * minutes)
    return PeerDay(cpu_s / part, minutes, issued / (part * len(day)), occupancy)


def _network(scenario: Scenario) -> dict[str, np.ndarray]:
    """The nodes, and all fastest paths under the names that ride-gym's own cache gives them.

    It would take over a minute to build them itself, and building is timed on neither side.
    """
    if (streets := scenario.layout.streets) is None:
        return {}
    nodes = len(streets.node_km)
    edges = csr_array((streets.edge_s, (streets.edge_from, streets.edge_to)), (nodes, nodes))
    time_s, before = dijkstra(edges, return_predecessors=True)
    return {
        "node_km": streets.node_km,
        "node_ids": np.arange(nodes),
        "dist": time_s,
        "pred": before,
    }
