"""The bundled Manhattan streets against real trips that took no part in their fit.

    python -m benchmarks.street_error TRIPS.csv

The file holds yellow-taxi records with coordinates, as the TLC's did until mid-2016. A trip counts
if both ends lie in a zone, it lasts over 60 s, and it has a distance. The script fails if the
streets' median error is over 24% for the duration or 9% for the distance.
"""

import argparse
import csv
import gzip
import sys
from pathlib import Path

import numpy as np

from openhail_core.importing.layouts import KM_PER_UNIT
from openhail_core.importing.streets.held_out import Errors, median_errors, street_errors
from openhail_core.importing.streets.places import snap
from openhail_core.importing.streets.timed_trips import TIMED_TRIP
from openhail_core.importing.zones import NO_ZONE, Zones
from openhail_core.scenario.city import City, bundled_cities, load_city

MOST_DURATION_ERROR, MOST_DISTANCE_ERROR = 0.24, 0.09
PLANE_KMH = 12.96


def read_trips(path: Path, city: City) -> np.ndarray:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="") as file:
        rows = list(csv.DictReader(file))

    def column(name: str, dtype: object = float) -> np.ndarray:
        return np.array([row[name] for row in rows], dtype)

    zones, trips = Zones.of_city(city), np.empty(len(rows), TIMED_TRIP)
    for index, end in enumerate(("pickup", "dropoff")):
        points_km = zones.project(column(f"{end}_longitude"), column(f"{end}_latitude"))
        trips["point_km"][:, index], trips["zone"][:, index] = (
            points_km,
            zones.containing(points_km),
        )
    start_s, end_s = (
        column(f"tpep_{end}_datetime", "datetime64[s]").astype(int) for end in ("pickup", "dropoff")
    )
    trips["start_s"], trips["duration_s"] = start_s % 86_400, end_s - start_s
    trips["distance_km"] = column("trip_distance") * KM_PER_UNIT["distance_miles"]
    in_zones = (trips["zone"] != NO_ZONE).all(axis=1)
    return trips[in_zones & (trips["duration_s"] > 60) & (trips["distance_km"] > 0)]


def measure(path: Path) -> tuple[int, dict[str, Errors]]:
    """Return the number of trips that count, and each model's errors on them."""
    city = load_city(bundled_cities()["manhattan-2018"])
    trips = read_trips(path, city)
    line_km = np.hypot(*(trips["point_km"][:, 1] - trips["point_km"][:, 0]).T)
    return len(trips), {
        "Straight lines": median_errors(trips, 3600 * line_km / PLANE_KMH, line_km),
        "Streets": street_errors(city.streets, trips, snap(city.streets, trips["point_km"])[1]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trips", type=Path)
    trips, errors = measure(parser.parse_args().trips)
    print(f"Median error on {trips:,} trips")
    for model, each in errors.items():
        print(
            f"{model:<15} duration {each['duration_error']:.1%}, distance "
            f"{each['distance_error']:.1%}; time over the recorded: median "
            f"{each['median_time_ratio']:.2f}, summed {each['summed_time_ratio']:.2f}, spread "
            f"{each['time_spread']:.2f}"
        )
    duration, distance = errors["Streets"]["duration_error"], errors["Streets"]["distance_error"]
    if duration > MOST_DURATION_ERROR or distance > MOST_DISTANCE_ERROR:
        sys.exit(f"Over the limits of {MOST_DURATION_ERROR:.0%} and {MOST_DISTANCE_ERROR:.0%}.")


if __name__ == "__main__":
    main()
