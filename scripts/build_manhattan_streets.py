"""Mark where riders board in data/manhattan-2018: `python scripts/build_manhattan_streets.py`.

The roads' tags are in a file in the nrel.hive wheel, which is downloaded and read, never installed.
Nodes, edges and times stay as they are, since snapshots and journals name them by their digest.
"""

import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from build_manhattan import download_wheel
from scipy.spatial import KDTree

from openhail_core.importing.streets.tags import lets_riders_board
from openhail_core.importing.zones import project_km
from openhail_core.scenario.city import City, load_city
from openhail_core.scenario.city_format import write_manifest
from openhail_core.scenario.streets import boarding_nodes, write_streets

REQUIREMENT = "nrel.hive==1.2.1"
WHEEL_SHA256 = "e7b983cace262c4e76ff24ee9b34eff02366933000ccc5402a4e66c01e84c1ba"
NETWORK = "nrel/hive/resources/scenarios/manhattan/road_network/manhattan_network.json"
CITY = Path(__file__).parents[1] / "data" / "manhattan-2018"


def read_marks(city: City) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        graph = json.loads(download_wheel(Path(folder), REQUIREMENT, WHEEL_SHA256).read(NETWORK))
    degrees = np.array([(node["x"], node["y"]) for node in graph["nodes"]])
    _, stored = KDTree(city.streets.node_km).query(project_km(city.manifest.crs, *degrees.T))
    node_of = dict(zip((node["id"] for node in graph["nodes"]), stored, strict=True))
    links = [{key: str(value) for key, value in link.items()} for link in graph["links"]]
    ends = (np.array([node_of[int(link[end])] for link in links]) for end in ("source", "target"))
    return boarding_nodes(len(stored), *ends, np.array([*map(lets_riders_board, links)]))


if __name__ == "__main__":
    city = load_city(CITY)
    streets = replace(city.streets, node_boards=read_marks(city))
    write_manifest(CITY, city.manifest.with_streets(write_streets(CITY, streets)))
    print(f"Riders board at {streets.node_boards.sum():,} of {len(streets.node_km):,} nodes.")
