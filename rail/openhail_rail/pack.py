"""A pack: the tasks of each split on one line. It holds each optimum's cost, and no plan."""

import hashlib
import json
import random
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from openhail_core.errors import DataError
from openhail_rail.errors import UnknownTaskError, first_problem
from openhail_rail.line import Line
from openhail_rail.stored import Stored, read_stored, shipped, write_stored
from openhail_rail.task import Task
from openhail_rail.views import describe_task

PACK_FILE = "pack.json.gz"


class PackFile(Stored):
    """Tasks are stored without their line, and parsed when first used."""

    line: Line
    splits: dict[str, list[dict[str, Any]]]


class Pack:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        stored = read_stored(PackFile, folder / PACK_FILE)
        self.line = stored.line
        self._ids = {
            split: [str(task.get("task_id")) for task in tasks]
            for split, tasks in stored.splits.items()
        }
        self._stored = {str(t.get("task_id")): t for tasks in stored.splits.values() for t in tasks}
        self._tasks: dict[str, Task] = {}
        self._fingerprints: dict[str, str] = {}

    def __contains__(self, task_id: str) -> bool:
        return task_id in self._stored

    def fingerprint(self, split: str) -> str:
        """Hash the line and a split's tasks, so that results can say what they were played on."""
        task_ids = self.task_ids(split)
        if split not in self._fingerprints:
            line = self.line.model_dump(
                include={"turn_min", "headway_min", "points", "single_track"}
            )
            content = json.dumps([line, [self._stored[each] for each in task_ids]], sort_keys=True)
            self._fingerprints[split] = hashlib.sha256(content.encode()).hexdigest()[:16]
        return self._fingerprints[split]

    @property
    def splits(self) -> list[str]:
        return list(self._ids)

    def task_ids(self, split: str) -> list[str]:
        if not isinstance(split, str) or split not in self._ids:
            raise UnknownTaskError(f"There is no split {split!r}; use {' or '.join(self._ids)}.")
        return list(self._ids[split])

    def tasks(self, split: str) -> list[Task]:
        return [self.task(task_id) for task_id in self.task_ids(split)]

    def task(self, task_id: str) -> Task:
        if not isinstance(task_id, str) or task_id not in self._stored:
            raise UnknownTaskError(f"There is no task {task_id!r} in this pack.")
        if task_id not in self._tasks:
            stored = self._stored[task_id]
            try:
                problem = {**stored["problem"], "line": self.line}
                self._tasks[task_id] = Task.model_validate({**stored, "problem": problem})
            except (KeyError, TypeError, ValidationError) as error:
                cause = first_problem(error) if isinstance(error, ValidationError) else error
                raise DataError(f"Task {task_id} in {self.folder} is damaged: {cause}") from error
        return self._tasks[task_id]

    def choose(
        self,
        task_id: str | None = None,
        split: str | None = None,
        index: int | None = None,
        seed: int | None = None,
    ) -> Task:
        """Find a task by id, else by index, else by seed, else at random. The split is `train`."""
        if task_id is not None:
            return self.task(task_id)
        split = "train" if split is None else split
        ids = self.task_ids(split)
        if not ids:
            raise UnknownTaskError(f"The split {split!r} has no tasks.")
        if index is not None:
            if type(index) is not int or not 0 <= index < len(ids):
                raise UnknownTaskError(
                    f"index is {index!r}, but {split!r} has tasks 0 to {len(ids) - 1}."
                )
            return self.task(ids[index])
        if seed is None:
            return self.task(random.choice(ids))
        if type(seed) is not int or seed < 0:
            raise UnknownTaskError(f"seed is {seed!r}; it must be a whole number, 0 or more.")
        return self.task(ids[seed % len(ids)])

    def view(self, task_id: str) -> dict[str, Any]:
        """Describe a task for anyone to see: neither the optimum's plan nor its cost."""
        task = self.task(task_id)
        split = next(split for split, ids in self._ids.items() if task_id in ids)
        return {**describe_task(task), "split": split, "index": self._ids[split].index(task_id)}

    def views(self, split: str) -> list[dict[str, Any]]:
        return [self.view(task_id) for task_id in self.task_ids(split)]


def load_pack(folder: Path | str | None = None) -> Pack:
    """Read the pack in a folder written by `openhail rail build`; by default, the shipped one."""
    return _shipped_pack() if folder is None else Pack(Path(folder))


@cache
def _shipped_pack() -> Pack:
    return Pack(shipped(""))


def write_pack(folder: Path, line: Line, splits: dict[str, list[Task]]) -> None:
    stored = {
        split: [task.model_dump(mode="json", exclude={"problem": {"line"}}) for task in tasks]
        for split, tasks in splits.items()
    }
    write_stored(PackFile(line=line, splits=stored), folder / PACK_FILE)
