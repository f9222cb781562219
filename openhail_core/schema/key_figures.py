"""What operators and cities ask of an episode. docs/reference/python.md describes each figure."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from openhail_core.errors import OpenhailError
from openhail_core.scenario.clock import DAY_S
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import codes

if TYPE_CHECKING:
    from openhail_core.schema.log_tables import Table

Figures = dict[str, Any]

_PERCENTILES = (50, 90, 95, 99)
_LOSSES = [name for name in codes.OUTCOMES if name not in ("served", "waiting", "lost")]
# The figures that are numbers and that every scenario has, with their headings.
KEY_FIGURES = {
    **{f"wait_p{rank}_s": f"Wait, {rank}th percentile (s)" for rank in _PERCENTILES},
    "empty_share": "Share of kilometres driven empty",
    "utilisation": "Share of time with riders on board",
    "trips_per_vehicle_day": "Trips a vehicle a day",
    "worst_zone_service_rate": "Service rate in the worst zone",
    "zone_service_spread": "Spread of the zones' service rates",
    **{f"lost_{name}": f"Lost: {name.replace('_', ' ')}" for name in _LOSSES},
    "post_use": "Share of time that a post is in use",
    "peak_kw": "Peak power (kW)",
    "energy_start_kwh": "Energy stored at the start (kWh)",
    "energy_charged_kwh": "Energy charged (kWh)",
    "energy_used_kwh": "Energy used (kWh)",
    "energy_end_kwh": "Energy stored at the end (kWh)",
    "energy_from_start_share": "Share of the energy used that came from the starting charge",
}
# With fewer requests, one lost rider would make a zone the worst.
LEAST_ZONE_REQUESTS = 10
# Over a shorter span, a mean power is mostly rounding.
_SHORTEST_SPAN_S = 1e-3


def key_figures_of(tables: dict[str, "Table"], scenario: Scenario) -> Figures:
    """A figure that has no value, such as a wait where nobody was served, is NaN."""
    requests, activities = tables["requests"], tables["activities"]
    from_s = scenario.horizon.start_s + scenario.horizon.burn_in_s
    last = np.flatnonzero(np.diff(activities["vehicle"], append=-1))
    first = np.flatnonzero(np.diff(activities["vehicle"], prepend=-1))
    has_late_start = (activities["start_s"][first] > from_s + _SHORTEST_SPAN_S).any()
    if has_late_start or (len(requests["id"]) and not _has_reasons(requests, from_s)):
        raise OpenhailError(
            "Key figures need the log of the whole episode. Call env.start_log() before reset()."
        )
    # A ride is logged to its end, so all vehicles are accounted for only up to this time.
    to_s = max(min(activities["end_s"][last].min(initial=np.inf), scenario.horizon.end_s), from_s)
    to_s = to_s if len(last) else from_s
    fleet_s = scenario.fleet.vehicles * (to_s - from_s)
    trips = ((requests["time_s"] >= from_s) & (requests["vehicle"] != codes.NONE)).sum()
    carries = activities["activity"] == "carrying"
    # As in the summary, a ride's distance and energy count from its assignment.
    shares, of_ride = _share_after(activities, from_s), activities["request"] != codes.NONE
    assigned_s = np.fmin(
        requests["decided_s"][activities["request"][of_ride]], activities["start_s"][of_ride]
    )
    shares[of_ride] = assigned_s >= from_s
    km = activities["km"] * shares
    return {
        **rider_figures(requests, scenario),
        "empty_share": _ratio(km[~carries].sum(), km.sum()),
        "utilisation": _ratio(_overlap_s(activities, from_s, to_s)[carries].sum(), fleet_s),
        "trips_per_vehicle_day": _ratio(trips * DAY_S, fleet_s),
        **_energy(activities, last, shares),
        **_sites(tables["site_load"], scenario.layout.posts, from_s, to_s),
    }


def rider_figures(requests: "Table", scenario: Scenario) -> Figures:
    """The waits, the zones and the losses, for which the table of requests is enough."""
    counted = requests["time_s"] >= scenario.horizon.start_s + scenario.horizon.burn_in_s
    outcomes, is_served = requests["outcome"][counted], requests["vehicle"][counted] != codes.NONE
    waits_s, decided = requests["wait_s"][counted][is_served], outcomes != "waiting"
    ranked_s = np.percentile(waits_s if len(waits_s) else [math.nan], _PERCENTILES).tolist()
    return {
        **{f"wait_p{rank}_s": wait_s for rank, wait_s in zip(_PERCENTILES, ranked_s, strict=True)},
        **_zones(requests["origin_zone"][counted][decided], is_served[decided]),
        **{f"lost_{name}": int((outcomes == name).sum()) for name in _LOSSES},
    }


def is_share(figure: str) -> bool:
    """Whether a key figure, or a field of the summary, is a share from 0 to 1."""
    return figure.endswith(("_rate", "_share", "_use", "_spread", "utilisation"))


def from_start_share(used_kwh: float, charged_kwh: float) -> float:
    """The share of the energy used that was not charged back."""
    return max(used_kwh - charged_kwh, 0.0) / used_kwh if used_kwh else 0.0


def _has_reasons(requests: "Table", from_s: float) -> bool:
    unknown = np.isnan(requests["decided_s"]) & (requests["outcome"] != "waiting")
    return not (unknown & (requests["time_s"] >= from_s)).any()


def _zones(zones: np.ndarray, is_served: np.ndarray) -> Figures:
    ids, rows, requests = np.unique(zones, return_inverse=True, return_counts=True)
    rates = np.bincount(rows, is_served, len(ids)) / requests
    is_judged = (ids != "") & (requests >= LEAST_ZONE_REQUESTS)
    judged = np.flatnonzero(is_judged if is_judged.any() else ids != "")
    if not len(judged):
        unknown = dict.fromkeys(("worst_zone_service_rate", "zone_service_spread"), math.nan)
        return {"worst_zone": "", **unknown}
    worst = judged[rates[judged].argmin()]
    return {
        "worst_zone": str(ids[worst]),
        "worst_zone_service_rate": float(rates[worst]),
        "zone_service_spread": float(rates[judged].std()),
    }


def _energy(activities: "Table", last: np.ndarray, shares: np.ndarray) -> Figures:
    gained_kwh = (activities["end_kwh"] - activities["start_kwh"]) * shares
    charged_kwh = float(gained_kwh[gained_kwh > 0].sum())
    used_kwh = float(np.abs(gained_kwh[gained_kwh < 0]).sum())
    end_kwh = float(activities["end_kwh"][last].sum()) if len(last) else math.nan
    return {
        "energy_start_kwh": end_kwh - charged_kwh + used_kwh,
        "energy_charged_kwh": charged_kwh,
        "energy_used_kwh": used_kwh,
        "energy_end_kwh": end_kwh,
        "energy_from_start_share": from_start_share(used_kwh, charged_kwh),
    }


def _sites(load: "Table", posts: np.ndarray, from_s: float, to_s: float) -> Figures:
    spans_s, at = _overlap_s(load, from_s, to_s), load["location"]
    plugged_s = np.bincount(at, load["vehicles"] * spans_s, len(posts))
    energy_kwh = np.bincount(at, load["energy_kwh"] * _share_after(load, from_s), len(posts))
    power_kw, peaks_kw = np.where(spans_s > _SHORTEST_SPAN_S, load["power_kw"], 0.0), 0.0 * posts
    np.maximum.at(peaks_kw, at, power_kw)
    times_s = np.concatenate([load["start_s"], load["end_s"]])
    order = np.argsort(times_s)
    total_kw = np.concatenate([power_kw, -power_kw])[order].cumsum()
    lasts = np.diff(times_s[order].clip(from_s, to_s), append=-np.inf) > _SHORTEST_SPAN_S
    figures = {
        "post_use": _ratio(plugged_s.sum(), posts.sum() * (to_s - from_s)),
        "peak_kw": float(total_kw[lasts].max(initial=0.0)),
    }
    for site in np.flatnonzero(posts):
        figures[f"site_{site}_use"] = _ratio(plugged_s[site], posts[site] * (to_s - from_s))
        figures[f"site_{site}_energy_kwh"] = float(energy_kwh[site])
        figures[f"site_{site}_peak_kw"] = float(peaks_kw[site])
    return figures


def _overlap_s(spans: "Table", from_s: float, to_s: float) -> np.ndarray:
    return spans["end_s"].clip(from_s, to_s) - spans["start_s"].clip(from_s, to_s)


def _share_after(spans: "Table", from_s: float) -> np.ndarray:
    """A span that the end of the burn-in cuts counts in proportion to its time."""
    length_s, shares = spans["end_s"] - spans["start_s"], 1.0 * (spans["start_s"] >= from_s)
    return np.divide(_overlap_s(spans, from_s, np.inf), length_s, out=shares, where=length_s > 0)


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan
