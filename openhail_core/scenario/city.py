"""A city: its zones, candidate lots, demand pattern, stations, streets and recorded days."""

from dataclasses import dataclass
from datetime import date
from functools import cache, cached_property, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from openhail_core.errors import DataError
from openhail_core.scenario.city_format import (
    DEMAND_FILE,
    ENDS_FILE,
    LARGEST_PARTY,
    LONGEST_LEAD_S,
    LONGEST_TRIP_KM,
    MANIFEST_FILE,
    MAP_FILE,
    QUARTERS_PER_DAY,
    QUARTERS_PER_WEEK,
    ArrayFile,
    Manifest,
    day_file,
    parse_manifest,
    read_only,
)
from openhail_core.scenario.streets import StreetNetwork, read_streets

# A date with under this share of the usual trips is quiet, or holds only strays.
STRAY_DAY_SHARE = 0.1
# No real day is quieter than this.
QUIETEST_DAY_SHARE = 0.005
POINT_FIELDS = ("origin_x_km", "origin_y_km", "destination_x_km", "destination_y_km")
RECORDED_TRIP = np.dtype(
    [
        ("time_s", np.float64),
        ("origin_zone", np.int32),
        ("destination_zone", np.int32),
        *((field, np.float64) for field in POINT_FIELDS),
        ("distance_km", np.float64),
        ("party", np.int32),
        ("lead_s", np.float64),
    ]
)


@dataclass(frozen=True, eq=False)
class Stations:
    position_km: np.ndarray  # (S, 2)
    posts: np.ndarray  # (S,) int32, at least 1
    power_kw: np.ndarray  # (S,) of each post


class RecordedEnds(NamedTuple):
    """A sample of the trips that have coordinates, sorted by their pairs of zones."""

    pair: np.ndarray  # (n,) the origin's zone times the number of zones, plus the destination's
    ends_km: np.ndarray  # (n, 2 ends, 2)
    scatter_km: np.ndarray  # (n, 2 ends) how far a sampled end may lie from it, within its zone


@dataclass(frozen=True, eq=False, repr=False)
class City:
    """Arrays are read-only; integers are int32, and zones are indices into `zone_ids`."""

    name: str
    folder: Path
    manifest: Manifest
    credit: str
    digest: str
    area_km: tuple[tuple[float, float], tuple[float, float]]  # (xmin, xmax), (ymin, ymax)
    zone_ids: tuple[str, ...]
    zone_names: tuple[str, ...]
    triangles_km: np.ndarray  # (T, 3, 2), sorted by zone; they tile the zones exactly
    triangle_zone: np.ndarray  # (T,)
    rings_km: tuple[np.ndarray, ...]  # R closed rings, each (points, 2)
    ring_zone: np.ndarray  # (R,)
    lots_km: np.ndarray  # (L, 2)
    lot_zone: np.ndarray  # (L,)
    demand_weekday: np.ndarray  # 0 is Monday; rows are sorted by weekday, then quarter
    demand_quarter: np.ndarray  # 0..95 from local midnight
    demand_origin: np.ndarray
    demand_destination: np.ndarray
    demand_count: np.ndarray  # at least 1
    trips_per_day: float
    speed_kmh_by_hour: tuple[float, ...] | None  # road km per hour, from local midnight
    detour_factor: float | None  # recorded over straight-line distance
    stations: Stations | None
    days: tuple[str, ...]  # ISO dates that can be replayed

    def __repr__(self) -> str:
        return f"<City {self.name}: {len(self.zone_ids)} zones, {len(self.days)} recorded days>"

    @cached_property
    def streets(self) -> StreetNetwork | None:
        """The street network, read and checked at first use. `digest` does not cover it."""
        entry = self.manifest.streets
        return read_streets(self.folder, entry) if entry else None

    @cached_property
    def recorded_ends(self) -> RecordedEnds | None:
        """Read and checked at first use."""
        if not self.manifest.ends_sha256:
            return None
        file = ArrayFile(self.folder, ENDS_FILE, self.manifest.ends_sha256)
        ends_km, zones = file.floats("ends_km", (None, 2, 2)), len(self.zone_ids)
        origin, destination = (
            file.integers(end, len(ends_km), 0, zones - 1) for end in ("origin", "destination")
        )
        pair = origin.astype(np.int64) * zones + destination
        file.require((np.diff(pair) >= 0).all(), "trips are out of order")
        scatter_km = file.floats("scatter_km", (len(pair), 2), 0)
        low_km, high_km = np.array(self.area_km).T
        beyond_km = np.maximum(low_km - ends_km, ends_km - high_km) + scatter_km[..., None]
        file.require(beyond_km.max() < 1e-7, "an end lies outside the zones")
        return RecordedEnds(pair, ends_km, scatter_km)

    def zone_outlines(self) -> list[list[np.ndarray]]:
        """Return each zone's closed rings in km: shells anticlockwise, holes clockwise."""
        outlines: list[list[np.ndarray]] = [[] for _ in self.zone_ids]
        for zone, ring_km in zip(self.ring_zone, self.rings_km, strict=True):
            outlines[zone].append(ring_km)
        return outlines

    def recorded_trips(self, day: date) -> np.ndarray:
        """Return the trips wanted on a calendar date, as `RECORDED_TRIP` sorted by time.

        `time_s` is on the local clock, from midnight. Points are NaN where the record has only a
        zone, and the distance where it was not recorded or is not credible. `party` is the
        number of riders, and 1 where they were not counted. A booked trip's `time_s` is its wanted
        time, and `lead_s` is how long before that it was booked; for any other trip it is 0.
        """
        if day not in self.manifest.day_sha256:
            return np.empty(0, RECORDED_TRIP)
        file = ArrayFile(self.folder, day_file(day), self.manifest.day_sha256[day])
        time_s = file.floats("time_s", (None,), 0, 86_400)
        file.require((np.diff(time_s) >= 0).all(), "trips are out of order")
        trips = np.empty(len(time_s), RECORDED_TRIP)
        trips["time_s"] = time_s
        for field in ("origin_zone", "destination_zone"):
            trips[field] = file.integers(field, len(trips), 0, len(self.zone_ids) - 1)
        limits = (*self.area_km, *self.area_km, (0, LONGEST_TRIP_KM))
        for field, (low, high) in zip((*POINT_FIELDS, "distance_km"), limits, strict=True):
            trips[field] = (
                file.floats(field, trips.shape, low, high, gaps=True) if field in file else np.nan
            )
        counted = "party" in file
        trips["party"] = file.integers("party", len(trips), 1, LARGEST_PARTY) if counted else 1
        booked = "lead_s" in file
        trips["lead_s"] = file.floats("lead_s", trips.shape, 0, LONGEST_LEAD_S) if booked else 0
        return trips


