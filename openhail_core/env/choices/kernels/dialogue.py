"""Where one env stands among the questions of an epoch, and the action that its answers build."""

from typing import NamedTuple

import numpy as np

from openhail_core.engine.support.matching import Matching
from openhail_core.schema.records import record

# In place of an answer: ask the epoch's first question.
BEGIN = -1
# The kinds of question, in the order of `format.QUESTIONS`. A low battery is never asked.
REQUEST, AFTER_RIDE, IDLE, NO_QUESTION, LOW = range(5)
GENERAL_FEATURES, CHOICE_FEATURES = 13, 7

PROGRESS = record(
    f8="low_soc half_km "
    "mean_soc "  # as the last step returned it; NaN where the batch did not take that step
    "reward owed",  # for the last answer; earned since, and not yet paid out
    i8="k kind about default fault "
    "next_row assigned "  # the rows settled, and how many of them got a vehicle
    "concerned next_concerned "  # the vehicles that may need an order; NONE until the rows are done
    "answered",
    b1="asks_request asks_after_ride asks_idle by_dispatcher has_stops is_described "
    "masked terminated",
)


class Dialogue(NamedTuple):
    progress: np.ndarray  # (1,) PROGRESS
    features: np.ndarray  # float32, of the question that is open
    mask: np.ndarray  # (2k + 1,)
    meanings: np.ndarray  # (2k + 1,) each answer's vehicle, or reposition code
    answers: np.ndarray  # (M + N,) those of this epoch, from which it can be rebuilt
    serve: np.ndarray  # (M,)
    reposition: np.ndarray  # (N,)
    concerned: np.ndarray  # (N,) vehicles
    targets: np.ndarray  # (N,) V.target_charger as `bound` has counted it
    bound: np.ndarray  # (D + 1,) the vehicles that have each location as target; last, none
    flags: np.ndarray  # for `list_flagged`
    ranking: Matching  # two rows of the best vehicles or locations so far
