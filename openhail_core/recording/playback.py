"""Finds any moment of a recording. The pages do the same in `recorded.js`."""

import numpy as np

from openhail_core.recording.format import Recording
from openhail_core.recording.turns import StreetGraph
from openhail_core.rendering.frame import LOST, RECENT_S, SERVED, WAITING, Frame
from openhail_core.schema import codes

_DRIVING = (codes.IS_PICKING_UP, codes.IS_CARRYING, codes.IS_MOVING)


def _share(start: np.ndarray, now: float | np.ndarray, end: np.ndarray) -> np.ndarray:
    return np.clip((now - start) / np.maximum(end - start, 1e-9), 0, 1)


class Playback:
    def __init__(self, recording: Recording) -> None:
        self._recording, self._stage = recording, recording.stage
        self._tracks = {
            name: np.array(values) for name, values in recording.tracks if name != "turns"
        }
        self._requests = {
            name: np.array(values, float)
            for name, values in recording.requests
            if name != "outcome"
        }
        self._streets = StreetGraph(self._stage.streets) if self._stage.streets else None
        self._after = np.cumsum(recording.track_rows)
        self._first = self._after - recording.track_rows
        self._spent_before = np.cumsum(self._tracks["cost"]) - self._tracks["cost"]
        self._earned_s = np.array(recording.earnings.time_s)
        self._earned = np.cumsum([0.0, *recording.earnings.amount])

    def frame_at(self, time_s: float) -> Frame:
        """Return the moment just after any decision taken at `time_s`."""
        tracks, requests = self._tracks, self._requests
        passed = np.add.reduceat(tracks["time_s"] <= time_s, self._first, dtype=int)
        row = self._first + np.maximum(passed - 1, 0)
        following = np.minimum(row + 1, self._after - 1)
        activity, locations = tracks["activity"][row], len(self._stage.posts)
        start_s, end_s = tracks["time_s"][row], tracks["time_s"][following]
        share, odometer = _share(start_s, time_s, end_s), self._recording.odometer
        if odometer.time_s:
            times_s = np.stack(np.broadcast_arrays(start_s, time_s, end_s))
            driven = _share(*np.interp(times_s, odometer.time_s, odometer.km))
            share = np.where(np.isin(activity, _DRIVING), driven, share)

        def between(name: str, share: np.ndarray) -> np.ndarray:
            return tracks[name][row] + share * (tracks[name][following] - tracks[name][row])

        position_km, used = np.column_stack([between("x_km", share), between("y_km", share)]), share
        if self._streets:
            driving, used = np.flatnonzero(tracks["node"][row] != codes.NONE), share.copy()
            turns = [self._recording.tracks.turns[each] for each in row[driving]]
            progress = self._streets.progress(tracks["node"][row[driving]], turns, share[driving])
            position_km[driving], used[driving] = progress
        is_queued, is_charging = activity == codes.IS_QUEUED, activity == codes.IS_CHARGING
        station = np.where(is_queued | is_charging, tracks["subject"][row], codes.NONE)
        issued = requests["time_s"] <= time_s
        is_lost = (requests["vehicle"] == codes.NONE) & ~(requests["cancelled_s"] > time_s)
        outcome = np.where(
            requests["decided_s"] <= time_s, np.where(is_lost, LOST, SERVED), WAITING
        )
        recent = issued & (requests["time_s"] > time_s - RECENT_S)
        return Frame(
            time_s=time_s,
            reward=self._reward_at(time_s, row, used),
            issued=int(issued.sum()),
            served=int((outcome == SERVED).sum()),
            lost=int((outcome == LOST).sum()),
            position_km=position_km,
            soc=between("soc", used),
            activity=activity,
            capacity=self._capacity_at(time_s),
            occupancy=np.bincount(station[is_charging], minlength=locations),
            queue=np.bincount(station[is_queued], minlength=locations),
            request_km=np.column_stack([requests[f"origin_{axis}_km"][recent] for axis in "xy"]),
            outcome=outcome[recent],
            station=station,
            load=tracks["load"][row],
        )

    def _reward_at(self, time_s: float, row: np.ndarray, used: np.ndarray) -> float:
        recording = self._recording
        earned = self._earned[np.searchsorted(self._earned_s, time_s, "right")]
        if time_s >= recording.end_s:  # The tracks' costs are those that had been paid by then.
            return float(earned + recording.end_reward - self._tracks["cost"].sum())
        spent = self._spent_before[row] - self._spent_before[self._first]
        return float(earned - (spent + used * self._tracks["cost"][row]).sum())

    def _capacity_at(self, time_s: float) -> np.ndarray:
        capacity, changes = np.array(self._stage.posts), self._recording.capacity_changes
        for from_s, site, posts in zip(
            changes.time_s, changes.location, changes.posts, strict=True
        ):
            if from_s <= time_s:
                capacity[site] = posts
        return capacity
