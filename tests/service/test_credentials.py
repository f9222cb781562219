"""A token stays in the memory of the process that was given it."""

import copy
import multiprocessing
import pickle
import subprocess
import sys

import gymnasium
import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_core import OpenhailError
from tests.servers import Server
from tests.service.helpers import SMALL, nothing

TOKEN = "hunter2hunter2"
CHILD = "import pickle, sys; env = pickle.load(sys.stdin.buffer); env.reset(seed=1); env.close()"


@pytest.fixture(scope="module")
def server():
    with Server(token=TOKEN) as server:
        yield server


@pytest.fixture(params=["argument", "url"])
def given(request, server):
    if request.param == "argument":
        return {"url": server.url, "token": TOKEN}
    return {"url": server.url.replace("//", f"//x:{TOKEN}@") + f"/?token={TOKEN}#token={TOKEN}"}


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (gymnasium.make, "RemoteOpenhail-v0"),
        (gymnasium.make, "RemoteOpenhailChoice-v0"),
        (gymnasium.make, "RemoteOpenhailZones-v0"),
        (gymnasium.make_vec, "RemoteOpenhail-v0"),
    ],
)
def test_neither_a_pickle_nor_a_spec_holds_it_and_copies_still_work(given, make, name):
    env = make(name, scenario=SMALL, **given)
    env.reset(seed=1)
    assert TOKEN.encode() not in pickle.dumps(env)
    assert TOKEN not in repr(env.spec) + repr(env.unwrapped.spec) + env.spec.to_json()
    for twin in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), make(env.spec), env):
        twin.reset(seed=2)
        twin.close()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_a_forked_worker_keeps_it(given):
    with RemoteOpenhailEnv(scenario=SMALL, **given) as env:
        child = multiprocessing.get_context("fork").Process(
            target=lambda: (env.reset(seed=1), env.step(nothing(env)), env.close())
        )
        child.start()
        child.join(60)
    assert child.exitcode == 0


def test_a_spawned_worker_reads_the_variable_and_says_so(server, monkeypatch):
    with RemoteOpenhailEnv(server.url, SMALL, TOKEN) as env:
        pickled = pickle.dumps(env)
    refused = subprocess.run([sys.executable, "-c", CHILD], input=pickled, capture_output=True)
    assert b"a pickle never holds the token. Set OPENHAIL_TOKEN" in refused.stderr
    monkeypatch.setenv("OPENHAIL_TOKEN", TOKEN)
    subprocess.run([sys.executable, "-c", CHILD], input=pickled, check=True)


@pytest.mark.parametrize(
    "url", ["x:{}@127.0.0.1", "http://{}@127.0.0.1", "http://x:{}/@127.0.0.1", "http://x:{}@["]
)
def test_the_message_for_a_malformed_url_does_not_hold_it(url):
    with pytest.raises(OpenhailError, match="url is malformed") as refusal:
        RemoteOpenhailEnv(url.format(TOKEN), SMALL)
    assert TOKEN not in str(refusal.value) and refusal.value.__suppress_context__
