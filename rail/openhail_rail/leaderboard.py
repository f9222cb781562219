"""Which stored runs are ranked against each other, and under what names."""

from dataclasses import dataclass
from pathlib import Path

from openhail_rail.pack import Pack
from openhail_rail.results import Attempt, Results, read_folder


@dataclass(frozen=True)
class Entry:
    """A run whose `results.entrant` is unique in its split. `set_apart` is why it is not ranked."""

    results: Results
    path: Path
    set_apart: str | None


class Leaderboard:
    """The runs that come with a pack, and those in a user's folder."""

    def __init__(self, pack: Pack, folder: Path | None = None) -> None:
        self.pack = pack
        self.skipped: dict[Path, str] = {}
        named: dict[tuple[str, str], Entry] = {}
        for source in filter(None, (pack.folder / "results", folder)):
            found, skipped = read_folder(source)
            self.skipped |= skipped
            entries = [Entry(run, path, _why_set_apart(run, pack)) for path, run in found.items()]
            for entry in sorted(entries, key=_claim_to_name):
                _add(named, entry)
        self.entries = sorted(named.values(), key=lambda each: -each.results.standing.mean_reward)

    def attempts(self, task_id: str, entrant: str) -> list[tuple[Entry, Attempt]]:
        """Return an entrant's attempts at a task, in the order of its rollouts."""
        return [
            (entry, attempt)
            for entry in self.entries
            if entry.results.entrant == entrant
            for attempt in entry.results.attempts
            if attempt.task_id == task_id
        ]

    def can_replay(self, attempt: Attempt) -> bool:
        return attempt.plan is not None and attempt.fits(self.pack)


def _claim_to_name(entry: Entry) -> tuple[bool, int]:
    """Ranked runs come first, and among them the file that has no number."""
    return entry.set_apart is not None, len(entry.path.name)


def _add(named: dict[tuple[str, str], Entry], entry: Entry) -> None:
    """The first run keeps a name, so that links to it last. A later one adds its file's name."""
    results, name = entry.results, entry.results.entrant
    while first := named.get((results.split, name)):
        if (first.results.attempts, first.set_apart) == (results.attempts, entry.set_apart):
            return
        name += f" ({entry.path.name})"
    renamed = results.model_copy(update={"entrant": name})
    named[results.split, name] = Entry(renamed, entry.path, entry.set_apart)


def _why_set_apart(results: Results, pack: Pack) -> str | None:
    if not results.is_of(pack):
        return "Played on another pack of tasks."
    tasks = len(pack.task_ids(results.split))
    if (played := len({attempt.task_id for attempt in results.attempts})) < tasks:
        return f"Played only {played} of the {tasks} tasks."
    unseen = {each.task_id for each in results.attempts if each.never_began}
    if unseen:
        return f"Its context was too short to begin {len(unseen)} of the {tasks} tasks."
    return None
