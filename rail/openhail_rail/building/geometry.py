"""Deriving the line's course, level crossings and bridges from ProRail's track model."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from openhail_core.errors import DataError
from openhail_rail.building.tables import FLAGS, plain_heading, read_rows
from openhail_rail.course import Course
from openhail_rail.line import Line

_STEP_KM = 0.2
# Parallel tracks each list the same crossing or bridge, a few metres apart.
_SAME_OBJECT_KM = 0.06
_OBJECT_COLUMNS = {
    "track": "SPOORTAK_IDENTIFICATIE",
    "kind": "DOORSNIJDINGSYSTEEM",
    "from": "SPOORTAK_LRS_VAN",
    "to": "SPOORTAK_LRS_TOT",
}


class _Track(NamedTuple):
    from_km: float
    to_km: float
    length_km: float
    lon_lat: np.ndarray

    def line_km(self, along_km: float) -> float:
        return self.from_km + (self.to_km - self.from_km) * along_km / self.length_km

    def locate(self, km: float) -> list[float]:
        steps = np.diff(self.lon_lat, axis=0) * [math.cos(math.radians(self.lon_lat[0, 1])), 1.0]
        along = np.concatenate([[0.0], np.hypot(*steps.T).cumsum()])
        share = (km - self.from_km) / (self.to_km - self.from_km)
        return [float(np.interp(share * along[-1], along, axis)) for axis in self.lon_lat.T]


def derive_course(line: Line, tracks_path: Path, objects_path: Path, stations_path: Path) -> Course:
    """Sample the middle of the open line's tracks, and carry it on to the terminals."""
    tracks = _read_tracks(tracks_path)
    terminals = (line.points[0], line.points[-1])
    places = {
        row["code"].upper(): (row.decimal("geo_lng"), row.decimal("geo_lat"))
        for row in read_rows(stations_path, {name: name for name in ("code", "geo_lat", "geo_lng")})
        if row["code"].upper() in line.by_code
    }
    points = {}
    for terminal in terminals:
        if terminal.code not in places:
            raise DataError(f"{stations_path} lacks the terminal {terminal.code}.")
        points[terminal.km] = places[terminal.code]
    for km in np.arange(terminals[0].km + _STEP_KM, terminals[1].km, _STEP_KM).tolist():
        here = [t.locate(km) for t in tracks.values() if min(t[:2]) <= km <= max(t[:2])]
        if here:
            points[round(km, 2)] = tuple(np.mean(here, axis=0).tolist())
    spans: dict[str, list[tuple[float, float]]] = {"overweg": [], "spoordragend": []}
    for row in read_rows(objects_path, _OBJECT_COLUMNS):
        track = tracks.get(row["track"].upper())
        if track:
            if row["kind"].lower() not in spans:
                raise row.error(f"{row['kind']!r} is neither Overweg nor Spoordragend.")
            start_km, end_km = sorted(track.line_km(row.decimal(end)) for end in ("from", "to"))
            spans[row["kind"].lower()].append((start_km, end_km))
    return Course(
        points=tuple(
            (km, round(lon, 5), round(lat, 5)) for km, (lon, lat) in sorted(points.items())
        ),
        level_crossings_km=tuple(round(sum(span) / 2, 2) for span in _merge(spans["overweg"])),
        bridges_km=tuple(_merge(spans["spoordragend"])),
        credits=line.credits,
    )


def _read_tracks(path: Path) -> dict[str, _Track]:
    tracks = {}
    try:
        for feature in json.loads(path.read_bytes())["features"]:
            facts = {plain_heading(key): value for key, value in feature["properties"].items()}
            if FLAGS[str(facts["openline"] or "").strip().lower().removesuffix(".0")]:
                tracks[str(facts["id"]).strip().upper()] = _read_track(facts, feature["geometry"])
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise DataError(
            f"{path} is not GeoJSON of tracks with id, open_line, km_from, km_to and length_km: "
            f"{error!r}"
        ) from error
    if not tracks:
        raise DataError(f"{path} marks no track as open_line.")
    return tracks


def _read_track(facts: dict[str, Any], geometry: dict[str, Any]) -> _Track:
    points = geometry["coordinates"]
    if geometry["type"].lower() == "multilinestring":
        points = [point for part in points for point in part]
    lon_lat = np.array(points, dtype=float)[:, :2]
    # A line is shorter than 1,000 km, so a comma is a decimal mark.
    from_km, to_km, length_km = (
        float(str(facts[key]).replace(",", ".")) for key in ("kmfrom", "kmto", "lengthkm")
    )
    if not (
        (abs(lon_lat) <= (180, 90)).all() and 0 < length_km < 1000 and abs(to_km - from_km) > 0
    ):
        raise ValueError(f"track {facts['id']} needs longitudes, latitudes and a length in km")
    return _Track(from_km, to_km, length_km, lon_lat)


def _merge(spans_km: list[tuple[float, float]]) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for start_km, end_km in sorted(spans_km):
        if merged and start_km - merged[-1][1] < _SAME_OBJECT_KM:
            start_km, earlier_end_km = merged.pop()
            end_km = max(end_km, earlier_end_km)
        merged.append((round(start_km, 3), round(end_km, 3)))
    return merged
