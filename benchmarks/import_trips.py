"""Time and peak memory of `openhail import-trips` on generated rows, at two sizes.

    python -m benchmarks.import_trips [--rows 20000000] [--kind KIND] [--days 31]

It fails if the peak passes 2 GB, or if a row costs over 1.5 times as much in the larger file.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import duckdb

from benchmarks.units import measure_unit_s
from openhail_core.scenario.city import bundled_city
from openhail_core.scenario.zones import zones_of

MOST_GB = 2.0
MOST_GROWTH = 1.5
KINDS = ("zones.parquet", "zones.csv", "points.csv", "ampm.csv")
COMMAND = [sys.executable, "-c", "from openhail_cli.main import main; main()"]


def generate(path: Path, rows: int, days: int) -> None:
    """Write unsorted yellow-cab rows that all lie in Manhattan, so that none is dropped early."""
    city = bundled_city("manhattan-2018")
    zones = [int(id_) for id_ in city.zone_ids]

    def uniform(stream: int) -> str:
        return f"(hash(hash(range) // 2 + {stream}) % 1000003 / 1000003)"

    def end(stream: int, zone_column: str, prefix: str) -> str:
        if not path.name.startswith("points"):
            return f"{zones}[1 + floor({len(zones)} * {uniform(stream)})::INT] AS {zone_column}"
        uptown, across = uniform(stream), uniform(stream + 1)
        return (
            f"round(-74.006 + 0.035 * {uptown} + 0.012 * {across}, 6) AS {prefix}_longitude, "
            f"round(40.722 + 0.06 * {uptown}, 6) AS {prefix}_latitude"
        )

    if path.name.startswith("points"):
        east, north = (f"(pickup_{axis} - dropoff_{axis})" for axis in ("longitude", "latitude"))
        line_miles = f"sqrt((52.4 * {east}) ** 2 + (69 * {north}) ** 2)"
    else:
        centres = (zones_of(city).centres_km / 1.609).tolist()
        ends = (f"{centres}[list_position({zones}, {end}LocationID)]" for end in ("PU", "DO"))
        line_miles = f"(0.2 + list_distance({', '.join(ends)}))"
    start = f"TIMESTAMP '2019-03-01' + to_seconds(floor({days * 86_400} * {uniform(0)}))"
    style = ", TIMESTAMPFORMAT '%m/%d/%Y %I:%M:%S %p'" if path.name.startswith("ampm") else ""
    with duckdb.connect(config={"memory_limit": "200MB", "threads": 1}) as database:
        database.execute(
            f"""COPY (SELECT 1 AS VendorID, {start} AS tpep_pickup_datetime,
                tpep_pickup_datetime + to_seconds(300 + floor(900 * {uniform(1)}))
                    AS tpep_dropoff_datetime,
                1 AS passenger_count,
                {end(3, "PULocationID", "pickup")}, {end(5, "DOLocationID", "dropoff")},
                round({line_miles} * (1.1 + 0.4 * {uniform(2)}), 2) AS trip_distance,
                1 AS payment_type, round(60 * {uniform(7)}, 2) AS fare_amount
            FROM range({rows})) TO '{path}' (FORMAT {path.suffix[1:]}{style})"""
        )


def run_import(*arguments: object) -> tuple[dict, float, float]:
    """Run an import command, and return its report, CPU seconds and peak GB."""
    command = [*COMMAND, *map(str, arguments), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        report = json.load(process.stdout)
        _, _, usage = os.wait4(process.pid, 0)
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return report, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * bytes_per_unit / 1e9


def measure(kind: str, rows: int, days: int) -> tuple[float, float]:
    """Return the CPU seconds and peak GB of the whole command."""
    with tempfile.TemporaryDirectory() as scratch:
        trips, out = Path(scratch) / kind, Path(scratch) / "city"
        generate(trips, rows, days)
        report, cpu_s, peak_gb = run_import("import-trips", trips, "--out", out)
    if report["rows_read"] != rows or report["rows_kept"] < 0.99 * rows:
        sys.exit(f"Rows were lost: {report}")
    return cpu_s, peak_gb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=20_000_000)
    parser.add_argument("--kind", choices=KINDS, default=KINDS[0])
    parser.add_argument("--days", type=int, default=31)
    options = parser.parse_args()
    unit_s = measure_unit_s()
    row_costs_s = []
    for rows in (options.rows // 4, options.rows):
        cpu_s, peak_gb = measure(options.kind, rows, options.days)
        row_costs_s.append(cpu_s / rows)
        print(
            f"{options.kind}, {rows:>10,} rows: {cpu_s:6.1f} s of CPU, "
            f"{cpu_s / unit_s:6.1f} units, peak {peak_gb:.2f} GB",
            flush=True,
        )
    growth = row_costs_s[1] / row_costs_s[0]
    print(f"Time per row at four times the size: {growth:.2f} times as much")
    if peak_gb > MOST_GB or growth > MOST_GROWTH:
        sys.exit(f"Over the limits of {MOST_GB} GB and {MOST_GROWTH} times.")


if __name__ == "__main__":
    main()
