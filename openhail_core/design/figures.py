"""The figures by which a design is judged: an episode's own, a day at a time, and its costs."""

import dataclasses
import difflib
import math
import re
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from openhail_core.errors import ScenarioError
from openhail_core.scenario import quantities as q
from openhail_core.schema import codes
from openhail_core.schema.key_figures import KEY_FIGURES, is_share
from openhail_core.schema.summary import Summary

Figures = dict[str, float]  # NaN where a figure has no value

COST_PARTS = {
    "cost.vehicles": "Vehicles",
    "cost.batteries": "Batteries",
    "cost.posts": "Posts",
    "cost.sites": "Sites",
    "cost.peak_power": "Peak power",
    "cost.driving": "Driving",
    "cost.energy": "Energy",
    "cost.riders": "Riders' waits and losses",
}
_BY_KIND = {
    "vehicle_time_s": codes.ACTIVITIES,
    "distance_km": ("to_pickup", "carrying", "moving"),
    "epochs_by_type": tuple(codes.EPOCH_NAMES.values()),
}
NAMES = [
    *("cost_per_trip", "cost_per_day", "profit_per_day", *COST_PARTS),
    *(field.name for field in dataclasses.fields(Summary) if field.name not in _BY_KIND),
    *(f"{name}.{kind}" for name, kinds in _BY_KIND.items() for kind in kinds),
    *KEY_FIGURES,
]
_NO_TOTAL = re.compile(r"(mean|max|wait_p|trips_per).*|.*(peak_kw|(start|end)_kwh)")
_Limit = Annotated[float, Field(allow_inf_nan=False), q.NOT_A_FLAG]


class Costs(BaseModel):
    """What one of each costs a day."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    vehicle: q.Amount = 0.0
    battery_kwh: q.Amount = 0.0
    post: q.Amount = 0.0
    site: q.Amount = 0.0
    peak_kw: q.Amount = 0.0


class Limits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    at_least: _Limit | None = None
    at_most: _Limit | None = None

    def check(self, figure: str) -> None:
        given = [limit for _, limit in self if limit is not None]
        if not given:
            raise ScenarioError(f"require.{figure} is empty. Give at_least or at_most.")
        if given != sorted(given):
            raise ScenarioError(f"require.{figure} has at_least above at_most. Swap them.")
        if is_share(figure) and given[-1] > 1:
            raise ScenarioError(
                f"require.{figure} has the limit {given[-1]:g}, but it is a share from 0 to 1. "
                "Write 0.95 for 95%."
            )


class Assets(NamedTuple):
    vehicles: int
    battery_kwh: float  # of the whole fleet
    posts: int
    sites: int
    usual_cost_per_kwh: float  # for a fleet that never charges


def _is_total(figure: str) -> bool:
    return not (is_share(figure) or _NO_TOTAL.fullmatch(figure))


def check_figure(key: str, figure: str) -> None:
    if figure not in NAMES:
        close = difflib.get_close_matches(figure.lower(), NAMES, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(NAMES)}."
        raise ScenarioError(f"{key} names {figure[:200]!r}, which is not a figure. {hint}")


def figures_of(episode: dict[str, Any], days: int, assets: Assets, costs: Costs) -> Figures:
    """`episode` holds the flat summary and key figures of `days` counted days."""
    day = {
        name: math.nan if value is None else value / (days if _is_total(name) else 1)
        for name, value in episode.items()
        if not isinstance(value, str)
    }
    # Energy is paid for as it is used, at the mean price of what was charged.
    charged_kwh = day["energy_charged_kwh"]
    per_kwh = day["electricity_cost"] / charged_kwh if charged_kwh else assets.usual_cost_per_kwh
    # Whatever else the scenario's prices take from the reward is paid to riders.
    earned = day["fares"] + day["energy_value"] - day["driving_cost"] - day["electricity_cost"]
    parts = {
        "cost.vehicles": costs.vehicle * assets.vehicles,
        "cost.batteries": costs.battery_kwh * assets.battery_kwh,
        "cost.posts": costs.post * assets.posts,
        "cost.sites": costs.site * assets.sites,
        "cost.peak_power": costs.peak_kw * day["peak_kw"],
        "cost.driving": day["driving_cost"],
        "cost.energy": per_kwh * day["energy_used_kwh"],
        "cost.riders": round(earned - day["reward"], 4) + 0.0,
    }
    cost, trips = sum(parts.values()), day["requests_served"]
    return {
        "cost_per_trip": cost / trips if trips else math.nan,
        "cost_per_day": cost,
        "profit_per_day": day["fares"] - cost,
        **parts,
        **day,
    }
