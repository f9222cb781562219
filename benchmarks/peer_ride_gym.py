"""Time ride-gym on OpenHail's demand. Run by `benchmarks.peer`, in an environment of its own.

Arguments: a .npz file with the requests and settings, and the most CPU seconds to spend.
Prints the CPU seconds taken, the simulated minutes done, and the requests assigned.
"""

import json
import sys
import time

import numpy as np
from ride_gym import RidePoolEnv
from ride_gym.entities import Order
from ride_gym.order_generator import OrderGenerator
from ride_gym.road_network import EuclideanNetwork


class GivenOrders(OrderGenerator):
    def __init__(self, rows: np.ndarray) -> None:
        self.rows = rows

    def generate(self) -> list[Order]:
        return [
            Order(index, (x, y), (to_x, to_y), time_s / 60)
            for index, (time_s, x, y, to_x, to_y, _) in enumerate(self.rows.tolist())
        ]


def nearest_idle(observations: dict) -> dict:
    shared = next(iter(observations.values()))
    idle = {key: car for key, car in shared["all_drivers"].items() if car["status"] == "idle"}
    keys, places = list(idle), np.array([car["location"] for car in idle.values()])
    actions = {}
    for order in shared["pending_orders"][: len(idle)]:
        closest = np.hypot(*(places - order["origin"]).T).argmin()
        actions[keys[closest]] = {"orders": [order["order_id"]]}
        places[closest] = np.inf
    return {key: actions.get(key, {"orders": []}) for key in observations}


def main() -> None:
    given, cap_s = np.load(sys.argv[1]), float(sys.argv[2])
    env = RidePoolEnv(
        area=tuple(given["area_km"].ravel()),
        num_drivers=int(given["vehicles"]),
        driver_capacity=1,
        dt=1.0,
        horizon=1440.0,
        order_timeout=float(given["max_wait_s"]) / 60,
        order_generator=GivenOrders(given["requests"]),
        road_network=EuclideanNetwork(speed=float(given["speed_kmh"]) / 60),
    )
    observations, _ = env.reset(seed=0)
    started_s, minutes, assigned, done = time.process_time(), 0, 0, False
    while not done and time.process_time() - started_s < cap_s:
        actions = nearest_idle(observations)
        assigned += sum(len(action["orders"]) for action in actions.values())
        observations, _, dones, _ = env.step(actions)
        minutes, done = minutes + 1, dones["__all__"]
    print(json.dumps([time.process_time() - started_s, minutes, assigned]))


if __name__ == "__main__":
    main()
