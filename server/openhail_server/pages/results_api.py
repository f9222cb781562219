"""The experiments, benchmark results and recordings in the folder that the server was given."""

import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Response
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse

from openhail_core.benchmark.results import baselines_path, is_result, read_result
from openhail_core.benchmark.suite import TASKS
from openhail_core.errors import DataError
from openhail_core.experiments.results import RESULTS_FILE, Results, read_results
from openhail_core.recording.format import stored_version
from openhail_core.scenario.city import bundled_cities, load_city
from openhail_core.scenario.keys import DEFAULT_CITY
from openhail_core.scenario.loading import load_scenario
from openhail_server.fleet.admission import offered_cities
from openhail_server.http.encoding import JSON
from openhail_server.http.openapi import errors
from openhail_server.service import Service, ServiceDependency

router = APIRouter(prefix="/api", tags=["Pages"], responses=errors(404, 422))

# A recording is gzipped JSON, so HTTP's own decoding unpacks it.
RECORDING_HEADERS = {"Content-Encoding": "gzip"}
_MOST_DEPTH = 3
_MOST_FILES = 20_000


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


def _experiments(root: Path | None) -> dict[str, Path]:
    return {
        Path(name).parent.as_posix(): path.parent
        for name, path in _files(root).items()
        if path.name == RESULTS_FILE
    }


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
    root = service.settings.results
    return {"has_folder": root is not None, "names": list(_experiments(root))}


@router.get("/experiment")
def get_experiment(name: str, service: ServiceDependency) -> dict[str, Any]:
    """An experiment's means and paired differences with their 95% intervals, and its failures."""
    from openhail_core.experiments.statistics import METRICS, summarise

    folder = _experiments(service.settings.results).get(name)
    if folder is None:
        raise HTTPException(404, f"This server's --results folder has no experiment {name!r}.")
    try:
        results = read_results(folder)
    except DataError as error:
        # Where the folder lies on the server is no business of the reader's.
        raise DataError(str(error).replace(str(folder), name)) from None
    failure_keys = ("variation", "controller", "seed", "error")
    return results.model_dump(exclude={"rows": True, "variations": {"__all__": {"scenario"}}}) | {
        "episodes": len(results.rows),
        "failures": [{key: row.get(key) for key in failure_keys} for row in results.failures],
        "metrics": METRICS,
        "summary": summarise(results),
        "credits": _credits(results, service),
    }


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
