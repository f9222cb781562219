"""Sessions that a release journalled resume as they were, and go on under today's rules."""

import base64
import functools
import shutil
from contextlib import ExitStack

import pytest

from openhail_core import OpenhailEnv
from tests.released.helper import (
    assert_holds,
    each_case,
    expected,
    files,
    keeps_its_course,
    located,
)
from tests.servers import Server


def resuming_calls(calls):
    """The repeat of the last call before the upgrade, and the reads that follow it."""
    changes = [index for index, (_, body, _) in enumerate(calls) if body is not None and index]
    return calls[: min(changes, default=len(calls))]


def send(server, calls):
    for path, body, released in calls:
        yield (
            path,
            server.http.request("GET" if body is None else "POST", path, json=body),
            released,
        )


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """Gives a server on a release's state folder, and its replies to the released calls."""
    with ExitStack() as stack:

        @functools.cache
        def upgrade(release):
            folder, replies, later = files(release), {}, {}
            state = shutil.copytree(folder / "state", tmp_path_factory.mktemp(release) / "state")
            server = stack.enter_context(Server(state_dir=state, cities=folder / "cities"))
            for name, journal in expected("journals", release).items():
                calls = journal["calls"]
                if keeps_its_course(release, name):
                    middle = len(calls) // 2 + 1
                    calls, later[name] = calls[:middle], calls[middle:]
                replies[name] = list(
                    send(server, calls if name in later else resuming_calls(calls))
                )
            server.restart()
            for name, calls in later.items():
                replies[name] += send(server, calls)
            return server, replies

        yield upgrade


def assert_follows_todays_rules(server, release, path):
    """The rest of its episode equals that of a local env which starts from its snapshot."""
    keys = server.http.get(f"{path}/scenario").json()["scenario"]
    local = OpenhailEnv(located(keys, release), server.http.get(path).json()["dispatcher"])
    local.restore(base64.urlsafe_b64decode(server.http.get(f"{path}/snapshot").json()["snapshot"]))
    slots, vehicles, _ = local.scenario.sizes
    action, is_over = {"serve": [0] + [vehicles] * (slots - 1), "reposition": [0] * vehicles}, False
    while not is_over:
        reply = server.http.post(f"{path}/step", json={"action": action, "fields": ["time"]})
        _, reward, is_over, _, _ = local.step((*action.values(), -1.0))
        assert (reply.json()["reward"], reply.json()["terminated"]) == (reward, is_over)
    assert server.http.get(f"{path}/summary").json() == local.summary().to_dict()
    assert int(server.http.get(f"{path}/check").json()["checksum"], 16) == local.state_checksum()


@each_case("journals")
def test_a_session_resumes_and_carries_on_to_its_end(upgraded, release, name):
    server, replies = upgraded(release)
    for index, (path, reply, released) in enumerate(replies[name]):
        where = f"call {index} after the upgrade, to {path}: "
        assert reply.status_code == 200, where + reply.text
        assert_holds(reply.json(), released, where)
    journal = expected("journals", release)[name]
    if keeps_its_course(release, name) or name.startswith("choices"):
        return
    if "id" in journal:
        assert_follows_todays_rules(server, release, f"/v1/sessions/{journal['id']}")
    else:
        *_, (_, reply, _) = send(server, journal["calls"][1:])
        assert reply.json()["done"]
