"""The import from start to finish: a network and a city in, a new city and a report out."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from openhail_core.errors import DataError
from openhail_core.importing.database import open_database
from openhail_core.importing.folder import copy_city, staged_city
from openhail_core.importing.layouts import KNOWN_NAMES
from openhail_core.importing.report import Tally
from openhail_core.importing.streets.area import Area
from openhail_core.importing.streets.cleaning import Cleaned, clean_network
from openhail_core.importing.streets.fields import EDGE_NAMES, NODE_NAMES
from openhail_core.importing.streets.fitting import fit_times
from openhail_core.importing.streets.formats import read_network
from openhail_core.importing.streets.options import StreetOptions
from openhail_core.importing.streets.places import measure_gap
from openhail_core.importing.streets.source import Nodes
from openhail_core.importing.streets.tables import read_nodes
from openhail_core.importing.streets.timed_trips import read_timed_trips
from openhail_core.importing.tables import check_fields
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import City, bundled_cities, load_city
from openhail_core.scenario.city_format import write_manifest
from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.streets import write_streets


def import_streets(
    file: Path | None,
    city: str | Path,
    out: Path,
    options: StreetOptions | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> dict[str, Any]:
    """Write a copy of a bundled city or a city folder with streets, and return a report.

    The network is `file`, or else the options' `edges` and `nodes`. With none of them, the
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
            source = read_network(database, file, area, options)
            network = clean_network(
                source, area, options.credit or source.credit, options.node_spacing_m / 1000
            )
            nodes: Nodes | None = source.nodes
        else:
            network = _own_network(area.city, options)
            nodes = read_nodes(database, options.nodes, reading) if options.nodes else None
        streets = network.streets
        gap, gap_notes = measure_gap(network.name, area.city, streets, network.advice)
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
        "nodes_added": len(streets.node_km) - network.nodes.rows_kept,
        "nodes_without_boarding": int((streets.node_boards == 0).sum()),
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
