"""A toy line with times that can be checked in the head, and made-up publishers' files."""

import json
import sys
from datetime import datetime, timedelta

import pytest

from openhail_cli.main import main
from openhail_rail.building.problems import open_line_problem
from openhail_rail.building.timetable import Timetable
from openhail_rail.line import Line
from openhail_rail.task import Call, Closure, Incident, Run, Task

NOON = 720

# A --single-- H --single-- M ==double== D ==double== J --single-- B
TOY = Line(
    name="Toy",
    published_name="A - B",
    timezone="UTC",
    turn_min=5,
    headway_min=3,
    points=[
        {"code": "A", "name": "Aa", "km": 0, "kind": "terminal"},
        {"code": "H", "name": "Hh", "km": 2, "kind": "halt", "tracks": 1},
        {"code": "M", "name": "Middle", "km": 4, "kind": "loop", "tracks": 2},
        {"code": "D", "name": "Dd", "km": 6, "kind": "halt", "tracks": 2},
        {"code": "J", "name": "Jj", "km": 8, "kind": "junction"},
        {"code": "B", "name": "Bb", "km": 10, "kind": "terminal"},
    ],
    single_track=[{"ends": ["A", "M"], "km": [0, 4]}, {"ends": ["J", "B"], "km": [8, 10]}],
)


def run(train, route, leaves, line=TOY, passes=""):
    """A run such as "AB" that leaves this many minutes after noon and takes a minute a km."""
    start_km, end_km = line.km(route[0]), line.km(route[1])
    points = [p for p in line.points if min(start_km, end_km) <= p.km <= max(start_km, end_km)]
    calls = []
    for point in sorted(points, key=lambda point: abs(point.km - start_km)):
        at = NOON + leaves + int(abs(point.km - start_km))
        calls.append(Call(point.code, at, at, point.is_station and point.code not in passes))
    return Run(train=train, calls=calls)


def problem(*chains, closures=(), now=0, until=100, line=TOY):
    """Each chain is one set's runs. Closures are (effect, "AH", start, end), from noon."""
    runs = sorted((r for chain in chains for r in chain), key=lambda r: r.calls[0].departure_min)
    base = open_line_problem(line, Timetable(tuple(runs), chains), NOON + now, NOON + until)
    closed = tuple(
        Closure(effect=effect, ends=tuple(ends), start_min=NOON + start, end_min=NOON + end)
        for effect, ends, start, end in closures
    )
    return base.model_copy(update={"closures": closed})


def task(made, optimum=0, floor=0):
    incident = Incident(
        record_id="1",
        date="2020-01-01",
        day_type="weekday",
        kind="collision",
        cause="collision",
        duration_min=30,
    )
    return Task(task_id="toy", incident=incident, problem=made, optimum=optimum, floor=floor)


# An hourly service of our own on the real line: a station, its arrival and departure minute.
EAST = [("LW", None, 0), ("HDG", 8, 9), ("BP", 19, 20), ("ZH", 32, 33), ("GN", 42, None)]
WEST = [("GN", None, 55), ("ZH", 64, 65), ("BP", 79, 80), ("HDG", 91, 92), ("LW", 100, None)]
ARCHIVE_HEADER = (
    "Service:RDT-ID,Service:Date,Service:Type,Service:Company,Service:Train number,"
    "Service:Completely cancelled,Service:Partly cancelled,Service:Maximum delay,Stop:RDT-ID,"
    "Stop:Station code,Stop:Station name,Stop:Arrival time,Stop:Arrival delay,"
    "Stop:Arrival cancelled,Stop:Departure time,Stop:Departure delay,Stop:Departure cancelled,"
    "Stop:Platform change,Stop:Planned platform,Stop:Actual platform"
)


def made_up_stops(day):
    """Yield train, station, arrival and departure in local time. 108 leaves LW at 08:00."""
    for hour in range(6, 13):
        for number, pattern in ((100 + hour, EAST), (200 + hour, WEST)):
            start = datetime.fromisoformat(day) + timedelta(hours=hour)
            for code, *minutes in pattern:
                times = [None if m is None else start + timedelta(minutes=m) for m in minutes]
                yield number, code, *times


def timetable_text(days=("2023-06-13",)):
    lines = [
        "service_id,date,type,train_number,station_code,station_name,departure_time,arrival_time"
    ]
    for day in days:
        for number, code, *times in made_up_stops(day):
            arrival, departure = (t - timedelta(hours=2) if t else "" for t in times)
            lines.append(f"{number},{day},Stoptrein,{number},{code},Name,{departure},{arrival}")
    return "\n".join(lines) + "\n"


def archive_text(day, delays, cancelled=(), replaced=()):
    """`delays` and `cancelled` are keyed by (train, station, "arrival" or "departure").

    The events in `replaced` are cancelled, and worked by a train numbered 300000 higher.
    """
    lines = [ARCHIVE_HEADER]
    for number, code, *times in made_up_stops(day):
        keys = [(number, code, name) for name in ("arrival", "departure")]
        for offset in (0, 300_000) if set(keys) & set(replaced) else (0,):
            events = [
                f"{moment.isoformat()}+02:00,{delays.get(key, 0)},"
                + str(not offset and (key in cancelled or key in replaced)).lower()
                if moment and (not offset or key in replaced)
                else ",,"
                for key, moment in zip(keys, times, strict=True)
            ]
            lines.append(
                f"9{number + offset},{day},Stoptrein,Arriva,{number + offset},false,false,0,1,"
                f"{code},Name,{events[0]},{events[1]},false,1,1"
            )
    return "\n".join(lines) + "\n"


DISRUPTIONS = """\
rdt_id,rdt_lines,rdt_station_codes,cause_en,start_time,end_time,duration_minutes
1,Groningen - Leeuwarden,"HDG, LW, LWC",points failure,2023-06-14 08:15:20,2023-06-14 08:50:01,35
2,Groningen - Leeuwarden,"GN, ZH",broken down train,2023-06-15 08:36:00,2023-06-15 09:06:00,30
3,Groningen - Leeuwarden,"GN, ZH",an event,2023-06-16 08:00:00,2023-06-16 09:00:00,60
4,Groningen - Leeuwarden,,collision,2023-06-16 10:00:00,2023-06-16 11:00:00,60
5,Groningen - Leeuwarden,"GN, ZH",collision,2023-06-16 12:00:00,,
6,"Groningen - Leeuwarden, Groningen - Zwolle",GN,collision,2023-06-16 13:00:00,,
7,Groningen - Leeuwarden,"GN, ZH",collision,2023-06-17 08:00:00,2023-06-17 09:00:00,60
"""


def write(folder, name, text, encoding="utf-8"):
    path = folder / name
    path.write_bytes(text.encode(encoding))
    return path


def command(capsys, *words):
    """Run `openhail rail` through its real entry point; return the status, output and errors."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stopped:
        patch.setattr(sys, "argv", ["openhail", "rail", *map(str, words)])
        main()
    return stopped.value.code or 0, *capsys.readouterr()


def command_json(capsys, *words):
    status, output, errors = command(capsys, *words, "--json")
    assert status == 0, errors
    return json.loads(output)
