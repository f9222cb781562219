"""Writing a city folder, whole or not at all."""

import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from filelock import FileLock

from openhail_core.errors import DataError
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import City, Stations, load_city
from openhail_core.scenario.city_format import (
    DEMAND_FILE,
    ENDS_FILE,
    MANIFEST_FILE,
    MAP_FILE,
    QUARTERS_PER_WEEK,
    STREETS_FILE,
    write_arrays,
)

CITY_ENTRIES = {MANIFEST_FILE, MAP_FILE, DEMAND_FILE, STREETS_FILE, ENDS_FILE, "days", "LICENSE"}
# What file managers leave in a folder that was merely looked at.
_LITTER = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.directory", re.IGNORECASE)
_SCRATCH_PREFIX = ".openhail-import-"
_LOCK_FILE = "lock"
_LOCKED_WITHIN_S = 60


@contextmanager
def staged_city(out: Path, replace: bool) -> Iterator[Path]:
    """Yield an empty folder that becomes `out` if the block succeeds and the city loads.

    Its parent is scratch space on the same disk, and is removed either way.
    """
    out = out.resolve()
    _check_target(out, replace)
    nearest_folder = next(parent for parent in out.parents if parent.exists())
    _remove_leftovers(nearest_folder)
    with (
        tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=nearest_folder) as scratch,
        FileLock(Path(scratch) / _LOCK_FILE),
    ):
        staged = Path(scratch) / "city"
        staged.mkdir()
        yield staged
        load_city(staged)
        _check_target(out, replace)
        out.parent.mkdir(parents=True, exist_ok=True)
        previous = out.rename(Path(scratch) / "previous") if out.exists() else None
        try:
            staged.rename(out)
        except BaseException:
            if previous:
                previous.rename(out)
            raise


def _remove_leftovers(folder: Path) -> None:
    """Remove the scratch folders of imports that were killed. One that runs holds its lock."""
    for scratch in folder.glob(f"{_SCRATCH_PREFIX}*"):
        with suppress(OSError):  # which a lock that is held raises too
            lock = scratch / _LOCK_FILE
            if not lock.exists() and time.time() - scratch.stat().st_mtime < _LOCKED_WITHIN_S:
                continue
            with FileLock(lock, timeout=0):
                # An import killed between its two renames left the only copy of a city here.
                is_needed = (scratch / "previous").exists() and (scratch / "city").exists()
            if not is_needed:
                shutil.rmtree(scratch)


def _check_target(out: Path, replace: bool) -> None:
    if not out.exists():
        return
    if not out.is_dir():
        raise DataError(f"{out} is a file. Give --out a new folder.")
    entries = {entry.name for entry in out.iterdir() if not _LITTER.fullmatch(entry.name)}
    if entries - CITY_ENTRIES or (entries and MANIFEST_FILE not in entries):
        raise DataError(f"{out} holds files that are not a city's. Give --out a new folder.")
    if entries and not replace:
        raise DataError(f"{out} already holds a city. Pass --replace, or give --out a new folder.")


def copy_city(source: City, folder: Path) -> None:
    # Contents only: an installed city may be read-only, and its copy should not be.
    for path in sorted(source.folder.rglob("*")):
        copy = folder / path.relative_to(source.folder)
        if path.is_file() and path.relative_to(source.folder).parts[0] in CITY_ENTRIES:
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(path, copy)


def write_map(
    folder: Path, zones: Zones, lots_km: np.ndarray, stations: Stations | None = None
) -> str:
    """Write the zones, lots and stations, and return the file's checksum."""
    arrays = zones.to_arrays() | {"lots_km": lots_km, "lot_zone": zones.nearest(lots_km)}
    return write_arrays(folder / MAP_FILE, (arrays | station_arrays(stations)).items())


def station_arrays(stations: Stations | None) -> dict[str, np.ndarray]:
    if stations is None:
        return {}
    return {
        "station_km": stations.position_km,
        "station_posts": stations.posts,
        "station_power_kw": stations.power_kw,
    }


def write_demand(
    folder: Path,
    week_quarter: np.ndarray,
    origin: np.ndarray,
    destination: np.ndarray,
    count: np.ndarray,
) -> str:
    """Write counts sorted by quarter-hour from Monday 00:00, and return the file's checksum."""
    rows_per_quarter = np.bincount(week_quarter, minlength=QUARTERS_PER_WEEK)
    arrays = {"origin": origin, "destination": destination, "count": count}
    arrays["rows_per_quarter"] = rows_per_quarter
    return write_arrays(folder / DEMAND_FILE, arrays.items())
