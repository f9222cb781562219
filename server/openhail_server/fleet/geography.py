"""Answers about a session's geography, for a client that lacks the city or the engine."""

from collections.abc import Callable
from typing import Any

from openhail_core.errors import OpenhailError
from openhail_core.scenario.replaying import on_day, parse_day
from openhail_core.scenario.settings import Scenario
from openhail_core.wire import geography as wire
from openhail_core.wire.geography import Message
from openhail_server.fleet.actions import codes_of


def _demand(scenario: Scenario, call: Message) -> Message:
    days = [parse_day(day) for day in call.get("replay_days", ())]
    for day in days:
        on_day(scenario, day)
    return wire.pack_demand(scenario.geography.replaying(days).usual_demand)


def _streets(scenario: Scenario, call: Message) -> Message:
    if (streets := scenario.layout.streets) is None:
        raise OpenhailError("travel.streets is false, so this session has no street network.")
    return wire.pack_streets(streets)


def _travel(scenario: Scenario, call: Message) -> Message:
    from_km, to_km, at_s = (codes_of(name, call[name]) for name in ("from_km", "to_km", "at_s"))
    if len(at_s) > wire.MOST_DRIVES:
        raise OpenhailError(
            f"at_s has {len(at_s):,} times, but a call may ask for {wire.MOST_DRIVES:,} drives. "
            "Split it into several calls."
        )
    if not len(from_km) == len(to_km) == 2 * len(at_s):
        raise OpenhailError(
            f"from_km has {len(from_km)} numbers and to_km {len(to_km)}, but each should have an "
            f"x and a y for each of the {len(at_s)} times in at_s."
        )
    return scenario.geography.drives(from_km.reshape(-1, 2), to_km.reshape(-1, 2), at_s)._asdict()


GEOGRAPHY_READS: dict[str, Callable[[Scenario, Any], Message]] = {
    "zones": lambda scenario, _: wire.pack_zones(scenario.geography.zones),
    "demand": _demand,
    "streets": _streets,
    "travel": _travel,
}
