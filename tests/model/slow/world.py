"""Travel, posts, charging and prices, worked out from a scenario's keys alone."""

import math
from typing import NamedTuple

from tests.model.slow.by_time import INSTANT_S, ByTime
from tests.model.slow.travel import Plane, Streets


class Request(NamedTuple):
    time_s: float
    origin: tuple
    destination: tuple
    distance_km: float
    id: int = -1
    party: int = 1
    cancels_s: float = math.inf
    early_s: float = 0.0  # from its issue to its wanted time
    booked_s: float | None = None
    willingness: float = math.inf
    traffic: tuple = (1.0, 1.0)
    fare_factor: float | None = None  # until it has asked or booked

    @property
    def wanted_s(self):
        return self.time_s + self.early_s


class Spec(NamedTuple):
    battery_kwh: float
    charge_kw: float
    consumption_kwh_per_km: float
    seats: int | None


class World:
    """Takes a scenario that gives its locations, and reads nothing that the product derives."""

    def __init__(self, scenario):
        self.scenario, self.charging = scenario, scenario.charging
        self.travel = (Streets if scenario.travel.streets else Plane)(scenario)
        self.distance_km = self.travel.distance_km
        self.price = ByTime(scenario.prices.cost_per_kwh_by_time, scenario.prices.cost_per_kwh)
        self.max_wait_s = scenario.demand.max_wait_s
        self.sites = scenario.infrastructure
        self.locations = [self.travel.snap(point) for point in self.sites.position_km]
        self.specs = _specs(scenario.fleet)
        self.pools, self.boarding_s = bool(self.specs[0].seats), scenario.fleet.boarding_s
        has_patience = scenario.demand.patience_s or scenario.demand.requests.patience_s
        given, self.reassigns = scenario.demand.requests, scenario.decisions.reassign
        self.has_prices, self.has_traffic = bool(given.willingness), bool(given.traffic)
        self.has_bookings = bool(given.wanted_s or scenario.demand.bookings)
        changes_rides = self.has_bookings or self.has_traffic or self.reassigns
        self.has_stops = bool(self.pools or self.boarding_s or has_patience or changes_rides)
        most_seats = max(kind.seats or 0 for kind in (scenario.fleet, *scenario.fleet.types))
        self.max_stops = scenario.fleet.max_stops or max(2 * most_seats + 4, 8)
        self.limit_kw = self.sites.site_limit_kw or math.inf

    def pickup_s(self, start_s, start, request):
        return self.travel.arrival_s(start_s, start, request.origin)

    def drop_off_s(self, start_s, request):
        return self.travel.arrival_s(start_s, *request[1:4])

    def promises_s(self, request):
        """Return the latest pickup and the latest drop-off."""
        delay_s = self.scenario.demand.max_delay_s if self.pools else math.inf
        return request.wanted_s + self.max_wait_s, self.drop_off_s(
            request.wanted_s, request
        ) + delay_s

    def fits(self, request):
        return any(request.party <= (spec.seats or math.inf) for spec in self.specs)

    def fare(self, request):
        prices, line_km = self.scenario.prices, math.dist(request.origin, request.destination)
        return (prices.base_fare + prices.fare_per_km * line_km) * request.fare_factor

    def km_to_post(self, posts, point):
        sites = [place for place, count in zip(self.locations, posts, strict=True) if count]
        return min((self.distance_km(point, place) for place in sites), default=0)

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

    def rating_kw(self, spec, site):
        site_kw = self.sites.power_kw
        if isinstance(site_kw, tuple):
            site_kw = site_kw[site]
        return min(site_kw or math.inf, spec.charge_kw, self.limit_kw)

    def _curve(self, spec, site):
        """Return the power at first, the energy at which it starts to fall, and kW lost per kWh."""
        flat_kw = self.rating_kw(spec, site)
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
