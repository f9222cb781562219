"""What stays put while an episode is shown: zones, streets, locations and the horizon."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from openhail_core.scenario.clock import DAY_START_S
from openhail_core.scenario.settings import Scenario
from openhail_core.scenario.streets import ROAD_CLASSES, StreetNetwork

KM_DIGITS = 3

Point = tuple[float, float]
_ONE_ERROR = Field(fail_fast=True)
_SMALLEST_MAIN_ROAD = ROAD_CLASSES.index("primary")


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Zone(Part):
    name: str
    # Closed: shells anticlockwise, holes clockwise.
    rings_km: list[Annotated[list[Point], Field(min_length=4)]]


class Streets(Part):
    """Nodes, and one-way edges in order of the node that they leave and the one that they reach."""

    x_km: Annotated[list[float], _ONE_ERROR]
    y_km: Annotated[list[float], _ONE_ERROR]
    edge_from: Annotated[list[int], _ONE_ERROR, Field(min_length=1)]
    edge_to: Annotated[list[int], _ONE_ERROR]
    edge_s: Annotated[list[PositiveFloat], _ONE_ERROR]  # before the time of day scales it
    is_main: Annotated[list[bool], _ONE_ERROR]  # drawn wider
    edge_km: Annotated[list[PositiveFloat], _ONE_ERROR] = []  # not in older recordings

    @model_validator(mode="after")
    def _check(self) -> Self:
        ends = self.edge_from + self.edge_to
        if (
            len(self.x_km) != len(self.y_km)
            or not len(self.edge_from) == len(self.edge_to) == len(self.edge_s) == len(self.is_main)
            or len(self.edge_km) not in (0, len(self.edge_s))
            or not 0 <= min(ends) <= max(ends) < len(self.x_km)
            or self.edge_from != sorted(self.edge_from)
        ):
            raise ValueError("its nodes and edges do not fit together")
        return self


class Stage(Part):
    start_s: float
    end_s: float
    clock_offset_s: float  # the local clock at time zero, in seconds from midnight
    bounds_km: tuple[Point, Point]  # the lower corner, then the upper
    vehicles: int = Field(ge=1)
    zones: list[Zone]
    location_km: list[Point] = Field(min_length=1)
    posts: list[Annotated[int, Field(ge=0)]]
    credit: str
    streets: Streets | None = None  # if vehicles drive on them
    burn_in_s: float = 0.0  # shown like the rest, though the summary leaves it out
    seats: list[PositiveInt] | None = None  # of each vehicle, if rides are pooled

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.posts) != len(self.location_km):
            raise ValueError("every location needs a number of posts")
        if self.seats is not None and len(self.seats) != self.vehicles:
            raise ValueError("every vehicle needs a number of seats")
        return self


def _streets_of(network: StreetNetwork) -> Streets:
    x_km, y_km = np.round(network.node_km, KM_DIGITS).T.tolist()
    return Streets(
        x_km=x_km,
        y_km=y_km,
        edge_from=network.edge_from.tolist(),
        edge_to=network.edge_to.tolist(),
        edge_s=np.round(network.edge_s, 4).clip(1e-4).tolist(),
        edge_km=np.round(network.edge_km, 5).clip(1e-5).tolist(),
        is_main=(network.edge_class <= _SMALLEST_MAIN_ROAD).tolist(),
    )


def stage_of(scenario: Scenario) -> Stage:
    layout, zones, credit = scenario.layout, [], ""
    # A scenario that gives every point itself lies in no city, unless it names one.
    if scenario.city or scenario.draws_from_city:
        city = scenario.load_city()
        credit = city.credit
        zones = [
            Zone(name=name, rings_km=[np.round(ring, KM_DIGITS).tolist() for ring in rings])
            for name, rings in zip(city.zone_names, city.zone_outlines(), strict=True)
        ]
    if layout.streets and layout.streets.credit:
        # First, since a picture cuts a long credit short.
        credit = f"streets {layout.streets.credit}; {credit}"
    return Stage(
        start_s=scenario.horizon.start_s,
        end_s=scenario.horizon.end_s,
        burn_in_s=scenario.horizon.burn_in_s,
        clock_offset_s=DAY_START_S,
        bounds_km=layout.bounds_km.tolist(),
        vehicles=scenario.fleet.vehicles,
        zones=zones,
        location_km=np.round(layout.location_km, KM_DIGITS).tolist(),
        posts=layout.posts.tolist(),
        credit=credit,
        seats=layout.seats.tolist() if scenario.pools else None,
        streets=_streets_of(layout.streets) if layout.streets else None,
    )
