"""Keeps each finished task, so that an interrupted experiment carries on where it stopped."""

import json
import sqlite3
from pathlib import Path

from openhail_core.errors import DataError
from openhail_core.experiments.tasks import Outcome

JOURNAL_FILE = "journal.sqlite"
_VERSION = 1


class Journal:
    """Outcomes by key. While it is open, no other run can use the folder."""

    def __init__(self, folder: Path) -> None:
        path = folder / JOURNAL_FILE
        try:
            self._database = sqlite3.connect(path, timeout=0, isolation_level=None)
        except sqlite3.Error as error:
            raise DataError(f"{path} cannot be opened: {error}. Choose another folder.") from None
        try:
            self.outcomes = self._load(path)
        except BaseException:
            self.close()
            raise

    def record(self, key: str, outcome: Outcome) -> None:
        self._database.execute("REPLACE INTO outcomes VALUES (?, ?)", (key, json.dumps(outcome)))
        self.outcomes[key] = outcome

    def close(self) -> None:
        self._database.close()

    def _load(self, path: Path) -> dict[str, Outcome]:
        execute = self._database.execute
        try:
            execute("PRAGMA locking_mode = EXCLUSIVE")
            execute("BEGIN EXCLUSIVE")
            (version,) = execute("PRAGMA user_version").fetchone()
            if version not in (0, _VERSION):
                raise DataError(
                    f"{path} has version {version}, but this release reads version {_VERSION}. "
                    "Upgrade OpenHail, or choose another folder."
                )
            execute("CREATE TABLE IF NOT EXISTS outcomes (key TEXT PRIMARY KEY, outcome TEXT)")
            execute(f"PRAGMA user_version = {_VERSION}")
            execute("COMMIT")
            return {key: json.loads(text) for key, text in execute("SELECT * FROM outcomes")}
        except sqlite3.Error as error:
            if error.sqlite_errorname == "SQLITE_BUSY":
                raise DataError(
                    f"Another experiment is using {path.parent}. Wait, or choose another folder."
                ) from None
            raise DataError(f"{path} cannot be used: {error}. Remove it to start afresh.") from None
