"""Where the pickup search looks for vehicles.

Vehicles standing at a location pile up, and differ only in index and energy: each location keeps
them as bits, to be read lowest first. Every other vehicle is in the list of one grid cell, in order
of when it is free. It is never more than `slack_km` from the point under which it is filed.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import overload

from openhail_core.compiling import inlined
from openhail_core.engine.places import grid_index
from openhail_core.engine.state import WORD_BITS, State
from openhail_core.engine.world import Record
from openhail_core.env.codes import NONE


def lowest_bit(word: int) -> int:
    return (int(word) & -int(word)).bit_length() - 1


@overload(lowest_bit, jit_options={"_nrt": False})  # type: ignore[arg-type]
def _compile_lowest_bit(word):  # type: ignore[no-untyped-def]  # Numba compares the signatures
    return lambda word: trailing_zeros(word)


@inlined
def cell_of(rules: Record, x_km: float, y_km: float) -> tuple[int, int]:
    return (
        grid_index(x_km - rules["west_km"], rules["cells_per_km"], rules["cell_columns"]),
        grid_index(y_km - rules["south_km"], rules["cells_per_km"], rules["cell_rows"]),
    )


@inlined
def head_of(rules: Record, state: State, column: int, row: int) -> int:
    return len(state.fleet) + row * rules["cell_columns"] + column


@inlined
def park(state: State, vehicle: int, location: int) -> None:
    word, bit = _split(vehicle)
    upper_word, upper_bit = _split(word)
    state.parked[location, word] |= 1 << bit
    state.parked_words[location, upper_word] |= 1 << upper_bit
    state.sites[location]["parked"] += 1
    state.marks[vehicle]["parked_at"] = location


@inlined
def place(
    rules: Record,
    state: State,
    vehicle: int,
    x_km: float,
    y_km: float,
    ready_km: float,
    now_km: float,
) -> None:
    """File a vehicle under a point. It is free from the odometer reading `ready_km`."""
    nodes = state.nodes
    column, row = cell_of(rules, x_km, y_km)
    head = before = head_of(rules, state, column, row)
    # Those free already go first, in any order. A new ride mostly ends last, so look from the back.
    if ready_km > now_km:
        before = nodes[head]["previous"]
        while before != head and nodes[before]["ready_km"] > ready_km:
            before = nodes[before]["previous"]
    node = nodes[vehicle]
    node["ready_km"], node["x_km"], node["y_km"] = ready_km, x_km, y_km
    node["previous"], node["next"] = before, nodes[before]["next"]
    nodes[node["next"]]["previous"] = vehicle
    nodes[before]["next"] = vehicle


@inlined
def withdraw(state: State, vehicle: int) -> None:
    location = state.marks[vehicle]["parked_at"]
    if location == NONE:
        node = state.nodes[vehicle]
        state.nodes[node["previous"]]["next"] = node["next"]
        state.nodes[node["next"]]["previous"] = node["previous"]
        return
    word, bit = _split(vehicle)
    upper_word, upper_bit = _split(word)
    state.parked[location, word] ^= 1 << bit
    if not state.parked[location, word]:
        state.parked_words[location, upper_word] ^= 1 << upper_bit
    state.sites[location]["parked"] -= 1
    state.marks[vehicle]["parked_at"] = NONE


@inlined
def next_parked(state: State, location: int, lowest: int) -> int:
    """The first vehicle from `lowest` on that stands at a location, or NONE."""
    word, bit = _split(lowest)
    bits = state.parked[location, word] >> bit
    if bits:
        return lowest + lowest_bit(bits)
    upper_word, upper_bit = _split(word)
    bits = state.parked_words[location, upper_word] >> upper_bit >> 1 << upper_bit << 1
    while not bits:
        upper_word += 1
        if upper_word == state.parked_words.shape[1]:
            return NONE
        bits = state.parked_words[location, upper_word]
    word = upper_word * WORD_BITS + lowest_bit(bits)
    return word * WORD_BITS + lowest_bit(state.parked[location, word])


@inlined
def _split(position: int) -> tuple[int, int]:
    # Unsigned, since dividing a signed number costs a correction.
    word = int(np.int64(np.uint64(position) // np.uint64(WORD_BITS)))
    return word, int(position) - word * WORD_BITS
