"""A scenario's keys. The defaults are the paper's settings for 100 vehicles."""

import datetime
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from openhail_core.errors import ScenarioError
from openhail_core.scenario import quantities as q
from openhail_core.scenario.city import City, bundled_cities, load_city

if TYPE_CHECKING:
    from openhail_core.scenario.layout import Layout

DEFAULT_CITY = "manhattan-2018"


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Area(Section):
    x_km: q.Point
    y_km: q.Point


class Horizon(Section):
    start_s: q.Seconds = 0.0
    end_s: q.Seconds = 86400.0


class GivenRequests(Section):
    time_s: Annotated[tuple[q.Seconds, ...], q.FROM_ARRAY]
    origin_km: q.Points
    destination_km: q.Points
    distance_km: q.Amounts | None = None


class Surge(Section):
    """Demand from `zones` is `factor` times the usual between two times."""

    start_s: q.Seconds
    end_s: q.Seconds
    zones: Annotated[tuple[str, ...], Field(min_length=1)]
    factor: q.Factor


class Demand(Section):
    requests_per_day: q.Count = 2000
    max_wait_s: q.Seconds = 400.0
    weekday: q.Weekday | None = None
    uniform_times: q.Share = 0.0
    uniform_origins: q.Share = 0.0
    uniform_destinations: q.Share = 0.0
    replay_day: datetime.date | None = None
    requests: GivenRequests | None = None
    surges: Annotated[tuple[Surge, ...], Field(max_length=1000)] = ()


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


class Fleet(Section):
    vehicles: q.PositiveCount = 100
    battery_kwh: q.Rate = 20.0
    charge_kw: q.Rate = 18.0
    consumption_kwh_per_km: q.Amount = 0.3
    speed_kmh: q.Rate = 12.96
    start: GivenStart | None = None
    types: Annotated[tuple[VehicleType, ...], Field(max_length=1000)] = ()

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


class Infrastructure(Section):
    locations: q.PositiveCount = 40
    charging_sites: q.Count = 10
    posts_per_site: q.Count = 2
    seed: q.LayoutSeed = 1
    stations: bool = False
    position_km: Annotated[q.Points, Field(min_length=1)] | None = None
    posts: Annotated[tuple[q.Count, ...], q.FROM_ARRAY] | None = None
    power_kw: q.Rate | Annotated[tuple[q.Rate | None, ...], q.FROM_ARRAY] | None = None
    outages: Annotated[tuple[Outage, ...], Field(max_length=10_000)] = ()


class Charging(Section):
    target_soc: q.PositiveShare = 1.0
    taper_from_soc: q.Share = 1.0
    taper_end_share: q.PositiveShare = 0.2


class Travel(Section):
    detour_factor: q.Factor | Literal["city"] = 1.0
    grid_angle_deg: q.Degrees | None = None
    speed_kmh_by_time: q.SpeedsByTime | Literal["city"] | None = None


class Prices(Section):
    base_fare: q.Price = 10.75
    fare_per_km: q.Price = 4.02
    cost_per_km: q.Price = 0.53
    cost_per_kwh: q.Price = 0.0
    cost_per_kwh_by_time: q.PricesByTime | None = None


class Decisions(Section):
    on_request: bool = True
    on_drop_off: bool = True
    on_charge_end: bool = False
    clock_s: q.Period | None = 900.0
    max_gap_s: q.Period | None = None
    request_slots: q.PositiveCount = 1
    keep_requests: bool = False
    strict: bool = False


class Scenario(Section):
    """Validated, frozen settings. Make one with `load_scenario`."""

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

    def to_mapping(self) -> dict[str, Any]:
        """Return every key, as plain values that `load_scenario` takes back."""
        return self.model_dump(mode="json")

    def load_city(self) -> City:
        """Return the scenario's city, Manhattan if it names none."""
        folder = self._city_folder or bundled_cities().get(self.city or DEFAULT_CITY)
        if folder is None:
            raise ScenarioError(
                f"city is {self.city!r}, which is not on this machine. "
                "Copy its folder here and name the folder in the scenario."
            )
        return load_city(folder)

    @property
    def draws_from_city(self) -> bool:
        """Whether an episode needs the city, or the scenario gives everything itself."""
        given = (self.demand.requests, self.fleet.start, self.infrastructure.position_km)
        return any(part is None for part in given) or bool(self.demand.surges)

    @cached_property
    def layout(self) -> "Layout":
        """What is the same in every episode, as arrays."""
        from openhail_core.scenario.layout import build_layout

        return build_layout(self)

    @property
    def sizes(self) -> tuple[int, int, int]:
        """The numbers of request slots, vehicles and locations: M, N and D."""
        return self.decisions.request_slots, self.fleet.vehicles, len(self.layout.posts)

    def pinned(self) -> "Scenario":
        """Return a scenario with the same episodes whose `layout` does not need the city."""
        from openhail_core.scenario.layout import pinned_keys

        scenario = Scenario.model_validate(pinned_keys(self))
        scenario._city_folder = self._city_folder
        return scenario

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update)
        copy.__dict__.pop("layout", None)
        return copy

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        # Frozen, so a copy of an env can share its layout and the engine's tables.
        return self
