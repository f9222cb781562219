"""Improves a solution of: maximise c·x subject to Ax ≤ b and 0 ≤ x ≤ limit.

The method is the primal-dual hybrid gradient with reflection and Halpern's anchor. Unlike
SciPy's solvers it carries on from the last solution when columns are added. It needs no guarantee:
the bound is certified from whatever prices it returns.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from openhail_core.compiling import entry

_COLUMN = np.dtype([(name, "f8") for name in ("gain", "limit", "step", "anchor", "now")])
_ROW = np.dtype([(name, "f8") for name in ("limit", "step", "anchor", "now", "load")])


class Columns(NamedTuple):
    matrix: sparse.csc_array
    gain: np.ndarray
    limit: np.ndarray


def improve(
    columns: Columns,
    row_limit: np.ndarray,
    amounts: np.ndarray,
    prices: np.ndarray,
    amount_scale: np.ndarray,
    price_scale: np.ndarray,
    iterations: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return better amounts and prices. The scales say how far each is expected to move."""
    matrix = columns.matrix
    size = abs(matrix)
    primal, dual = np.zeros(len(amounts), _COLUMN), np.zeros(len(prices), _ROW)
    primal["gain"], primal["limit"], primal["anchor"] = columns.gain, columns.limit, amounts
    dual["limit"], dual["anchor"] = row_limit, prices
    # Pock and Chambolle's diagonal steps, which converge for any positive scales.
    primal["step"] = amount_scale / np.maximum(size.T @ price_scale, 1e-12)
    dual["step"] = price_scale / np.maximum(size @ amount_scale, 1e-3)
    first, rows = matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32)
    primal["now"], dual["now"] = amounts, prices
    _iterate(first, rows, matrix.data, primal, dual, iterations)
    return primal["anchor"].copy(), dual["anchor"].copy()


@entry
def _iterate(
    first: np.ndarray,
    rows: np.ndarray,
    entries: np.ndarray,
    primal: np.ndarray,
    dual: np.ndarray,
    iterations: int,
) -> None:
    """Iterate from `now`, and leave the result in `anchor`."""
    for iteration in range(iterations):
        pull, is_last = 1.0 / (iteration + 2), iteration == iterations - 1
        for index in range(len(primal)):
            column = primal[index]
            profit = column["gain"]
            for place in range(first[index], first[index + 1]):
                profit -= entries[place] * dual[rows[place]]["now"]
            amount = min(max(column["now"] + column["step"] * profit, 0.0), column["limit"])
            reflected = 2 * amount - column["now"]
            if reflected != 0.0:
                for place in range(first[index], first[index + 1]):
                    dual[rows[place]]["load"] += entries[place] * reflected
            column["now"] = reflected + pull * (column["anchor"] - reflected)
            if is_last:
                column["anchor"] = amount
        for index in range(len(dual)):
            row = dual[index]
            price = max(row["now"] + row["step"] * (row["load"] - row["limit"]), 0.0)
            reflected = 2 * price - row["now"]
            row["now"], row["load"] = reflected + pull * (row["anchor"] - reflected), 0.0
            if is_last:
                row["anchor"] = price
