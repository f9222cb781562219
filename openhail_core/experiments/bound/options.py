"""The scenario keys for which the bound is known to hold. docs/concepts/bound.md argues each."""

import reprlib
from collections.abc import Iterator
from typing import Any

from openhail_core.errors import ScenarioError
from openhail_core.scenario.keys import Section

# By section. A key that is missing here must have its default, so a new one starts out refused.
_COVERED = {
    "": "version description city area",
    "horizon": "start_s end_s",
    "demand": "requests_per_day max_wait_s weekday uniform_times uniform_origins "
    "uniform_destinations replay_day surges volume_noise random_surges party_shares "
    "max_delay_s",
    "demand.requests": "time_s origin_km destination_km distance_km party",
    "fleet": "vehicles battery_kwh charge_kw consumption_kwh_per_km speed_kmh start boarding_s "
    "max_stops",
    "fleet.types": "name share battery_kwh charge_kw consumption_kwh_per_km",
    "infrastructure": "locations charging_sites posts_per_site seed stations position_km posts "
    "power_kw outages random_outages site_limit_kw",
    "charging": "target_soc taper_from_soc taper_end_share",
    "travel": "detour_factor grid_angle_deg speed_kmh_by_time streets time_factor_by_time",
    "prices": "base_fare fare_per_km cost_per_km cost_per_kwh cost_per_kwh_by_time per_wait_min "
    "per_lost_request energy_left_per_kwh pooling_discount",
    "decisions": "on_request on_drop_off on_charge_end clock_s max_gap_s request_slots "
    "keep_requests strict kerbside",
}


def check_covered(scenario: Section) -> None:
    """Raise ScenarioError if the scenario uses an option under which the bound may be false."""
    for key, value in _uncovered(scenario, ""):
        option = "pooling" if key.endswith(".seats") else "that option"
        raise ScenarioError(
            f"{key} is {reprlib.repr(value)}, but upper_bound does not hold with {option}. "
            "Leave the key out, or compare controllers without a bound."
        )


def _uncovered(section: Section, path: str) -> Iterator[tuple[str, Any]]:
    for name, field in type(section).model_fields.items():
        key, value = f"{path}.{name}".lstrip("."), getattr(section, name)
        if key in _COVERED:
            for part in filter(None, value if isinstance(value, tuple) else (value,)):
                yield from _uncovered(part, key)
        elif name not in _COVERED[path].split() and value != field.default:
            yield key, value.to_mapping() if isinstance(value, Section) else value
