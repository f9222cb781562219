"""The import from start to finish: files in, a city folder and a report out."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from openhail_core.errors import DataError
from openhail_core.importing import recorded_ends
from openhail_core.importing.cleaning import Estimate, clean
from openhail_core.importing.column_names import KNOWN_NAMES
from openhail_core.importing.database import Database, open_database
from openhail_core.importing.days import Days
from openhail_core.importing.default_map import default_zones
from openhail_core.importing.folder import staged_city, write_map
from openhail_core.importing.grid import grid_zones
from openhail_core.importing.layouts import ENDS, KM_PER_UNIT
from openhail_core.importing.options import ImportOptions
from openhail_core.importing.records import TripFile
from openhail_core.importing.report import OUTSIDE_THE_AREA, Tally
from openhail_core.importing.site_files import split_mapping
from openhail_core.importing.sites import lots_from_demand, read_lots, read_stations
from openhail_core.importing.stations import describe_stations
from openhail_core.importing.streets.bundled import bundled_streets
from openhail_core.importing.streets.fields import NODE_FIELDS
from openhail_core.importing.streets.tables import read_nodes
from openhail_core.importing.streets.timed_trips import TimedSample
from openhail_core.importing.tables import check_fields
from openhail_core.importing.travel import TravelEstimate
from openhail_core.importing.zone_files import read_zones
from openhail_core.importing.zones import Zones
from openhail_core.scenario.city import load_city
from openhail_core.scenario.city_format import Manifest, write_manifest
from openhail_core.scenario.streets import write_streets

Progress = Callable[[str, float], None]


def import_trips(
    paths: Sequence[Path],
    out: Path,
    options: ImportOptions | None = None,
    progress: Progress = lambda stage, share: None,
) -> dict[str, Any]:
    """Write a city to `out` and return a report, or raise DataError and leave `out` as it was.

    `progress` is told the stage's name and the share of that stage that is done.
    """
    options = options or ImportOptions()
    if not paths or len({path.resolve() for path in paths}) < len(paths):
        raise DataError("Name at least one trip file, and each only once.")
    with (
        staged_city(out, options.replace) as staged,
        open_database(staged.parent) as database,
    ):
        report = _Import(database, staged, paths, options, progress).run()
    return {"city": str(out), **report}


class _Import:
    def __init__(
        self,
        database: Database,
        staged: Path,
        paths: Sequence[Path],
        options: ImportOptions,
        progress: Progress,
    ) -> None:
        self.database = database
        self.staged = staged
        self.options = options
        self.progress = progress
        mapping, self.lot_mapping, self.station_mapping = split_mapping(options)
        check_fields(mapping, [*KNOWN_NAMES, *(NODE_FIELDS if options.nodes else ())])
        nodes = None
        if options.nodes:
            columns = {NODE_FIELDS[f]: name for f, name in mapping.items() if f in NODE_FIELDS}
            nodes = read_nodes(database, options.nodes, replace(options, columns=columns))
        self.files = [TripFile(database, p, mapping, options, nodes) for p in paths]
        self.has_points = [file.layout.has_points(end) for file in self.files for end in ENDS]
        self.tally = Tally()
        self.notes: list[str] = []
        self.details: dict[str, Any] = {}

    def run(self) -> dict[str, Any]:
        # Everything that can be refused quickly comes before the long read, unless a grid needs it.
        options = self.options
        if options.grid_km:
            self._read_files(None)
            zones = grid_zones(
                lambda: chain.from_iterable(file.batches() for file in self.files),
                options.grid_km,
                options.grid_radius_km,
            )
        else:
            zones = self._given_zones()
        lots_km, stations = None, None
        if options.lots:
            lots_km, tally = read_lots(
                self.database, options.lots, zones, self.lot_mapping, options
            )
            self.details["lot_file"] = tally.to_dict()
        if options.stations:
            stations, tally, notes = read_stations(
                self.database, options.stations, zones, self.station_mapping, options
            )
            self.details["stations"] = tally.to_dict() | describe_stations(stations)
            self.notes += notes
        if not options.grid_km:
            self._read_files(zones)

        is_manhattan = not (options.zones or options.grid_km)
        timed = TimedSample()
        days, travel = self._sort_trips(zones, [timed] * is_manhattan)
        self.database.close()  # Frees its memory for the largest day.
        if lots_km is None:
            lots_km = lots_from_demand(zones, days.pickups_by_zone)
        ends_sha256 = None
        if any(self.has_points):
            sample = days.sample(recorded_ends.MOST_TRIPS)
            ends_sha256 = recorded_ends.write_ends(self.staged, zones, sample)
        day_sha256, demand_sha256 = days.write(
            self.staged, lambda share: self.progress("Writing days", share)
        )
        manifest = Manifest(
            credit=options.credit or "Imported trip records",
            crs=zones.crs,
            trips_per_day=days.trips_per_day(),
            speed_kmh_by_hour=travel.speed_kmh_by_hour(),
            detour_factor=travel.detour_factor(),
            zone_ids=zones.ids,
            zone_names=zones.names,
            map_sha256=write_map(self.staged, zones, lots_km, stations),
            demand_sha256=demand_sha256,
            day_sha256=day_sha256,
            ends_sha256=ends_sha256,
        )
        write_manifest(self.staged, manifest)
        if is_manhattan:
            self._add_streets(manifest, timed)
        return self._report(manifest, days, travel, lots_km)

    def _add_streets(self, manifest: Manifest, timed: TimedSample) -> None:
        self.progress("Fitting the streets' times", 0.0)
        streets, self.details["fit"], notes = bundled_streets(load_city(self.staged), timed.trips)
        write_manifest(self.staged, manifest.with_streets(write_streets(self.staged, streets)))
        self.details["street_nodes"] = len(streets.node_km)
        self.notes += notes
        self.progress("Fitting the streets' times", 1.0)

    def _zone_source(self) -> str:
        if self.options.grid_km:
            return f"a {self.options.grid_km:g} km grid"
        return str(self.options.zones or "the bundled Manhattan")

    def _given_zones(self) -> Zones:
        options = self.options
        if options.zones is None:
            return default_zones()
        zones, notes = read_zones(
            options.zones, options.zone_id, options.zones_crs, ids_matter=not all(self.has_points)
        )
        self.notes += notes
        return zones

    def _read_files(self, zones: Zones | None) -> None:
        sizes = np.array([file.path.stat().st_size for file in self.files])
        shares = sizes / sizes.sum()
        for file, share, end in zip(self.files, shares, shares.cumsum(), strict=True):

            def report(done: float, share: float = share, end: float = end) -> None:
                self.progress("Reading files", end - share * (1 - done))

            file.read(zones, report)
            report(1.0)
            self.notes += file.notes

    def _sort_trips(self, zones: Zones, others: list[Estimate]) -> tuple[Days, TravelEstimate]:
        days = Days(self.staged.parent, len(zones.ids), any(self.has_points))
        travel = TravelEstimate(zones)
        rows = sum(file.rows for file in self.files)
        self.details["files"] = []
        for file in self.files:
            kept_before, unmeasured_before = self.tally.rows_kept, travel.trips_without_distance
            for batch in file.batches():
                days.add(clean(batch, zones, self.tally, travel, *others))
                self.progress("Placing trips", self.tally.rows_read / max(rows, 1))
            kept = self.tally.rows_kept - kept_before
            unmeasured = travel.trips_without_distance - unmeasured_before
            if file.layout.distance_field in KM_PER_UNIT and unmeasured > kept / 2:
                self.notes.append(
                    f"{file.path.name}: most distances are blank, unreadable or not credible. The "
                    f"first row has {file.first_row()}."
                )
            self.details["files"].append(
                {
                    "file": str(file.path),
                    "layout": file.layout.name,
                    "rows_read": file.rows,
                    "rows_kept": kept,
                }
            )
        if not self.tally.rows_kept:
            raise DataError(self._explain_empty())
        return days, travel

    def _explain_empty(self) -> str:
        where = self.files[0].path if len(self.files) == 1 else f"the {len(self.files)} files"
        message = f"No usable trips in {where}: {self.tally.explain_loss()}."
        if example := next((file for file in self.files if file.rows), None):
            message += f" The first row has {example.first_row()}."
        if self.tally.dropped[OUTSIDE_THE_AREA]:
            message += f" Both ends of a trip must lie in the zones of {self._zone_source()}"
            grid = ", or --grid-km 1 for square ones" if all(self.has_points) else ""
            message += "." if self.options.grid_km else f"; pass --zones FILE for others{grid}."
        return " ".join([message, *self.notes])

    def _report(
        self, manifest: Manifest, days: Days, travel: TravelEstimate, lots_km: np.ndarray
    ) -> dict[str, Any]:
        full_days = days.coverage.days_without_strays()
        return {
            **self.tally.to_dict(),
            "trips_without_distance": travel.trips_without_distance,
            "zones": len(manifest.zone_ids),
            "zone_source": self._zone_source(),
            "lots": len(lots_km),
            "days": len(full_days),
            "stray_days": len(days.trips_by_day) - len(full_days),
            "first_day": str(full_days[0]),
            "last_day": str(full_days[-1]),
            "busiest_day": str(days.busiest_simulated_day()),
            "trips_per_day": manifest.trips_per_day,
            "speed_kmh_by_hour": manifest.speed_kmh_by_hour,
            "detour_factor": manifest.detour_factor,
            **self.details,
            "notes": self.notes + days.coverage.notes() + travel.notes(),
        }
