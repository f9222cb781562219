"""`openhail import-trips` and `openhail import-stations`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from openhail_cli.import_streets import describe_fit
from openhail_cli.importing import (
    READING,
    AsJson,
    Columns,
    Crs,
    Date,
    DateOrder,
    DecimalMark,
    Encoding,
    Nodes,
    Out,
    Replace,
    TimeNumbers,
    Timezone,
    describe_rows,
    parse_mapping,
    tidy_exit,
)

ZONES, SITES = "Zones", "Lots and charging stations"

FastKw = Annotated[
    float, Option(help="Power of a DC fast port, if the file has none.", rich_help_panel=SITES)
]
Level2Kw = Annotated[
    float, Option(help="Power of a level 2 or unlabelled port, likewise.", rich_help_panel=SITES)
]


@tidy_exit()
def import_trips(
    files: Annotated[list[Path], typer.Argument(help="Trips as CSV, gzipped CSV or Parquet.")],
    out: Out,
    zones: Annotated[
        Path | None,
        Option(help="GeoJSON or a shapefile. Default: Manhattan's.", rich_help_panel=ZONES),
    ] = None,
    zone_id: Annotated[
        str | None, Option(help="The map's field that holds zone ids.", rich_help_panel=ZONES)
    ] = None,
    zones_crs: Annotated[
        str | None, Option(help="The map's CRS, such as EPSG:2263.", rich_help_panel=ZONES)
    ] = None,
    grid_km: Annotated[
        float | None, Option(help="Make square zones of this side.", rich_help_panel=ZONES)
    ] = None,
    grid_radius_km: Annotated[
        float, Option(help="How far the grid reaches from the centre.", rich_help_panel=ZONES)
    ] = 60.0,
    column: Columns = None,
    nodes: Nodes = None,
    crs: Crs = None,
    date_order: DateOrder = None,
    timezone: Timezone = None,
    date: Date = None,
    time_numbers: TimeNumbers = None,
    decimal_mark: DecimalMark = None,
    encoding: Encoding = "utf-8",
    lots: Annotated[
        Path | None,
        Option(help="Candidate locations. Default: placed by demand.", rich_help_panel=SITES),
    ] = None,
    stations: Annotated[
        Path | None, Option(help="An AFDC file or a plain CSV.", rich_help_panel=SITES)
    ] = None,
    fast_kw: FastKw = 50.0,
    level2_kw: Level2Kw = 7.2,
    ignore_passengers: Annotated[
        bool,
        Option(
            "--ignore-passengers",
            help="Count each trip as one rider, as the pooling studies do.",
            rich_help_panel=READING,
        ),
    ] = False,
    credit: Annotated[str, Option(help="The data's source, kept with the city.")] = "",
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Turn trip records into a city folder that a scenario can name."""
    from rich.console import Console
    from rich.progress import Progress

    from openhail_core import importing

    options = importing.ImportOptions(
        zones=zones,
        zone_id=zone_id,
        zones_crs=zones_crs,
        grid_km=grid_km,
        grid_radius_km=grid_radius_km,
        lots=lots,
        stations=stations,
        power=importing.PortPower(fast_kw, level2_kw),
        columns=parse_mapping(column or []),
        date_order=date_order,
        timezone=timezone,
        encoding=encoding,
        credit=credit,
        replace=replace,
        date=date,
        time_numbers=time_numbers,
        nodes=nodes,
        crs=crs,
        ignore_passengers=ignore_passengers,
        decimal_mark=decimal_mark,
    )
    console = Console(stderr=True)
    bars = Progress(console=console, transient=True, disable=not console.is_terminal)
    with bars:
        tasks: dict[str, Any] = {}

        def show(stage: str, share: float) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=1)
            bars.update(tasks[stage], completed=share)

        report = importing.import_trips(files, out, options, show)
    print(json.dumps(report, indent=2) if as_json else _describe_trips(report))


@tidy_exit()
def import_stations(
    file: Annotated[Path, typer.Argument(help="An AFDC file or a plain CSV.")],
    out: Out,
    city: Annotated[str, Option(help="A bundled name or a city folder.")] = "manhattan-2018",
    column: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=NAME",
            help="Map a column, as in ports=Plugs. Repeat for each field.",
            rich_help_panel=READING,
        ),
    ] = None,
    decimal_mark: DecimalMark = None,
    fast_kw: FastKw = 50.0,
    level2_kw: Level2Kw = 7.2,
    encoding: Encoding = "utf-8",
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Write a copy of a city with the charging stations in a file."""
    from openhail_core import importing

    power = importing.PortPower(fast_kw, level2_kw)
    report = importing.import_stations(
        file, city, out, power, encoding, replace, parse_mapping(column or []), decimal_mark
    )
    lines = [
        *_describe_stations(report),
        *(f"Note: {note}" for note in report["notes"]),
        f"Wrote {out}. A scenario uses it with `city: {out}` and "
        "`infrastructure: {stations: true}`.",
    ]
    print(json.dumps(report, indent=2) if as_json else "\n".join(lines))


def _describe_stations(report: dict[str, Any]) -> list[str]:
    totals = f"Charging: {report['posts']:,} posts at {report['sites']:,} sites"
    return [*describe_rows("Stations", report), totals]


def _describe_trips(report: dict[str, Any]) -> str:
    lines = [
        f"{file['file']} ({file['layout']}): kept {file['rows_kept']:,} of {file['rows_read']:,}"
        for file in report["files"]
    ]
    lines += describe_rows("Trips", report)
    if unmeasured := report["trips_without_distance"]:
        lines.append(f"Kept without a credible distance, which the map will give: {unmeasured:,}")
    strays = f", and {report['stray_days']} with a few stray trips" * bool(report["stray_days"])
    lines += [
        f"Days: {report['days']} from {report['first_day']} to {report['last_day']}, "
        f"with {report['trips_per_day']:,.0f} trips on average{strays}",
        f"Zones: {report['zones']:,} from {report['zone_source']}",
    ]
    if "lot_file" in report:
        lines += describe_rows("Lots", report["lot_file"])
    else:
        lines.append(f"Lots: {report['lots']}, placed by demand")
    if "stations" in report:
        lines += _describe_stations(report["stations"])
    if speeds_kmh := report["speed_kmh_by_hour"]:
        lines.append(f"Speed: {min(speeds_kmh):.1f} to {max(speeds_kmh):.1f} km/h, by hour")
    if report["detour_factor"]:
        lines.append(f"Detour factor: {report['detour_factor']:.2f}")
    if nodes := report.get("street_nodes"):
        lines.append(f"Streets: the bundled {nodes:,} nodes, for `travel: {{streets: true}}`")
        lines += describe_fit(report["fit"]) if report["fit"] else []
    lines += [f"Note: {note}" for note in report["notes"]]
    lines.append(
        f"Wrote {report['city']}. A scenario samples from it with `city: {report['city']}`, and "
        f"replays a day with `demand: {{replay_day: {report['busiest_day']}}}`."
    )
    return "\n".join(lines)
