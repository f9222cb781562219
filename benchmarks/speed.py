"""The speed tables: `make bench`, or `make bench BENCH="streets pooling"` for some groups of rows.

Run it on an otherwise idle machine.
"""

import argparse
import sys
import tempfile
from functools import cached_property
from pathlib import Path

from benchmarks import batches, local, methods, peer, pooled_day, remote, setups, street_city
from benchmarks.import_trips import run_import
from benchmarks.tables import Tables, duration
from openhail_core import load_scenario, routing, simulate, warm_up
from openhail_core.scenario.loading import with_overrides
from openhail_server.launch import local_server

TEN_TIMES = {
    "fleet": {"vehicles": 20_000},
    "demand": {"requests_per_day": 400_000},
    "infrastructure": {"posts_per_site": 400},
}
BATCHED = {"decisions": {"on_request": False, "clock_s": 60, "request_slots": 64}}
# The transcription of the paper's implementation on manhattan-100.
SMALL_BASELINE_UNITS = 0.85
LARGE_CITY_NODES = 50_000
NOON_S = 9 * 3600  # on the simulation's clock, which starts at 03:00
GROUPS = (
    *("plane", "more_plane", "remote", "command", "setups", "batches"),
    *("streets", "large_city", "pooling", "methods", "peer"),
)


