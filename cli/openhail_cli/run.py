"""`openhail run` and `openhail demo`: one episode, in process or through a server."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from openhail_cli.summary_table import print_summary
from openhail_cli.waiting import compile_notice, compile_progress, episode_progress

if TYPE_CHECKING:
    from openhail_core import Scenario as Loaded
    from openhail_core import Summary
    from openhail_core.schema.records import Log
    from openhail_core.simulation import Played

    TakeLog = Callable[[Log], object] | None

Scenario = Annotated[str, typer.Argument(help="A bundled name, or a YAML or JSON file.")]
Controller = Annotated[
    str, typer.Option(help="A built-in name, such as planner, or your own as module:attribute.")
]
Seed = Annotated[int, typer.Option(help="Draws the demand and the vehicles.")]

_MOST_LOGGED_REQUESTS = 500_000


def run(
    scenario: Scenario,
    controller: Controller = "nearest",
    seed: Seed = 0,
    url: Annotated[
        str | None, typer.Option(help="Drive this server; its token is OPENHAIL_TOKEN.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
    record: Annotated[
        Path | None,
        typer.Option(dir_okay=False, help="Save a recording, for /web/ and `openhail export`."),
    ] = None,
    tables: Annotated[
        Path | None,
        typer.Option(
            file_okay=False, help="Write requests, activities, charges and site_load as CSV here."
        ),
    ] = None,
    key_figures: Annotated[
        bool,
        typer.Option(
            "--key-figures",
            help="Give the key figures with --json, --url, --record or over 500,000 requests too.",
        ),
    ] = False,
) -> None:
    """Run one episode with a controller and print its summary."""
    from openhail_core import OpenhailEnv, load_scenario, simulate
    from openhail_core.schema.log_tables import write_tables

    look_for_controllers_here()
    if record and not record.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {record.parent}.", param_hint="--record")
    loaded = None if url else load_scenario(scenario)
    is_usual = loaded is not None and not (as_json or record) and _is_cheap_to_log(loaded)
    logs: list[Log] = []
    take_log = logs.append if tables or key_figures or is_usual else None
    if tables:
        _make_folder(tables)  # before the episode, which may be long
    if loaded is None:
        summary = _play_remotely(str(url), scenario, controller, seed, record, take_log).summary
    elif record and take_log:
        summary = _play(OpenhailEnv(loaded), scenario, controller, seed, record, take_log).summary
    elif record:
        summary = _record_locally(loaded, scenario, controller, seed, record)
    else:
        with compile_notice(), episode_progress("Simulating", loaded.horizon) as progress:
            summary = simulate(loaded, controller, seed, progress=progress, take_log=take_log)
    if tables:
        write_tables(logs[0].tables(), tables)
    figures = logs[0].key_figures() if logs and (key_figures or not as_json) else None
    if as_json:
        # JSON has no NaN, which alone differs from itself.
        known = {name: value if value == value else None for name, value in (figures or {}).items()}
        print(json.dumps(summary.to_dict() | ({"key_figures": known} if known else {}), indent=2))
    else:
        print_summary(f"{scenario} with {controller}, seed {seed}", summary, figures)


def demo(
    scenario: Scenario = "manhattan-100", controller: Controller = "nearest", seed: Seed = 0
) -> None:
    """Start a server, and have a remote env drive a day of Manhattan demand on it."""
    from openhail_core import warming
    from openhail_server.launch import local_server

    look_for_controllers_here()
    # Compiled here, where the user can be told; the server then loads it from the cache.
    with compile_progress() as progress:
        warming.warm_up(scenario, parts=warming.CORE, progress=progress)
    with local_server() as url:
        print(f"Started a server at {url}.", file=sys.stderr)
        played = _play_remotely(url, scenario, controller, seed)
    print_summary(
        f"{scenario} with {controller}, seed {seed}, driven over WebSocket", played.summary
    )
    print(f"\n{played.summary.epochs:,} remote steps in {played.agent_s + played.env_s:.2f} s.")
    print("To watch a fleet on a map, run `openhail serve` and open the address that it prints.")


def look_for_controllers_here() -> None:
    # As `python -m` does, but last, so as to shadow nothing.
    sys.path.append(str(Path.cwd()))


def _is_cheap_to_log(scenario: "Loaded") -> bool:
    """Key figures need the log, whose memory grows with the requests."""
    demand, days = scenario.demand, (scenario.horizon.end_s - scenario.horizon.start_s) / 86400
    daily = scenario.load_city().trips_per_day if demand.replay_day else demand.requests_per_day
    count = len(demand.requests.time_s) if demand.requests else daily * days
    return count <= _MOST_LOGGED_REQUESTS


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise typer.BadParameter(f"{folder}: {error.strerror}.", param_hint="--tables") from None


def _record_locally(
    loaded: "Loaded", scenario: str, controller: str, seed: int, path: Path
) -> "Summary":
    from openhail_core import Summary, record

    with compile_notice(), episode_progress("Recording", loaded.horizon) as progress:
        recording = record(loaded, controller, seed, progress, title=Path(scenario).name)
    recording.save(path)
    return Summary.from_dict(recording.summary)


def _play_remotely(
    url: str,
    scenario: str,
    controller: str,
    seed: int,
    record: Path | None = None,
    take_log: "TakeLog" = None,
) -> "Played":
    from openhail_client import RemoteOpenhailEnv

    return _play(RemoteOpenhailEnv(url, scenario), scenario, controller, seed, record, take_log)


def _play(
    env: Any, scenario: str, controller: str, seed: int, record: Path | None, take_log: "TakeLog"
) -> "Played":
    from openhail_core import RecordEpisode
    from openhail_core.simulation import play

    with env, compile_notice(), episode_progress("Driving", env.scenario.horizon) as progress:
        recorder = RecordEpisode(env) if record else None
        if take_log:
            env.start_log()
        played = play(recorder or env, controller, seed, progress=progress)
        if recorder and record:
            recorder.recording(Path(scenario).name, controller).save(record)
        if take_log:
            take_log(env.log())
    return played
