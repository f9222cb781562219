"""The wrappers, where the first release offered them."""

from openhail_core.setups.wrappers import FlatObservation, OneChoice

__all__ = ["FlatObservation", "OneChoice"]
