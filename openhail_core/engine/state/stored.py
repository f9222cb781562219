"""The records that are the episode, and that a snapshot holds.

A snapshot names each field, so a record may gain one: see storage/migrations.py.
"""

import numpy as np

from openhail_core.schema.codes import ACTIVITIES, AT_HORIZON
from openhail_core.schema.ledger import KINDS
from openhail_core.schema.records import record

# With a burn-in there is a second row: the totals as they stood at its end.
TALLY = record(
    record(
        f8="now_s decided_s start_kwh pickup_km carrying_km moving_km "
        "used_kwh charged_kwh wait_s max_wait_s delay_s "
        "rider_km direct_km",  # the km of each rider on board; the pooled trips' own lengths
        i8="epoch_type issued waiting served rejected charges "
        "priced_out late reassignments "
        "lost_unseen cancelled shared site_visits",  # a visit: a vehicle came to charge
    ),
    np.dtype([("activity_s", "<f8", (len(ACTIVITIES),)), ("epochs", "<i8", (AT_HORIZON + 1,))]),
    np.dtype([("amounts", "<f8", (len(KINDS),))]),  # the ledger's sum of each kind
)
# A vehicle's job runs from (x, y, start_s, energy) to (to_x, to_y, end_s, end_energy); where it is
# in between is derived when asked. During a ride the start is the drop-off, still to come.
VEHICLE = record(
    i4="job target",
    f8="start_s x_km y_km energy_kwh to_x_km to_y_km leg_km end_kwh end_s "
    "billed "  # the part of this job's cost that earlier steps' rewards held
    "key_s power_kw "  # its place in the queue, and the most that its post gives it
    "rides_from_s rides_from_x_km rides_from_y_km",  # where its unbroken run of rides began
    i8="last_ride",
)
# What became of the request with the same index. `previous` is the ride that it was appended to.
# It pays `fare` if it is served, and `penalty` is what its wait or its loss has cost.
RIDE = record(i4="vehicle previous", f8="pickup_s drop_off_s fare penalty")

# A vehicle's way to its next stop: a course (see travel/seam.py) that began with `energy_kwh`.
# `driven_km` is what it drove since its last stop on courses that were cut short. The vehicle's own
# record meanwhile holds its state after the last stop.
TOUR = record(
    f8="start_s x_km y_km energy_kwh to_x_km to_y_km leg_km driven_km "
    "slowdown edge_slowdown "  # the traffic factor less 1: of the course, and of the edge it is on
    "next_event_s",  # the next stop, or the next rider to cancel
    i4="count load hides_traffic",  # until the leg begins
)
# `change` is the riders who board, or minus those who leave. The leg is that from the stop before.
# No more effort than `slack` can be inserted ahead of the stop without breaking a promise.
# A vehicle that comes before `earliest_s` stands for `idle_s`, and `arrive_s` is the end of that.
STOP = record(
    f8="x_km y_km arrive_s latest_s leg_km leg_effort earliest_s idle_s",
    f4="slack",
    i4="request change",
)
ZONE = record(f8="fare_factor", i8="priced_out")
