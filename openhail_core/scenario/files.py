"""Reads a scenario file, YAML or JSON, into plain keys."""

from pathlib import Path
from typing import Any

import yaml

from openhail_core.errors import ScenarioError


def read_scenario_file(path: Path) -> dict[str, Any]:
    try:
        keys = yaml.safe_load(path.read_bytes())
    except (OSError, yaml.YAMLError) as error:
        raise ScenarioError(f"{path} cannot be read: {error}") from None
    if not isinstance(keys, dict):
        raise ScenarioError(f"{path} holds no scenario keys. Start it with: extends: manhattan-100")
    return keys
