"""What trips' straight lines show of their distances' unit, and of swapped coordinates."""

import numpy as np
import pyproj

from openhail_core.errors import DataError
from openhail_core.importing.layouts import ENDS, KM_PER_UNIT, Layout
from openhail_core.importing.tables import Table, column_key
from openhail_core.importing.travel import MOST_DETOUR, SHORTEST_LINE_KM
from openhail_core.importing.zones import is_lon_lat

# The median distance over the straight line. Streets add 20 to 50%, so miles taken for km, or the
# reverse, leave this range. No other unit comes near metres.
_LEAST_DETOUR = 0.95
_MOST_DETOUR = {"distance_km": 1.9, "distance_miles": 1.9, "distance_m": 3.0}
_USUAL_DETOUR, _DETOUR_SPREAD = 1.28, 0.12  # The spread is that of the logarithm.
_FEW_TRIPS = 5
# Lines between the centres of zones are rough, and only many of them show anything.
_FEW_ZONE_TRIPS = 10


def lines_km(degrees: np.ndarray) -> np.ndarray:
    """Measure (4, n) rows of the origins' and destinations' longitudes and latitudes."""
    is_placed = is_lon_lat(degrees[::2], degrees[1::2]).all(axis=0)
    return np.where(is_placed, pyproj.Geod(ellps="WGS84").inv(*degrees)[2] / 1000, np.nan)


def settle_unit(
    table: Table, layout: Layout, numbers: np.ndarray, degrees: np.ndarray, zone_km: np.ndarray
) -> tuple[float, list[str]]:
    """Return the km in a unit of the distances, or NaN if that is unknown, and notes.

    The arrays are a sample's. `zone_km` holds the lines between its trips' zones.
    """
    field = layout.distance_field or ""
    name = table.names[layout.columns[field][0]].strip()
    logs = _log_ratios(numbers, lines_km(degrees))
    swapped = _log_ratios(numbers, lines_km(degrees[[1, 0, 3, 2]]))
    if _is_tighter(swapped, logs) or _is_likelier(swapped, logs):
        raise DataError(
            f"Longitude and latitude look swapped in {table.path}: the distances in {name!r} fit "
            f"the trips' ends far better the other way round. Pass {_swapping(table, layout)}."
        )
    has_points = len(logs) > 0
    if not has_points and len(by_zone := _log_ratios(numbers, zone_km)) >= _FEW_ZONE_TRIPS:
        logs = by_zone
    fitting, is_many = _fitting_units(logs), len(logs) >= _FEW_TRIPS
    options = " or ".join(f'--column "{unit}={name}"' for unit in fitting or _MOST_DETOUR)
    said = f"{table.path.name}: the distances in {name!r}"
    # `trip_distance` is in miles only by the TLC's convention.
    is_stated = field in layout.mapped or column_key(name) not in ("tripdistance", "")
    is_stated &= field != "distance"
    could_be_swapped = field in _fitting_units(swapped) and not _is_tighter(logs, swapped)

    if field in fitting and (is_stated or len(fitting) == 1 or layout.name.startswith("TLC")):
        return KM_PER_UNIT[field], []
    is_clear = len(fitting) == 1 and (is_many or fitting == ["distance_m"] or field == "distance")
    if is_clear and not is_stated and not could_be_swapped:
        unit = fitting[0].removeprefix("distance_")
        return KM_PER_UNIT[fitting[0]], [f"{said} are read as {unit}, as the trips' ends show."]
    if field == "distance":
        return np.nan, [f"{said} are not used, since their unit is in doubt. Pass {options}."]
    detour = np.exp(np.median(logs)) * KM_PER_UNIT[field] if len(logs) else 1
    if fitting or (is_many and (detour > MOST_DETOUR or (has_points and detour < _LEAST_DETOUR))):
        raise DataError(
            f"{said}, read as {field.removeprefix('distance_')}, are {detour:,.3g} times the "
            f"straight lines between the trips' ends, so their unit is in doubt. Name it with "
            f'{options}, or leave them out with --column "{field}=".'
            + f" If longitude and latitude are swapped, pass {_swapping(table, layout)}."
            * could_be_swapped
        )
    return KM_PER_UNIT[field], []


def _log_ratios(numbers: np.ndarray, line_km: np.ndarray) -> np.ndarray:
    compared = (numbers > 0) & np.isfinite(numbers) & (line_km >= SHORTEST_LINE_KM)
    return np.log(numbers[compared] / line_km[compared])


def _fitting_units(logs: np.ndarray) -> list[str]:
    ratio = np.exp(np.median(logs)) if len(logs) else np.nan
    return [
        u for u, most in _MOST_DETOUR.items() if _LEAST_DETOUR <= ratio * KM_PER_UNIT[u] <= most
    ]


def _is_tighter(logs: np.ndarray, others: np.ndarray) -> bool:
    """Swapping stretches a line by its direction, which scatters the ratios in any unit."""
    trips = min(len(logs), len(others))
    if trips < _FEW_TRIPS:
        return False
    return bool(_scatter(others) > _scatter(logs) * (1.1 + 3 / np.sqrt(trips)) + 0.02)


def _is_likelier(logs: np.ndarray, others: np.ndarray) -> bool:
    """Few trips show little by their scatter alone, but more with the usual size of a detour."""
    trips = min(len(logs), len(others))
    if trips < _FEW_TRIPS or _scatter(others) < _scatter(logs) + 0.02:
        return False
    centres = np.log(_USUAL_DETOUR / np.array([*KM_PER_UNIT.values()]))
    own, other = (
        # Student's t with three degrees of freedom, since some rides go far out of their way.
        -2 * np.log1p(((each[:, None] - centres) / _DETOUR_SPREAD) ** 2 / 3).mean(axis=0).min()
        for each in (logs, others)
    )
    return bool(own - other > 0.3 + 4 / trips)


def _scatter(logs: np.ndarray) -> float:
    return float(abs(logs - np.median(logs)).clip(max=0.7).mean())


def _swapping(table: Table, layout: Layout) -> str:
    return " ".join(
        f'--column "{end}_{axis}={table.names[column].strip()}"'
        for end in ENDS
        for axis, other in (("lon", "lat"), ("lat", "lon"))
        for column in layout.columns.get(f"{end}_{other}", [])[:1]
    )
