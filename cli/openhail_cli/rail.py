"""`openhail rail`: build, list, check, solve and evaluate rail dispatch tasks."""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from openhail_core.errors import DataError, OpenhailError, import_extra

if TYPE_CHECKING:
    from openhail_rail import Results

app = typer.Typer(no_args_is_help=True, help="Graded rail dispatch tasks.")

Item = TypeVar("Item")
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Split = Annotated[str, typer.Option(help="eval or train.")]
PackFolder = Annotated[
    Path | None,
    typer.Option(
        "--pack", metavar="DIR", help="A folder from `build`; by default, the shipped pack."
    ),
]
LineFile = Annotated[
    Path | None,
    typer.Option("--line", help="A line description in YAML; by default, Groningen–Leeuwarden."),
]


def _track(items: list[Item]) -> Iterable[Item]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(items, "Tasks", console=console, transient=True, disable=not console.is_terminal)


def _print_json(content: Any) -> None:
    print(json.dumps(content, indent=2))


@app.command()
def build(
    timetable: Annotated[Path, typer.Option(help="Rijden de Treinen's services, or its archive.")],
    disruptions: Annotated[Path, typer.Option(help="Rijden de Treinen's disruptions.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the pack to.")],
    line: LineFile = None,
    archive: Annotated[
        list[Path] | None, typer.Option(help="A month of the train archive; may be repeated.")
    ] = None,
    timetable_zone: Annotated[str, typer.Option(help="The zone of times with no offset.")] = "UTC",
    eval_tasks: Annotated[int, typer.Option(min=0, help="The most tasks in eval.")] = 45,
    train_tasks: Annotated[int, typer.Option(min=0, help="The most tasks in train.")] = 159,
    max_runs: Annotated[int, typer.Option(min=1, help="Leave out windows with more runs.")] = 22,
    max_effort: Annotated[
        float, typer.Option(min=0, help="CP-SAT's deterministic seconds for each task.")
    ] = 1.0,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep solver runs here, to resume.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Make a pack of tasks, each with a proven optimum."""
    import_extra("dateutil", "rail")
    from openhail_rail.building.build import Limits, Sources, build_pack
    from openhail_rail.line import load_line

    sources = Sources(timetable, disruptions, archive or (), timetable_zone)
    limits = Limits(eval_tasks, train_tasks, max_runs, max_effort)
    report = build_pack(load_line(line), sources, out, limits, cache, _track)
    if as_json:
        return _print_json(asdict(report))
    for reason, count in report.services_left_out.items():
        print(f"Services left out, {reason}: {count}")
    for reason, count in report.disruptions_left_out.items():
        print(f"Disruptions left out, {reason}: {count}")
    for reason, count in report.tasks_left_out.items():
        print(f"Tasks left out, {reason}: {count}")
    print(
        f"Of {report.tasks_proven} proven tasks, wrote {report.tasks['eval']} eval "
        f"and {report.tasks['train']} train to {out}."
    )


@app.command()
def course(
    tracks: Annotated[Path, typer.Option(help="ProRail's tracks, in GeoJSON.")],
    crossings: Annotated[Path, typer.Option(help="ProRail's crossings and bridges.")],
    stations: Annotated[Path, typer.Option(help="Rijden de Treinen's stations.")],
    out: Annotated[Path, typer.Option(help="The JSON file to write.")],
    line: LineFile = None,
) -> None:
    """Derive the line's course, level crossings and bridges, for the 3D replay."""
    import_extra("dateutil", "rail")
    from openhail_rail.building.geometry import derive_course
    from openhail_rail.line import load_line
    from openhail_rail.stored import write_stored

    derived = derive_course(load_line(line), tracks, crossings, stations)
    write_stored(derived, out)
    crossing_count = len(derived.level_crossings_km)
    print(f"Wrote {len(derived.points)} points and {crossing_count} level crossings to {out}.")


@app.command()
def tasks(split: Split = "eval", pack: PackFolder = None, as_json: AsJson = False) -> None:
    """List the tasks of a split."""
    from openhail_rail import load_pack

    views = load_pack(pack).views(split)
    if as_json:
        return _print_json(views)
    for view in views:
        print(f"{view['task_id']:26} {view['description']}")


@app.command()
def show(
    task_id: str,
    pack: PackFolder = None,
    text: Annotated[
        bool, typer.Option("--text", help="As the compact text that models read.")
    ] = False,
) -> None:
    """Print a task's instructions and situation, as an agent gets them."""
    from openhail_rail import RailEpisode, load_pack

    episode = RailEpisode(load_pack(pack))
    print(episode.reset(task_id)["instructions"])
    situation = episode.call_tool("get_situation")
    if text:
        return print(situation.text)
    _print_json(situation.data)


@app.command()
def check(
    task_id: str,
    plan: Annotated[Path, typer.Argument(help="A plan in JSON, or - for standard input.")],
    pack: PackFolder = None,
    as_json: AsJson = False,
) -> None:
    """Check and grade a plan."""
    from openhail_rail import load_pack
    from openhail_rail.grading import check_plan, grade_outcome
    from openhail_rail.text import grade_text
    from openhail_rail.views import report_outcome

    task = load_pack(pack).task(task_id)
    raw = sys.stdin.buffer.read() if str(plan) == "-" else plan.read_bytes()
    try:
        entries = json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise DataError(f"{plan} is not valid JSON: {error}") from error
    # What `solve --json` prints is taken as it is.
    if isinstance(entries, dict):
        entries = entries.get("plan", entries)
    outcome = check_plan(task.problem, entries)
    grade = grade_outcome(task, outcome)
    if as_json:
        return _print_json({**report_outcome(outcome), **grade.model_dump()})
    print(grade_text(grade, outcome))


@app.command()
def solve(task_id: str, pack: PackFolder = None, as_json: AsJson = False) -> None:
    """Solve a task afresh with CP-SAT."""
    from openhail_rail import load_pack, solver

    solution = solver.solve(load_pack(pack).task(task_id).problem)
    if as_json:
        found = {"plan": solution.plan, "cost": solution.cost, "optimal": solution.optimal}
        return _print_json({"task_id": task_id, **found})
    for entry in solution.plan or []:
        print(json.dumps(entry))
    print(f"Cost {solution.cost}, {'proven' if solution.optimal else 'not proven'} optimal")


@app.command("eval")
def evaluate(
    controller: Annotated[str | None, typer.Option(help="nothing, greedy or optimum.")] = None,
    model: Annotated[str | None, typer.Option(help="A model at --base-url instead.")] = None,
    base_url: Annotated[
        str | None,
        typer.Option(envvar="OPENAI_BASE_URL", help="An OpenAI-compatible endpoint, up to /v1."),
    ] = None,
    api_key: Annotated[str | None, typer.Option(envvar="OPENAI_API_KEY", help="Its key.")] = None,
    name: Annotated[str | None, typer.Option(help="The name on the leaderboard.")] = None,
    split: Split = "eval",
    limit: Annotated[int | None, typer.Option(min=1, help="Play only the first tasks.")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder of results.")] = Path(
        "rail-results"
    ),
    pack: PackFolder = None,
    as_json: AsJson = False,
    tools: Annotated[
        bool, typer.Option(help="Without tools, the model answers with a plan as JSON.")
    ] = True,
    max_turns: Annotated[int, typer.Option(min=1, help="The most replies in a task.")] = 12,
    max_tokens: Annotated[int | None, typer.Option(min=1, help="The most in a reply.")] = None,
    temperature: Annotated[
        float | None, typer.Option(min=0, help="By default, the endpoint's own.")
    ] = None,
    rollouts: Annotated[int, typer.Option(min=1, help="How often each task is played.")] = 1,
    parallel: Annotated[int, typer.Option(min=1, max=256, help="Tasks to play at once.")] = 1,
    timeout_s: Annotated[float, typer.Option(help="The longest wait for one reply.")] = 3600,
) -> None:
    """Run a controller or a model over a split, and store each plan, grade and transcript.

    A model needs a context of 32,768 tokens. For Ollama, set OLLAMA_CONTEXT_LENGTH.
    """
    from openhail_rail import load_pack
    from openhail_rail.entrants import built_in_entrant
    from openhail_rail.evaluation import run_and_store

    loaded = load_pack(pack)
    if controller and not model:
        entrant = replace(built_in_entrant(controller, loaded), name=name or controller)
    elif model and base_url and not controller:
        from openhail_rail.chat import chat_entrant

        entrant = chat_entrant(
            base_url,
            model,
            api_key,
            name,
            tools=tools,
            max_turns=max_turns,
            max_tokens=max_tokens,
            temperature=temperature,
            timeout_s=timeout_s,
        )
    else:
        raise OpenhailError("Give either --controller, or --model with --base-url.")
    results, path = run_and_store(entrant, loaded, split, out, limit, _track, rollouts, parallel)
    if as_json:
        about = {"entrant": results.entrant, "split": split, "file": str(path)}
        return _print_json({**about, **results.standing.model_dump()})
    _print_standing(results, path)


def _print_standing(results: "Results", path: Path) -> None:
    standing, interval = results.standing, ""
    if standing.reward_low is not None:
        interval = f" (95% interval {standing.reward_low:.3f} to {standing.reward_high:.3f})"
    rollouts = f", {standing.rollouts} rollouts each" if standing.rollouts > 1 else ""
    print(
        f"{results.entrant} on {standing.tasks} {results.split} tasks{rollouts}: mean reward "
        f"{standing.mean_reward:.3f}{interval}, {standing.legal} legal, "
        f"{standing.at_optimum} at the optimum. Stored in {path}."
    )
    if usage := standing.usage:
        tokens = "The endpoint counted no tokens."
        if usage.input_tokens is not None:
            tokens = f"Tokens: {usage.input_tokens:,} in, {usage.output_tokens or 0:,} out."
        print(
            f"Replies: {usage.replies:,}, of which {usage.truncated_replies:,} truncated. {tokens}"
        )
    if standing.context_overflows:
        from openhail_rail.chat import CONTEXT_ADVICE

        print(
            f"The context overflowed in {standing.context_overflows} of {len(results.attempts)} "
            f"attempts, which score 0. {CONTEXT_ADVICE}"
        )
