"""The totals of an episode."""

import dataclasses
from collections.abc import Mapping
from typing import Any


@dataclasses.dataclass(frozen=True)
class Summary:
    """An episode so far. A ride's money, distance and energy count from its assignment."""

    reward: float
    service_reward: float  # fares less the cost of driving to and with riders
    reposition_reward: float  # minus the cost of moves and of electricity
    fares: float
    driving_cost: float
    electricity_cost: float
    requests_total: int  # issued so far
    requests_served: int
    requests_lost: int  # at the horizon, all that were not served
    service_rate: float
    mean_wait_s: float
    max_wait_s: float
    elapsed_s: float
    vehicle_time_s: dict[str, float]  # by activity; adds up to vehicles × elapsed_s
    distance_km: dict[str, float]  # to_pickup, carrying, moving
    energy_used_kwh: float
    energy_charged_kwh: float
    charges: int  # times that a vehicle was plugged in
    mean_queue_wait_s: float  # time spent queued, over the times that one came to charge
    rejected: int  # infeasible orders that were skipped
    epochs: int
    epochs_by_type: dict[str, int]
    # What follows has defaults, since results and servers of the first release lack it.
    requests_lost_unseen: int = 0  # lost without ever being in a slot
    requests_cancelled: int = 0  # lost because the rider's patience ran out
    mean_delay_s: float = 0.0  # drop-off, less issue, less the direct drive
    mean_occupancy: float = 0.0  # riders on board, over the kilometres of carrying
    shared_rate: float = 0.0  # of the served requests
    km_saved: float = 0.0  # the served trips' lengths, less the kilometres of carrying
    wait_cost: float = 0.0
    lost_cost: float = 0.0
    energy_value: float = 0.0  # of the change in stored energy, once the episode is over
    requests_too_large: int = 0  # parties that no vehicle has the seats for
    requests_priced_out: int = 0  # they never ask, so they are neither issued nor lost
    requests_booked: int = 0
    bookings_lost: int = 0
    requests_late: int = 0  # that have met a stop later than promised
    late_cost: float = 0.0
    reassignments: int = 0

    def to_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> "Summary":
        names = (field.name for field in dataclasses.fields(cls))
        return cls(**{name: values[name] for name in names if name in values})
