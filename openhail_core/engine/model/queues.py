"""The first-come, first-served queues of the sites."""

import numpy as np

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.support import work_lists
from openhail_core.engine.support.rows import LocationRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.support.work_lists import UNSETTLED
from openhail_core.schema.codes import NONE


@inlined
def unsettle(lists: np.ndarray, locations: np.ndarray, location: int) -> None:
    """Note that a location may have a post to hand out."""
    if not locations[location]["unsettled"]:
        locations[location]["unsettled"] = True
        work_lists.append(lists, UNSETTLED, as_int(location))


@inlined
def comes_later(fleet: np.ndarray, vehicle: int, other: int) -> bool:
    key_s, other_key_s = fleet[vehicle]["key_s"], fleet[other]["key_s"]
    return key_s > other_key_s or (key_s == other_key_s and vehicle > other)


@kernel
def join_queue(fleet: np.ndarray, links: np.ndarray, site: LocationRow, vehicle: int) -> None:
    """Put a vehicle in a site's queue, at the place that its key gives it."""
    ahead, behind = as_int(site["last"]), as_int(NONE)
    while ahead != NONE and comes_later(fleet, ahead, vehicle):
        ahead, behind = as_int(links[ahead]["ahead"]), ahead
    _link(links, site, ahead, vehicle)
    _link(links, site, vehicle, behind)
    site["queue"] += 1


@inlined
def leave_queue(links: np.ndarray, site: LocationRow, vehicle: int) -> None:
    _link(links, site, as_int(links[vehicle]["ahead"]), as_int(links[vehicle]["behind"]))
    site["queue"] -= 1


@inlined
def _link(links: np.ndarray, site: LocationRow, ahead: int, behind: int) -> None:
    if ahead == NONE:
        site["first"] = behind
    else:
        links[ahead]["behind"] = behind
    if behind == NONE:
        site["last"] = ahead
    else:
        links[behind]["ahead"] = ahead
