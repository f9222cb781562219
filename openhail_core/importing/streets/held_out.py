"""How far a model of travel is from trips that it has not seen."""

import numpy as np

from openhail_core.importing.streets.paths import path_edges
from openhail_core.importing.travel import FEWEST_TRIPS_IN_AN_HOUR
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.streets import StreetNetwork

Errors = dict[str, float | None]


def median_errors(records: np.ndarray, time_s: np.ndarray, km: np.ndarray) -> Errors:
    """Compare with `TIMED_TRIP` records. A figure is None if no trip gives it."""
    ratio = time_s / records["duration_s"]
    distance = abs(km / records["distance_km"] - 1)
    moving_ratio = ratio[km > 0]
    figures = {
        "duration_error": np.median(abs(ratio - 1)),
        "distance_error": np.nanmedian(distance) if np.isfinite(distance).any() else None,
        "median_time_ratio": np.median(ratio),
        "summed_time_ratio": time_s.sum() / records["duration_s"].sum(),
        "time_spread": np.log(moving_ratio).std() if len(moving_ratio) else None,
    }
    return {name: None if x is None else round(float(x), 4) for name, x in figures.items()}


def street_errors(streets: StreetNetwork, records: np.ndarray, node: np.ndarray) -> Errors:
    """`node` is (N, 2): where each trip begins and ends."""
    paths = path_edges(streets, streets.edge_s, *node.T)
    factors = np.array(streets.speed_factor_by_hour or [1.0] * 24)
    time_s = _driving_s(paths @ streets.edge_s, records["start_s"], factors)
    return median_errors(records, time_s, paths @ streets.edge_km)


def line_errors(
    fitted: np.ndarray, fitted_km: np.ndarray, held_out: np.ndarray, held_out_km: np.ndarray
) -> Errors:
    """Give the straight line a speed for each hour and a detour factor, from the same trips."""
    line_km, held_line_km = (np.hypot(*(km[:, 1] - km[:, 0]).T) for km in (fitted_km, held_out_km))
    fitted, line_km = fitted[line_km > 0], line_km[line_km > 0]
    km_per_s, hour = line_km / fitted["duration_s"], fitted["start_s"] // HOUR_S
    samples = (km_per_s[hour == each] for each in range(24))
    by_hour = [np.median(s if len(s) >= FEWEST_TRIPS_IN_AN_HOUR else km_per_s) for s in samples]
    detours = (fitted["distance_km"] / line_km)[np.isfinite(fitted["distance_km"])]
    time_s = _driving_s(held_line_km, held_out["start_s"], np.array(by_hour))
    return median_errors(
        held_out, time_s, held_line_km * (np.median(detours) if len(detours) else 1)
    )


def _driving_s(amount: np.ndarray, start_s: np.ndarray, rate_by_hour: np.ndarray) -> np.ndarray:
    """How long it takes to cover an amount at a rate that changes each hour, up to a day."""
    clock_s = np.arange(49) * HOUR_S
    covered = np.append(0, np.tile(rate_by_hour, 2).cumsum() * HOUR_S)
    return np.interp(np.interp(start_s, clock_s, covered) + amount, covered, clock_s) - start_s
