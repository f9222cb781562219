"""Reading Rijden de Treinen's train services: a timetable extract, or its train archive."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from openhail_core.errors import DataError
from openhail_rail.building.tables import Row, TimeReader, read_rows
from openhail_rail.clock import DAY_MIN
from openhail_rail.line import Line

_EXTRACT = {
    "date": "date",
    "type": "type",
    "train": "train_number",
    "station": "station_code",
    "arrival": "arrival_time",
    "departure": "departure_time",
}
_ARCHIVE = {
    "date": "Service:Date",
    "type": "Service:Type",
    "train": "Service:Train number",
    "station": "Stop:Station code",
    "arrival": "Stop:Arrival time",
    "arrival delay": "Stop:Arrival delay",
    "arrival cancelled": "Stop:Arrival cancelled",
    "departure": "Stop:Departure time",
    "departure delay": "Stop:Departure delay",
    "departure cancelled": "Stop:Departure cancelled",
}
_REPLACEMENT_OFFSETS = (300_000, 330_000)


@dataclass(frozen=True)
class Event:
    scheduled_min: int
    delay_min: int = 0
    cancelled: bool = False


@dataclass(frozen=True)
class Stop:
    station: str
    arrival: Event | None
    departure: Event | None

    @property
    def scheduled_min(self) -> tuple[int, int]:
        """Return the arrival and the departure; each stands in for the other where it is absent."""
        events = [event for event in (self.arrival, self.departure) if event]
        return events[0].scheduled_min, events[-1].scheduled_min

    def as_scheduled(self) -> "Stop":
        arrival_min, departure_min = self.scheduled_min
        return Stop(self.station, Event(arrival_min), Event(departure_min))


# The stops on the line of each train that has two or more, in order, for each service day.
Services = dict[date, dict[str, list[Stop]]]


def is_replacement(train: str) -> bool:
    return int(train) >= min(_REPLACEMENT_OFFSETS)


def replacements_of(train: str) -> list[str]:
    return [str(int(train) + offset) for offset in _REPLACEMENT_OFFSETS]


def read_timetable(path: Path, line: Line, timezone: str = "UTC") -> Services:
    """Read either format. `timezone` applies to the extract's times, which state no offset."""
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(f"{timezone!r} is not a time zone such as UTC or Europe/Paris.") from None
    return _read_services(path, read_rows(path, _EXTRACT, _ARCHIVE), line, zone)


def read_archive(path: Path, line: Line) -> Services:
    return _read_services(path, read_rows(path, _ARCHIVE), line, ZoneInfo(line.timezone))


def _read_services(path: Path, all_rows: Iterable[Row], line: Line, zone: ZoneInfo) -> Services:
    rows = [
        row
        for row in all_rows
        if row["station"].upper() in line.by_code and "bus" not in row["type"].lower()
    ]
    times = TimeReader(rows, ("date", "arrival", "departure"))
    line_zone = ZoneInfo(line.timezone)
    stops: dict[tuple[date, str], dict[str, Stop]] = defaultdict(dict)
    for row in rows:
        day, train = times.read(row, "date").date(), row.identifier("train")
        row_zone = line_zone if "arrival delay" in row.cells else zone
        arrival, departure = (
            _event(row, name, times, day, row_zone, line_zone) for name in ("arrival", "departure")
        )
        if not (arrival or departure):
            raise row.error("a stop needs an arrival time or a departure time.")
        stop = Stop(row["station"].upper(), arrival, departure)
        if stops[day, train].setdefault(stop.station, stop) != stop:
            raise row.error(f"train {train} has two different stops at {stop.station} on {day}.")
    services: Services = defaultdict(dict)
    for (day, train), at in sorted(stops.items()):
        if len(at) > 1:
            services[day][train] = sorted(at.values(), key=lambda stop: stop.scheduled_min)
    if not services:
        raise DataError(f"{path} has no train that calls at two stations of {line.name}.")
    return dict(services)


def _event(
    row: Row, name: str, times: TimeReader, day: date, zone: ZoneInfo, line_zone: ZoneInfo
) -> Event | None:
    if not row[name]:
        return None
    moment = times.read(row, name)
    local = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(line_zone).replace(tzinfo=None)
    scheduled_min = int((local - datetime.combine(day, time())).total_seconds() // 60)
    if not 0 <= scheduled_min < 2 * DAY_MIN:
        raise row.error(f"the {name} at {row[name]} does not belong to the service day {day}.")
    if f"{name} delay" not in row.cells:
        return Event(scheduled_min)
    delay_min = round(row.decimal(f"{name} delay")) if row[f"{name} delay"] else 0
    return Event(scheduled_min, max(delay_min, 0), row.flag(f"{name} cancelled"))
