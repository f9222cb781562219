"""A program written from the last release's manual still finds every name that it uses.

To read the list: `zcat tests/released/files/ac78ab4/expected/interface.json.gz | jq`.
"""

import pkgutil

import gymnasium
import pytest
from websockets.sync.client import connect

import openhail_client  # noqa: F401 - registers its env
from openhail_core import OpenhailEnv, Scenario, load_scenario
from openhail_core.controllers.registry import BUILT_IN
from openhail_core.experiments.config import Config
from openhail_server.settings import Settings
from tests.released import interface
from tests.released.helper import SECOND, expected
from tests.servers import shared_server

RELEASED = expected("interface", SECOND)
# The changelog has the upgrade step for these. Left out, --threads still gives PPO one thread.
CORRECTED_DEFAULTS = {
    "decisions.request_slots",
    "planner: kerbside",
    "ppo: kerbside",
    "openhail train: --threads",
}
# The release also had these on the class, for its old pickles.
OF_INSTANCES = ("OpenhailEnv.copy", "OpenhailEnv.extra_info")


def assert_defaults_kept(found, released, where):
    """None stands for no default. What had none may gain one, and what is new needs one."""
    assert released.keys() - found.keys() == set(), where
    for name, default in found.items():
        if name not in released:
            assert default is not None, f"{where}: {name} is new and required"
        elif released[name] == "given" or f"{where}: {name}" in CORRECTED_DEFAULTS:
            assert default is not None, f"{where}: {name} is now required"
        elif released[name] is not None and name != "format":  # a stored format's version may rise
            assert default == released[name], f"{where}: the default of {name}"


def assert_parameters_kept(found, released, where):
    defaults = ({name: it["default"] for name, it in each.items()} for each in (found, released))
    assert_defaults_kept(*defaults, where)
    for name, each in released.items():
        assert each["position"] in (None, found[name]["position"]), f"{where}: {name} has moved"


@pytest.mark.parametrize("name", [n for n in RELEASED["names"] if not n.endswith(OF_INSTANCES)])
def test_a_name_is_importable_and_takes_the_same_calls(name):
    found, released = interface.describe_name(name), RELEASED["names"][name]
    assert_parameters_kept(found.get("parameters", {}), released.get("parameters", {}), name)
    for part in ("fields", "bases"):
        assert set(released.get(part, ())) <= set(found.get(part, ()))


def test_an_env_keeps_its_options_as_attributes():
    env = OpenhailEnv(copy=False, extra_info=["request_ids"])
    assert (env.copy, env.extra_info) == (False, ("request_ids",))


def test_the_built_in_controllers_keep_their_options():
    for name, released in RELEASED["controllers"].items():
        found = interface.parameters(pkgutil.resolve_name(BUILT_IN[name]))
        assert_parameters_kept(found, released, name)


def test_the_commands_keep_their_arguments_and_flags():
    found = interface.commands()
    for command, released in RELEASED["commands"].items():
        assert_defaults_kept(found[command], released, command)


@pytest.mark.parametrize(
    ("part", "model"),
    [("scenario keys", Scenario), ("experiment keys", Config), ("server settings", Settings)],
)
def test_settings_keep_their_keys_and_defaults(part, model):
    found = interface.settings_keys(model)
    assert RELEASED[part].keys() - found.keys() == set()
    kept = RELEASED[part].keys() - CORRECTED_DEFAULTS
    assert {key: found[key] for key in kept} == {key: RELEASED[part][key] for key in kept}


def test_the_bundled_scenarios_and_the_gymnasium_ids_remain():
    assert [load_scenario(name).fleet.vehicles > 0 for name in RELEASED["scenarios"]] == [True] * 13
    for name in ("Openhail-v0", "RemoteOpenhail-v0"):
        spec = gymnasium.spec(name)
        assert issubclass(pkgutil.resolve_name(spec.entry_point), gymnasium.Env)
        assert issubclass(pkgutil.resolve_name(spec.vector_entry_point), gymnasium.vector.VectorEnv)


def test_the_routes_keep_what_they_take_and_give():
    found = interface.routes(shared_server().http)
    assert RELEASED["routes"].keys() - found.keys() == set()
    for route, names in RELEASED["routes"].items():
        assert set(names) - set(found[route]) == set(), route


def test_the_pages_and_sockets_keep_their_addresses():
    server = shared_server()
    for path in ("/", "/web/", "/web/playground/", "/explorer/", "/viewer/", "/twin/", "/docs"):
        assert server.http.get(path, follow_redirects=True).status_code == 200, path
    for path in ("/v1/ws", "/ws", "/openhail/ws"):
        with connect(f"ws://127.0.0.1:{server.port}{path}", proxy=None) as socket:
            assert socket.ping().wait(60), path
