"""The tables that `make bench` prints. Each column holds one kind of quantity."""

import os
import platform
from collections.abc import Callable

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.units import BASELINE_UNITS, Measured, beside_unit

_HEADINGS = {
    "speed": ("A day", "Time", "Times the baseline's speed", "Must", "Aim"),
    "units": ("A day", "Time", "Units", "Must", "Aim"),
    "rate": ("Set-up", "Decisions or steps a unit", "Must", "Aim"),
    "service": ("Pooled fleet", "Wait", "Delay", "Served", "Must", "Aim"),
    "ratio": ("Comparison", "Ratio", "Must", "Aim"),
    "time": ("Call or command", "Time", "Must", "Aim"),
    "memory": ("Memory", "Size", "Must", "Aim"),
    "peer": ("ride-gym", "A day", "Units", "Minutes run", "Their demand over the mean", "Riders"),
}


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.3g} µs"


class Tables:
    """`goals` are a row's must and aim, as text."""

    def __init__(self) -> None:
        self._tables = {kind: Table(*names, box=box.MARKDOWN) for kind, names in _HEADINGS.items()}
        self._units_s: list[float] = []

    def add(self, kind: str, *cells: str) -> None:
        self._tables[kind].add_row(*cells)

    def beside_unit(self, measure: Callable[[], Measured]) -> tuple[Measured, float]:
        measured, unit_s = beside_unit(measure)
        self._units_s.append(unit_s)
        return measured, unit_s

    def speed(
        self, path: str, measure_s: Callable[[], float], *goals: str, units: float = BASELINE_UNITS
    ) -> float:
        """Measure a day, add its speed against a baseline of so many units, and return its time."""
        seconds, unit_s = self.beside_unit(measure_s)
        ratio = units * unit_s / seconds
        self.add("speed", path, duration(seconds), f"{ratio:,.{int(ratio < 100)}f} ×", *goals)
        return seconds

    def units(self, path: str, seconds: float, unit_s: float, *goals: str) -> None:
        self.add("units", path, duration(seconds), f"{seconds / unit_s:.1f}", *goals)

    def ratio(self, what: str, ratio: float, *goals: str) -> None:
        self.add("ratio", what, f"{ratio:.3g} ×", *goals)

    def time(self, what: str, seconds: float, *goals: str) -> None:
        self.add("time", what, duration(seconds), *goals)

    def memory(self, what: str, megabytes: float, *goals: str) -> None:
        self.add("memory", what, f"{megabytes:,.1f} MB", *goals)

    def print(self) -> None:
        console = Console(width=130)
        console.print(*(table for table in self._tables.values() if table.rows))
        if self._units_s:
            console.print(
                f"One unit took {min(self._units_s):.2f} to {max(self._units_s):.2f} s, and the "
                f"baseline is {BASELINE_UNITS:g} units: the stated time of a transcription of the "
                "paper's implementation, which is not run here."
            )
        console.print(
            f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}."
        )
