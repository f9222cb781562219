"""The image and the compose file, as far as they can be checked without a Docker engine."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from openhail_client import (
    RemoteOpenhailChoiceVectorEnv,
    RemoteOpenhailEnv,
    RemoteOpenhailVectorEnv,
)
from openhail_server.launch import READY
from tests.programs import require_program, unavailable
from tests.service.helpers import play_beside_local, small

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text()


def compose_services(**variables):
    command = [
        require_program("docker-compose"),
        "--env-file",
        os.devnull,
        "config",
        "--format=json",
    ]
    clean = {name: text for name, text in os.environ.items() if not name.startswith("OPENHAIL_")}
    done = subprocess.run(command, cwd=ROOT, env=clean | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


def test_compose_publishes_only_nginx_and_on_loopback_unless_told():
    def published(services):
        ports = [(name, port) for name in services for port in services[name].get("ports", [])]
        return [(name, port["host_ip"], port["published"]) for name, port in ports]

    assert published(compose_services()) == [("nginx", "127.0.0.1", "8000")]
    opened = compose_services(OPENHAIL_PUBLISH="0.0.0.0:443")
    assert published(opened) == [("nginx", "0.0.0.0", "443")]


def test_the_replicas_are_those_that_nginx_knows_and_share_token_and_volume():
    services = compose_services(OPENHAIL_TOKEN="shared")
    assert services.pop("nginx")["user"] == "nginx"
    routes = re.findall(r"(?m)^ +(\w) +([\w-]+):8000;", (ROOT / "docker/nginx.conf").read_text())
    assert routes == [(each["environment"]["OPENHAIL_REPLICA"], n) for n, each in services.items()]
    for replica in services.values():
        assert replica["environment"]["OPENHAIL_TOKEN"] == "shared"
        assert [(each["source"], each["target"]) for each in replica["volumes"]] == [
            ("state", "/state")
        ]
        assert "/health" in replica["healthcheck"]["test"][-1]
    assert re.findall("(?m)^USER (.*)", DOCKERFILE) == ["openhail"]


POOLED = {"fleet": {"seats": 4}, "demand": {"max_delay_s": 600}}
STREETS = {"travel": {"streets": True}}


def buildah(*words):
    as_root = [] if os.geteuid() == 0 else ["sudo"]
    store = ["--root", os.environ["IMAGE_STORE"], "--storage-driver", "vfs"]
    return [*as_root, require_program("buildah"), *store, *words]


def output_of(command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture
def container():
    if "IMAGE_STORE" not in os.environ:
        unavailable("IMAGE_STORE does not name a folder from docker/build-with-buildah.sh")
    name = output_of(buildah("from", "--pull-never", "openhail"))
    yield name
    output_of(buildah("rm", name))


@pytest.mark.timeout(900)
def test_the_image_serves_every_kind_of_session_and_compiles_nothing(container):
    config = json.loads(output_of(buildah("inspect", container)))["Docker"]["config"]
    run = buildah("run", "--isolation", "chroot", "--env", "OPENHAIL_TOKEN=t", container, "--")
    look = [*run, "sh", "-c", "id -u; find $NUMBA_CACHE_DIR -type f -printf '%p %s %T@\\n' | sort"]

    def cached():
        user, *files = output_of(look).splitlines()
        assert user == "10001"
        return [each.rpartition(" ")[0] if "/paths/" in each else each for each in files]

    before = cached()
    assert any("/paths/" in each for each in before)
    # A chroot shares this machine's network, so it listens on loopback.
    command = [word.replace("0.0.0.0", "127.0.0.1") for word in config["Cmd"]]
    command = [*run, "env", "OPENHAIL_STOP_WITH_STDIN=1", *command, "--port", "0"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        url = process.stdout.readline().removeprefix(READY).strip()
        for sections in ({}, STREETS, POOLED, STREETS | POOLED):
            keys = small(**sections)
            for dispatcher in (None, "nearest"):
                with RemoteOpenhailEnv(url, keys, "t", dispatcher=dispatcher, masks=True) as env:
                    env.start_log()
                    play_beside_local(env, steps=20)
                    assert len(env.log().requests) and len(env.scene().load)
                    env.restore(env.snapshot(), redraw_seed=1)
            envs = RemoteOpenhailVectorEnv(url, keys, "t", num_envs=2)
            envs.reset(seed=1)
            envs.step(envs.action_space.sample())
            envs.close()
        envs = RemoteOpenhailChoiceVectorEnv(url, small(**STREETS), "t", num_envs=2)
        envs.reset(seed=1)
        envs.close()
        *check, code = config["Healthcheck"]["Test"][1:]
        output_of([*run, *check, code.replace("http://127.0.0.1:8000", url)])
    assert process.returncode == 0
    assert cached() == before
