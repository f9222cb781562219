"""Finds any moment of a recording. The pages do the same in `recorded.js`."""

import numpy as np

from openhail_core.env import codes
from openhail_core.recording.format import Recording
from openhail_core.rendering.frame import LOST, RECENT_S, SERVED, WAITING, Frame


class Playback:
    def __init__(self, recording: Recording) -> None:
        self._stage, self._changes = recording.stage, recording.capacity_changes
        self._tracks = {name: np.array(column) for name, column in recording.tracks}
        self._requests = {name: np.array(column, float) for name, column in recording.requests}
        self._after = np.cumsum(recording.track_rows)
        self._first = self._after - recording.track_rows
        self._spent_before = np.cumsum(self._tracks["cost"]) - self._tracks["cost"]

    def frame_at(self, time_s: float) -> Frame:
        """Return the moment just after any decision taken at `time_s`."""
        tracks, requests = self._tracks, self._requests
        passed = np.add.reduceat(tracks["time_s"] <= time_s, self._first, dtype=int)
        row = self._first + np.maximum(passed - 1, 0)
        following = np.minimum(row + 1, self._after - 1)
        start_s, end_s = tracks["time_s"][row], tracks["time_s"][following]
        share = np.clip((time_s - start_s) / np.maximum(end_s - start_s, 1e-9), 0, 1)

        def between(column: np.ndarray) -> np.ndarray:
            return column[row] + share * (column[following] - column[row])

        def at_stations(code: int) -> np.ndarray:
            sites = tracks["subject"][row][tracks["activity"][row] == code]
            return np.bincount(sites, minlength=len(self._stage.posts))

        issued, decided = requests["time_s"] <= time_s, requests["decided_s"] <= time_s
        taken = requests["vehicle"] != codes.NONE
        outcome = np.where(decided, np.where(taken, SERVED, LOST), WAITING)
        recent = issued & (requests["time_s"] > time_s - RECENT_S)
        spent = between(self._spent_before) - self._spent_before[self._first]
        return Frame(
            time_s=time_s,
            reward=float(requests["earned"][decided].sum() - spent.sum()),
            issued=int(issued.sum()),
            served=int((outcome == SERVED).sum()),
            lost=int((outcome == LOST).sum()),
            position_km=np.column_stack([between(tracks["x_km"]), between(tracks["y_km"])]),
            soc=between(tracks["soc"]),
            activity=tracks["activity"][row],
            capacity=self._capacity_at(time_s),
            occupancy=at_stations(codes.IS_CHARGING),
            queue=at_stations(codes.IS_QUEUED),
            request_km=np.column_stack([requests[f"origin_{axis}_km"][recent] for axis in "xy"]),
            outcome=outcome[recent],
        )

    def _capacity_at(self, time_s: float) -> np.ndarray:
        capacity, changes = np.array(self._stage.posts), self._changes
        for from_s, site, posts in zip(
            changes.time_s, changes.location, changes.posts, strict=True
        ):
            if from_s <= time_s:
                capacity[site] = posts
        return capacity
