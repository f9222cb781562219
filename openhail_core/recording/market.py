"""What the map shows of prices, bookings and key figures, from an episode or its log."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from openhail_core.recording.format import Bookings, FareFactors, Reassignments
from openhail_core.recording.tables import as_lists
from openhail_core.scenario.settings import Scenario
from openhail_core.schema import ledger
from openhail_core.schema.records import PRICED_OUT, Log

if TYPE_CHECKING:
    from openhail_core.engine.episode import Episode


def fare_factor_columns(scenario: Scenario, log: Log) -> FareFactors | None:
    if not (span := scenario.decisions.fare_factors):
        return None
    first = np.zeros(scenario.layout.market_zones, log.fare_factors.dtype)
    first["time_s"], first["zone"] = scenario.horizon.start_s, np.arange(len(first))
    first["factor"] = np.clip(1.0, span.low, span.high)
    rows = np.concatenate([first, log.fare_factors])
    rows = rows[np.argsort(rows["zone"], kind="stable")]
    return FareFactors(**as_lists(**{name: rows[name] for name in FareFactors.model_fields}))


def reassignment_columns(scenario: Scenario, log: Log) -> Reassignments | None:
    """The ledger takes a rider's fare from one vehicle, and with its next fare pays another."""
    if not scenario.decisions.reassign:
        return None
    fares = log.ledger[log.ledger["kind"] == ledger.FARE]
    taken, paid = fares[:-1], fares[1:]
    moves = (taken["request"] == paid["request"]) & (taken["vehicle"] != paid["vehicle"])
    moves &= (taken["amount"] < 0) & (paid["amount"] > 0)
    return Reassignments(
        **as_lists(
            time_s=paid["time_s"][moves],
            request=paid["request"][moves],
            from_vehicle=taken["vehicle"][moves],
            to_vehicle=paid["vehicle"][moves],
        )
    )


def booking_columns(episode: "Episode", only_to_come: bool = False) -> Bookings | None:
    """Those made so far. The log lacks the ones that have not been issued."""
    if not episode.scenario.demand.booking_terms:
        return None
    state, riders = episode.state, episode.state.riders
    is_made = (riders["booked"] != 0) & (riders["fare_factor"] != 0)
    is_made &= riders["status"] != PRICED_OUT
    # The rows between have been copied down over those of riders who were priced out.
    issued = state.tally[0]["issued"]
    is_made[0 if only_to_come else issued : issued + state.control[0]["passed"]] = False
    requests = state.requests[is_made]
    return Bookings(
        **as_lists(
            time_s=riders["booked_s"][is_made],
            issue_s=requests["time_s"],
            x_km=requests["origin_x_km"],
            y_km=requests["origin_y_km"],
        )
    )


def shown_figures(scenario: Scenario, figures: dict[str, Any]) -> dict[str, float | str | None]:
    """Key figures as JSON takes them, with the worst zone's name in place of its id."""
    shown = {
        name: None if isinstance(value, float) and math.isnan(value) else value
        for name, value in figures.items()
    }
    if zone := figures["worst_zone"]:
        index = scenario.geography.zone_ids.tolist().index(zone)
        shown["worst_zone"] = str(scenario.load_city().zone_names[index])
    return shown
