"""Gymnasium's conventions for batches of seeds, actions and infos."""

import numbers
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from openhail_core.errors import MalformedActionError, ScenarioError
from openhail_core.scenario.settings import Scenario
from openhail_core.schema.actions import check_ranges, is_in_range, parse_action, split_action
from openhail_core.schema.seeding import check_seed

_PARTS = ("serve", "reposition", "epoch", "routes")
_PLAIN_KINDS = ("i", "i", "f"), ("i", "i", "i")


def parse_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    for known in AutoresetMode:
        if (
            mode == known
            or str(mode).lower().replace("_", "").replace("-", "") == known.value.lower()
        ):
            return known
    raise ScenarioError(
        f"autoreset_mode is {mode!r}. Choose from: {[known.value for known in AutoresetMode]}."
    )


def check_count(name: str, count: Any) -> int:
    if not isinstance(count, numbers.Integral) or int(count) < 1:
        raise ScenarioError(f"{name} is {count!r}, but it should be a whole number, 1 or more.")
    return int(count)


def member_seeds(seed: Any, members: int) -> list[int | None]:
    """One seed counts up through the members; a sequence gives each its own."""
    if not isinstance(seed, Sequence | np.ndarray):
        return [None if seed is None else check_seed(seed) + index for index in range(members)]
    if len(seed) != members:
        raise ScenarioError(f"seed has {len(seed)} entries, but there are {members} envs.")
    return [None if one is None else check_seed(one) for one in seed]


def members_to_reset(options: Mapping[str, Any] | None, members: int) -> np.ndarray:
    mask = np.asarray((options or {}).get("reset_mask", np.ones(members, bool)))
    if mask.shape != (members,) or mask.dtype != bool or not mask.any():
        raise ScenarioError(
            f"reset_mask is {reprlib.repr(mask.tolist())}, but it should be {members} flags, "
            "at least one of them true."
        )
    return mask


class Actions(NamedTuple):
    """A batch's actions, checked. Each array has a row for every member."""

    serve: np.ndarray
    reposition: np.ndarray
    epoch: np.ndarray
    whole: dict[int, Any]  # by member, as mappings, the actions that have more parts than these

    def of(self, member: int) -> Any:
        plain = self.serve[member], self.reposition[member], self.epoch[member]
        return self.whole.get(member, plain)


def parse_batch(actions: Any, members: int, scenario: Scenario) -> Actions:
    if found := _of_arrays(actions, members, scenario):
        return found
    each = split_batch(actions, members, scenario)
    plain = [tuple(own.values() if isinstance(own, dict) else own) for own in each]
    serve, reposition, epoch = (np.array([own[part] for own in plain]) for part in range(3))
    whole = {member: own for member, own in enumerate(each) if isinstance(own, dict)}
    return Actions(serve, reposition, epoch, whole)


def _of_arrays(actions: Any, members: int, scenario: Scenario) -> Actions | None:
    """Check all members' actions at once. `split_batch` takes other forms, and words errors."""
    (slots, vehicles, _), factors = scenario.sizes, None
    if isinstance(actions, Mapping) and actions.keys() <= {*_PARTS[:3], "fare_factors"}:
        nothing = np.full((members, slots), vehicles), np.zeros((members, vehicles), np.int64)
        factors = actions.get("fare_factors")
        actions = [*map(actions.get, _PARTS, (*nothing, np.full(members, -1.0)))]
    if not (arrays := _plain_arrays(actions, members, *scenario.sizes)):
        return None
    if factors is None:
        return Actions(arrays[0], arrays[1], arrays[2], {})
    span, shape = scenario.decisions.fare_factors, (members, scenario.layout.market_zones)
    is_array = type(factors) is np.ndarray and factors.shape == shape and factors.dtype.kind == "f"
    factors = factors.astype(float) if is_array else None
    if not span or factors is None or not span.low <= factors.min() <= factors.max() <= span.high:
        return None
    names, rows = (*_PARTS[:3], "fare_factors"), zip(*arrays, factors, strict=True)
    whole = {member: dict(zip(names, row, strict=True)) for member, row in enumerate(rows)}
    return Actions(arrays[0], arrays[1], arrays[2], whole)


