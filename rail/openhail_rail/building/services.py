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
_ARCHIVES = (_ARCHIVE | {"id": "Service:RDT-ID"}, _ARCHIVE)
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


# The stops on the line of each service that has two or more, in order, for each service day. A
# service is named by its train number at its first stop, and later ones of that number get -2, -3.
Services = dict[date, dict[str, list[Stop]]]
# Why a service cannot be used, by its day and id.
LeftOut = dict[tuple[date, str], str]


def number_of(train: str) -> int:
    return int(train.partition("-")[0])


def is_replacement(train: str) -> bool:
    return number_of(train) >= min(_REPLACEMENT_OFFSETS)


def replacements_of(train: str) -> list[int]:
    return [number_of(train) + offset for offset in _REPLACEMENT_OFFSETS]


def read_timetable(
    path: Path, line: Line, timezone: str = "UTC", left_out: LeftOut | None = None
) -> Services:
    """Read either format. `timezone` applies to the extract's times, which state no offset."""
    try:
        zone = ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise DataError(f"{timezone!r} is not a time zone such as UTC or Europe/Paris.") from None
    rows = read_rows(path, _EXTRACT | {"id": "service_id"}, _EXTRACT, *_ARCHIVES)
    return _read_services(path, rows, line, zone, {} if left_out is None else left_out)


def read_archive(path: Path, line: Line, left_out: LeftOut | None = None) -> Services:
    rows, zone = read_rows(path, *_ARCHIVES), ZoneInfo(line.timezone)
    return _read_services(path, rows, line, zone, {} if left_out is None else left_out)


def _read_services(
    path: Path, all_rows: Iterable[Row], line: Line, zone: ZoneInfo, left_out: LeftOut
) -> Services:
    rows = [
        row
        for row in all_rows
        if row["station"].upper() in line.by_code and "bus" not in row["type"].lower()
    ]
    times = TimeReader(rows, ("date", "arrival", "departure"))
    line_zone = ZoneInfo(line.timezone)
    has_ids = _has_service_ids(rows)
    # Each service's stops, with the train's number there.
    stops: dict[tuple[date, str], dict[Stop, str]] = defaultdict(dict)
    for row in rows:
        day, train = times.read(row, "date").date(), row.identifier("train")
        row_zone = line_zone if "arrival delay" in row.cells else zone
        arrival, departure = (
            _event(row, name, times, day, row_zone, line_zone) for name in ("arrival", "departure")
        )
        stop = Stop(row["station"].upper(), arrival, departure)
        stops[day, row["id"] if has_ids else train].setdefault(stop, train)

    found: dict[tuple[date, str], list[list[Stop]]] = defaultdict(list)
    for service, trains in stops.items():
        if fault := _why_not_a_run(trains, line):
            left_out[service] = fault
        elif len(trains) > 1:
            in_order = sorted(trains, key=lambda stop: stop.scheduled_min)
            found[service[0], trains[in_order[0]]].append(in_order)
    services: Services = defaultdict(dict)
    for (day, train), alike in sorted(found.items()):
        alike.sort(key=lambda stops: (stops[0].scheduled_min, -len(stops)))
        for place, in_order in enumerate(alike, 1):
            services[day][train if place == 1 else f"{train}-{place}"] = in_order
    if not services:
        faults = "".join(f" Left out: {fault}." for fault in sorted(set(left_out.values())))
        raise DataError(f"{path} has no train that calls at two stations of {line.name}.{faults}")
    return dict(services)


def _has_service_ids(rows: list[Row]) -> bool:
    """Train numbers stand in for ids that are blank, all alike or rounded to 1.12E+07."""
    ids = {row.cells.get("id", "") for row in rows}
    is_constant = len(ids) == 1 and len({row["train"] for row in rows}) > 2
    return not (is_constant or any(not id_ or "e+" in id_.lower() for id_ in ids))


def _why_not_a_run(trains: dict[Stop, str], line: Line) -> str | None:
    if not all(stop.arrival or stop.departure for stop in trains):
        return "a stop has no time"
    kms = [line.km(stop.station) for stop in sorted(trains, key=lambda stop: stop.scheduled_min)]
    is_repeated = len(set(kms)) < len(kms)
    turns_back = kms not in (sorted(kms), sorted(kms, reverse=True))
    if len(set(trains.values())) > 1 and (is_repeated or turns_back):
        return "the train is split"
    return "a stop is repeated" if is_repeated else None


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
    delay_min = row.minutes(f"{name} delay")
    return Event(scheduled_min, max(delay_min, 0), row.flag(f"{name} cancelled"))
