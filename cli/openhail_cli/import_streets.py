"""`openhail import-streets`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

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
from openhail_core.errors import DataError


@tidy_exit()
def import_streets(
    out: Out,
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILE]",
            help="The network: an OpenStreetMap extract, GraphML, node-link JSON, a GeoPackage, a "
            "shapefile, GeoJSON, a folder of GMNS tables, or MATSim's or SUMO's XML.",
        ),
    ] = None,
    city: Annotated[str, Option(help="A bundled name or a city folder.")] = "manhattan-2018",
    trips: Annotated[
        list[Path] | None,
        Option(metavar="FILE...", help="Trips with durations, to which times are fitted."),
    ] = None,
    nodes: Nodes = None,
    edges: Annotated[
        Path | None, Option(help="A table of its edges.", rich_help_panel=READING)
    ] = None,
    crs: Crs = None,
    two_way: Annotated[
        bool, Option("--two-way", help="Each street is listed once.", rich_help_panel=READING)
    ] = False,
    layer: Annotated[
        str | None, Option(help="The layer of a map that has the roads.", rich_help_panel=READING)
    ] = None,
    node_spacing_m: Annotated[
        float, Option(help="How far apart a long street gets nodes. 0 adds none.")
    ] = 100.0,
    column: Columns = None,
    date_order: DateOrder = None,
    timezone: Timezone = None,
    date: Date = None,
    time_numbers: TimeNumbers = None,
    decimal_mark: DecimalMark = None,
    encoding: Encoding = "utf-8",
    credit: Annotated[str, Option(help="The streets' source, shown on maps.")] = "",
    replace: Replace = False,
    as_json: AsJson = False,
) -> None:
    """Write a copy of a city with a street network, from a file or from --nodes and --edges.

    With only --trips, fit the times of the city's own streets anew.
    """
    from rich.console import Console

    from openhail_core import importing
    from openhail_core.importing.streets.formats import is_network

    # An option takes one value, so the files that follow `--trips FILE` arrive as arguments.
    more_trips = [f for f in files or [] if trips and not is_network(f)]
    networks = [file for file in files or [] if file not in more_trips]
    if len(networks) > 1:
        raise DataError(f"Name one network, not {len(networks)}. Trip files follow --trips.")
    options = importing.StreetOptions(
        nodes=nodes,
        edges=edges,
        crs=crs,
        two_way=two_way,
        trips=[*(trips or []), *more_trips],
        columns=parse_mapping(column or []),
        date_order=date_order,
        timezone=timezone,
        date=date,
        time_numbers=time_numbers,
        decimal_mark=decimal_mark,
        encoding=encoding,
        credit=credit,
        replace=replace,
        layer=layer,
        node_spacing_m=node_spacing_m,
    )
    with Console(stderr=True).status("Opening the city") as status:
        network = networks[0] if networks else None
        report = importing.import_streets(network, city, out, options, status.update)
    print(json.dumps(report, indent=2) if as_json else _describe(report))


def _describe(report: dict[str, Any]) -> str:
    gap = report["demand_to_node"]
    lines = [
        *(describe_rows("Ways", report["way_rows"], "") if report["way_rows"] else ()),
        *describe_rows("Nodes", report["node_rows"], ""),
        *describe_rows("Edges", report["edge_rows"], ""),
        f"Streets: {report['km']:,.0f} km of one-way edges, at {report['mean_speed_kmh']} km/h",
        f"Riders board at {report['nodes'] - report['nodes_without_boarding']:,} of "
        f"{report['nodes']:,} nodes, of which {report['nodes_added']:,} were added along streets",
        f"From demand to the nearest node: median {gap['median_m']:,.0f} m, 95% within "
        f"{gap['p95_m']:,.0f} m, at most {gap['most_m']:,.0f} m",
    ]
    if report["fit"]:
        lines += [*describe_rows("Trips", report["fit"]), *describe_fit(report["fit"])]
    lines += [f"Note: {note}" for note in report["notes"]]
    lines.append(
        f"Wrote {report['city']}. A scenario drives its streets with `city: {report['city']}` and "
        "`travel: {streets: true}`."
    )
    return "\n".join(lines)


def describe_fit(fit: dict[str, Any]) -> list[str]:
    def row(label: str, errors: dict[str, float | None]) -> str:
        shares = (errors["duration_error"], errors["distance_error"])
        return f"  {label:<38}" + "".join(f"{'-' if s is None else f'{s:.1%}':>10}" for s in shares)

    lines, factors = [], fit["speed_factor_by_hour"]
    if far := fit["trips_far_from_streets"]:
        lines.append(f"Left out of the fit, with an end far from any node: {far:,}")
    lines += [
        f"Street times are fitted to {fit['trips_fitted']:,} trips. By hour, speeds are "
        f"{min(factors):.2f} to {max(factors):.2f} times the usual.",
        f"Median error on {fit['trips_held_out']:,} held-out trips".ljust(42)
        + "Duration  Distance",
        row("Fitted streets", fit["streets"]),
        row("Straight line, speed by hour", fit["straight_line"]),
    ]
    if share := fit["share_with_only_zones"]:
        lines.append(
            f"{share:.0%} of them name only zones. Drawing their ends adds to both rows' errors."
        )
    return lines
