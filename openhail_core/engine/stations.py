"""Posts and their first-come, first-served queues."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine import lists
from openhail_core.engine.state import UNSETTLED, State
from openhail_core.engine.world import Record
from openhail_core.env.codes import NONE


@inlined
def unsettle(state: State, location: int) -> None:
    """Note that a location may have a post to hand out."""
    if not state.sites[location]["unsettled"]:
        state.sites[location]["unsettled"] = True
        lists.append(state, UNSETTLED, location)


@inlined
def comes_later(fleet: np.ndarray, vehicle: int, other: int) -> bool:
    key_s, other_key_s = fleet[vehicle]["key_s"], fleet[other]["key_s"]
    return key_s > other_key_s or (key_s == other_key_s and vehicle > other)


@kernel
def join_queue(fleet: np.ndarray, marks: np.ndarray, site: Record, vehicle: int) -> None:
    """Put a vehicle in a site's queue, at the place that its key gives it."""
    ahead, behind = site["last"], NONE
    while ahead != NONE and comes_later(fleet, ahead, vehicle):
        ahead, behind = marks[ahead]["ahead"], ahead
    _link(marks, site, ahead, vehicle)
    _link(marks, site, vehicle, behind)
    site["queue"] += 1


@inlined
def leave_queue(marks: np.ndarray, site: Record, vehicle: int) -> None:
    _link(marks, site, marks[vehicle]["ahead"], marks[vehicle]["behind"])
    site["queue"] -= 1


@inlined
def _link(marks: np.ndarray, site: Record, ahead: int, behind: int) -> None:
    if ahead == NONE:
        site["first"] = behind
    else:
        marks[ahead]["behind"] = behind
    if behind == NONE:
        site["last"] = ahead
    else:
        marks[behind]["ahead"] = ahead
