"""What stays put while an episode is shown: the zones, the locations and the horizon."""

from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from openhail_core.scenario.clock import DAY_START_S
from openhail_core.scenario.settings import Scenario

KM_DIGITS = 3

Point = tuple[float, float]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Zone(Part):
    name: str
    # Closed: shells anticlockwise, holes clockwise.
    rings_km: list[Annotated[list[Point], Field(min_length=4)]]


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.posts) != len(self.location_km):
            raise ValueError("every location needs a number of posts")
        return self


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
    return Stage(
        start_s=scenario.horizon.start_s,
        end_s=scenario.horizon.end_s,
        clock_offset_s=DAY_START_S,
        bounds_km=layout.bounds_km.tolist(),
        vehicles=scenario.fleet.vehicles,
        zones=zones,
        location_km=np.round(layout.location_km, KM_DIGITS).tolist(),
        posts=layout.posts.tolist(),
        credit=credit,
    )
