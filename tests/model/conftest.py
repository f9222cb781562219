import pytest

import openhail_core
from tests.model.by_hand import Episode, town
from tests.model.slow.dispatcher import DispatchedByHand, slow_controller
from tests.model.slow.with_stops import slow_model


@pytest.fixture(params=["engine", "slow_model"])
def start(request):
    """Starts an episode in the town of `by_hand`. Each case runs on both implementations."""

    def start_episode(dispatcher=None, **keys):
        scenario = town(**keys)
        if request.param == "engine":
            return Episode(openhail_core.OpenhailEnv(scenario, dispatcher=dispatcher))
        if dispatcher:
            rule = slow_controller(dispatcher, scenario)
            return Episode(DispatchedByHand(slow_model, scenario, rule))
        return Episode(slow_model(scenario))

    return start_episode
