"""Real server processes on loopback, for any test that needs one."""

import atexit
import functools
import tempfile
from pathlib import Path

import httpx

from openhail_server.launch import start_server, stop_server


class Server:
    """Takes the fields of `Settings`. `http` is a client that presents the token."""

    def __init__(self, **settings):
        self.settings = {"log_level": "info", **settings}
        self._log = tempfile.NamedTemporaryFile("a", suffix=".log")  # noqa: SIM115
        self.start()
        token = settings.get("token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def start(self):
        """Start, or start again on the same port."""
        try:
            self.process, url = start_server(self._log, **self.settings)
        except Exception as error:
            error.add_note(self.log())
            raise
        self.port = self.settings["port"] = httpx.URL(url).port
        self.url = f"http://127.0.0.1:{self.port}"

    def kill(self):
        self.process.kill()
        stop_server(self.process)

    def restart(self):
        self.kill()
        self.start()

    def log(self):
        return Path(self._log.name).read_text()

    def metric(self, name):
        """Return one sample of /metrics, named with its labels; 0 if it has none yet."""
        samples = (line.rpartition(" ") for line in self.http.get("/metrics").text.splitlines())
        return next((float(value) for sample, _, value in samples if sample == name), 0.0)

    def close(self):
        self.http.close()
        stop_server(self.process)
        self._log.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


@functools.cache
def shared_server():
    """One server with default settings for this test process. Do not stop it."""
    server = Server()
    atexit.register(server.close)
    return server
