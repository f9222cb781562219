"""What an import read, kept and dropped."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

NO_LOCATION = "no location"
OUTSIDE_THE_AREA = "outside the area"


@dataclass
class Tally:
    rows_read: int = 0
    dropped: Counter[str] = field(default_factory=Counter)

    @property
    def rows_kept(self) -> int:
        return self.rows_read - self.dropped.total()

    def sift(self, faults: Mapping[str, np.ndarray]) -> np.ndarray:
        """Count some rows, each faulty one under its first fault, and return which are kept."""
        kept = np.ones(len(next(iter(faults.values()))), bool)
        self.rows_read += len(kept)
        for reason, faulty in faults.items():
            self.dropped += Counter({reason: int(np.count_nonzero(kept & faulty))})
            kept &= ~faulty
        return kept

    def explain_loss(self) -> str:
        if not self.rows_read:
            return "there are no rows below the header"
        reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in self.dropped.most_common())
        return f"all {self.rows_read:,} rows were dropped ({reasons})"

    def to_dict(self) -> dict[str, Any]:
        return {
            "rows_read": self.rows_read,
            "rows_kept": self.rows_kept,
            "dropped": dict(self.dropped.most_common()),
        }
