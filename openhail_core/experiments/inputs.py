"""What an outcome depends on beside its task: code, libraries and files.

Each input has a name, such as `module mine/policy.py`, and a fingerprint of its content.
"""

import ast
import contextlib
import functools
import hashlib
import importlib.util
import os
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import xxhash

import openhail_core
from openhail_core.experiments.config import Entrant
from openhail_core.scenario.city import bundled_cities
from openhail_core.scenario.city_format import MANIFEST_FILE

Inputs = dict[str, str]

RELEASE = "OpenHail"
LIBRARIES = ("numpy", "numba", "scipy", "gymnasium")
_CORE = Path(openhail_core.__file__).parent
_ABSENT = "absent"


class Present:
    """The inputs as they are now, on the machine that keeps the results."""

    def __init__(self) -> None:
        self.fingerprint = functools.cache(self._fingerprint)

    def complete(self, city: str | None, seen: Inputs, import_paths: tuple[str, ...]) -> Inputs:
        """Add what every episode depends on to what a worker saw its controller use."""
        names = [RELEASE, *(f"library {name}" for name in LIBRARIES)]
        names += [f"city {city}"] if city and city not in bundled_cities() else []
        names += [name for name in seen if name.startswith("library ")]
        return seen | {name: self.fingerprint(name, import_paths) for name in names}

    def changes(self, inputs: Inputs | None, import_paths: tuple[str, ...]) -> list[str]:
        """Return the names of the inputs that differ now. Early releases stored none."""
        stored = inputs or {RELEASE: ""}
        return [name for name, was in stored.items() if self.fingerprint(name, import_paths) != was]

    def _fingerprint(self, name: str, import_paths: tuple[str, ...]) -> str:
        kind, _, rest = name.partition(" ")
        if kind == "library":
            return _version(rest)
        if kind == "city":  # The manifest holds the checksum of every other file.
            return _digest(Path(rest, MANIFEST_FILE))
        if kind == "module":
            paths = (Path(folder, rest) for folder in (*sys.path, *import_paths))
            return next((_digest(path) for path in paths if path.is_file()), _ABSENT)
        return _digest(Path(rest)) if kind == "file" else _release()


class Watcher:
    """Notes what the controllers in this process import and read.

    A fingerprint is taken once, since a process keeps the code that it has loaded.
    """

    def __init__(self) -> None:
        self._read: defaultdict[str, set[str]] = defaultdict(set)
        self._imported: defaultdict[str, set[str]] = defaultdict(set)
        self._written: set[str] = set()
        self._watched: str | None = None
        self._digest = functools.cache(_digest)
        sys.addaudithook(self._hear)

    @contextlib.contextmanager
    def watching(self, entrant: Entrant) -> Iterator[None]:
        before, self._watched = set(sys.modules), entrant.model_dump_json()
        try:
            yield
        finally:
            self._imported[entrant.model_dump_json()] |= sys.modules.keys() - before
            # A file among its options is its own, and no concern of the others.
            self._read[entrant.model_dump_json()] -= set(_texts(entrant.options))
            self._watched = None

    def inputs(self, entrant: Entrant) -> Inputs:
        key, paths = entrant.model_dump_json(), set(_texts(entrant.options))
        watched, self._watched = self._watched, None  # what is opened here is not the controller's
        inputs: Inputs = {}
        if ":" in entrant.name:
            home = entrant.name.partition(":")[0]
            modules, libraries = _reach({home, *self._imported[key]}, home.partition(".")[0])
            inputs = dict.fromkeys(sorted(f"library {name}" for name in libraries), "")
            inputs |= {f"module {_on_path(path)}": self._digest(path) for path in modules.values()}
            # A module that another controller imported first may have read its files then.
            sharers = [other for other, names in self._imported.items() if names & modules.keys()]
            read = self._read[key] | {
                path for other in sharers for path in self._read[other] if not path.endswith(".py")
            }
            paths |= {path for path in read if _is_users(path)} - {*map(str, modules.values())}
        for path in sorted(paths):
            if os.path.isfile(path) and os.path.abspath(path) not in self._written:  # noqa: PTH100, PTH113
                inputs[f"file {path}"] = self._digest(Path(path))
        self._watched = watched
        return inputs

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and self._watched and not isinstance(arguments[0], int):
            path = os.fsdecode(arguments[0])
            if arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(os.path.abspath(path))  # noqa: PTH100
            else:
                self._read[self._watched].add(_source_of(path))


