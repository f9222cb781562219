"""Distance, travel time, charging and prices, worked out from a scenario's keys alone."""

import math
from typing import NamedTuple

DAY_S = 86400
INSTANT_S = 1e-8


class Request(NamedTuple):
    time_s: float
    origin: tuple
    destination: tuple
    distance_km: float


class Spec(NamedTuple):
    battery_kwh: float
    charge_kw: float
    consumption_kwh_per_km: float


class ByTime:
    """A value that changes at local clock times, every day. Time zero is 03:00."""

    def __init__(self, table, constant):
        self.changes = []
        for text, value in (table or {"03:00": constant}).items():
            hour, minute = text.split(":")
            self.changes.append(((int(hour) - 3) % 24 * 3600 + int(minute) * 60, value))
        self.changes.sort()

    def pieces(self, start_s, end_s=math.inf):
        """Yield (from_s, to_s, value) for each stretch of one value between two times."""
        day, value = int(start_s // DAY_S), self.changes[-1][1]
        while True:
            for offset_s, next_value in self.changes:
                change_s = day * DAY_S + offset_s
                if change_s > start_s:
                    yield start_s, min(change_s, end_s), value
                    if change_s >= end_s:
                        return
                    start_s = change_s
                value = next_value
            day += 1

    def at(self, time_s):
        return next(self.pieces(time_s + INSTANT_S))[2]


class World:
    """Takes a scenario that gives its locations, and reads nothing that the product derives."""

    def __init__(self, scenario):
        self.travel, self.charging = scenario.travel, scenario.charging
        self.speed_kmh = ByTime(self.travel.speed_kmh_by_time, scenario.fleet.speed_kmh)
        self.price = ByTime(scenario.prices.cost_per_kwh_by_time, scenario.prices.cost_per_kwh)
        self.max_wait_s = scenario.demand.max_wait_s
        self.sites = scenario.infrastructure
        self.locations = self.sites.position_km
        self.specs = _specs(scenario.fleet)

    def distance_km(self, start, end):
        east, north = end[0] - start[0], end[1] - start[1]
        if self.travel.grid_angle_deg is None:
            return self.travel.detour_factor * math.sqrt(east * east + north * north)
        angle = math.radians(self.travel.grid_angle_deg)
        along_street = east * math.cos(angle) - north * math.sin(angle)
        along_avenue = east * math.sin(angle) + north * math.cos(angle)
        return self.travel.detour_factor * (abs(along_street) + abs(along_avenue))

    def arrival_s(self, start_s, km):
        for from_s, to_s, speed_kmh in self.speed_kmh.pieces(start_s):
            reach_km = speed_kmh * (to_s - from_s) / 3600
            if km <= reach_km:
                return from_s + km * 3600 / speed_kmh
            km -= reach_km

    def km_driven(self, start_s, end_s):
        pieces = self.speed_kmh.pieces(start_s, end_s)
        return sum(speed_kmh * (to_s - from_s) / 3600 for from_s, to_s, speed_kmh in pieces)

    def posts_in_service(self, time_s):
        posts = list(self.sites.posts)
        for outage in self.sites.outages:
            if outage.start_s <= time_s + INSTANT_S < outage.end_s:
                out = outage.posts or self.sites.posts[outage.location]
                posts[outage.location] = max(0, posts[outage.location] - out)
        return posts

    def next_outage_edge_s(self, time_s):
        edges = [edge for outage in self.sites.outages for edge in (outage.start_s, outage.end_s)]
        return min((edge for edge in edges if edge > time_s + INSTANT_S), default=math.inf)

    def target_kwh(self, spec):
        return self.charging.target_soc * spec.battery_kwh

    def charge_time_s(self, spec, site, from_kwh, to_kwh):
        flat_kw, knee_kwh, fade = self._curve(spec, site)
        hours = max(0, min(to_kwh, knee_kwh) - from_kwh) / flat_kw
        if to_kwh > (from_kwh := max(from_kwh, knee_kwh)):
            first_kw, last_kw = (flat_kw - fade * (kwh - knee_kwh) for kwh in (from_kwh, to_kwh))
            hours += math.log(first_kw / last_kw) / fade
        return hours * 3600

    def energy_after_kwh(self, spec, site, from_kwh, duration_s):
        flat_kw, knee_kwh, fade = self._curve(spec, site)
        hours, flat_hours = duration_s / 3600, max(0, knee_kwh - from_kwh) / flat_kw
        if hours <= flat_hours:
            return from_kwh + flat_kw * hours
        from_kwh = max(from_kwh, knee_kwh)
        first_kw = flat_kw - fade * (from_kwh - knee_kwh)
        return from_kwh + first_kw / fade * (1 - math.exp(-fade * (hours - flat_hours)))

    def _curve(self, spec, site):
        """Return the power at first, the energy at which it starts to fall, and kW lost per kWh."""
        site_kw = self.sites.power_kw
        if isinstance(site_kw, tuple):
            site_kw = site_kw[site]
        flat_kw = min(site_kw or math.inf, spec.charge_kw)
        from_soc, end_share = self.charging.taper_from_soc, self.charging.taper_end_share
        if from_soc == 1 or end_share == 1:
            return flat_kw, math.inf, 0
        fade = spec.charge_kw * (1 - end_share) / ((1 - from_soc) * spec.battery_kwh)
        return flat_kw, from_soc * spec.battery_kwh + (spec.charge_kw - flat_kw) / fade, fade


def _specs(fleet):
    """Return each vehicle's figures: type by type, with spare vehicles to the largest remainder."""
    kinds = fleet.types or [fleet]
    shares = [kind.share for kind in fleet.types] or [1]
    due = [share / sum(shares) * fleet.vehicles for share in shares]
    counts = [int(number) for number in due]
    while sum(counts) < fleet.vehicles:
        counts[max(range(len(kinds)), key=lambda kind: due[kind] - counts[kind])] += 1
    specs = []
    for kind, count in zip(kinds, counts, strict=True):
        own = {key: getattr(kind, key) for key in Spec._fields if getattr(kind, key) is not None}
        specs += [Spec(*(own.get(key, getattr(fleet, key)) for key in Spec._fields))] * count
    return specs
