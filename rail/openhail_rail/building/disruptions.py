"""Reading Rijden de Treinen's disruptions, and choosing those that make tasks."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from openhail_rail.building.tables import Row, TimeReader, read_rows
from openhail_rail.building.timetable import day_type
from openhail_rail.line import Line
from openhail_rail.task import Incident

DURATION_MIN = (20, 240)
START_HOURS = range(6, 22)
_COLUMNS = {
    name: name
    for name in ("rdt_id", "rdt_lines", "rdt_station_codes", "cause_en", "start_time", "end_time")
}
_KINDS: dict[str, Any] = {
    "broken down train": "broken_down_train",
    "stranded train": "broken_down_train",
    "collision": "collision",
    "person hit by a train": "collision",
    "signal failure": "signal_failure",
    "signal and level crossing failure": "signal_failure",
    "signalling and points failure": "signal_failure",
    "points failure": "points_failure",
}


@dataclass(frozen=True)
class Disruption:
    """`km` is the stretch announced to passengers; the fault lay somewhere on it."""

    incident: Incident
    start_min: int
    km: tuple[float, float]

    @property
    def end_min(self) -> int:
        return self.start_min + self.incident.duration_min


def read_disruptions(path: Path, line: Line) -> tuple[list[Disruption], Counter[str]]:
    """Return the usable disruptions in order of time, and how many were left out and why."""
    rows = list(read_rows(path, _COLUMNS))
    times = TimeReader(rows, ("start_time", "end_time"))
    found = {}
    left_out: Counter[str] = Counter()
    for row in rows:
        read = _read_disruption(row, times, line)
        if isinstance(read, str):
            left_out[read] += 1
        else:
            found[read.incident.date, read.start_min, read.incident.record_id] = read
    return [found[key] for key in sorted(found)], left_out


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def _local_minute(row: Row, name: str, times: TimeReader, line: Line) -> datetime:
    moment = times.read(row, name)
    if moment.tzinfo:
        moment = moment.astimezone(ZoneInfo(line.timezone))
    return moment.replace(second=0, microsecond=0, tzinfo=None)


def _read_disruption(row: Row, times: TimeReader, line: Line) -> Disruption | str:
    if _words(row["rdt_lines"]) != _words(line.published_name):
        return "not on this line alone"
    cause = " ".join(_words(row["cause_en"]))
    if cause not in _KINDS:
        return "another cause"
    codes = {word.upper() for word in _words(row["rdt_station_codes"])}
    kms = [line.km(code) for code in codes if code in line.by_code]
    if len(kms) < 2:
        return "no stretch between two stations"
    if not row["end_time"]:
        return "no end time"
    start, end = (_local_minute(row, name, times, line) for name in ("start_time", "end_time"))
    duration_min = int((end - start).total_seconds() // 60)
    if not DURATION_MIN[0] <= duration_min <= DURATION_MIN[1] or start.hour not in START_HOURS:
        return "too short, too long or at night"
    incident = Incident(
        record_id=row.identifier("rdt_id"),
        date=start.date().isoformat(),
        day_type=day_type(start.date()),
        kind=_KINDS[cause],
        cause=cause,
        duration_min=duration_min,
    )
    return Disruption(incident, start.hour * 60 + start.minute, (min(kms), max(kms)))
