"""Writes a run's learning curve beside its checkpoint, as a table and as a plot."""

import csv
from pathlib import Path

from matplotlib.figure import Figure

from openhail_core.controllers.planning.checkpoint import Point


def curve_paths(checkpoint: Path) -> tuple[Path, Path]:
    return (
        checkpoint.with_name(f"{checkpoint.stem}-curve.csv"),
        checkpoint.with_name(f"{checkpoint.stem}-curve.png"),
    )


def write_curve(
    checkpoint: Path, curve: list[Point], ylabel: str = "Reward over nearest on validation seeds, %"
) -> None:
    table, picture = curve_paths(checkpoint)
    rows = [
        point.model_dump(exclude={"gains"}) | {f"gain.{k}": v for k, v in point.gains.items()}
        for point in curve
    ]
    with table.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows({name: round(value, 4) for name, value in row.items()} for row in rows)

    figure = Figure(figsize=(7, 4.5))
    axes, minutes = figure.subplots(), [point.cpu_s / 60 for point in curve]
    for index, label in enumerate(curve[0].gains):
        percent = [100 * point.gains[label] for point in curve]
        style = {"color": f"C{index // 2}", "linestyle": "--" if index % 2 else "-"}
        axes.plot(minutes, percent, marker=".", label=label.replace("$", r"\$"), **style)  # type: ignore[arg-type]
    axes.axhline(0, color="grey", linewidth=0.8)
    axes.set(xlabel="CPU minutes", ylabel=ylabel)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize="small", frameon=False)
    figure.savefig(picture, dpi=90, bbox_inches="tight")
