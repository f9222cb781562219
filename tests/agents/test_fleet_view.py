import numpy as np

from openhail_core import OpenhailEnv
from openhail_server.agents.fleet_view import FleetView


def view_of(vehicles_km, locations_km):
    keys = {
        "travel": {"grid_angle_deg": 0},
        "demand": {"requests": {"time_s": [], "origin_km": [], "destination_km": []}},
        "fleet": {"start": {"position_km": vehicles_km, "energy_kwh": [20] * len(vehicles_km)}},
        "infrastructure": {"position_km": locations_km, "posts": [1] * len(locations_km)},
    }
    env = OpenhailEnv(keys)
    env.start_log()
    env.reset(seed=0)
    return FleetView(env)


def test_on_a_street_grid_the_nearest_is_the_one_with_the_shortest_drive():
    # (2, 2) is 2.8 km from the origin in a straight line, but a drive of 4 km.
    assert view_of([[0, 0]], [[2, 2], [3, 0]]).near.tolist() == [1]
    reposition = np.zeros(2, int)
    view_of([[2, 2], [3, 0]], [[0, 0], [3, 1]]).add_orders([{"count": 1, "to": 0}], reposition)
    assert reposition.tolist() == [0, 1]


def test_on_streets_it_is_the_one_with_the_shortest_path():
    env = OpenhailEnv({"travel": {"streets": True}})
    env.start_log()
    env.reset(seed=0)
    view, location_km = FleetView(env), env.scenario.layout.location_km
    km = env.scenario.geography.travel_km(view.scene.position_km[:, None], location_km)
    line_km = np.linalg.norm(view.scene.position_km[:, None] - location_km, axis=2)
    assert view.near.tolist() == km.argmin(axis=1).tolist() != line_km.argmin(axis=1).tolist()
    assert view.situation()["fleet"]["idle"] == 100
