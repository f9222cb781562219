import sys
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).parents[2]
SMALL = {"demand": {"requests_per_day": 80}, "fleet": {"vehicles": 8}}
TIMES = ("wall_s", "agent_s", "env_s", "agent_us_per_epoch", "env_us_per_epoch")


def command(folder, config, *options):
    """Return the command that runs `config` into folder/out. Run it in REPOSITORY."""
    path = folder / "study.yaml"
    path.write_text(yaml.safe_dump(config, sort_keys=False))
    start = [sys.executable, "-c", "from openhail_cli.main import main; main()"]
    return [*start, "experiment", str(path), "--out", str(folder / "out"), *options]


def without_times(rows):
    return [{key: value for key, value in row.items() if key not in TIMES} for row in rows]