watcher = functools.cache(Watcher)


def _reach(names: set[str], own_package: str) -> tuple[dict[str, Path], set[str]]:
    """Return the user's modules to which `names` lead, and the libraries that they import."""
    modules: dict[str, Path] = {}
    libraries, waiting = set(), sorted(names)
    while waiting:
        name = waiting.pop()
        module, package = sys.modules.get(name), name.partition(".")[0]
        file = getattr(module, "__dict__", {}).get("__file__")
        if name in modules or not file or package.startswith("openhail_"):
            continue
        if package == own_package or not _is_installed(file):
            modules[name] = Path(file)
            imported = _imports(file, getattr(module, "__package__", None))
            libraries |= {each.partition(".")[0] for each in imported}
            waiting += [name.rpartition(".")[0], *imported]
    others = libraries - sys.stdlib_module_names - {name.partition(".")[0] for name in modules}
    return dict(sorted(modules.items())), {n for n in others if not n.startswith("openhail_")}


@functools.cache
def _imports(file: str, package: str | None) -> list[str]:
    names: list[str] = []
    with contextlib.suppress(OSError, SyntaxError, ValueError, ImportError):  # not Python source
        for node in ast.walk(ast.parse(Path(file).read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


def _texts(value: Any) -> Iterable[str]:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return [text for part in parts for text in _texts(part)]
    return [os.path.expanduser(value)] if isinstance(value, str) else []  # noqa: PTH111


def _source_of(path: str) -> str:
    with contextlib.suppress(ValueError):
        return importlib.util.source_from_cache(path)
    return path


@functools.cache
def _on_path(file: Path) -> str:
    """Name a module's file as Python finds it, so that a study can move to another folder."""
    holders = [folder for folder in sys.path if folder and file.is_relative_to(folder)]
    return file.relative_to(max(holders, key=len)).as_posix() if holders else str(file)


@functools.cache
def _is_installed(file: str) -> bool:
    path = Path(file)
    is_library = not {"site-packages", "dist-packages"}.isdisjoint(path.parts)
    return is_library or path.is_relative_to(sysconfig.get_path("stdlib"))


@functools.cache
def _is_users(file: str) -> bool:
    from openhail_core.kernel_cache import cache_root

    path = Path(file).absolute()
    others: list[Path | str] = [_CORE, _data_folder(), cache_root(), "/proc", "/sys", "/dev"]
    is_made = path.suffix in (".pyc", ".nbi", ".nbc") or path.parent.suffix == ".egg-info"
    return not (is_made or _is_installed(str(path)) or any(map(path.is_relative_to, others)))


def _data_folder() -> Path:
    return Path(str(resources.files("openhail_data")))


@functools.cache
def _release() -> str:
    """Between two releases the version's number stays, while the code may change."""
    data = [*_data_folder().glob("*/*.npz"), *_data_folder().glob(f"*/{MANIFEST_FILE}")]
    digests = map(_digest, sorted(_CORE.rglob("*.py")) + sorted(data))
    return xxhash.xxh3_64_hexdigest("".join(digests).encode())


@functools.cache
def _version(package: str) -> str:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return metadata.version(package)
    return " ".join(map(metadata.version, _distributions().get(package, ())))


_distributions = functools.cache(metadata.packages_distributions)


def _digest(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, xxhash.xxh3_64).hexdigest()
    except OSError:
        return _ABSENT
