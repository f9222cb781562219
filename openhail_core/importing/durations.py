"""How long rides took: the recorded duration where there is one, since times are often rounded."""

import numpy as np

from openhail_core.importing.tables import Table
from openhail_core.importing.travel import LONGEST_S

S_PER_UNIT = {"duration_s": 1.0, "duration_min": 60.0, "duration": None}
# The size of a typical duration, which tells 1,200 from 1.2.
USUAL = {"duration_s": (20, 50_000), "duration_min": (0, 999), "duration": (0, 50_000)}
_UNITS_S = np.array([0.001, 1.0, 60.0, 3600.0])
# A wrong unit is off by 60 at least.
_MOST_DISAGREEMENT = 20


def spelled_out_sql(table: Table, columns: list[int]) -> str:
    """Return SQL for the seconds in 0:10:00 or `10 min`. 10:00 could be hours, and is not read."""
    text = table.text_sql(columns)
    return (
        rf"CASE WHEN regexp_matches({text}, '\d:\d\d:\d|[a-zA-Z]') "
        f"THEN epoch(try_cast({text} AS INTERVAL)) END"
    )


def unit_s(field: str, numbers: np.ndarray, elapsed_s: np.ndarray) -> float | None:
    """Return the seconds in a unit of the column, or None if the times do not bear one out."""
    named_s = S_PER_UNIT[field]
    both = (numbers > 0) & np.isfinite(numbers) & (elapsed_s >= 0) & (elapsed_s <= LONGEST_S)
    if not elapsed_s[both].any():
        return named_s
    # Sums cancel the rounding; the cap keeps a meter that was left running out of them.
    capped = np.minimum(numbers[both], 10 * np.median(numbers[both]))
    shown_s = elapsed_s[both].sum() / capped.sum()
    if named_s is None:
        return float(_UNITS_S[abs(np.log(_UNITS_S / shown_s)).argmin()])
    rounding_s = np.gcd.reduce(elapsed_s[both].round().astype(int), initial=3600)
    is_rounding = abs(shown_s - named_s) * capped.sum() <= 2 * rounding_s * np.sqrt(both.sum())
    is_close = 1 / _MOST_DISAGREEMENT < shown_s / named_s < _MOST_DISAGREEMENT
    return named_s if is_close or is_rounding else None


def best_duration_s(recorded_s: np.ndarray, elapsed_s: np.ndarray) -> np.ndarray:
    """Take the recorded duration, unless it is whole minutes and the times give its seconds."""
    times_are_finer = (
        (np.nan_to_num(recorded_s) % 60 == 0) & (abs(elapsed_s - recorded_s) < 60) & (elapsed_s > 0)
    )
    use_recorded = (recorded_s > 0) & ~times_are_finer
    return np.where(use_recorded, recorded_s, np.where(elapsed_s > 0, elapsed_s, np.nan))
