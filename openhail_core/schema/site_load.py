"""Each site's load over time, from its charges, in one sweep over their starts and ends."""

import itertools
from typing import NamedTuple

import numpy as np

from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.settings import Scenario


class _Phases(NamedTuple):
    """Parts of charges, in each of which the power is `kw` × exp(-`decay_per_h` × hours)."""

    start_s: np.ndarray
    end_s: np.ndarray
    kw: np.ndarray
    decay_per_h: np.ndarray


def site_load(charges: dict[str, np.ndarray], scenario: Scenario) -> dict[str, np.ndarray]:
    """A row for each site and each span between two moments at which a charge begins or ends."""
    lasts = charges["end_s"] > charges["start_s"]
    charges = {name: column[lasts] for name, column in charges.items()}
    steady, slowing = _phases(charges, scenario)
    sites, times_s, (starts, knees, ends) = _moments(
        charges["location"], steady.start_s, steady.end_s, slowing.end_s
    )
    hours = np.diff(times_s, append=0.0).clip(min=0.0) / HOUR_S
    energy_kwh = _energy_kwh(hours, starts, knees, steady.kw, 0.0)
    # Powers that fall at one pace add up to one that does, and each type of vehicle has its pace.
    for pace in np.unique(slowing.decay_per_h[knees < ends]).tolist():
        own = slowing.decay_per_h == pace
        left = np.exp(-pace * (slowing.end_s - slowing.start_s)[own] / HOUR_S)
        energy_kwh += _energy_kwh(hours, knees[own], ends[own], slowing.kw[own], pace, left)

    edges = np.union1d(starts, ends)
    is_span = sites[edges[:-1]] == sites[edges[1:]]
    first, last = edges[:-1][is_span], edges[1:][is_span]
    energy_kwh = np.add.reduceat(energy_kwh, edges)[:-1][is_span]
    return {
        "location": sites[first].astype(np.int32),
        "start_s": times_s[first],
        "end_s": times_s[last],
        "vehicles": _under_way(len(times_s), starts, ends)[first],
        "energy_kwh": energy_kwh,
        "power_kw": energy_kwh / (times_s[last] - times_s[first]) * HOUR_S,
    }


def charge_energy_kwh(
    charges: dict[str, np.ndarray], time_s: np.ndarray, scenario: Scenario
) -> np.ndarray:
    """Return each charge's energy at a time within it."""
    steady, slowing = _phases(charges, scenario)
    steady_h = (np.minimum(time_s, steady.end_s) - steady.start_s) / HOUR_S
    slowing_h, pace = np.maximum(time_s - slowing.start_s, 0.0) / HOUR_S, slowing.decay_per_h
    full_h = np.divide(-np.expm1(-pace * slowing_h), pace, out=slowing_h.copy(), where=pace > 0)
    gained_kwh = steady.kw * steady_h + slowing.kw * full_h
    return np.minimum(charges["start_kwh"] + gained_kwh, charges["end_kwh"])


def _phases(charges: dict[str, np.ndarray], scenario: Scenario) -> tuple[_Phases, _Phases]:
    """The curve of engine/model/charging.py: steady up to a knee, and slowing from there."""
    layout, curve, vehicle = scenario.layout, scenario.charging, charges["vehicle"]
    own_kw, start_s, end_s = layout.charge_kw[vehicle], charges["start_s"], charges["end_s"]
    power_kw = np.minimum(layout.power_kw[charges["location"]], own_kw)
    power_kw = np.minimum(power_kw, scenario.infrastructure.site_limit_kw or np.inf)
    knee_s, knee_kw, kw_per_kwh = end_s, power_kw, np.zeros(len(vehicle))
    if curve.taper_from_soc < 1 and curve.taper_end_share < 1:
        battery_kwh, start_kwh = layout.battery_kwh[vehicle], charges["start_kwh"]
        from_kwh = curve.taper_from_soc * battery_kwh
        kw_per_kwh = own_kw * (1 - curve.taper_end_share) / (battery_kwh - from_kwh)
        knee_kwh = np.maximum(from_kwh + (own_kw - power_kw) / kw_per_kwh, start_kwh)
        knee_kw = own_kw - (knee_kwh - from_kwh) * kw_per_kwh
        knee_s = np.minimum(start_s + (knee_kwh - start_kwh) / power_kw * HOUR_S, end_s)
    steady = _Phases(start_s, knee_s, power_kw, np.zeros(len(vehicle)))
    return steady, _Phases(knee_s, end_s, knee_kw, kw_per_kwh)


def _moments(site: np.ndarray, *times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the distinct pairs of a site and a time in order, and where each given one is."""
    sites, all_s = np.tile(site, len(times_s)), np.concatenate(times_s)
    order = np.lexsort((all_s, sites))
    sites, all_s = sites[order], all_s[order]
    is_new = (np.diff(sites, prepend=-1) != 0) | (np.diff(all_s, prepend=0.0) != 0)
    places = np.empty(len(order), np.int64)
    places[order] = is_new.cumsum() - 1
    return sites[is_new], all_s[is_new], places.reshape(len(times_s), len(site))


def _under_way(moments: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    return (np.bincount(starts, minlength=moments) - np.bincount(ends, minlength=moments)).cumsum()


def _energy_kwh(
    hours: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    kw: np.ndarray,
    decay_per_h: float,
    share_left: np.ndarray | float = 1.0,
) -> np.ndarray:
    """What some phases deliver from each moment to the next. They end at `share_left` of `kw`."""
    moments = len(hours)
    change_kw = np.bincount(starts, kw, moments) - np.bincount(ends, kw * share_left, moments)
    is_on = _under_way(moments, starts, ends) > 0
    # Nothing is carried through a pause, so that rounding cannot pile up.
    kept = np.roll(np.exp(-decay_per_h * hours) * is_on, 1)
    steps = zip(kept.tolist(), change_kw.tolist(), strict=True)
    sums_kw = itertools.accumulate(steps, lambda total, at: total * at[0] + at[1], initial=0.0)
    full_hours = -np.expm1(-decay_per_h * hours) / decay_per_h if decay_per_h else hours
    return np.fromiter(sums_kw, float)[1:] * is_on * full_hours
