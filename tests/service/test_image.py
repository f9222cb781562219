"""What can be checked of the image and the compose file without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from openhail_client import RemoteOpenhailEnv
from openhail_server.launch import READY
from tests.programs import require_program
from tests.service.helpers import play_beside_local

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


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs from PyPI; set CI=true to run it")
@pytest.mark.timeout(900)
def test_the_dockerfiles_steps_give_a_server_that_need_not_compile(tmp_path):
    source, prefix = tmp_path / "src", tmp_path / "opt"
    for *names, target in map(str.split, re.findall("(?m)^COPY (?!--from)(.*)", DOCKERFILE)):
        for name in names:
            copy = source / target / name if target.endswith("/") else source / target
            copy.parent.mkdir(parents=True, exist_ok=True)
            (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy)
    install = re.search("(?m)^RUN (.*install.sh.*)", DOCKERFILE)[1]
    variables = {k: v for k, v in os.environ.items() if not re.match("OPENHAIL|NUMBA|PYTHON", k)}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{variables['PATH']}"
    install = install.replace("/opt/openhail", str(prefix))
    subprocess.run(install, shell=True, check=True, cwd=source, env=variables)
    shutil.rmtree(source)

    compiled = set((prefix / "kernels").rglob("*.nbc"))
    assert compiled
    command = json.loads(re.search("(?m)^CMD (.*)", DOCKERFILE)[1])
    here = {"0.0.0.0": "127.0.0.1", "/state": str(tmp_path / "state")}
    variables |= {"PATH": str(prefix / "venv/bin"), "NUMBA_CACHE_DIR": str(prefix / "kernels")}
    command = [*(here.get(word, word) for word in command), "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, env=variables, stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().decode().removeprefix(READY).strip()
            for dispatcher in (None, "nearest"):
                with RemoteOpenhailEnv(url, dispatcher=dispatcher, masks=True) as env:
                    play_beside_local(env, steps=50)
                    env.restore(env.snapshot(), redraw_seed=1)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert set((prefix / "kernels").rglob("*.nbc")) == compiled
