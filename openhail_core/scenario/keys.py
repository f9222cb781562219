"""A scenario's keys. The defaults are the paper's settings for 100 vehicles."""

import datetime
from collections.abc import Mapping, Sized
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from openhail_core.errors import ScenarioError
from openhail_core.scenario import quantities as q
from openhail_core.scenario.city import City, bundled_cities, bundled_city, load_city
from openhail_core.scenario.streets import StreetNetwork

DEFAULT_CITY = "manhattan-2018"
# A day's expected volume is at most this many times `volume_noise` above the usual.
MOST_VOLUME_DEVIATIONS = 5
# The logarithm of a traffic factor is at most this many times `travel.noise` from zero.
MOST_TRAFFIC_DEVIATIONS = 5


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    def to_mapping(self) -> dict[str, Any]:
        """Return the keys as plain values that `load_scenario` takes back."""
        return self.model_dump(mode="json", exclude=self._unused_later_keys())

    def _unused_later_keys(self) -> dict[Any, Any]:
        unused: dict[Any, Any] = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if q.LATER_KEY in field.metadata and value == field.default:
                unused[name] = True
            elif isinstance(value, Section):
                unused[name] = value._unused_later_keys()
            elif isinstance(value, tuple) and value and isinstance(value[0], VehicleType):
                unused[name] = {row: each._unused_later_keys() for row, each in enumerate(value)}
        return unused


class Area(Section):
    x_km: q.Point
    y_km: q.Point
    # The city's number of them, which `pinned` writes out where the observation's shape needs it.
    zones: Annotated[q.PositiveCount | None, q.LATER_KEY] = None


class Horizon(Section):
    start_s: q.Seconds = 0.0
    end_s: q.Seconds = 86400.0
    burn_in_s: Annotated[q.Seconds, q.LATER_KEY] = 0.0


class GivenRequests(Section):
    time_s: Annotated[tuple[q.Seconds, ...], q.FAIL_FAST, q.FROM_ARRAY]
    origin_km: q.Points
    destination_km: q.Points
    distance_km: q.Amounts | None = None
    party: Annotated[
        Annotated[tuple[q.Seats, ...], q.FAIL_FAST, q.FROM_ARRAY] | None, q.LATER_KEY
    ] = None
    patience_s: Annotated[
        Annotated[tuple[q.Seconds, ...], q.FAIL_FAST, q.FROM_ARRAY] | None, q.LATER_KEY
    ] = None
    wanted_s: Annotated[
        Annotated[tuple[q.Seconds, ...], q.FAIL_FAST, q.FROM_ARRAY] | None, q.LATER_KEY
    ] = None
    willingness: Annotated[
        Annotated[tuple[q.Rate, ...], q.FAIL_FAST, q.FROM_ARRAY] | None, q.LATER_KEY
    ] = None
    traffic: Annotated[
        Annotated[tuple[tuple[q.Rate, q.Rate], ...], q.FAIL_FAST, q.FROM_ARRAY] | None, q.LATER_KEY
    ] = None


class Surge(Section):
    """Demand from `zones` is `factor` times the usual between two times."""

    start_s: q.Seconds
    end_s: q.Seconds
    zones: Annotated[tuple[str, ...], q.FAIL_FAST, Field(min_length=1)]
    factor: q.Factor


class RandomSurges(Section):
    per_day: q.PerDay
    duration_s: q.Period = 3600.0
    zones: q.PositiveCount = 3
    factor: q.Factor = 3.0


class Duration(Section):
    """Drawn evenly between its two ends."""

    low: q.Seconds
    high: q.Seconds


class Bookings(Section):
    share: q.Share = 0.0
    lead_s: Duration = Duration(low=1800, high=14400)
    release_s: q.Seconds = 900.0


class Willingness(Section):
    """Lognormal; `spread` is the standard deviation of its logarithm."""

    median: q.Rate = 1.3
    spread: q.Spread = 0.4


class FareFactors(Section):
    low: q.Rate = 0.5
    high: q.Rate = 3.0


