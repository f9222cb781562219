"""Says why a request on show went without a vehicle."""

from openhail_core.compiling import merged
from openhail_core.engine.index.grid_search import Search
from openhail_core.engine.index.update import find_candidates
from openhail_core.engine.policy.observed import reserve_after_km
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.matching import Matching
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.schema import codes

# A search with this reserve lets any battery pass. The index holds ranges in 32 bits.
_NO_NEED_KM = -1e30


@merged
def reason_for_loss(world: World, state: State, matching: Matching, row: int) -> int:
    """It searches into the matching's first row, which may be its only one.

    The index still has the vehicles that were just assigned where they were before. That rules
    none out wrongly, since a ride brings a vehicle nowhere sooner.
    """
    request, now_s = state.requests[state.slots[row]], state.tally[0]["now_s"]
    origin, reserve_km = seam.origin_of(world.travel, request), _NO_NEED_KM
    for reason in (codes.OUT_OF_REACH, codes.OUT_OF_CHARGE):
        matching.rows[0]["candidates"] = 0
        search = Search(as_int(0), as_int(1), now_s, reserve_km, origin)
        find_candidates(state.index, world, state.fleet, state.locations, matching, request, search)
        if not matching.rows[0]["candidates"]:
            return reason
        reserve_km = reserve_after_km(world, state.locations, request)
    return codes.DECLINED
