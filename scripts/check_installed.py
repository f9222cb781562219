"""Check that an installed OpenHail holds every tracked file of its packages, and no stray name.

Run by the installed environment's Python, with the checkout as the argument.
"""

import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

root = Path(sys.argv[1])
folders = tomllib.loads((root / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
installed = {path.as_posix() for path in metadata.files("openhail") or ()}

missing = []
for package, folder in folders.items():
    command = ["git", "-C", str(root / folder), "ls-tree", "-r", "--name-only", "HEAD"]
    tracked = subprocess.check_output(command, text=True).splitlines()
    missing += [f"{package}/{name}" for name in tracked if f"{package}/{name}" not in installed]
tops = {path.split("/")[0] for path in installed}
stray = [top for top in tops if not top.startswith(("openhail", ".."))]
if missing or stray:
    sys.exit(f"Missing from the installation: {missing}. Stray top-level names: {stray}.")
