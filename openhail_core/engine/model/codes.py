"""The functions of schema/codes.py, for kernels."""

from openhail_core.compiling import inlined
from openhail_core.schema import codes

move_code = inlined(codes.move_code)
location_of = inlined(codes.location_of)
orders_charge = inlined(codes.orders_charge)
is_driving_to_location = inlined(codes.is_driving_to_location)
wants_post = inlined(codes.wants_post)
has_end = inlined(codes.has_end)
