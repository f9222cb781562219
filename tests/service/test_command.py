"""`openhail serve`, as a user starts it."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from openhail_client import RemoteOpenhailEnv, UnauthorizedError
from tests.service.helpers import SMALL, play_beside_local

SERVE = [Path(sys.executable).with_name("openhail"), "serve"]


def test_off_loopback_it_makes_a_token_and_needs_it_and_ctrl_c_stops_it(tmp_path):
    log = tmp_path / "log"
    with (
        log.open("w") as errors,
        subprocess.Popen(
            [*SERVE, "--host", "0.0.0.0", "--port", "0"], stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        try:
            url = process.stdout.readline().decode().split()[-1].replace("0.0.0.0", "127.0.0.1")
            token = re.search("OPENHAIL_TOKEN=(.*)", log.read_text())[1]
            with pytest.raises(UnauthorizedError):
                RemoteOpenhailEnv(url, SMALL)
            with RemoteOpenhailEnv(url, SMALL, token) as env:
                play_beside_local(env, steps=3)
            for host, status in (("192.0.2.1:8000", 200), ("elsewhere.example", 403)):
                reply = httpx.get(f"{url}/health", headers={"Host": host}, trust_env=False)
                assert reply.status_code == status
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    assert "Traceback" not in log.read_text()


def refusal(*options):
    done = subprocess.run([*SERVE, *options], capture_output=True, text=True)
    assert done.returncode == 1
    [message] = done.stderr.splitlines()
    return message


def test_what_stops_it_from_starting_is_one_message(server, tmp_path):
    assert "Choose another --host or --port" in refusal("--port", str(server.port))
    assert "does not point to a directory" in refusal("--cities", tmp_path / "none")
