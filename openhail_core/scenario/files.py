"""Reads a scenario file, YAML or JSON, into plain keys, however it was typed or saved."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

import yaml

from openhail_core.errors import ScenarioError
from openhail_core.scenario.dates import DateOrder, parse_date

# JSON is read far faster, so long lists of requests belong there.
MOST_YAML_BYTES = 8 * 2**20
MOST_JSON_BYTES = 256 * 2**20
MOST_VALUES = 5_000_000

_TAG = "tag:yaml.org,2002:"
_WITH_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")
_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_LARGE_COUNTS = ("vehicles", "requests_per_day")
_NO_BREAK_REMEDY = "Replace the non-breaking spaces, which come with text copied from web pages."
_REMEDIES = {
    "'\\t'": "Indent with spaces, not tabs.",
    "mapping values are not allowed": (
        "Check the indentation, and start any title or remark above it with #."
    ),
    "found another document": "Keep one scenario in a file.",
    "'`'": "Remove the ``` lines.",
    "unknown escape": "Put a Windows path in single quotes.",
}


class _FaultError(Exception):
    """Something wrong with the content, worded to follow the file's name."""


def read_scenario_file(path: Path) -> dict[str, Any]:
    is_json = path.suffix.lower() == ".json"
    try:
        most_bytes = MOST_JSON_BYTES if is_json else MOST_YAML_BYTES
        if path.stat().st_size > most_bytes:
            raise _FaultError(
                f"it is over {most_bytes >> 20} MiB. Keep long lists in a JSON file, or import "
                "the trips as a city."
            )
        content = path.read_bytes()
        if not content.strip():
            raise _FaultError("it is empty.")
        keys = json.loads(content, object_pairs_hook=_section) if is_json else _load_yaml(content)
    except (OSError, ValueError, RecursionError, yaml.YAMLError, _FaultError) as error:
        raise ScenarioError(f"{path} cannot be read: {_explain(error)}") from None
    if not isinstance(keys, dict):
        raise ScenarioError(
            f"{path} holds no scenario keys. Write each as `key: value`, with a space after the "
            "colon, as in extends: manhattan-100"
        )
    return keys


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


def _section(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    section = {}
    for written, value in pairs:
        key = str(written).strip().lower()
        if key in section:
            raise _FaultError(f"{key[:80]} is given twice. Merge the two, or remove one.")
        if key == "zones" and isinstance(value, list):
            value = [
                int(zone) if isinstance(zone, float) and zone.is_integer() else zone
                for zone in value
            ]
        section[key] = _value(key, value) if isinstance(value, str) else value
    return section


def _value(key: str, text: str) -> Any:
    if key == "replay_day":
        readings = {parse_date(text.upper(), order) for order in DateOrder} - {None}
        if len(readings) > 1:
            raise _FaultError(
                f"replay_day is {text}, which is ambiguous. "
                f"Write {' or '.join(sorted(map(str, readings)))}."
            )
        return str(readings.pop()) if readings else text
    if key in ("city", "extends", "description", "name", "zones"):
        return text
    if _GROUPED.fullmatch(text) and ("," in text or key in _LARGE_COUNTS):
        raise _FaultError(
            f"{key} is {text}, which is ambiguous. Write {re.sub('[.,]', '', text)} or "
            f"{float(text.replace(',', '.')):g}."
        )
    return float(text.replace(",", ".")) if _WITH_COMMA.fullmatch(text) else text


class _Loader(yaml.SafeLoader):
    """YAML without version 1.1's surprises: there 010 is 8, 7:30 is 450 and 1e3 is text."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [pair for pair in pairs if pair[0].endswith(("bool", "null", "merge"))]
        for first, pairs in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if getattr(event, "tag", None) not in (None, f"{_TAG}str"):
            raise _FaultError(
                f"line {event.start_mark.line + 1} has the tag {event.tag[:80]}. Remove it: a "
                "scenario holds plain values, as yaml.safe_dump writes them."
            )
        return super().compose_node(parent, index)

    def construct_section(self, node: yaml.MappingNode) -> dict[str, Any]:
        bases = [pair for pair in node.value if pair[0].tag == f"{_TAG}merge"]
        pairs: list[tuple[str, Any]] = []
        previous = None
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _FaultError(f"line {key.start_mark.line + 1} has a list or a group as a key.")
            if key.value[:1].isspace() and not key.style:
                raise _FaultError(f"line {key.start_mark.line + 1}: {_NO_BREAK_REMEDY}")
            if _is_split_number(previous, key, value):
                pairs[-1] = (pairs[-1][0], f"{pairs[-1][1]},{key.value}")
            elif key.value.lower() in _LARGE_COUNTS and _GROUPED.fullmatch(str(value.value)[:20]):
                pairs.append((key.value, value.value))
            elif key.tag != f"{_TAG}merge":
                pairs.append((key.value, self.construct_object(value, deep=True)))
            previous = value
        merged = yaml.MappingNode(node.tag, bases)
        return _section(self.construct_mapping(merged, deep=True).items()) | _section(pairs)


def _is_split_number(previous: yaml.Node | None, key: yaml.Node, value: yaml.Node) -> bool:
    """Inside braces, YAML reads `speed_kmh: 12,96` as 12 and an empty key named 96."""
    return (
        previous is not None
        and previous.tag == key.tag == f"{_TAG}int"
        and previous.end_mark.index + 1 == key.start_mark.index
        and value.value == ""
    )


_DIGITS = "[0-9][0-9_]*"
_Loader.add_implicit_resolver(f"{_TAG}int", re.compile(rf"[-+]?{_DIGITS}$"), None)
_Loader.add_implicit_resolver(
    f"{_TAG}float",
    re.compile(rf"[-+]?({_DIGITS}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?$|\.inf$"),
    None,
)
_Loader.add_constructor(f"{_TAG}int", lambda _, node: int(node.value))
_Loader.add_constructor(f"{_TAG}map", _Loader.construct_section)


def _load_yaml(content: bytes) -> Any:
    loader = _Loader(content)
    root = loader.get_single_node()
    if root is None:
        return None
    if _count_values(root, {}) > MOST_VALUES:
        raise _FaultError(f"its aliases expand to over {MOST_VALUES:,} values. Use fewer.")
    return loader.construct_document(root)


def _count_values(node: yaml.Node, counted: dict[yaml.Node, int]) -> int:
    if isinstance(node, yaml.ScalarNode):
        return 1
    if node not in counted:
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [part for pair in node.value for part in pair] if is_mapping else node.value
        counted[node] = 1 + sum(_count_values(child, counted) for child in children)
    return counted[node]
