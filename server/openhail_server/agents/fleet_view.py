"""The fleet at one epoch, in few enough words for a language model, and the orders given in it."""

import numpy as np

from openhail_core.env.single import OpenhailEnv
from openhail_core.errors import MalformedActionError
from openhail_core.geography.travel import nearest_locations
from openhail_core.scenario.clock import DAY_S, HOUR_S, clock_text
from openhail_core.schema.codes import ACTIVITIES, IS_CHARGING, IS_IDLE, IS_QUEUED, NONE, move_code
from openhail_core.schema.observation_layout import ObservationFormat
from openhail_server.agents.episodes import Json

MOST_LOCATIONS_SHOWN = 60
_LOW_CHARGE = 0.3
_LOW_VEHICLES_SHOWN = 10
_REFUSALS_SHOWN = 20


def _table(columns: dict[str, np.ndarray], rows: np.ndarray) -> Json:
    cells = zip(*(values[rows].tolist() for values in columns.values()), strict=True)
    return {"columns": list(columns), "rows": [list(row) for row in cells]}


def _in_force(schedule: np.ndarray, time_s: float) -> float:
    row = np.searchsorted(schedule["start_s"], time_s % DAY_S, "right") - 1
    return round(float(schedule["value"][row]), 3)


class FleetView:
    """Valid until the environment next changes."""

    def __init__(self, env: OpenhailEnv) -> None:
        self.env, self.layout, self.scene = env, env.scenario.layout, env.scene()
        observation = ObservationFormat(env.scenario).unpack(env.packed_observation)
        self.sites, self.target = observation["chargers"], observation["V"]["target_charger"]
        self._fleet, self._fare_factors = observation["V"], observation.get("fare_factors")
        self.near = nearest_locations(env.scenario, self.scene.position_km)
        self.charge = self.scene.energy_kwh / self.layout.battery_kwh
        self.is_idle = self.scene.activity == IS_IDLE

    def situation(self) -> Json:
        summary, now_s = self.env.summary(), self.scene.time_s
        counts = np.bincount(self.scene.activity, minlength=len(ACTIVITIES)).tolist()
        low = self.charge < _LOW_CHARGE
        market = {}
        if self._fare_factors is not None:
            market["fare_factor"] = round(float(self._fare_factors.mean()), 3)
            market["requests_priced_out"] = summary.requests_priced_out
        return {
            "clock": clock_text(now_s),
            "minutes_left": round((self.env.scenario.horizon.end_s - now_s) / 60, 1),
            "speed_kmh": _in_force(self.layout.speed_kmh, now_s),
            "cost_per_kwh": _in_force(self.layout.cost_per_kwh, now_s),
            "total_reward": round(summary.reward, 2),
            "requests_served": summary.requests_served,
            "requests_lost": summary.requests_lost,
            **market,
            "fleet": dict(zip(ACTIVITIES, counts, strict=True)),
            "mean_charge_percent": round(100 * float(self.charge.mean())),
            "vehicles_below_30_percent": int(low.sum()),
            "locations": self._location_table(),
            "lowest_on_charge": self.vehicles(limit=_LOW_VEHICLES_SHOWN),
        }

    def _location_table(self) -> Json:
        log, count = self.env.log(), len(self.layout.posts)
        recent = log.requests["time_s"] > self.scene.time_s - HOUR_S
        origins_km = [log.requests[name][recent] for name in ("origin_x_km", "origin_y_km")]
        asked_near = nearest_locations(self.env.scenario, np.column_stack(origins_km))
        x_km, y_km = (self.layout.location_km - self.layout.area_km[0]).round(1).T
        heading = self.target[~np.isin(self.scene.activity, (IS_IDLE, IS_QUEUED, IS_CHARGING))]
        columns = {
            "location": np.arange(count),
            "x_km": x_km,
            "y_km": y_km,
            "posts": self.sites["capacity"],
            "charging": self.sites["occupancy"],
            "queued": self.sites["queue"],
            "idle": np.bincount(self.near[self.is_idle], minlength=count),
            "heading_here": np.bincount(heading[heading != NONE], minlength=count),
            "requests": np.bincount(asked_near, minlength=count),
            "lost": np.bincount(asked_near[log.rides["vehicle"][recent] == NONE], minlength=count),
        }
        activity = columns["requests"] + columns["idle"] + columns["posts"]
        busiest = np.sort(np.argsort(-activity, kind="stable")[:MOST_LOCATIONS_SHOWN])
        return _table(columns, busiest) | {"not_shown": count - len(busiest)}

    def vehicles(
        self,
        activity: str | None = None,
        location: int | None = None,
        limit: int = 30,
        offset: int = 0,
    ) -> Json:
        wanted = np.ones(len(self.charge), bool)
        if activity is not None:
            wanted &= self.scene.activity == ACTIVITIES.index(activity)
        if location is not None:
            wanted &= self.near == self._location(location, "location")
        found = np.flatnonzero(wanted)
        shown = found[np.argsort(self.charge[found], kind="stable")][offset : offset + limit]
        columns = {
            "vehicle": np.arange(len(wanted)),
            "activity": np.array(ACTIVITIES)[self.scene.activity],
            "charge_percent": (100 * self.charge).round().astype(int),
            "nearest_location": self.near,
        }
        if self.env.scenario.pools:
            columns |= {"riders": self._fleet["load"], "stops": self._fleet["stop_count"]}
        return _table(columns, shown) | {"not_shown": len(found) - len(shown)}

    def add_orders(self, orders: list[Json], reposition: np.ndarray) -> Json:
        """Write the possible orders into `reposition`; or raise, for a malformed one, and none."""
        for number, order in enumerate(orders):
            self._check(order, f"orders.{number}")
        allowed = self.env.reposition_mask()[:, 1:]
        sent, refusals = [], []
        for number, order in enumerate(orders):
            to, charges = order["to"], bool(order.get("charge"))
            chosen = np.array(order.get("vehicles") or [], int)
            if charges and not self.sites["capacity"][to]:
                refusals.append(f"orders.{number}: location {to} has no post in service.")
                chosen = chosen[:0]
            elif count := order.get("count"):
                chosen = self._choose(order, allowed[:, to] & (reposition == 0))[:count]
                if len(chosen) < count:
                    refusals.append(f"orders.{number}: only {len(chosen)} idle vehicles can go.")
            elif unable := chosen[~allowed[chosen, to]].tolist():
                refusals.append(
                    f"orders.{number}: vehicles {unable[:_REFUSALS_SHOWN]} lack the energy to "
                    f"reach location {to} and then a post, or have a ride with no order to follow."
                )
            chosen = np.unique(chosen[allowed[chosen, to]])
            reposition[chosen] = move_code(to, charges)
            sent.append(len(chosen))
        return {
            "sent_by_each_order": sent,
            "refused": refusals[:_REFUSALS_SHOWN],
            "vehicles_with_orders": int(np.count_nonzero(reposition)),
        }

    def _choose(self, order: Json, is_free: np.ndarray) -> np.ndarray:
        """Return the idle vehicles that an order by count may take, best first."""
        wanted = self.is_idle & is_free
        if order.get("from_location") is not None:
            wanted &= self.near == order["from_location"]
        if order.get("charge"):
            rank = self.charge
        else:
            wanted &= self.near != order["to"]
            to_km = self.layout.location_km[order["to"]]
            rank = self.env.scenario.geography.travel_km(self.scene.position_km, to_km)
        found = np.flatnonzero(wanted)
        return found[np.argsort(rank[found], kind="stable")]

    def _check(self, order: Json, name: str) -> None:
        if (order.get("vehicles") is None) == (order.get("count") is None):
            raise MalformedActionError(f"{name} needs either vehicles or count.")
        self._location(order["to"], f"{name}.to")
        if order.get("from_location") is not None:
            if order.get("count") is None:
                raise MalformedActionError(f"{name}.from_location goes with count only.")
            self._location(order["from_location"], f"{name}.from_location")
        if (highest := max(order.get("vehicles") or [0])) >= len(self.charge):
            raise MalformedActionError(
                f"{name}.vehicles has {highest}, but vehicles are 0 to {len(self.charge) - 1}."
            )

    def _location(self, location: int, name: str) -> int:
        if location >= (count := len(self.layout.posts)):
            raise MalformedActionError(f"{name} is {location}, but locations are 0 to {count - 1}.")
        return location
