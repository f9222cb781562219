"""The light client, in an environment that holds only what `client/pyproject.toml` declares.

The environment is made of links, so these tests need no network. `scripts/try_install.sh` installs
the real thing.
"""

import subprocess
import tomllib
import venv
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from openhail_core import load_scenario
from tests.released.driving import drive_with
from tests.released.helper import SECOND, expected
from tests.servers import shared_server

ROOT = Path(__file__).parents[2]
FULL, LIGHT = (
    tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (ROOT, ROOT / "client")
)
INSTALL_COMMAND = "pip install ."


def distributions(requirements):
    for requirement in map(Requirement, requirements):
        if not requirement.marker or requirement.marker.evaluate({"extra": ""}):
            distribution = metadata.distribution(requirement.name)
            yield distribution
            yield from distributions(distribution.requires or ())


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("light")
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    wheel = LIGHT["tool"]["hatch"]["build"]["targets"]["wheel"]
    links = {name: ROOT / "client" / name for name in wheel["packages"]}
    links |= {name: ROOT / "client" / source for source, name in wheel["force-include"].items()}
    for each in distributions(LIGHT["project"]["dependencies"]):
        tops = {file.parts[0] for file in each.files} - {"..", "__pycache__"}
        links |= {top: each.locate_file(top) for top in tops}
    for name, source in links.items():
        (site / name).symlink_to(source)
    return folder / "bin" / "python"


def run(python, code):
    done = subprocess.run([python, "-I", "-c", code], capture_output=True, text=True)
    return done.stdout, done.stderr.rpartition("Error: ")[2]


def test_it_asks_for_the_versions_that_the_full_install_does():
    assert set(LIGHT["project"]["dependencies"]) <= set(FULL["project"]["dependencies"])
    assert LIGHT["project"]["requires-python"] == FULL["project"]["requires-python"]


def test_single_vector_and_async_envs_give_the_engines_episodes_and_masks(python):
    report = drive_with(python)
    assert Path(report["client"]).is_relative_to(python.parents[1])


def test_each_public_name_works_or_gives_the_install_command(python):
    names = [n for n in expected("interface", SECOND)["names"] if n.startswith("openhail_core")]
    names = [name for name in names if "." not in name.partition(":")[2]]
    names.remove("openhail_core.setups.sb3:Sb3VecEnv")  # needs an extra in any install
    code = f"""
import importlib
for name in {names}:
    module, attribute = name.split(":")
    try:
        getattr(importlib.import_module(module), attribute)
        print(name, "works")
    except ImportError as error:
        print(name, repr(error))
"""
    printed, error = run(python, code)
    said = dict(line.split(" ", 1) for line in printed.splitlines())
    assert list(said) == names, error
    assert {n: s for n, s in said.items() if s != "works" and "pip install" not in s} == {}
    for name in (":load_scenario", ":Scenario", ":read_recording", ".env.wrappers:FlatObservation"):
        assert said[f"openhail_core{name}"] == "works"


@pytest.mark.parametrize(
    "code",
    [
        "import openhail_core; openhail_core.OpenhailEnv()",
        "import openhail_core; openhail_core.simulate('manhattan-100')",
        "import openhail_core; openhail_core.assignment_mask({}, 'manhattan-100')",
        "import openhail_core; openhail_core.make_controller('nearest', 'manhattan-100')",
        "import openhail_core; openhail_core.make_controller('planner', 'manhattan-100')",
        "import gymnasium; gymnasium.make('openhail_core:Openhail-v0')",
        "import gymnasium; gymnasium.make_vec('openhail_core:Openhail-v0')",
        "import openhail_client; openhail_client.RemoteOpenhailEnv('', render_mode='rgb_array')",
    ],
)
def test_using_the_engine_or_drawing_a_picture_gives_the_install_command(python, code):
    assert INSTALL_COMMAND in run(python, code)[1]


def test_the_geography_comes_from_the_server_where_it_needs_the_engine(python):
    keys = {"travel": {"grid_angle_deg": 29}}
    # More drives than one call takes.
    ask = "g.travel_s(g.zone_centres_km[:, None], g.zone_centres_km, [[[0]]] * 6).sum(), "
    ask += "g.zone_of([0, 0]), g.expected_trips(0, 900).sum()"
    code = f"""
from openhail_client import RemoteOpenhailEnv
with RemoteOpenhailEnv("{shared_server().url}", {keys}) as env:
    g = env.scenario.geography
    print(({ask}))
"""
    printed, error = run(python, code)
    assert printed.strip() == repr(eval(ask, {"g": load_scenario(keys).geography})), error
