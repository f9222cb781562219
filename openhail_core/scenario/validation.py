"""Checks a scenario's keys, and words each fault as key, value and remedy."""

import difflib
import reprlib
import typing
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from openhail_core.errors import ScenarioError
from openhail_core.scenario.keys import Area, Demand, Horizon, Outage, Surge, check_length
from openhail_core.scenario.settings import Scenario


def validate(keys: Mapping[str, Any]) -> Scenario:
    """Return the scenario, having checked all that can be checked without its city."""
    try:
        scenario = Scenario.model_validate(keys)
    except ValidationError as error:
        faults = error.errors()
        # A misspelt key explains a missing one; of a union's faults, the most specific says most.
        unknown = [fault for fault in faults if fault["type"] == "extra_forbidden"]
        first_key = [fault for fault in faults if fault["loc"][:2] == faults[0]["loc"][:2]]
        specific = [fault for fault in first_key if not fault["type"].endswith("_type")]
        fault = max(unknown[:1] or specific or first_key, key=lambda fault: len(fault["loc"]))
        raise ScenarioError(_explain(fault)) from None
    _check_together(scenario)
    return scenario


def _known_keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, field in model.model_fields.items():
        yield prefix + name, field
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _known_keys(kind, f"{prefix}{name}.")


def _explain(fault: ErrorDetails) -> str:
    known = dict(_known_keys(Scenario))
    value = reprlib.repr(fault["input"])
    is_unknown = fault["type"] in ("extra_forbidden", "invalid_key")
    key = shown = ""
    for depth, part in enumerate(fault["loc"], start=1):
        longer = f"{key}.{part}".lstrip(".")
        if longer in known or (is_unknown and depth == len(fault["loc"])):
            key, shown = longer, f"{shown}.{part}".lstrip(".")
        elif isinstance(part, int):
            shown += f"[{part}]"
    if is_unknown:
        return f"{shown[:200]} is not a known key (its value is {value}). {_suggest(key, known)}"
    if fault["type"] == "missing":
        return f"{shown} is missing from {value}. Add it."
    if fault["type"] == "value_error":
        return f"{shown} is {value}, but {fault['ctx']['error']}"
    if key == "version":
        return f"version is {value}, but this release reads version 1. Upgrade OpenHail."
    if fault["type"] == "model_type":
        inner = [name.rpartition(".")[2] for name in known if name.rpartition(".")[0] == key]
        return f"{shown} is {value}, but it should hold keys. Give some of: {', '.join(inner)}."
    _, should, rule = fault["msg"].partition(" should ")
    rule = f"it should {rule.split(', unable')[0]}" if should else fault["msg"].lower()
    default = known[key].default if key in known else None
    if shown == key and isinstance(default, int | float):
        return f"{shown} is {value}, but {rule}. Change it, or leave it out to get {default}."
    return f"{shown} is {value}, but {rule.replace('tuple', 'list')}. Change it."


def _suggest(key: str, known: Mapping[str, Any]) -> str:
    section, _, name = key[:200].lower().rpartition(".")
    siblings = {
        other.rpartition(".")[2]: other for other in known if other.rpartition(".")[0] == section
    }
    anywhere = {other.rpartition(".")[2]: other for other in known} | siblings
    if not section:
        anywhere["extends"] = "extends"
    longer = [other for other in siblings if other.startswith(f"{name}_")]
    close = difflib.get_close_matches(name, anywhere, n=1)
    if nearest := [name] if name in anywhere else longer or close:
        return f"Did you mean {anywhere[nearest[0]]}?"
    return f"Remove it, or use one of: {', '.join(siblings)}."