def cities_in(folder: Path) -> dict[str, Path]:
    """Return the cities directly inside a folder, by name. Imports under way are hidden."""
    return {
        manifest.parent.name: manifest.parent
        for manifest in sorted(folder.glob(f"[!.]*/{MANIFEST_FILE}"))
    }


@lru_cache(maxsize=1)
def bundled_cities() -> dict[str, Path]:
    return cities_in(Path(str(files("openhail_data"))))


@cache
def bundled_city(name: str) -> City:
    """It cannot change, which spares every reset a look at its folder."""
    return load_city(bundled_cities()[name])


def load_city(folder: Path) -> City:
    """Read a city folder, or return the same object as last time if it has not changed."""
    folder = Path(folder).absolute()
    try:
        content = (folder / MANIFEST_FILE).read_bytes()
    except OSError as error:
        raise DataError(
            f"{folder} is not a city: its {MANIFEST_FILE} cannot be read ({error.strerror}). "
            "Name a folder written by `openhail import-trips`."
        ) from error
    # The manifest holds every other file's checksum, so it stands for the whole folder.
    return _read_city(folder.resolve(), content)


@lru_cache(maxsize=8)
def _read_city(folder: Path, manifest_content: bytes) -> City:
    manifest = parse_manifest(folder, manifest_content)
    last_zone = len(manifest.zone_ids) - 1

    plan = ArrayFile(folder, MAP_FILE, manifest.map_sha256)
    triangles_km = plan.floats("triangles_km", (None, 3, 2))
    triangle_zone = plan.integers("triangle_zone", len(triangles_km), 0, last_zone)
    plan.require(
        (np.diff(triangle_zone) >= 0).all()
        and np.bincount(triangle_zone, minlength=last_zone + 1).all(),
        "every zone needs triangles, in order",
    )
    ring_points_km = plan.floats("ring_points_km", (None, 2))
    ring_sizes = plan.integers("ring_sizes", None, 4)
    plan.require(ring_sizes.sum() == len(ring_points_km), "the outlines do not add up")
    lots_km = plan.floats("lots_km", (None, 2))
    xmin, ymin = triangles_km.min(axis=(0, 1)).tolist()
    xmax, ymax = triangles_km.max(axis=(0, 1)).tolist()

    demand = ArrayFile(folder, DEMAND_FILE, manifest.demand_sha256)
    count = demand.integers("count", None, 1)
    rows = demand.integers("rows_per_quarter", QUARTERS_PER_WEEK, 0)
    demand.require(rows.sum() == len(count), "the rows do not add up")
    weekday, quarter = np.divmod(np.arange(QUARTERS_PER_WEEK, dtype=np.int32), QUARTERS_PER_DAY)

    return City(
        name=folder.name,
        folder=folder,
        manifest=manifest,
        credit=manifest.credit,
        digest=manifest.digest(),
        area_km=((xmin, xmax), (ymin, ymax)),
        zone_ids=manifest.zone_ids,
        zone_names=manifest.zone_names,
        triangles_km=triangles_km,
        triangle_zone=triangle_zone,
        rings_km=tuple(np.split(ring_points_km, ring_sizes.cumsum()[:-1])),
        ring_zone=plan.integers("ring_zone", len(ring_sizes), 0, last_zone),
        lots_km=lots_km,
        lot_zone=plan.integers("lot_zone", len(lots_km), 0, last_zone),
        demand_weekday=read_only(weekday.repeat(rows)),
        demand_quarter=read_only(quarter.repeat(rows)),
        demand_origin=demand.integers("origin", len(count), 0, last_zone),
        demand_destination=demand.integers("destination", len(count), 0, last_zone),
        demand_count=count,
        trips_per_day=manifest.trips_per_day,
        speed_kmh_by_hour=manifest.speed_kmh_by_hour,
        detour_factor=manifest.detour_factor,
        stations=_read_stations(plan),
        days=tuple(day.isoformat() for day in sorted(manifest.day_sha256)),
    )


def _read_stations(plan: ArrayFile) -> Stations | None:
    if "station_km" not in plan:
        return None
    position_km = plan.floats("station_km", (None, 2))
    posts = plan.integers("station_posts", len(position_km), 1)
    return Stations(position_km, posts, plan.floats("station_power_kw", posts.shape, low=1e-3))
