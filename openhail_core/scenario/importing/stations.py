"""Giving an existing city charging stations."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np

from openhail_core.scenario.city import Stations, bundled_cities, load_city
from openhail_core.scenario.city_format import MAP_FILE, write_arrays, write_manifest
from openhail_core.scenario.importing.database import open_database
from openhail_core.scenario.importing.folder import CITY_ENTRIES, staged_city, station_arrays
from openhail_core.scenario.importing.options import PortPower, check_encoding
from openhail_core.scenario.importing.sites import read_stations
from openhail_core.scenario.importing.zones import Zones


def import_stations(
    file: Path,
    city: str | Path,
    out: Path,
    power: PortPower | None = None,
    encoding: str = "utf-8",
    replace: bool = False,
) -> dict[str, Any]:
    """Write a copy of a bundled city or a city folder whose stations are the file's."""
    check_encoding(encoding)
    source = load_city(bundled_cities().get(str(city), Path(city)))
    with staged_city(out, replace) as staged, open_database(staged.parent) as database:
        stations, tally, notes = read_stations(
            database, file, Zones.of_city(source), power or PortPower(), encoding
        )
        # Contents only: an installed city may be read-only, and its copy should not be.
        for path in sorted(source.folder.rglob("*")):
            copy = staged / path.relative_to(source.folder)
            if path.is_file() and path.relative_to(source.folder).parts[0] in CITY_ENTRIES:
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(path, copy)
        with np.load(source.folder / MAP_FILE) as old_map:
            arrays = dict(old_map) | station_arrays(stations)
        checksum = write_arrays(staged / MAP_FILE, arrays.items())
        write_manifest(staged, source.manifest.model_copy(update={"map_sha256": checksum}))
    return {"city": str(out), **tally.to_dict(), **describe_stations(stations), "notes": notes}


def describe_stations(stations: Stations) -> dict[str, int]:
    return {"sites": len(stations.posts), "posts": int(stations.posts.sum())}
