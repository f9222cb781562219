"""Finds and reads the file of an experiment or of a design study."""

import os
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from openhail_core.errors import ScenarioError
from openhail_core.scenario.files import read_typed_file
from openhail_core.scenario.spelling import Dialect

ConfigSource = str | os.PathLike[str] | Mapping[str, Any]


class ConfigFiles(NamedTuple):
    noun: str
    bundled_folder: str
    dialect: Dialect
    example_line: str

    def bundled(self) -> dict[str, Path]:
        folder = Path(str(resources.files("openhail_configs"))) / self.bundled_folder
        return {path.stem: path for path in sorted(folder.glob("*.yaml"))}

    def load(self, source: ConfigSource) -> tuple[dict[str, Any], Path]:
        """Return the keys, and the folder where their paths start."""
        if isinstance(source, Mapping):
            return dict(source), Path.cwd()
        path = self.bundled().get(str(source), Path(source).expanduser())
        return {"name": path.stem} | self.read(path), path.resolve().parent

    def read(self, path: Path) -> dict[str, Any]:
        if not path.is_file():
            raise ScenarioError(
                f"{path} is neither a file nor a bundled {self.noun}. "
                f"Choose from: {', '.join(self.bundled())}."
            )
        keys = read_typed_file(path, self.dialect, ScenarioError)
        if not isinstance(keys, dict):
            raise ScenarioError(f"{path} holds no keys. Start it with: {self.example_line}")
        return keys
