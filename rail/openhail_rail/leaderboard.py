"""Which stored runs are ranked against each other, and under what names."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from openhail_rail.pack import Pack
from openhail_rail.results import NO_TOOLS, Attempt, Results, read_folder, summarise


@dataclass(frozen=True)
class Entry:
    """A run whose `results.entrant` is unique in its split. `set_apart` is why it is not ranked.

    Its name there may pass to a later run, but `run`, a digest of its content, is always its own.
    """

    results: Results
    path: Path
    set_apart: str | None
    run: str
    stored_name: str


class Leaderboard:
    """The runs that come with a pack, and those in a user's folder."""

    def __init__(self, pack: Pack, folder: Path | None = None) -> None:
        self.pack = pack
        self.skipped: dict[Path, str] = {}
        named: dict[tuple[str, str], Entry] = {}
        for source in filter(None, (pack.folder / "results", folder)):
            found, skipped = read_folder(source)
            self.skipped |= skipped
            entries = [_entry(results, path, pack) for path, results in found.items()]
            for entry in sorted(entries, key=_claim_to_name):
                _add(named, entry)
        self.entries = sorted(named.values(), key=lambda each: -each.results.standing.mean_reward)

    def attempts(
        self, task_id: str, entrant: str, run: str | None = None
    ) -> list[tuple[Entry, Attempt]]:
        """Return the attempts at a task of a run, or else of the run that has the name now."""
        return [
            (entry, attempt)
            for entry in self.entries
            if (entry.run == run if run else entry.results.entrant == entrant)
            for attempt in entry.results.attempts
            if attempt.task_id == task_id
        ]

    def can_replay(self, attempt: Attempt) -> bool:
        return attempt.plan is not None and attempt.fits(self.pack)


def _entry(results: Results, path: Path, pack: Pack) -> Entry:
    played = [(each.task_id, each.plan, each.transcript) for each in results.attempts]
    identity = results.entrant, results.description, results.split, played
    run = hashlib.sha256(repr(identity).encode()).hexdigest()[:10]
    if results.attempts:  # So that all intervals are by one method, whichever release stored them.
        results = results.model_copy(update={"standing": summarise(results.attempts)})
    return Entry(results, path, _why_set_apart(results, pack), run, results.entrant)


def _claim_to_name(entry: Entry) -> tuple[bool, int]:
    """Ranked runs come first, and among them the file that has no number."""
    return entry.set_apart is not None, len(entry.path.name)


def _add(named: dict[tuple[str, str], Entry], entry: Entry) -> None:
    """The first run keeps a name, and a later one adds its file's name. A copy is left out."""
    results, name = entry.results, entry.results.entrant
    if any((each.run, each.set_apart) == (entry.run, entry.set_apart) for each in named.values()):
        return
    while (results.split, name) in named:
        name += f" ({entry.path.name})"
    named[results.split, name] = replace(
        entry, results=results.model_copy(update={"entrant": name})
    )


def _why_set_apart(results: Results, pack: Pack) -> str | None:
    if not results.is_of(pack):
        return "Played on another pack of tasks."
    tasks = len(pack.task_ids(results.split))
    if (played := len({attempt.task_id for attempt in results.attempts})) < tasks:
        return f"Played only {played} of the {tasks} tasks."
    if unseen := {each.task_id for each in results.attempts if each.never_began}:
        return f"Its context was too short to begin {len(unseen)} of the {tasks} tasks."
    if cramped := {each.task_id for each in results.attempts if each.lacked_context}:
        return f"Its context was too short to hold {len(cramped)} of the {tasks} tasks."
    if results.kind == "model" and NO_TOOLS in results.description:
        return "Played without tools, and so could not check its plans."
    return None