def _check_together(scenario: Scenario) -> None:
    _check_span("horizon", scenario.horizon)
    horizon = scenario.horizon
    if horizon.burn_in_s >= (length_s := horizon.end_s - horizon.start_s):
        raise ScenarioError(
            f"horizon.burn_in_s is {horizon.burn_in_s:g}, but the whole horizon lasts only "
            f"{length_s:g} s. Lower it, or raise horizon.end_s."
        )
    _check_demand(scenario.demand)
    _check_range("decisions.fare_factors", scenario.decisions.fare_factors)
    if scenario.decisions.fare_factors and not scenario.demand.has_willingness:
        raise ScenarioError(
            "decisions.fare_factors is given, but every rider would accept any price. Add "
            "demand.willingness, such as {median: 1.3, spread: 0.4}."
        )
    _check_pooling(scenario)
    if scenario.area:
        _check_area(scenario.area)
    if start := scenario.fleet.start:
        for name in ("position_km", "energy_kwh"):
            given = getattr(start, name)
            check_length(f"fleet.start.{name}", given, scenario.fleet.vehicles, "fleet.vehicles")
    sites = scenario.infrastructure
    for number, outage in enumerate(sites.outages):
        _check_span(f"infrastructure.outages[{number}]", outage)
    if sites.position_km is not None:
        count = len(sites.position_km)
        check_length("infrastructure.posts", sites.posts or (), count, "the number of positions")
        if sites.stations:
            raise ScenarioError(
                "infrastructure.stations is true, but infrastructure.position_km gives the "
                "locations already. Remove one of them."
            )
    elif sites.posts is not None:
        raise ScenarioError(
            f"infrastructure.posts is {reprlib.repr(list(sites.posts))}, but no positions are "
            "given. Add infrastructure.position_km, or use infrastructure.posts_per_site."
        )
    elif sites.charging_sites > sites.locations and not sites.stations:
        raise ScenarioError(
            f"infrastructure.charging_sites is {sites.charging_sites}, but there are only "
            f"{sites.locations} locations. Lower it or raise infrastructure.locations."
        )


def _check_pooling(scenario: Scenario) -> None:
    if not scenario.pools:
        return
    if scenario.demand.max_delay_s is None:
        raise ScenarioError(
            "fleet.seats turns pooling on, but demand.max_delay_s is missing. Give the longest "
            "delay that a rider accepts, such as 600."
        )
    for number, kind in enumerate(scenario.fleet.types):
        if not (kind.seats or scenario.fleet.seats):
            raise ScenarioError(
                f"fleet.types[{number}].seats is missing, but another type has seats. Give it, or "
                "fleet.seats."
            )


def _check_range(key: str, span: Any) -> None:
    if span and span.low > span.high:
        raise ScenarioError(f"{key}.low is {span.low:g}, but high is only {span.high:g}. Lower it.")


def _check_demand(demand: Demand) -> None:
    _check_range("demand.patience_s", demand.patience_s)
    _check_range("demand.bookings.lead_s", demand.bookings and demand.bookings.lead_s)
    if demand.party_shares and not sum(demand.party_shares):
        raise ScenarioError("demand.party_shares are all 0. Give some size of party a share.")
    for number, surge in enumerate(demand.surges):
        _check_span(f"demand.surges[{number}]", surge)
    if given := demand.requests:
        for name, column in given:
            if column is not None:
                count = len(given.time_s)
                check_length(f"demand.requests.{name}", column, count, "the number of times")
        if demand.replay_day:
            raise ScenarioError(
                f"demand.replay_day is {demand.replay_day}, but demand.requests gives the "
                "requests already. Remove one of them."
            )


def _check_area(area: Area) -> None:
    for name, (low, high) in (("x_km", area.x_km), ("y_km", area.y_km)):
        if low > high:
            raise ScenarioError(f"area.{name} is [{low:g}, {high:g}]. Put the lower value first.")


def _check_span(key: str, span: Horizon | Surge | Outage) -> None:
    if span.end_s <= span.start_s:
        raise ScenarioError(
            f"{key}.end_s is {span.end_s:g}, but it should be after {key}.start_s, "
            f"which is {span.start_s:g}. Raise it."
        )
