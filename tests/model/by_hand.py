"""A town with round numbers, for cases that one can work in the head.

A kilometre takes 100 s, uses 0.5 kWh and costs 1. A battery holds 10 kWh, and a kWh takes 100 s to
charge. A ride pays 10, and 2 a kilometre. Riders wait 400 s. A point given as one number lies on
the x axis. Requests, drop-offs and charge ends open decisions; the episode lasts 2,000 s.
"""

from tests.model.compare import assert_matches

_TOWN = {
    "area": {"x_km": [-20, 20], "y_km": [-20, 20]},
    "horizon": {"end_s": 2000},
    "demand": {"max_wait_s": 400},
    "fleet": {"battery_kwh": 10, "charge_kw": 36, "consumption_kwh_per_km": 0.5, "speed_kmh": 36},
    "prices": {"base_fare": 10, "fare_per_km": 2, "cost_per_km": 1},
    "decisions": {"on_charge_end": True, "clock_s": None},
}


def go(site):
    return 2 * site + 1


def charge(site):
    return 2 * site + 2


def town(vehicles=((0, 10),), requests=(), sites=((0, 1),), **sections):
    """Vehicles are (point, kWh), requests (time, origin, destination), and sites (point, posts)."""

    def points(rows, column):
        return [row[column] if isinstance(row[column], tuple) else (row[column], 0) for row in rows]

    trips = {"origin_km": points(requests, 1), "destination_km": points(requests, 2)}
    start = {"position_km": points(vehicles, 0), "energy_kwh": [kwh for _, kwh in vehicles]}
    given = {
        "extends": _TOWN,
        "demand": {"requests": {"time_s": [row[0] for row in requests]} | trips},
        "fleet": {"start": start},
        "infrastructure": {"position_km": points(sites, 0), "posts": [row[1] for row in sites]},
    }
    return {"extends": given, **sections}


class Episode:
    """Steps an env with sparse orders, and checks what the last step showed."""

    def __init__(self, env):
        self.env = env
        self.observation, self.info = env.reset(seed=0)
        self.reward, self.terminated = 0.0, False

    def step(self, serve=(), move=None, ask_s=-1.0, routes=None, **parts):
        """`serve` lists vehicles for the first rows, and `move` maps vehicles to codes."""
        vehicles, slots = len(self.observation["V"]["Q"]), len(self.observation["request"]["time"])
        codes = [(move or {}).get(vehicle, 0) for vehicle in range(vehicles)]
        action = [*serve, *[vehicles] * (slots - len(serve))], codes, ask_s
        action = (*action, routes) if routes else action
        if parts:
            action = (
                dict(zip(("serve", "reposition", "epoch", "routes"), action, strict=False)) | parts
            )
        step = self.env.step(action)
        self.observation, self.reward, self.terminated, _, self.info = step
        return self

    def finish(self):
        """Give no more orders, and return the (time, type) of each remaining epoch."""
        epochs = []
        while not self.terminated:
            self.step()
            epochs.append((round(float(self.observation["time"]), 6), self.info["epoch_type"]))
        return epochs

    def shows(self, **expected):
        """Check the reward, info, `V` and `chargers` fields, and the observation's own keys."""
        observation = self.observation
        shown = self.info | observation["V"] | observation | {"reward": self.reward}
        shown |= {key: observation["chargers"][key] for key in ("capacity", "occupancy", "queue")}
        assert_matches(shown, expected)
        return self

    def totals(self, **expected):
        assert_matches(vars(self.env.summary()), expected, "summary")
        return self
