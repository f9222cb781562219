"""The one reader of the YAML and JSON that users type: scenarios, experiments and rail lines."""

import json
import re
from pathlib import Path
from typing import Any, ClassVar

import yaml

from openhail_core.errors import OpenhailError, ScenarioError
from openhail_core.scenario.spelling import (
    Bracketed,
    Dialect,
    Pairs,
    SpellingError,
    Unquoted,
    interpret,
)

# JSON is read far faster, so long lists of requests belong there.
MOST_YAML_BYTES = 8 * 2**20
MOST_JSON_BYTES = 256 * 2**20
MOST_VALUES = 5_000_000

_TAG = "tag:yaml.org,2002:"
_NO_BREAK_REMEDY = "Replace the non-breaking spaces, which come with text copied from web pages."
_REMEDIES = {
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values are not allowed": (
        "Check the indentation, and start any title or remark above it with #."
    ),
    "found another document": "Keep one scenario, experiment or line in a file.",
    "'`'": "Remove the ``` lines.",
    "unknown escape": "Put a Windows path in single quotes.",
}


def read_scenario_file(path: Path) -> dict[str, Any]:
    keys = read_typed_file(path, Dialect(), ScenarioError)
    if not isinstance(keys, dict):
        raise ScenarioError(
            f"{path} holds no scenario keys. Write each as `key: value`, with a space after the "
            "colon, as in extends: manhattan-100"
        )
    return keys


def read_typed_file(path: Path, dialect: Dialect, failure: type[OpenhailError]) -> Any:
    """Return a YAML or JSON file's content, or raise `failure` with the cause."""
    is_json = path.suffix.lower() == ".json"
    try:
        most_bytes = MOST_JSON_BYTES if is_json else MOST_YAML_BYTES
        if path.stat().st_size > most_bytes:
            raise SpellingError(
                f"it is over {most_bytes >> 20} MiB. Keep long lists in a JSON file, or import "
                "the trips as a city."
            )
        content = path.read_bytes()
        if not content.strip():
            raise SpellingError("it is empty.")
        parsed = json.loads(content, object_pairs_hook=Pairs) if is_json else _load_yaml(content)
        return interpret(parsed, dialect)
    except (OSError, ValueError, RecursionError, yaml.YAMLError, SpellingError) as error:
        raise failure(f"{path} cannot be read: {_explain(error)}") from None


def _explain(error: Exception) -> str:
    match error:
        case json.JSONDecodeError():
            line = error.doc.split("\n")[error.lineno - 1]
            near = line[max(error.colno - 40, 0) : error.colno + 40].strip()
            return (
                f"line {error.lineno}, {near!r}: {error.msg}. JSON takes straight double quotes "
                "and decimal points, and no comments or trailing commas."
            )
        case yaml.MarkedYAMLError(problem_mark=yaml.Mark() as mark):
            problem = " ".join(filter(None, (error.context, error.problem)))
            near = (mark.get_snippet() or "").strip(" \n^")
            remedies = [remedy for sign, remedy in _REMEDIES.items() if sign in problem]
            if "\xa0" in (mark.buffer or ""):
                remedies.insert(0, _NO_BREAK_REMEDY)
            return f"line {mark.line + 1}, {near!r}: {problem}. {' '.join(remedies)}".strip()
        case UnicodeError() | yaml.reader.ReaderError():
            return "it is not UTF-8 text, or holds a control character. Save it as UTF-8."
        case RecursionError():
            return "it is nested too deeply, or an alias contains itself."
    return str(error)


class _Loader(yaml.SafeLoader):
    """YAML without version 1.1's surprises: there 010 is 8, 7:30 is 450 and 1e3 is text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [pair for pair in pairs if pair[0].endswith(("bool", "null", "merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if getattr(event, "tag", None) not in (None, f"{_TAG}str"):
            raise SpellingError(
                f"line {event.start_mark.line + 1} has the tag {event.tag[:80]}. Remove it: a "
                "file holds plain values, as yaml.safe_dump writes them."
            )
        return super().compose_node(parent, index)

    def unpack(self, node: yaml.Node) -> Any:
        """Return a node's content, with all that its spelling shows."""
        if isinstance(node, yaml.MappingNode):
            return self._unpack_section(node)
        if isinstance(node, yaml.SequenceNode):
            items = [self.unpack(item) for item in node.value]
            return Bracketed(items, _runs(node.value)) if node.flow_style else items
        is_quoted = isinstance(node, yaml.ScalarNode) and node.style
        return node.value if is_quoted else Unquoted(node.value, self.construct_object(node))

    def _unpack_section(self, node: yaml.MappingNode) -> Pairs:
        pairs: list[tuple[str, Any]] = []
        bases: list[Any] = []
        previous = None
        for key, value in node.value:
            line = f"line {key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                raise SpellingError(f"{line} has a list or a group as a key.")
            if key.value[:1].isspace() and not key.style:
                raise SpellingError(f"{line}: {_NO_BREAK_REMEDY}")
            # Inside braces, YAML reads `speed_kmh: 12,96` as 12 and an empty key named 96.
            if previous and _are_joined(previous, key) and value.value == "":
                text = f"{pairs[-1][1].text},{key.value}"
                pairs[-1], previous = (pairs[-1][0], Unquoted(text, text)), key
            elif key.tag == f"{_TAG}merge":
                merged = value.value if isinstance(value, yaml.SequenceNode) else [value]
                bases, previous = bases + [self.unpack(base) for base in merged], None
                if not all(isinstance(base, Pairs) for base in bases):
                    raise SpellingError(f"{line}: << merges groups of keys, and nothing else.")
            else:
                pairs.append((key.value, self.unpack(value)))
                previous = value
        return Pairs(pairs, bases)


def _are_joined(first: yaml.Node, second: yaml.Node) -> bool:
    """Say whether two numbers have a comma and no space between them."""
    are_numbers = {first.tag, second.tag} <= {f"{_TAG}int", f"{_TAG}float"}
    return are_numbers and first.end_mark.index + 1 == second.start_mark.index


def _runs(items: list[yaml.Node]) -> list[list[str]]:
    runs: list[list[str]] = []
    for place, item in enumerate(items):
        if not (place and _are_joined(items[place - 1], item)):
            runs.append([])
        runs[-1].append(item.value if isinstance(item, yaml.ScalarNode) else "")
    return runs


_DIGITS = "[0-9][0-9_]*"
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(rf"[-+]?{_DIGITS}$"), None)
_Loader.add_implicit_resolver(
    f"{_TAG}float",
    re.compile(rf"[-+]?({_DIGITS}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$|[-+]?\.inf$"),
    None,
)
_Loader.add_constructor(f"{_TAG}int", lambda _, node: int(node.value))


def _load_yaml(content: bytes) -> Any:
    loader = _Loader(content)
    root = loader.get_single_node()
    if root is None:
        return None
    if _count_values(root, {}) > MOST_VALUES:
        raise SpellingError(f"its aliases expand to over {MOST_VALUES:,} values. Use fewer.")
    return loader.unpack(root)


def _count_values(node: yaml.Node, counted: dict[yaml.Node, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in counted:
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [part for pair in node.value for part in pair] if is_mapping else node.value
        counted[node] = 1 + sum(_count_values(child, counted) for child in children)
    return counted[node]
