"""Manhattan's bundled streets, for a city that is imported onto the default map."""

from typing import Any

import numpy as np

from openhail_core.importing.streets.fitting import TooFewTripsError, fit_times
from openhail_core.scenario.city import City, bundled_city
from openhail_core.scenario.streets import StreetNetwork

CITY_WITH_STREETS = "manhattan-2018"


def bundled_streets(
    city: City, timed_trips: np.ndarray
) -> tuple[StreetNetwork, dict[str, Any] | None, list[str]]:
    """Return the streets, fitted if the `TIMED_TRIP` records allow it, a report and notes."""
    streets = bundled_city(CITY_WITH_STREETS).streets
    assert streets is not None
    try:
        return *fit_times(streets, city, timed_trips), []
    except TooFewTripsError as error:
        return streets, None, [f"The streets keep their bundled times. {error}"]
