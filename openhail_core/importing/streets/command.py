"""The import from start to finish: a network and a city in, a new city and a report out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from openhail_core.errors import DataError
from openhail_core.importing.database import Database, open_database
from openhail_core.importing.folder import copy_city, staged_city
from openhail_core.importing.layouts import KNOWN_NAMES
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.report import Tally
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.cleaning import Cleaned, clean_network
from openhail_core.importing.streets.fields import EDGE_NAMES, NODE_FIELDS, NODE_NAMES
from openhail_core.importing.streets.fitting import fit_times
from openhail_core.importing.streets.graphs import read_graph
from openhail_core.importing.streets.osm import read_extract
from openhail_core.importing.streets.places import measure_gap
from openhail_core.importing.streets.source import Nodes, SourceNetwork
from openhail_core.importing.streets.tables import read_edges, read_nodes
from openhail_core.importing.streets.timed_trips import read_timed_trips
from openhail_core.importing.tables import check_fields
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import City, bundled_cities, load_city
from openhail_core.scenario.city_format import write_manifest
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.streets import write_streets

EXTRACT_SUFFIXES = (".pbf", ".osm", ".osm.gz", ".osm.bz2")
GRAPH_SUFFIXES = (".graphml", ".json")
NETWORK_SUFFIXES = EXTRACT_SUFFIXES + GRAPH_SUFFIXES


@dataclass(frozen=True)
class StreetOptions:
    """The choices of an import of streets. Each is the command's option of the same name."""

    nodes: Path | None = None
    edges: Path | None = None
    crs: str | None = None
    two_way: bool = False
    trips: Sequence[Path] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: str | None = None
    timezone: str | None = None
    date: str | None = None
    time_numbers: str | None = None
    decimal_mark: str | None = None
    encoding: str = "utf-8"
    credit: str = ""
    replace: bool = False

    def for_reading(self) -> ImportOptions:
        """Return the choices that are shared with an import of trips."""
        return ImportOptions(
            nodes=self.nodes,
            crs=self.crs if self.nodes else None,
            columns={NODE_FIELDS.get(field, field): name for field, name in self.columns.items()},
            date_order=self.date_order,
            timezone=self.timezone,
            date=self.date,
            time_numbers=self.time_numbers,
            decimal_mark=self.decimal_mark,
            encoding=self.encoding,
        )


def import_streets(
    file: Path | None,
    city: str | Path,
    out: Path,
    options: StreetOptions | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> dict[str, Any]:
    """Write a copy of a bundled city or a city folder with streets, and return a report.

    The network is `file`, or else the options' `nodes` and `edges`. With none of them, the
    city's own streets are fitted anew to the options' `trips`. `progress` is told each stage.
    """
    options = options or StreetOptions()
    reading = options.for_reading()
    check_fields(
        reading.columns, [*NODE_NAMES, *EDGE_NAMES, *(KNOWN_NAMES if options.trips else ())]
    )
    area = Area(load_city(bundled_cities().get(str(city), Path(city))))
    with staged_city(out, options.replace) as staged, open_database(staged.parent) as database:
        progress("Reading the network")
        if file or options.edges or not options.trips:
            source = _read_network(database, file, area, options, reading)
            network = clean_network(source, area, options.credit or source.credit)
            nodes: Nodes | None = source.nodes
        else:
            network = _own_network(area.city, options)
            nodes = read_nodes(database, options.nodes, reading) if options.nodes else None
        streets = network.streets
        gap, gap_notes = measure_gap(network.name, area.city, streets)
        notes = network.notes + gap_notes
        fit = None
        if options.trips:
            progress("Reading trips")
            records, tally, trip_notes = read_timed_trips(
                database, options.trips, Zones.of_city(area.city), reading, nodes
            )
            progress("Fitting times")
            streets, fit = fit_times(streets, area.city, records)
            fit = tally.to_dict() | fit
            notes += trip_notes
        copy_city(area.city, staged)
        write_manifest(staged, area.city.manifest.with_streets(write_streets(staged, streets)))
    return {
        "city": str(out),
        "nodes": len(streets.node_km),
        "edges": len(streets.edge_km),
        "km": round(float(streets.edge_km.sum()), 1),
        "mean_speed_kmh": round(float(HOUR_S * streets.edge_km.sum() / streets.edge_s.sum()), 1),
        "speed_factor_by_hour": streets.speed_factor_by_hour,
        "credit": streets.credit,
        "way_rows": network.ways and network.ways.to_dict(),
        "node_rows": network.nodes.to_dict(),
        "edge_rows": network.edges.to_dict(),
        "demand_to_node": gap,
        "fit": fit,
        "notes": notes,
    }


def _own_network(city: City, options: StreetOptions) -> Cleaned:
    if not (streets := city.streets):
        raise DataError(
            f"The city {city.name} has no streets to fit. Name a network too: either a file, or "
            "both --nodes FILE and --edges FILE."
        )
    streets = replace(streets, credit=options.credit or streets.credit)
    nodes, edges = Tally(len(streets.node_km)), Tally(len(streets.edge_km))
    return Cleaned("The city's street network", streets, None, nodes, edges, [])


def _read_network(
    database: Database,
    file: Path | None,
    area: Area,
    options: StreetOptions,
    reading: ImportOptions,
) -> SourceNetwork:
    if file is None and options.nodes and options.edges:
        nodes = read_nodes(database, options.nodes, reading)
        area.check_nodes(str(options.nodes), nodes)
        return read_edges(database, options.edges, nodes, reading, options.two_way)
    if file is None or options.nodes or options.edges:
        raise DataError(
            "Name one network: either a file, or both --nodes FILE and --edges FILE. To fit the "
            "city's own streets anew, pass only --trips FILE."
        )
    if not file.exists():
        raise DataError(f"{file} does not exist.")
    name = file.name.lower() if file.is_file() else ""
    if name.endswith(GRAPH_SUFFIXES):
        return read_graph(file, area, reading.columns, options.crs, options.two_way)
    if not name.endswith(EXTRACT_SUFFIXES):
        raise DataError(
            f"{file} is not a file whose name ends in .osm.pbf, .osm, .graphml or .json. For "
            "tables of nodes and edges, pass --nodes FILE --edges FILE."
        )
    if options.crs or options.two_way or set(options.columns) - set(KNOWN_NAMES):
        raise DataError(
            f"{file} is an OpenStreetMap extract, which has its own positions, directions and "
            "tags. Leave out --crs, --two-way and any --column that is not for the trips."
        )
    return read_extract(file, area)