def _plain_arrays(
    actions: Any, members: int, slots: int, vehicles: int, locations: int
) -> tuple[np.ndarray, ...]:
    """Three well-formed arrays, or none."""
    if not isinstance(actions, tuple | list) or [*map(type, actions)] != [np.ndarray] * 3:
        return ()
    serve, reposition, epoch = actions
    shapes = serve.shape, reposition.shape, epoch.shape
    kinds = serve.dtype.kind, reposition.dtype.kind, epoch.dtype.kind
    if shapes != ((members, slots), (members, vehicles), (members,)) or kinds not in _PLAIN_KINDS:
        return ()
    serve, reposition = (
        np.require(part, np.int64, ["C", "A", "W"]) for part in (serve, reposition)
    )
    if not (is_in_range(serve, vehicles) and is_in_range(reposition, 2 * locations)):
        return ()
    return () if np.count_nonzero(np.isnan(epoch)) else (serve, reposition, epoch.astype(float))


def split_batch(actions: Any, members: int, scenario: Scenario) -> list[Any]:
    """Return each member's action, having checked that all are well formed.

    It is a tuple of three or, if it has more parts, a dict that begins with those three.
    """
    each: list[Any] = []
    for action in _by_member(actions, members, scenario.pools):
        plain, extras = split_action(action, scenario)
        parsed, sizes = parse_action(plain, *scenario.sizes), scenario.sizes[1:]
        if not (is_in_range(parsed[0], sizes[0]) and is_in_range(parsed[1], 2 * sizes[1])):
            check_ranges(parsed[0], parsed[1], *sizes)
        if extras:
            more = {k: v for k, v in extras._asdict().items() if v is not None and len(v)}
            each.append(dict(zip(_PARTS, parsed, strict=False)) | more)
        else:
            each.append(parsed)
    return each


def _by_member(actions: Any, members: int, pools: bool) -> Sequence[Any]:
    if isinstance(actions, tuple | list):
        if len(actions) == members and all(isinstance(own, Mapping) for own in actions):
            return actions
        if len(actions) == 3 or (len(actions) == 4 and pools):
            actions = dict(zip(_PARTS, actions, strict=False))
            if any(actions[name] is None for name in _PARTS[:3]):
                actions = tuple(actions.values())
    if not isinstance(actions, Mapping):
        raise MalformedActionError(
            f"The action is {reprlib.repr(actions)}, but it should be (serve, reposition, epoch) "
            f"with {members} rows each, a mapping of such parts, or a list of {members} mappings."
        )
    parts = {name: part for name, part in actions.items() if part is not None}
    for name, part in parts.items():
        has_rows = isinstance(part, list | tuple) or np.ndim(part) > 0
        if not has_rows or len(part) != members:
            raise MalformedActionError(
                f"{name} is {reprlib.repr(part)}, but it should have {members} rows: one for each "
                "env."
            )
    return [{name: part[member] for name, part in parts.items()} for member in range(members)]


def stack_infos(infos: Sequence[Mapping[str, Any] | None]) -> dict[str, Any]:
    """Make an array of each key, with flags under "_key" for the members that have an info."""
    present = np.array([info is not None for info in infos])
    given = [info for info in infos if info is not None]
    stacked: dict[str, Any] = {}
    for key, example in given[0].items():
        if isinstance(example, dict):
            stacked[key] = stack_infos([info and info[key] for info in infos])
        else:
            values = np.array([info[key] for info in given])
            stacked[key] = np.zeros((len(infos), *values.shape[1:]), values.dtype)
            stacked[key][present] = values
        stacked[f"_{key}"] = present.copy()
    return stacked


def only_of(info: Mapping[str, Any], present: np.ndarray) -> dict[str, Any]:
    """Copy a batch's arrays as `stack_infos` would give them if only some members had an info."""
    is_whole, kept = np.count_nonzero(present) == len(present), dict[str, Any]()
    for key, values in info.items():
        if isinstance(values, dict):
            kept[key] = only_of(values, present)
        elif key[0] != "_":
            kept[key] = values.copy()
            if not is_whole:
                kept[key][~present] = np.zeros((), values.dtype)
        if key[0] != "_":
            kept[f"_{key}"] = present.copy()
    return kept


def with_restarts(
    info: dict[str, Any], first_info: Mapping[str, Any], finals: np.ndarray, ended: np.ndarray
) -> dict[str, Any]:
    """Return a step's info after same-step autoreset. `finals` are the last observations."""
    final = {"final_obs": finals, "final_info": only_of(info, ended)}
    _overlay(info, first_info, ended)
    return info | final | {"_final_obs": ended, "_final_info": ended.copy()}


def _overlay(info: Mapping[str, Any], other: Mapping[str, Any], rows: np.ndarray) -> None:
    for key, values in other.items():
        if isinstance(values, dict):
            _overlay(info[key], values, rows)
        else:
            info[key][rows] = values[rows]