class Demand(Section):
    requests_per_day: q.Count = 2000
    max_wait_s: q.Seconds = 400.0
    weekday: q.Weekday | None = None
    uniform_times: q.Share = 0.0
    uniform_origins: q.Share = 0.0
    uniform_destinations: q.Share = 0.0
    replay_day: (
        datetime.date
        | Annotated[tuple[datetime.date, ...], q.FAIL_FAST, Field(min_length=1, max_length=1000)]
        | None
    ) = None
    requests: GivenRequests | None = None
    surges: Annotated[tuple[Surge, ...], q.FAIL_FAST, Field(max_length=1000)] = ()
    max_delay_s: Annotated[q.Seconds | None, q.LATER_KEY] = None
    party_shares: Annotated[
        Annotated[tuple[q.Amount, ...], q.FAIL_FAST, Field(min_length=1, max_length=q.MOST_SEATS)]
        | None,
        q.LATER_KEY,
    ] = None
    patience_s: Annotated[Duration | None, q.LATER_KEY] = None
    volume_noise: Annotated[q.Share, q.LATER_KEY] = 0.0
    random_surges: Annotated[RandomSurges | None, q.LATER_KEY] = None
    bookings: Annotated[Bookings | None, q.LATER_KEY] = None
    willingness: Annotated[Willingness | None, q.LATER_KEY] = None

    @property
    def booking_terms(self) -> Bookings | None:
        """None if nobody books."""
        return self.bookings or (Bookings() if self.requests and self.requests.wanted_s else None)

    @property
    def has_willingness(self) -> bool:
        return bool(self.willingness or (self.requests and self.requests.willingness))

    @property
    def replay_days(self) -> tuple[datetime.date, ...]:
        """The days among which an episode draws the one that it replays."""
        days = self.replay_day or ()
        return days if isinstance(days, tuple) else (days,)

    @property
    def has_patience(self) -> bool:
        return bool(self.patience_s or (self.requests and self.requests.patience_s))

    @property
    def has_surges(self) -> bool:
        return bool(self.surges or self.random_surges)


class GivenStart(Section):
    position_km: q.Points
    energy_kwh: q.Amounts


class VehicleType(Section):
    """A share of the fleet. What it leaves out is the fleet's own value."""

    name: str = ""
    share: q.Rate
    battery_kwh: q.Rate | None = None
    charge_kw: q.Rate | None = None
    consumption_kwh_per_km: q.Amount | None = None
    seats: Annotated[q.Seats | None, q.LATER_KEY] = None


class Fleet(Section):
    vehicles: q.PositiveCount = 100
    battery_kwh: q.Rate = 20.0
    charge_kw: q.Rate = 18.0
    consumption_kwh_per_km: q.Amount = 0.3
    speed_kmh: q.Rate = 12.96
    start: GivenStart | None = None
    types: Annotated[tuple[VehicleType, ...], q.FAIL_FAST, Field(max_length=1000)] = ()
    seats: Annotated[q.Seats | None, q.LATER_KEY] = None
    boarding_s: Annotated[q.Seconds, q.LATER_KEY] = 0.0
    max_stops: Annotated[q.StopCount | None, q.LATER_KEY] = None

    @model_validator(mode="before")
    @classmethod
    def _count_given_vehicles(cls, keys: Any) -> Any:
        if isinstance(keys, Mapping) and "vehicles" not in keys and keys.get("start"):
            start = keys["start"]
            energies = start.get("energy_kwh") if isinstance(start, Mapping) else None
            if hasattr(energies, "__len__"):
                return {**keys, "vehicles": len(energies)}  # type: ignore[arg-type]
        return keys


class Outage(Section):
    """`posts` posts of a location, or all of them, are out of service between two times."""

    location: q.Count
    start_s: q.Seconds
    end_s: q.Seconds
    posts: q.PositiveCount | None = None


class RandomOutages(Section):
    per_day: q.PerDay
    duration_s: q.Period = 7200.0


class Infrastructure(Section):
    locations: q.PositiveCount = 40
    charging_sites: q.Count = 10
    posts_per_site: q.Count = 2
    seed: q.LayoutSeed = 1
    stations: bool = False
    position_km: Annotated[q.Points, Field(min_length=1)] | None = None
    posts: Annotated[tuple[q.Count, ...], q.FAIL_FAST, q.FROM_ARRAY] | None = None
    power_kw: q.Rate | Annotated[tuple[q.Rate | None, ...], q.FAIL_FAST, q.FROM_ARRAY] | None = None
    outages: Annotated[tuple[Outage, ...], q.FAIL_FAST, Field(max_length=10_000)] = ()
    random_outages: Annotated[RandomOutages | None, q.LATER_KEY] = None
    site_limit_kw: Annotated[q.Rate | None, q.LATER_KEY] = None


class Charging(Section):
    target_soc: q.PositiveShare = 1.0
    taper_from_soc: q.Share = 1.0
    taper_end_share: q.PositiveShare = 0.2


class Travel(Section):
    detour_factor: q.Factor | Literal["city"] = 1.0
    grid_angle_deg: q.Degrees | None = None
    speed_kmh_by_time: q.SpeedsByTime | Literal["city"] | None = None
    streets: Annotated[bool, q.LATER_KEY] = False
    time_factor_by_time: Annotated[q.FactorsByTime | None, q.LATER_KEY] = None
    noise: Annotated[q.Spread | Literal["city"], q.LATER_KEY] = 0.0


