"""Time ride-gym on OpenHail's demand. Run by `benchmarks.peer`, in an environment of its own.

Arguments: a .npz file with the requests and settings, and the most CPU seconds to spend.
Prints the CPU seconds taken, the simulated minutes done, the requests assigned, and the mean riders
in the vehicles that carry any at the end.
"""

import json
import pickle
import sys
import time
from pathlib import Path

import networkx
import numpy as np
from ride_gym import RidePoolEnv
from ride_gym.entities import Order
from ride_gym.order_generator import OrderGenerator
from ride_gym.osmnx_network import OSMnxNetwork
from ride_gym.road_network import EuclideanNetwork, RoadNetwork


class GivenOrders(OrderGenerator):
    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def generate(self) -> list[Order]:
        return [
            Order(index, (x, y), (to_x, to_y), time_s / 60)
            for index, (time_s, x, y, to_x, to_y, _) in enumerate(self.rows.tolist())
        ]


def network_of(path: Path) -> RoadNetwork:
    given = np.load(path)
    if "node_km" not in given:
        return EuclideanNetwork(speed=float(given["speed_kmh"]) / 60)
    graph = networkx.MultiDiGraph()
    graph.add_nodes_from((node, {"x": x, "y": y}) for node, (x, y) in enumerate(given["node_km"]))
    path.with_suffix(".pickle").write_bytes(pickle.dumps(graph))
    # It has one speed for all streets. At a metre a second, our times can stand as its lengths.
    return OSMnxNetwork(str(path.with_suffix(".pickle")), 3.6, matrix_cache_path=str(path))


def nearest_with_a_seat(observations: dict) -> dict:
    shared = next(iter(observations.values()))
    cars = (each["self"] for each in observations.values())
    free = [car for car in cars if car["committed_passengers"] < car["capacity"]]
    keys, places = [car["driver_id"] for car in free], np.array([car["location"] for car in free])
    actions = {}
    for order in shared["pending_orders"][: len(free)]:
        closest = np.hypot(*(places - order["origin"]).T).argmin()
        actions[keys[closest]] = {"orders": [order["order_id"]]}
        places[closest] = np.inf
    return {key: actions.get(key, {"orders": []}) for key in observations}


def main() -> None:
    given, cap_s = np.load(sys.argv[1]), float(sys.argv[2])
    env = RidePoolEnv(
        area=tuple(given["area_km"].ravel()),
        num_drivers=int(given["vehicles"]),
        driver_capacity=int(given["seats"]),
        dt=1.0,
        horizon=float(given["minutes"]),
        order_timeout=float(given["max_wait_s"]) / 60,
        order_generator=GivenOrders(given["requests"]),
        road_network=network_of(Path(sys.argv[1])),
    )
    observations, _ = env.reset(seed=0)
    started_s, minutes, assigned, done = time.process_time(), 0, 0, False
    while not done and time.process_time() - started_s < cap_s:
        actions = nearest_with_a_seat(observations)
        assigned += sum(len(action["orders"]) for action in actions.values())
        observations, _, dones, _ = env.step(actions)
        minutes, done = minutes + 1, dones["__all__"]
    cpu_s = time.process_time() - started_s
    loads = np.array([each["self"]["onboard_passengers"] for each in observations.values()])
    print(json.dumps([cpu_s, minutes, assigned, loads.sum() / max(np.count_nonzero(loads), 1)]))


if __name__ == "__main__":
    main()
