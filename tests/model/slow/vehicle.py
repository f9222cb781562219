"""One vehicle, held as the very fields that an observation shows."""

import math
from dataclasses import dataclass

from tests.model.slow.by_time import INSTANT_S
from tests.model.slow.stops import Plan
from tests.model.slow.world import Spec

DROPPED_OFF, IDLE, CHARGING, QUEUED, GOING_TO_CHARGE, MOVING, SERVING = -1, 0, 1, 2, 3, 4, 10
DRIVING_TO_LOCATION = (GOING_TO_CHARGE, MOVING)
ACTIVITIES = ("idle", "to_pickup", "carrying", "moving", "queued", "charging")
_ACTIVITY_OF_TYPE = {
    CHARGING: "charging",
    QUEUED: "queued",
    GOING_TO_CHARGE: "moving",
    MOVING: "moving",
}


@dataclass
class Vehicle:
    spec: Spec
    # Where, when and with what energy it is next free.
    loc: tuple
    time: float
    Q: float
    # The end of its last job.
    dest: tuple
    t_dest: float
    q_dest: float = 0.0
    type: int = IDLE
    target_charger: int = -1
    queue_key_s: float = math.inf
    # What it cannot be turned from, as (activity, until_s): the rest of an edge, and its rides.
    committed: tuple = ()
    edge: tuple | None = None  # the last that it entered
    plan: Plan | None = None  # while it has stops
    km_since_stop: float = 0.0

    @property
    def job_end_s(self):
        busy = self.type in (CHARGING, GOING_TO_CHARGE, MOVING, SERVING)
        return self.t_dest if busy else math.inf

    def activity(self, time_s):
        for activity, until_s in self.committed:
            if time_s < until_s - INSTANT_S:
                return activity
        return self._job_activity()

    def _job_activity(self):
        if self.plan:
            return "carrying" if self.plan.load else "to_pickup"
        return _ACTIVITY_OF_TYPE.get(self.type, "idle")

    def time_by_activity(self, start_s, end_s):
        """Yield (activity, seconds) over a span in which it ends no job and reaches no stop."""
        for activity, until_s in self.committed:
            until_s = min(max(until_s, start_s), end_s)
            yield activity, until_s - start_s
            start_s = until_s
        yield self._job_activity(), end_s - start_s

    def finish_job(self, now_s):
        self.loc, self.Q = self.dest, self.q_dest
        if self.type == GOING_TO_CHARGE:
            self.join_queue(now_s)
        else:
            self.type = DROPPED_OFF if self.type == SERVING else IDLE

    def join_queue(self, now_s):
        self.type, self.queue_key_s = QUEUED, now_s

    def observed(self, now_s, never_s):
        return {
            "loc": self.loc,
            "time": max(self.time, now_s),
            "Q": self.Q,
            "dest": self.dest,
            "t_dest": now_s if self.type in (IDLE, QUEUED) else self.t_dest,
            "q_dest": self.q_dest,
            "next_epoch": never_s if self.job_end_s == math.inf else self.job_end_s,
            "type": self.type,
            "used_charger": self.target_charger if self.type == CHARGING else -1,
            "target_charger": self.target_charger,
            "activity": ACTIVITIES.index(self.activity(now_s)),
        }
