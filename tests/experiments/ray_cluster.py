"""Runs a Ray cluster of two nodes on loopback, prints its address, and stops when stdin closes.

Start it, and whatever joins it, with ENVIRONMENT.
"""

import contextlib
import importlib.util
import os
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ENVIRONMENT = {
    # Otherwise Ray finds its own address by aiming a socket at a public one, and listens on that.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),
    "RAY_memory_monitor_refresh_ms": "0",
}


@contextlib.contextmanager
def running(**variables):
    """Yield the address of a new cluster, and the environment with which to join it."""
    if not importlib.util.find_spec("ray") and os.environ.get("CI") != "true":
        pytest.skip("needs the cluster extra")
    # Not tmp_path: the paths of Ray's Unix sockets start with this, and must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        environment = os.environ | ENVIRONMENT | {"RAY_TMPDIR": folder} | variables
        start, root = [sys.executable, "-m", __name__], Path(__file__).parents[2]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(start, **pipes, text=True, env=environment, cwd=root) as cluster:
            address = cluster.stdout.readline().strip()
            assert address.startswith("127.0.0.1:")
            yield address, environment


def main():
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage statistics off, this server asks cloud metadata addresses
    # where it is running. Tasks do not need it.
    assert callable(Node.start_api_server)
    Node.start_api_server = lambda *_, **__: None
    # With no accelerators Ray asks nobody what kind they are.
    node = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}
    node |= {"dashboard_agent_listen_port": 0}
    cluster = Cluster()
    try:
        cluster.add_node(**node, include_dashboard=False, no_monitor=True, gcs_server_port=0)
        cluster.add_node(**node)
        print(cluster.address, flush=True)
        sys.stdin.read()
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
