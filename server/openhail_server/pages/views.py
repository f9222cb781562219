"""What onlookers are shown of one env: its present moment, and its finished episodes."""

import dataclasses
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from openhail_core.recording.market import booking_columns
from openhail_core.recording.tables import request_columns
from openhail_core.rendering.basemap import KM_DIGITS
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.records import Log
from openhail_server.fleet.members import Member
from openhail_server.http.encoding import to_json
from openhail_server.pages.stops import plan_of

Json = dict[str, Any]

_SHORTEST_PAUSE_S = 0.25
# A large fleet is looked at less often, so that looking takes at most this share of the time.
_MOST_SHARE = 0.005
_MOST_PLANS = 8
_MOST_FINISHED = 100


@dataclass(frozen=True)
class Story:
    """The riders of an episode up to `time_s`. It outlasts the episode."""

    about: Json
    time_s: float
    scenario: Scenario
    log: Log

    @property
    def size_bytes(self) -> int:
        return sum(getattr(part, "nbytes", 0) for part in vars(self.log).values())

    def riders(self, is_wanted: np.ndarray) -> Json:
        """The columns that a recording has, and each request's number."""
        rows = np.flatnonzero(is_wanted)
        return dict(request_columns(self.scenario, self.log, rows)) | {"request": rows}


@dataclass
class View:
    """Its methods take the env's member, which a session may replace."""

    member: Member | None = None  # that `stage` is of
    stage: bytes = b""
    name: str = ""  # A digest of its stage, and so the same after a restart of the server.
    body: bytes = b""
    chosen: deque[int] = field(default_factory=lambda: deque(maxlen=_MOST_PLANS))  # vehicles
    finished: dict[int, Json] = field(default_factory=dict)  # totals, by episode
    previous: tuple[Json, Story] | None = None  # the last moment before the latest reset
    fresh_until_s: float = 0.0
    pause_s: float = _SHORTEST_PAUSE_S
    last_cost_s: float = 0.0

    def note_cost(self, cost_s: float) -> None:
        """One slow look, which compiled a kernel or collected garbage, must not freeze the map."""
        self.pause_s = max(_SHORTEST_PAUSE_S, min(cost_s, self.last_cost_s) / _MOST_SHARE)
        self.last_cost_s = cost_s

    def about(self, member: Member) -> Json:
        if member is not self.member:
            stage = to_json(member.env.stage())
            self.member, self.stage, self.name = member, stage, xxh3_64_hexdigest(stage)
        return {"view": self.name, "episode": member.episodes, "steps": member.steps}

    def story(self, member: Member, episode: int | None = None) -> Story:
        """Of the episode before the present one, if that is asked for; else of the present one."""
        if self.previous and episode == self.previous[1].about["episode"] != member.episodes:
            return self.previous[1]
        log = member.env.log()
        log = dataclasses.replace(log, stretches=log.stretches[:0].copy())
        return Story(self.about(member), member.now_s(), member.env.scenario, log)

    def finish(self, member: Member) -> None:
        """Keep the episode's last moment, since a reset is about to end it."""
        moment = self._present(member)
        totals = {name: moment["frame"][name] for name in ("reward", "issued", "served", "lost")}
        is_over = member.now_s() >= member.env.scenario.horizon.end_s
        self.finished[member.episodes] = totals | {"episode": member.episodes, "is_over": is_over}
        if len(self.finished) > _MOST_FINISHED:
            del self.finished[next(iter(self.finished))]
        self.previous = moment, self.story(member)

    def moment(self, member: Member) -> Json:
        """A day that was played to its end stays on show until the next has its first step."""
        finished = [each for each in self.finished.values() if each["episode"] < member.episodes]
        is_unplayed = not member.steps and member.now_s() == member.env.scenario.horizon.start_s
        lingers = is_unplayed and finished and finished[-1]["is_over"]
        if lingers and self.previous and self.previous[0]["view"] == self.about(member)["view"]:
            return self.previous[0] | {"finished": finished}
        return self._present(member) | {"finished": finished}

    def _present(self, member: Member) -> Json:
        env, frame = member.env, dict(vars(member.env.frame()))
        for name in ("position_km", "request_km", "soc"):
            frame[name] = np.round(frame[name], KM_DIGITS).ravel()
        if env.scenario.decisions.fare_factors:
            frame["fare_factors"] = env.episode.state.market.zones["fare_factor"].round(3)
        if bookings := booking_columns(env.episode, only_to_come=True):
            frame["booking_km"] = np.column_stack([bookings.x_km, bookings.y_km]).ravel()
        vehicles = [vehicle for vehicle in self.chosen if vehicle < len(frame["soc"])]
        plans = {vehicle: plan_of(env, vehicle) for vehicle in vehicles if env.scenario.has_stops}
        return self.about(member) | {"frame": frame, "plans": plans}
