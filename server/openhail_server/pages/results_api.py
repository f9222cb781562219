"""The experiments, designs, benchmark results and recordings in the server's results folder."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from fastapi import APIRouter, FastAPI, Response
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, HTMLResponse

from openhail_core.benchmark.results import baselines_path, is_result, read_result
from openhail_core.benchmark.suite import TASKS
from openhail_core.design.results import DESIGN_FILE, read_design
from openhail_core.errors import DataError
from openhail_core.experiments.results import RESULTS_FILE, Results, read_results
from openhail_core.recording.format import stored_version
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_core.scenario.keys import DEFAULT_CITY
from openhail_core.scenario.loading import load_scenario
from openhail_core.schema.key_figures import is_share
from openhail_server.fleet.admission import offered_cities
from openhail_server.http.encoding import JSON
from openhail_server.http.openapi import errors
from openhail_server.service import Service, ServiceDependency

router = APIRouter(prefix="/api", tags=["Pages"], responses=errors(404, 422))

# A recording is gzipped JSON, so HTTP's own decoding unpacks it.
RECORDING_HEADERS = {"Content-Encoding": "gzip"}
# A report has its own styles and pictures, and may run and load nothing.
_REPORT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
    )
}
_MOST_DEPTH = 3
_MOST_FILES = 20_000

Stored = TypeVar("Stored")


def install(app: FastAPI, service: Service) -> None:
    app.include_router(router)


def _walk(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        is_deepest = len(Path(folder).relative_to(root).parts) == _MOST_DEPTH
        subfolders[:] = [] if is_deepest else sorted(s for s in subfolders if s[0] != ".")
        yield from (Path(folder, name) for name in sorted(names) if name[0] != ".")


def _files(root: Path | None) -> dict[str, Path]:
    """By name within the folder. A request only picks from these, and so cannot leave it."""
    if root is None:
        return {}
    paths = itertools.islice(_walk(root), _MOST_FILES)
    return {path.relative_to(root).as_posix(): path for path in paths if path.is_file()}


def _folders(root: Path | None, marker: str) -> dict[str, Path]:
    """Those that hold a file of this name."""
    return {
        Path(name).parent.as_posix(): path.parent
        for name, path in _files(root).items()
        if path.name == marker
    }


def _listing(root: Path | None, marker: str) -> dict[str, Any]:
    return {"has_folder": root is not None, "names": list(_folders(root, marker))}


def _read(root: Path | None, marker: str, name: str, reader: Callable[[Path], Stored]) -> Stored:
    folder = _folders(root, marker).get(name)
    if folder is None:
        raise HTTPException(404, f"This server's --results folder has no {marker} in {name!r}.")
    try:
        return reader(folder)
    except DataError as error:
        # Where the folder lies on the server is no business of the reader's.
        raise DataError(str(error).replace(str(folder), name)) from None


def _is_recording(path: Path | None) -> bool:
    return path is not None and os.access(path, os.R_OK) and stored_version(path) is not None


@router.get("/fleet/recordings")
def list_recordings(service: ServiceDependency) -> list[str]:
    """The names of the recordings in the `--results` folder."""
    return [name for name, path in _files(service.settings.results).items() if _is_recording(path)]


@router.get("/fleet/recording")
def get_recording(name: str, service: ServiceDependency) -> Response:
    """A recording from the `--results` folder."""
    files = _files(service.settings.results)
    if not _is_recording(files.get(name)):
        raise HTTPException(404, f"This server's --results folder has no recording {name!r}.")
    return FileResponse(files[name], headers=RECORDING_HEADERS, media_type=JSON)


@router.get("/experiments")
def list_experiments(service: ServiceDependency) -> dict[str, Any]:
    """The folders in the `--results` folder that `openhail experiment` wrote."""
    return _listing(service.settings.results, RESULTS_FILE)


@router.get("/experiment")
def get_experiment(name: str, service: ServiceDependency) -> dict[str, Any]:
    """An experiment's means and paired differences with their 95% intervals, and its failures."""
    from openhail_core.experiments.statistics import METRICS, summarise

    results = _read(service.settings.results, RESULTS_FILE, name, read_results)
    failure_keys = ("variation", "controller", "seed", "error")
    return results.model_dump(exclude={"rows": True, "variations": {"__all__": {"scenario"}}}) | {
        "episodes": len(results.rows),
        "failures": [{key: row.get(key) for key in failure_keys} for row in results.failures],
        "metrics": METRICS,
        "shares": [metric for metric in METRICS if is_share(metric)],
        "summary": summarise(results),
        "credits": _credits(results, service),
    }


@router.get("/designs")
def list_designs(service: ServiceDependency) -> dict[str, Any]:
    """The folders in the `--results` folder that `openhail design` wrote."""
    return _listing(service.settings.results, DESIGN_FILE)


@router.get("/design")
def get_design(name: str, service: ServiceDependency) -> dict[str, Any]:
    """Whether a design study met its requirements, and its verdict in words."""
    study = _read(service.settings.results, DESIGN_FILE, name, read_design)
    return {"name": study.name, "met": study.met, "verdict": study.verdict}


@router.get("/design/report", response_class=HTMLResponse)
def get_design_report(name: str, service: ServiceDependency) -> Response:
    """A design study's report, drawn anew from its figures."""
    from openhail_core.design.report import render

    study = _read(service.settings.results, DESIGN_FILE, name, read_design)
    return HTMLResponse(render(study), headers=_REPORT_HEADERS)


@router.get("/benchmark")
def get_benchmark(service: ServiceDependency) -> dict[str, Any]:
    """The shipped baselines, and beside them the benchmark results in the `--results` folder."""
    from openhail_core.benchmark.comparison import compare

    baselines, results, left_out = read_result(baselines_path()), {}, []
    for name, path in _files(service.settings.results).items():
        if not is_result(path):
            continue
        try:
            result = read_result(path, "It")
            if result.split != baselines.split:
                raise DataError(f"It was played on {result.split} seeds, not on the test seeds.")
            results[name] = result
        except DataError as error:
            left_out.append({"name": name, "reason": str(error)})
    return {
        "lines": [line.model_dump() for line in compare([*results.values()], baselines, TASKS)],
        "sources": list(results),
        "left_out": left_out,
        "descriptions": {task: load_scenario(task).description for task in TASKS},
        "credits": [load_city(bundled_cities()[DEFAULT_CITY]).credit],
    }


def _credits(results: Results, service: Service) -> list[str]:
    """Those of the experiment's cities that this server has."""
    cities = offered_cities(service.settings) | bundled_cities()
    names = {Path(str(v.scenario.get("city") or DEFAULT_CITY)).name for v in results.variations}
    return [load_city(cities[name]).credit for name in sorted(names & cities.keys())]
