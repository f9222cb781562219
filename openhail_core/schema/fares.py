"""What a rider pays. The engine compiles this same function."""

from typing import Any


def fare_for(base_fare: float, fare_per_km: float, line_km: Any) -> Any:
    """The fare of a trip whose ends lie `line_km` apart in a straight line, or of many trips."""
    return base_fare + fare_per_km * line_km
