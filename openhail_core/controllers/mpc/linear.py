"""Writes down a linear programme in blocks of any shape, and solves it with HiGHS."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse


class LinearProgramme:
    """Maximises the columns' gains. Columns are not negative, and each row has an upper limit."""

    def __init__(self) -> None:
        self._gains: list[np.ndarray] = []
        self._most: list[np.ndarray] = []
        self._limits: list[np.ndarray] = []
        self._entries: list[list[np.ndarray]] = []

    def columns(self, gain: np.ndarray, most: ArrayLike = np.inf) -> np.ndarray:
        """Add a column for each gain, and return their numbers in the same shape."""
        self._most.append(np.broadcast_to(most, gain.shape).ravel())
        return _append(self._gains, gain)

    def rows(self, limit: np.ndarray) -> np.ndarray:
        """Add a row for each limit, and return their numbers in the same shape."""
        return _append(self._limits, limit)

    def put(self, rows: ArrayLike, columns: ArrayLike, values: ArrayLike) -> None:
        """Add to the matrix. The arguments broadcast."""
        self._entries.append([part.ravel() for part in np.broadcast_arrays(rows, columns, values)])

    def solve(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the columns' amounts, and what one more unit of each row's limit would gain."""
        gains, most, limits = (
            _rounded(np.concatenate(each)) for each in (self._gains, self._most, self._limits)
        )
        rows, columns, values = map(np.concatenate, zip(*self._entries, strict=True))
        used = np.abs(values) > 1e-6
        entries = _rounded(values[used]), (rows[used], columns[used])
        solution = optimize.linprog(
            -gains,
            A_ub=sparse.csc_array(entries, shape=(len(limits), len(gains))),
            b_ub=limits,
            bounds=np.column_stack([np.zeros(len(most)), most]),
            options={"presolve": False},
        )
        if not solution.success:
            raise RuntimeError(f"The linear programme has no solution: {solution.message}")
        return solution.x, -solution.ineqlin.marginals


def _rounded(values: np.ndarray) -> np.ndarray:
    """The last bits differ between processors, and they would decide between equal plans."""
    return values.astype(np.float32).astype(float)


def _append(blocks: list[np.ndarray], block: np.ndarray) -> np.ndarray:
    first = sum(map(len, blocks))
    blocks.append(block.ravel())
    return first + np.arange(block.size).reshape(block.shape)
