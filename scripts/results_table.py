"""Print the table of docs/guides/benchmark.md from three result folders.

python scripts/results_table.py results/grid results/cases results/bound
"""

import sys
from pathlib import Path

from openhail_core.experiments.results import read_results
from openhail_core.experiments.statistics import summarise

# Mean daily rewards of nearest, random and PPO in the paper, by vehicles and locations.
PAPER = {
    (100, 5): (20812, 24001, 26308),
    (100, 10): (26748, 24108, 25999),
    (100, 20): (29748, 25654, 27546),
    (100, 40): (30202, 26495, 27605),
    (500, 5): (130878, 142297, 143906),
    (500, 10): (151265, 145285, 146645),
    (500, 20): (162959, 149816, 152184),
    (500, 40): (165765, 153149, 158820),
    (1000, 5): (279285, 297880, 301025),
    (1000, 10): (316172, 305200, 306469),
    (1000, 20): (335354, 311405, 313381),
    (1000, 40): (338771, 315134, 317598),
    (2000, 5): (587327, 612997, 615173),
    (2000, 10): (649913, 628352, 629867),
    (2000, 20): (683302, 639298, 637446),
    (2000, 40): (687100, 642096, 646250),
}
RIVALS = ("random", "planner", "ppo", "planner at the kerb", "ppo at the kerb")


def lines_of(folder: str, metric: str) -> dict[tuple[str, str], dict]:
    lines = summarise(read_results(Path(folder)))
    return {(row["variation"], row["controller"]): row for row in lines if row["metric"] == metric}


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |".replace(" -", " −"))


def measured(rewards: dict, variation: str) -> list[str]:
    nearest = rewards[variation, "nearest"]
    cells = [f"{nearest['mean']:,.0f} ± {nearest['high'] - nearest['mean']:,.0f}"]
    for line in (rewards[variation, rival] for rival in RIVALS):
        margin = line["relative_high"] - line["relative"]
        cells.append(f"{100 * line['relative']:+.1f} ± {100 * margin:.1f}")
    return cells


def main(grid: str, cases: str, bound: str) -> None:
    rewards = lines_of(cases, "reward") | lines_of(grid, "reward")
    paper_heads = ("Paper: nearest", "random", "PPO")
    print_row("Vehicles, locations", "nearest", *RIVALS, *paper_heads)
    print("|---" + "|--:" * 9 + "|")
    for (vehicles, locations), (nearest, *others) in PAPER.items():
        cells = measured(rewards, f"{vehicles} vehicles, {locations} locations")
        paper = [f"{100 * (other / nearest - 1):+.1f}" for other in others]
        print_row(f"{vehicles:,}, {locations}", *cells, f"{nearest:,}", *paper)
    print_row("Scarce", *measured(rewards, "manhattan-scarce"), "", "", "")

    shares = lines_of(bound, "bound_share")
    print()
    print_row("Share of the bound, %", "nearest", *RIVALS)
    print("|---" + "|--:" * 6 + "|")
    for variation in dict.fromkeys(variation for variation, _ in shares):
        lines = [shares[variation, controller] for controller in ("nearest", *RIVALS)]
        cells = [f"{100 * x['mean']:.1f} ± {100 * (x['high'] - x['mean']):.1f}" for x in lines]
        print_row(variation, *cells)


if __name__ == "__main__":
    main(*sys.argv[1:])
