"""Traffic slows or speeds a leg once it begins, and can make riders late."""

from openhail_core.compiling import inlined, kernel
from openhail_core.engine.model import ledger, stops
from openhail_core.engine.model.codes import is_driving_to_location
from openhail_core.engine.state.derived import State
from openhail_core.engine.support.rows import ParameterRow, StopRow
from openhail_core.engine.support.scalars import as_int
from openhail_core.engine.travel import seam
from openhail_core.engine.world import World
from openhail_core.scenario.clock import INSTANT_S
from openhail_core.schema.ledger import LATENESS


@kernel
def begin_leg(world: World, state: State, vehicle: int) -> None:
    """Reveal the traffic on the way to the next stop, and move all that follows in time."""
    travel, parameters, car = world.travel, world.parameters[0], state.fleet[vehicle]
    tour, planned = state.tours.tours[vehicle], state.tours.stops[vehicle]
    rider, time_s = state.riders[planned[0]["request"]], tour["start_s"]
    slowdown = rider["pickup_slowdown"] if planned[0]["change"] > 0 else rider["drop_off_slowdown"]
    tour["slowdown"], tour["hides_traffic"] = slowdown, False
    for stop in planned[: tour["count"]]:
        stops.time_stop(travel, stop, time_s, slowdown)
        time_s, slowdown = stops.leaves_s(parameters, stop), 0.0
    stops.note_times(parameters, state, vehicle, planned[: tour["count"]])
    stops.measure_slack(travel, parameters, tour, planned)
    stops.schedule_tour(tour, planned, state.requests, state.riders, parameters)
    car["start_s"] = car["end_s"] = time_s
    if is_driving_to_location(car["job"]):
        start, end = seam.place_of(travel, car), seam.end_of(travel, car)
        seam.set_out(travel, car, end, car["leg_km"])
        car["end_s"] = seam.arrival_s(travel, time_s, seam.effort_to(travel, start, end))


@inlined
def note_lateness(parameters: ParameterRow, state: State, vehicle: int, stop: StopRow) -> None:
    index, late_s = as_int(stop["request"]), stop["arrive_s"] - stop["latest_s"]
    rider = state.riders[index]
    if late_s > rider["late_s"] + INSTANT_S:
        state.tally[0]["late"] += not rider["late_s"]
        cost = parameters["per_late_min"] * (late_s - rider["late_s"]) / 60.0
        ledger.book(state, LATENESS, vehicle, index, -cost)
        rider["late_s"] = late_s
