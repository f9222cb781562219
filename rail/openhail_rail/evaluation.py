"""Running an entrant over a split, so that no finished attempt is lost."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from openhail_rail.entrants import Entrant
from openhail_rail.episode import RailEpisode
from openhail_rail.errors import EntrantError
from openhail_rail.pack import Pack
from openhail_rail.results import (
    Attempt,
    Results,
    add_results,
    read_or_none,
    results_path,
    summarise,
)
from openhail_rail.stored import write_stored
from openhail_rail.transcripts import Transcript, write_transcript

Track = Callable[[list[str]], Iterable[str]]
_Key = tuple[str, int]  # A task and a rollout.


def run_and_store(
    entrant: Entrant,
    pack: Pack,
    split: str,
    folder: Path,
    limit: int | None = None,
    track: Track = iter,
    rollouts: int = 1,
    parallel: int = 1,
) -> tuple[Results, Path]:
    """Play a split's first `limit` tasks `rollouts` times each, and add the results to a folder.

    A model's turns cost time and money, so its attempts are saved as they end, and a run that was
    cut short goes on from there. The leaderboard sees only finished runs.
    """
    task_ids = pack.task_ids(split)[:limit]
    if not task_ids:
        raise EntrantError(f"The split {split!r} has no tasks.")
    folder.mkdir(parents=True, exist_ok=True)
    run = _Run(entrant, pack, split, folder)
    wanted = [(task_id, rollout) for task_id in task_ids for rollout in range(rollouts)]
    run.play([key for key in wanted if key not in run.attempts], parallel, track)
    results = run.collect(wanted)
    path = add_results(results, folder)
    if len(run.attempts) == len(wanted):  # Otherwise it holds attempts that the results do not.
        run.unfinished.unlink(missing_ok=True)
    return results, path


class _Run:
    def __init__(self, entrant: Entrant, pack: Pack, split: str, folder: Path) -> None:
        self.entrant, self.pack, self.split, self.folder = entrant, pack, split, folder
        self.attempts: dict[_Key, Attempt] = {}
        self._saving = threading.Lock()
        self._stopped = False
        # The description names the model and its settings, so each kind of run has its own file.
        identity = json.dumps([entrant.name, entrant.description, pack.fingerprint(split)])
        digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
        path = results_path(folder, entrant.name, split)
        self.unfinished = path.with_suffix(f".{digest}.unfinished")
        # Format 1 had no digest in the name.
        for earlier in (self.unfinished, path.with_suffix(".unfinished")):
            if (found := read_or_none(earlier)) and self._continues(found):
                self.unfinished = earlier
                # The context may have been raised since.
                kept = (each for each in found.attempts if not each.lacked_context)
                self.attempts = {(each.task_id, each.rollout): each for each in kept}
                return
        if self.unfinished.exists():
            raise EntrantError(f"{self.unfinished} is damaged. Move it away to start afresh.")

    def _continues(self, earlier: Results) -> bool:
        mine = self.entrant.name, self.entrant.description, self.split
        theirs = earlier.entrant, earlier.description, earlier.split
        return mine == theirs and earlier.is_of(self.pack)

    def play(self, keys: list[_Key], parallel: int, track: Track) -> None:
        """After a failure no attempt is begun, but those under way are finished and saved."""
        ticks = track([task_id for task_id, _ in keys])
        if parallel == 1:  # In this thread, so that Ctrl-C stops it at once.
            for _, key in zip(ticks, keys, strict=True):
                self._attempt(key)
            return
        with ThreadPoolExecutor(parallel) as pool:
            try:
                futures = as_completed([pool.submit(self._attempt, key) for key in keys])
                for _, future in zip(ticks, futures, strict=True):
                    future.result()
            finally:
                self._stopped = True

    def _attempt(self, key: _Key) -> None:
        if self._stopped:
            return
        episode = RailEpisode(self.pack)
        try:
            told = self.entrant.play(episode, episode.reset(key[0]))
        except Exception:
            self._stopped = True
            raise
        with self._saving:
            self.attempts[key] = self._record(key, episode, told)
            if self.entrant.kind == "model":
                write_stored(self.collect(list(self.attempts)), self.unfinished)

    def _record(self, key: _Key, episode: RailEpisode, told: Transcript | str | None) -> Attempt:
        grade = episode.grade
        attempt = Attempt(
            task_id=key[0],
            rollout=key[1],
            reward=grade.reward if grade else 0.0,
            plan=episode.plan,
            grade=grade,
            note=told.note if isinstance(told, Transcript) else told,
        )
        if not isinstance(told, Transcript):
            return attempt
        name = write_transcript(told, self.folder, self.entrant.name)
        more = {"ending": told.ending, "usage": told.usage, "transcript": name}
        return attempt.model_copy(update=more)

    def collect(self, keys: list[_Key]) -> Results:
        attempts = tuple(self.attempts[key] for key in keys)
        return Results(
            entrant=self.entrant.name,
            kind=self.entrant.kind,
            description=self.entrant.description,
            split=self.split,
            pack=self.pack.fingerprint(self.split),
            standing=summarise(attempts),
            attempts=attempts,
        )
