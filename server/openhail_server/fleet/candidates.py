"""The reads that list a member's candidates."""

from typing import Any

import numpy as np

from openhail_core.env.single import OpenhailEnv
from openhail_core.schema.candidates import wanted_vehicles
from openhail_core.wire.candidates import pack_candidates
from openhail_server.fleet.actions import codes_of
from openhail_server.fleet.preparation import require_prepared
from openhail_server.settings import Limits

Message = dict[str, Any]


def _rides(env: OpenhailEnv, call: Message, limits: Limits) -> Message:
    require_prepared(env.scenario, ["candidates"])
    state, reassign = env.episode.state, call.get("reassign", False)
    held = state.tours.tours["count"].sum() // 2 if reassign and state.tours else 0
    pairs = int(state.tally[0]["waiting"] + held) * env.scenario.fleet.vehicles
    limits.check("max_candidates", pairs, "The requests on show may have {} candidates")
    return pack_candidates(env.ride_candidates(reassign))


def _moves(env: OpenhailEnv, call: Message, limits: Limits) -> Message:
    require_prepared(env.scenario, ["candidates"])
    (slots, vehicles, locations), posts = env.scenario.sizes, env.scenario.layout.posts
    serve, chosen = (codes_of(name, call.get(name)) for name in ("serve", "vehicles"))
    wanted = wanted_vehicles(serve, chosen, slots, vehicles)[:-1]
    orders = np.count_nonzero(wanted) * (1 + locations + np.count_nonzero(posts))
    found = "Unless you name fewer in `vehicles`, they may have {} candidates"
    limits.check("max_candidates", int(orders), found)
    return pack_candidates(env.move_candidates(vehicles=wanted))


CANDIDATE_READS = {"ride_candidates": _rides, "move_candidates": _moves}