class Prices(Section):
    base_fare: q.Price = 10.75
    fare_per_km: q.Price = 4.02
    cost_per_km: q.Price = 0.53
    cost_per_kwh: q.Price = 0.0
    cost_per_kwh_by_time: q.PricesByTime | None = None
    pooling_discount: Annotated[q.Share, q.LATER_KEY] = 0.0
    per_wait_min: Annotated[q.Amount, q.LATER_KEY] = 0.0
    per_lost_request: Annotated[q.Amount, q.LATER_KEY] = 0.0
    energy_left_per_kwh: Annotated[q.Amount, q.LATER_KEY] = 0.0
    per_lost_booking: Annotated[q.Amount | None, q.LATER_KEY] = None
    per_late_min: Annotated[q.Amount, q.LATER_KEY] = 0.0


class Decisions(Section):
    on_request: bool = True
    on_drop_off: bool = True
    on_charge_end: bool = False
    clock_s: q.Period | None = 900.0
    max_gap_s: q.Period | None = None
    request_slots: q.PositiveCount = 1
    keep_requests: bool = False
    strict: bool = False
    kerbside: Annotated[bool, q.LATER_KEY] = False
    reassign: Annotated[bool, q.LATER_KEY] = False
    fare_factors: Annotated[FareFactors | None, q.LATER_KEY] = None


class EngineKind(NamedTuple):
    """The engine is compiled once for each of these."""

    has_nodes: bool  # whether places are nodes of a street network
    has_stops: bool


class ScenarioKeys(Section):
    """Every key of a scenario, and the city that they name."""

    version: Annotated[int, Field(ge=1, le=1)] = 1
    description: str = ""
    city: str | None = None
    area: Area | None = None
    horizon: Horizon = Horizon()
    demand: Demand = Demand()
    fleet: Fleet = Fleet()
    infrastructure: Infrastructure = Infrastructure()
    charging: Charging = Charging()
    travel: Travel = Travel()
    prices: Prices = Prices()
    decisions: Decisions = Decisions()

    # Where `city` lies. Only the loader sets it, so that no key can lead to a file by itself.
    _city_folder: Path | None = PrivateAttr(default=None)
    # The city's streets, where a server sent them and the city itself is not here.
    _streets: StreetNetwork | None = PrivateAttr(default=None)

    def load_city(self) -> City:
        """Return the scenario's city, Manhattan if it names none."""
        if self._city_folder:
            return load_city(self._city_folder)
        if (name := self.city or DEFAULT_CITY) not in bundled_cities():
            raise ScenarioError(
                f"city is {self.city!r}, which is not on this machine. "
                "Copy its folder here and name the folder in the scenario."
            )
        return bundled_city(name)

    def load_streets(self) -> StreetNetwork | None:
        """Return the network that vehicles drive on, or None on the plane."""
        if not self.travel.streets:
            return None
        if streets := self._streets or self.load_city().streets:
            return streets
        raise ScenarioError(
            f"travel.streets is true, but the city {self.load_city().name} has no streets. "
            "Add them with openhail import-streets."
        )

    @property
    def draws_from_city(self) -> bool:
        """Whether an episode needs the city, or the scenario gives everything itself."""
        given = (self.demand.requests, self.fleet.start, self.infrastructure.position_km)
        return any(part is None for part in given) or self.demand.has_surges

    @property
    def _most_seats(self) -> int:
        return max([self.fleet.seats or 0, *(kind.seats or 0 for kind in self.fleet.types)])

    @property
    def pools(self) -> bool:
        """Whether a vehicle may carry several parties at once."""
        return self._most_seats > 0

    @property
    def has_stops(self) -> bool:
        """Whether vehicles hold lists of stops, and not rides that are settled when assigned."""
        changes_rides = self.demand.booking_terms or self.decisions.reassign or self.has_traffic
        return bool(
            self.pools or self.demand.has_patience or self.fleet.boarding_s or changes_rides
        )

    @property
    def has_traffic(self) -> bool:
        return bool(self.travel.noise or (self.demand.requests and self.demand.requests.traffic))

    @property
    def has_market(self) -> bool:
        """Whether the engine keeps prices or bookings by zone."""
        return bool(self.demand.has_willingness or self.demand.booking_terms)

    @property
    def has_city(self) -> bool:
        return bool(self.city or self.draws_from_city)

    @property
    def has_riders(self) -> bool:
        """Whether every request needs a RIDER row."""
        return self.shows_riders or self.has_market

    @property
    def engine_kind(self) -> EngineKind:
        return EngineKind(self.travel.streets, self.has_stops)

    @property
    def shows_riders(self) -> bool:
        """Whether the observation gives each request's id and party."""
        given = self.demand.requests
        return self.has_stops or bool(self.demand.party_shares or (given and given.party))

    @property
    def max_stops(self) -> int:
        """The most stops that a vehicle holds, S; 0 in a scenario without stops."""
        return (self.fleet.max_stops or max(2 * self._most_seats + 4, 8)) if self.has_stops else 0


def check_length(key: str, values: Sized, expected: int, measure: str) -> None:
    if len(values) != expected:
        raise ScenarioError(
            f"{key} has {len(values)} entries, but {measure} is {expected}. Give one for each."
        )
