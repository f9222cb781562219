"""A real Manhattan day from one file: its import, the fit of its streets, and pooled replays.

    python -m benchmarks.real_day TRIPS.csv.gz

The file holds one date's yellow-taxi records with coordinates. A simulated day begins at 03:00, so
the replay covers the 21 hours from then to midnight.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.import_trips import run_import
from benchmarks.pooled_day import BUNDLED_CITY, pooled_day
from benchmarks.units import measure_unit_s
from openhail_core import simulate
from openhail_core.engine.starting import episode_requests
from openhail_core.scenario.loading import with_overrides

FLEETS = ((3000, 4), (2000, 4), (2000, 6))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("trips", type=Path)
    trips = parser.parse_args().trips
    with tempfile.TemporaryDirectory() as scratch:
        city = f"{scratch}/day"
        report, cpu_s, _ = run_import("import-trips", trips, "--out", city, "--ignore-passengers")
        errors = report["fit"]["streets"]
        print(
            f"Kept {report['rows_kept']:,} trips in {cpu_s / measure_unit_s():.1f} units. Held-out "
            f"durations: median error {errors['duration_error']:.1%}, median ratio "
            f"{errors['median_time_ratio']:.3f}, summed ratio {errors['summed_time_ratio']:.3f}"
        )
        keys = {"city": city, "infrastructure": {"locations": report["lots"]}}
        keys["horizon"] = {"end_s": 21 * 3600}
        sampled = with_overrides(pooled_day(BUNDLED_CITY, 1), keys)
        replay = with_overrides(sampled, {"demand": {"replay_day": report["busiest_day"]}})
        sampled_km, km = (episode_requests(s, 1)["distance_km"].mean() for s in (sampled, replay))
        print(f"Mean trip: replayed {km:.3f} km, sampled {sampled_km:.3f} km")
        for vehicles, seats in FLEETS:
            fleet = {"fleet": {"vehicles": vehicles, "seats": seats}}
            day = simulate(with_overrides(replay, fleet), "insertion", seed=101)
            print(
                f"{vehicles:,} vehicles of {seats} seats: served {day.service_rate:.2%} of "
                f"{day.requests_total:,}, wait {day.mean_wait_s:.0f} s, "
                f"delay {day.mean_delay_s:.0f} s"
            )


if __name__ == "__main__":
    main()
