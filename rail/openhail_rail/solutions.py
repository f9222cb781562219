"""A pack's optimal plans. They lie in a file of their own, which playing a task never opens."""

from pathlib import Path

from openhail_rail.plan import PlanJson
from openhail_rail.stored import Stored, read_stored, write_stored

SOLUTIONS_FILE = "solutions.json.gz"


class Solutions(Stored):
    plans: dict[str, PlanJson]


def load_solutions(folder: Path) -> dict[str, PlanJson]:
    return read_stored(Solutions, folder / SOLUTIONS_FILE).plans


def write_solutions(folder: Path, plans: dict[str, PlanJson]) -> None:
    write_stored(Solutions(plans=plans), folder / SOLUTIONS_FILE)
