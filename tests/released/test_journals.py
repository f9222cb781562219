"""Sessions that a release journalled carry on."""

import functools
import shutil

import pytest

from tests.released.helper import assert_holds, each_case, expected, files
from tests.servers import Server


def send(server, calls):
    return [
        server.http.request("GET" if body is None else "POST", path, json=body)
        for path, body, _ in calls
    ]


@pytest.fixture(scope="module")
def replies(tmp_path_factory):
    """Make half of each session's remaining calls, restart the server, and make the rest."""

    @functools.cache
    def replies_of(release):
        folder = files(release)
        state = shutil.copytree(folder / "state", tmp_path_factory.mktemp(release) / "state")
        calls = {name: each["calls"] for name, each in expected("journals", release).items()}
        with Server(state_dir=state, cities=folder / "cities", snapshot_every=10) as server:
            first = {name: send(server, each[: len(each) // 2 + 1]) for name, each in calls.items()}
            server.restart()
            return {
                name: first[name] + send(server, each[len(first[name]) :])
                for name, each in calls.items()
            }

    return replies_of


@each_case("journals")
def test_a_session_carries_on_to_the_released_end(replies, release, name):
    pairs = zip(replies(release)[name], expected("journals", release)[name]["calls"], strict=True)
    for index, (reply, (path, _, released)) in enumerate(pairs):
        where = f"call {index} after the upgrade, to {path}: "
        assert reply.status_code == 200, where + reply.text
        assert_holds(reply.json(), released, where)