class Bench:
    """Has a method for each of GROUPS, which adds that group's rows."""

    def __init__(self, network: Path | None, scratch: Path) -> None:
        self.tables = Tables()
        self._network, self._scratch = network, scratch
        self._plane, self._streets = map(load_scenario, ("manhattan-2000", "manhattan-streets"))

    @cached_property
    def _pooled_city(self) -> str:
        return pooled_day.city_with(self._network, self._scratch)

    def plane(self) -> None:
        tables, scenario = self.tables, self._plane
        tables.speed("simulate()", lambda: local.simulate_s(scenario), "200 ×", "500 ×")
        tables.speed("env.step", lambda: local.stepped_day_s(scenario), "15 ×", "25 ×")
        large_s, growth = local.growth(scenario, with_overrides(scenario, TEN_TIMES))
        tables.time("simulate(), 20,000 vehicles", large_s)
        tables.ratio("Time of 20,000 vehicles over that of 2,000", growth, "15 ×", "11 ×")
        each_mb = local.memory_per_env_mb("manhattan-2000", 40)
        tables.memory("Each further env", each_mb, "10 MB", "5 MB")

    def more_plane(self) -> None:
        tables, scenario = self.tables, self._plane
        batched, small = with_overrides(scenario, BATCHED), load_scenario("manhattan-100")
        tables.speed("simulate(), random", lambda: local.simulate_s(scenario, "random", 5))
        tables.speed(
            "simulate(), planner", lambda: local.simulate_s(scenario, "planner", 3), "20 ×"
        )
        tables.speed("simulate(), 64 slots a minute", lambda: local.simulate_s(batched, repeats=5))
        own = "simulate(), manhattan-100 and its baseline"
        tables.speed(own, lambda: local.simulate_s(small), units=SMALL_BASELINE_UNITS)
        threads = "Speed of a vector env of 16 on two threads over that on one"
        tables.ratio(threads, local.thread_speedup(scenario), "1.7 ×", "1.9 ×")
        env = local.env_at_noon(scenario)
        both_s = local.median_s(lambda: env.restore(env.snapshot()), 1000)
        tables.time("Snapshot and restore, mid-day", both_s, "1 ms", "0.2 ms")
        tables.memory("A snapshot, mid-day", len(env.snapshot()) / 1e6)
        for mask in (env.assignment_mask, env.reposition_mask):
            tables.time(f"{mask.__name__}()", local.median_s(mask, 500))

    def remote(self) -> None:
        tables, days = self.tables, []
        warm_up()

        def stepped_day_s() -> float:
            days.append(remote.time_stepped_day(url))
            return days[0].wall_s

        with local_server() as url:
            step_s = tables.speed("Remote, every step", stepped_day_s, "2 ×", "4 ×") / days[0].calls
            empty = remote.time_empty_round_trips(url)
            dispatched = "Remote, with a dispatcher"
            tables.speed(
                dispatched, lambda: remote.time_dispatched_day(url).wall_s, "100 ×", "300 ×"
            )
        tables.time("An empty WebSocket round trip", empty_s := empty.wall_s / empty.calls)
        tables.time("One remote step", step_s)
        tables.ratio("Time of a remote step over that of an empty round trip", step_s / empty_s)

    def command(self) -> None:
        warm_up()
        self.tables.time("openhail run, compiling", local.command_s(cold=True), "60 s")
        self.tables.time("openhail run, later", local.command_s(cold=False), "3 s")

    def setups(self) -> None:
        setups.add_rows(self.tables)

    def batches(self) -> None:
        batches.add_rows(self.tables)

    def streets(self) -> None:
        tables, scenario = self.tables, self._streets
        tables.speed(
            "Streets, simulate()", lambda: local.simulate_s(scenario, repeats=5), "80 ×", "150 ×"
        )
        _, growth = local.growth(scenario, with_overrides(scenario, TEN_TIMES))
        tables.ratio(
            "On streets, time of 20,000 vehicles over that of 2,000", growth, "20 ×", "12 ×"
        )
        tables.speed("Streets, env.step", lambda: local.stepped_day_s(scenario, 1), "8 ×", "15 ×")
        each_mb = local.memory_per_env_mb("manhattan-streets", 12)
        tables.memory("Each further env on streets", each_mb, "10 MB")
        tables.time(
            "Building Manhattan's tables", local.build_tables_s("manhattan-streets"), "15 s"
        )
        shared = routing.fastest_paths_of(scenario.layout.streets)
        tables.memory("Manhattan's tables, shared", sum(array.nbytes for array in shared) / 1e6)

    def large_city(self) -> None:
        tables, folder, name = self.tables, self._scratch, f"{LARGE_CITY_NODES:,} nodes"
        nodes, edges = street_city.write_tables(folder, LARGE_CITY_NODES)
        plain, city = street_city.build_plain_city(folder, LARGE_CITY_NODES), folder / "large"
        files = ["--nodes", nodes, "--edges", edges, "--trips", folder / "trips.csv"]
        _, import_s, peak_gb = run_import("import-streets", *files, "--city", plain, "--out", city)
        tables.time(f"Importing and fitting {name}", import_s, "600 s")
        tables.memory(f"Importing and fitting {name}, at the peak", 1000 * peak_gb, "4,000 MB")
        scenario = with_overrides(self._streets, {"city": str(city)})
        # This compiles, and builds the fastest paths.
        simulate(with_overrides(scenario, {"demand": {"requests_per_day": 10}}))
        (_, day_s), unit_s = tables.beside_unit(lambda: local.timed(lambda: simulate(scenario)))
        tables.units(f"2,000 vehicles on {name}", day_s, unit_s, "20", "5")

    def pooling(self) -> None:
        pooled_day.add_rows(self.tables, self._pooled_city)

    def methods(self) -> None:
        methods.add_rows(self.tables)

    def peer(self) -> None:
        pooled = pooled_day.pooled_day(self._pooled_city, 3000)
        runs = {
            "On the plane": (self._plane, 1),
            "On streets": (self._streets, 1, NOON_S),
            "Pooled, 3,000 vehicles": (pooled, pooled_day.SEEDS[0], NOON_S),
        }
        with peer.installed_peer() as python:
            for name, run in runs.items():
                day, unit_s = self.tables.beside_unit(lambda r=run: peer.time_peer_day(python, *r))
                times = duration(day.day_s), f"{day.day_s / unit_s:.0f}"
                window = str(day.minutes), f"{day.demand_share:.2f} ×", f"{day.occupancy:.1f}"
                self.tables.add("peer", name, *times, *window)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("groups", nargs="*", help=f"all if left out: {', '.join(GROUPS)}")
    parser.add_argument(
        "--network", type=Path, help="a folder with nodes.csv and edges-weekday.csv, for pooling"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"There is no group {min(unknown)}. Choose from: {', '.join(GROUPS)}.")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.network, Path(scratch))
        try:
            for group in options.groups or GROUPS:
                print(f"Measuring {group}", file=sys.stderr)
                getattr(bench, group)()
        finally:
            bench.tables.print()  # A run that is stopped still shows what it has.


if __name__ == "__main__":
    main()
