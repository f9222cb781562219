"""Gets tasks done: from a folder's journal where it still holds, and otherwise by playing them."""

import contextlib
import functools
import itertools
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import xxhash

from openhail_core.cores import usable_cores
from openhail_core.errors import OpenhailError
from openhail_core.experiments.inputs import RELEASE, Present
from openhail_core.experiments.journal import Journal
from openhail_core.experiments.local_pool import LocalPool
from openhail_core.experiments.ray_pool import RayPool
from openhail_core.experiments.tasks import Outcome, Task

_MOST_NAMED = 3


class Player:
    """Holds a folder's journal and the workers until it is closed."""

    def __init__(self, folder: Path, workers: int | None, ray_address: str | None) -> None:
        if workers is not None and workers < 1:
            raise OpenhailError(f"workers is {workers}, but it should be 1 or more.")
        folder.mkdir(parents=True, exist_ok=True)
        self.outcomes: dict[str, Outcome] = {}  # those recalled or played, by their task's key
        self._journal, self._present = Journal(folder), Present()
        self._pool = (
            LocalPool(workers or usable_cores()) if ray_address is None else RayPool(ray_address)
        )
        self._stored: defaultdict[str, list[Outcome]] = defaultdict(list)
        for key, outcome in self._journal.outcomes.items():
            # Failed tasks are tried again: their cause may have been put right.
            if "error" not in outcome:
                self._stored[key.partition(":")[0]].append(outcome)
        release = self._present.fingerprint(RELEASE, ())
        releases = {o.get("inputs", {}).get(RELEASE) for own in self._stored.values() for o in own}
        # Another release may spell the same task differently, so that no key is found.
        self._is_upgraded = bool(releases) and release not in releases

    def recall(self, tasks: Iterable[Task]) -> tuple[list[Task], dict[str, int]]:
        """Take what the journal holds. Return the other tasks, and how many are due to what."""
        pending, reasons = [], Counter[tuple[str, ...]]()
        for task in tasks:
            if (key := task.key) in self.outcomes:
                continue
            changes = [RELEASE] if self._is_upgraded else []
            for outcome in self._stored.get(key, ()):
                if not (changes := self._present.changes(outcome.get("inputs"), task.import_paths)):
                    self.outcomes[key] = outcome
                    break
            else:
                pending.append(task)
                reasons.update([tuple(changes)] if changes else [])
        return pending, {_explain(changes): count for changes, count in reasons.items()}

    def play(self, tasks: list[Task]) -> Iterator[Outcome]:
        """Yield each task's outcome once it is in the journal."""
        for task, outcome in self._pool.run(tasks):
            seen, city = outcome.get("inputs", {}), _city_of(task.scenario_json)
            outcome["inputs"] = self._present.complete(city, seen, task.import_paths)
            # Stored beside the outcomes under other inputs, which hold again if an edit is undone.
            inputs = xxhash.xxh3_64_hexdigest(json.dumps(outcome["inputs"]).encode())
            self._journal.record(f"{task.key}:{inputs}", outcome)
            self.outcomes[task.key] = outcome
            yield outcome

    def close(self) -> None:
        with contextlib.closing(self._journal):
            self._pool.close()


def keep_earlier(folder: Path, names: Iterable[str]) -> Path | None:
    """Move those of the folder's files that exist to a new folder in `earlier`, and return it."""
    if not (found := [name for name in names if (folder / name).exists()]):
        return None
    places = (folder / "earlier" / str(number) for number in itertools.count(1))
    (kept := next(place for place in places if not place.exists())).mkdir(parents=True)
    for name in found:
        (folder / name).rename(kept / name)
    return kept


@functools.lru_cache(maxsize=2048)
def _city_of(scenario_json: str) -> str | None:
    return json.loads(scenario_json).get("city")


def _explain(changes: tuple[str, ...]) -> str:
    names = [name if name == RELEASE else f"the {name}" for name in changes[:_MOST_NAMED]]
    more = f" and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
    has = "has" if len(changes) == 1 else "have"
    return f"{', '.join(names)}{more} {has} changed"
