"""Drives the system's Firefox by WebDriver BiDi. Playwright needs a newer one, or its own."""

import json
import subprocess
import time
from contextlib import ExitStack, contextmanager

from websockets.sync.client import connect

from tests.service.helpers import wait_until

PREFERENCES = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
}
PATIENCE_S = 120


class Tab:
    """`errors` are those that its pages have thrown or logged."""

    def __init__(self, socket):
        self._socket, self.errors = socket, []
        self._call("session.new", capabilities={})
        self._call("session.subscribe", events=["log.entryAdded"])
        self._id = self._call("browsingContext.create", type="tab")["context"]

    def _call(self, method, **params):
        self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv(PATIENCE_S)))["type"] == "event":
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        return message.get("result", message)

    def visit(self, url):
        self._call("browsingContext.navigate", context=self._id, url=url, wait="interactive")

    def run(self, script):
        """Return its value, or None if it threw or the page was changing."""
        target = {"context": self._id}
        reply = self._call("script.evaluate", expression=script, target=target, awaitPromise=True)
        return reply.get("result", {}).get("value")

    def wait_for(self, text):
        deadline_s = time.monotonic() + PATIENCE_S
        while text not in (shown := self.run("document.body.innerText") or ""):
            assert time.monotonic() < deadline_s and not self.errors, (shown, self.errors)
            time.sleep(0.2)

    def press(self, label):
        buttons = "[...document.querySelectorAll('button')]"
        self.run(f"{buttons}.find((each) => each.innerText === {json.dumps(label)}).click()")


@contextmanager
def open_tab(program, profile):
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [program, "--headless", "--no-remote", "--profile", profile]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen([*command, "--remote-debugging-port=0"]))
        stack.callback(process.terminate)
        address = profile / "WebDriverBiDiServer.json"
        wait_until(lambda: address.exists() and address.stat().st_size)
        port = json.loads(address.read_text())["ws_port"]
        yield Tab(stack.enter_context(connect(f"ws://127.0.0.1:{port}/session", proxy=None)))
