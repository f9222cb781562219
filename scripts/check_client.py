"""Check that an installed light client is light, and sees on a server what the full one sees.

Run by a Python that has all of OpenHail, with the light client's Python as the argument.
"""

import json
import subprocess
import sys
from pathlib import Path

from openhail_server.launch import local_server

MOST_PACKAGES = 15
HEAVY = {"duckdb", "fastapi", "matplotlib", "numba", "scipy"}
DRIVE = Path(__file__).parents[1] / "tests" / "released" / "drive.py"


def ask(*command: str | Path) -> dict:
    return json.loads(subprocess.check_output(command))


light = sys.argv[1]
names = {each["name"].lower() for each in ask(light, "-m", "pip", "list", "--format=json")}
if len(names) > MOST_PACKAGES or names & HEAVY or "openhail-client" not in names:
    sys.exit(f"The light client's environment holds {len(names)} packages: {sorted(names)}.")
with local_server() as url:
    seen = [
        ask(python, "-P", DRIVE, url, '["manhattan-100"]') for python in (light, sys.executable)
    ]
if seen[0]["seen"] != seen[1]["seen"]:
    sys.exit("The light client and the full one saw different episodes.")
print(f"With {len(names)} packages, pip's own included, it drove single, vector and async envs.")
