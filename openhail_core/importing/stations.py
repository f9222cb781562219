"""Giving an existing city charging stations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from openhail_core.importing.database import open_database
from openhail_core.importing.folder import copy_city, staged_city, station_arrays
from openhail_core.importing.options import ImportOptions, PortPower
from openhail_core.importing.site_files import STATION_NAMES, site_mapping
from openhail_core.importing.sites import read_stations
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import Stations, bundled_cities, load_city
from openhail_core.scenario.city_format import MAP_FILE, write_arrays, write_manifest


def import_stations(
    file: Path,
    city: str | Path,
    out: Path,
    power: PortPower | None = None,
    encoding: str = "utf-8",
    replace: bool = False,
    columns: Mapping[str, str] | None = None,
    decimal_mark: str | None = None,
) -> dict[str, Any]:
    """Write a copy of a bundled city or a city folder whose stations are the file's."""
    options = ImportOptions(
        power=power or PortPower(), encoding=encoding, decimal_mark=decimal_mark
    )
    mapping = site_mapping(columns or {}, STATION_NAMES)
    source = load_city(bundled_cities().get(str(city), Path(city)))
    with staged_city(out, replace) as staged, open_database(staged.parent) as database:
        stations, tally, notes = read_stations(
            database, file, Zones.of_city(source), mapping, options
        )
        copy_city(source, staged)
        with np.load(source.folder / MAP_FILE) as old_map:
            arrays = dict(old_map) | station_arrays(stations)
        checksum = write_arrays(staged / MAP_FILE, arrays.items())
        write_manifest(staged, source.manifest.model_copy(update={"map_sha256": checksum}))
    return {"city": str(out), **tally.to_dict(), **describe_stations(stations), "notes": notes}


def describe_stations(stations: Stations) -> dict[str, int]:
    return {"sites": len(stations.posts), "posts": int(stations.posts.sum())}
