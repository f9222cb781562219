"""Polling ends by itself, and is kept for peers that answer quickly."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from openhail_core.wire import polling

pytestmark = pytest.mark.skipif(not hasattr(os, "sched_yield"), reason="this system never polls")


def test_a_wait_is_polled_for_a_millisecond_and_only_after_a_short_one(monkeypatch):
    now_s = 0.0
    monkeypatch.setattr(polling, "time", SimpleNamespace(perf_counter=lambda: now_s))
    busy_poll, polled = polling.BusyPoll(), []

    for wait_s in (0.0005, 0.0005, 0.002, 0.0005, 0.0005):
        busy_poll.begin()
        now_s += wait_s
        polled.append(busy_poll.goes_on())
        busy_poll.end()

    assert polled == [False, True, False, False, True]


@pytest.mark.parametrize(("setting", "polls"), [("0", "False"), ("", "True")])
def test_the_variable_turns_polling_off(setting, polls):
    code = (
        "from openhail_core.wire import polling; polling._POLL_S = 1000; it = polling.BusyPoll(); "
        "it.begin(); it.end(); it.begin(); print(it.goes_on())"
    )
    variables = os.environ | {"OPENHAIL_POLL": setting}

    assert subprocess.check_output([sys.executable, "-c", code], env=variables, text=True) == (
        f"{polls}\n"
    )
