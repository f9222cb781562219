"""Sessions that the first release journalled carry on, under that release's rules.

The rules have been corrected since: for requests that share an instant, and for the end points of
a replayed day. These episodes began before that, so they must end as they would have then.
"""

import shutil

import pytest

from tests.released.helper import FILES, assert_holds, expected
from tests.servers import Server

JOURNALS = expected("journals")


def send(server, calls):
    return [
        server.http.request("GET" if body is None else "POST", path, json=body)
        for path, body, _ in calls
    ]


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    """Make half of each session's remaining calls, restart the server, and make the rest.

    By the restart, most journals have been written anew, so the old rules must outlast that too.
    """
    state = shutil.copytree(FILES / "state", tmp_path_factory.mktemp("released") / "state")
    calls = {name: journal["calls"] for name, journal in JOURNALS.items()}
    with Server(state_dir=state, cities=FILES / "cities", snapshot_every=10) as server:
        first = {name: send(server, each[: len(each) // 2 + 1]) for name, each in calls.items()}
        server.restart()
        return {
            name: first[name] + send(server, each[len(first[name]) :])
            for name, each in calls.items()
        }


@pytest.mark.parametrize("name", JOURNALS)
def test_a_session_carries_on_to_the_released_end(replies, name):
    pairs = zip(replies[name], JOURNALS[name]["calls"], strict=True)
    for index, (reply, (path, _, released)) in enumerate(pairs):
        where = f"call {index} after the upgrade, to {path}: "
        assert reply.status_code == 200, where + reply.text
        assert_holds(reply.json(), released, where)
