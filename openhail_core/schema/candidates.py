"""The records of candidates. docs/guides/methods.md describes every field."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from openhail_core.schema.actions import check_range, parse_codes
from openhail_core.schema.records import record

# Each of the three parts fills whole 8-byte words, so that kernels can copy one as such.
SHARED_PART = record(
    f8="now_s start_s start_kwh end_s end_kwh reward battery_kwh depart_s depart_kwh job_reward",
    i4="vehicle start_zone end_zone activity env kind",
)
_RIDE_PART = record(
    f8="fare wait_s pickup_s pickup_km drop_off_s added_s",
    i4="row request_id origin_zone party holder",
)
_MOVE_PART = record(
    f8="arrive_s arrive_kwh drive_reward", i4="code location bound_there usable_posts", b1="charges"
)
RIDE_CANDIDATE = record(SHARED_PART, _RIDE_PART)
MOVE_CANDIDATE = record(SHARED_PART, _MOVE_PART)
# What `taken` hears: a ride, a move, or a lost request.
TAKEN = record(MOVE_CANDIDATE, _RIDE_PART)
RIDE, MOVE, LOST = range(3)  # its `kind`


class Candidates(np.recarray):
    """A record array. NumPy's own reads every attribute in Python, which outlasts a step."""

    __getattribute__ = np.ndarray.__getattribute__
    __array_finalize__: Any = np.ndarray.__array_finalize__

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in (self.dtype.fields or ()):
            raise AttributeError(
                f"These candidates have no field {name!r}. They have: "
                f"{', '.join(self.dtype.names or ())}."
            )
        return self.view(np.ndarray)[name]

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return self.view(np.ndarray)[key]
        return np.ndarray.__getitem__(self, key)


@functools.lru_cache(maxsize=64)
def _record_type(dtype: np.dtype, num_envs: int | None) -> np.dtype:
    """The size of a batch goes with the dtype, and so outlasts any choice of rows."""
    records = np.dtype((np.record, dtype))
    return records if num_envs is None else np.dtype(records, metadata={"num_envs": num_envs})


def as_candidates(memory: np.ndarray, dtype: np.dtype, num_envs: int | None = None) -> Candidates:
    """See an array of bytes as candidates."""
    count = len(memory) // dtype.itemsize
    return np.ndarray.__new__(Candidates, count, _record_type(dtype, num_envs), memory)


def join_members(members: Sequence[np.ndarray], dtype: np.dtype) -> Candidates:
    """Put the candidates of a vector env's members in one array, and fill in `env`."""
    memory = np.concatenate([np.frombuffer(each, np.uint8) for each in members])
    joined = as_candidates(memory, dtype, len(members))
    joined["env"][:] = np.repeat(np.arange(len(members)), [len(each) for each in members])
    return joined


def num_envs_of(candidates: np.ndarray) -> int | None:
    """The size of the vector env that listed them, or None for a single env."""
    return notes.get("num_envs") if (notes := candidates.dtype.metadata) else None


def wanted_vehicles(serve: Any, chosen: Any, slots: int, vehicles: int) -> np.ndarray:
    """Flag the `chosen` vehicles, or all, less those that `serve` assigns. One flag is spare."""
    wanted = np.full(vehicles + 1, chosen is None)
    if chosen is not None:
        given = np.asarray(chosen)
        if given.dtype == bool and given.shape == (vehicles,):
            wanted[:-1] = given
        elif given.size:
            indices = parse_codes("vehicles", np.atleast_1d(given), given.size, vehicles - 1)
            check_range("vehicles", indices, vehicles - 1)
            wanted[indices] = True
    if serve is not None:
        serve = parse_codes("serve", serve, slots, vehicles)
        check_range("serve", serve, vehicles)
        wanted[serve] = False
    return wanted
