"""The records of snapshot version 1, frozen. They also define the state's checksum."""

import struct

import numpy as np

from openhail_core.schema.records import record

# Magic, version, the scenario's fingerprint, then the row counts of the arrays.
HEADER = struct.Struct("<8sQ16s5Q")
ACTIVITIES: tuple[str, ...] = ("idle", "to_pickup", "carrying", "moving", "queued", "charging")
DTYPES = {
    "tally": record(
        record(
            f8="now_s decided_s start_kwh fares electricity_cost pickup_km carrying_km moving_km "
            "used_kwh charged_kwh wait_s max_wait_s",
            i8="epoch_type issued waiting served rejected charges",
        ),
        np.dtype([("activity_s", "<f8", (6,)), ("epochs", "<i8", (7,))]),
    ),
    "fleet": record(
        i4="job target",
        f8="start_s x_km y_km energy_kwh to_x_km to_y_km leg_km end_kwh end_s billed key_s "
        "power_kw rides_from_s rides_from_x_km rides_from_y_km",
        i8="last_ride",
    ),
    "requests": record(
        f8="time_s origin_x_km origin_y_km destination_x_km destination_y_km distance_km"
    ),
    "rides": record(i4="vehicle previous", f8="pickup_s drop_off_s"),
    "slots": np.dtype("<i8"),
}
