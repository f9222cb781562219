"""Fits `adp`'s tables to the choices of the days that it plays, by least-squares TD."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from openhail_core.controllers.adp.scores import HOUR_S, STEP_S, Values

_STEPS_AHEAD = 4  # a vehicle's choices whose rewards count, before the tables take over
_MIX = 0.4  # how far the tables move towards each new fit, since the policy changes with them
# In choices' worth of evidence: against bends over time and pressure, and differences between a
# zone's hours, between zones nearby, and from zero.
_TIME_BEND, _PRESSURE_BEND, _BY_HOUR, _BY_PLACE, _SIZE = 50.0, 100.0, 20.0, 20.0, 2.0


class ValueFit:
    """The tables of time, zone and pressure. That of charge is priced into the rewards."""

    def __init__(self, values: Values, near: np.ndarray) -> None:
        self._tables, zones = values[:3], len(values.zone)
        self._left, self._right, self._days = 0.0, 0.0, 0
        links = np.minimum(near[:zones], near[:zones].T)
        links = np.where(links > 0.3, links, 0.0)
        by_place = (np.diag(links.sum(axis=1)) - links) / links.sum(axis=1).mean()
        hours, eye = values.zone.shape[1], sparse.eye_array
        self._prior = sparse.block_diag(
            [
                _roughness(values.time.size, 2) * _TIME_BEND + 1e-3 * eye(values.time.size),
                sparse.kron(eye(zones), _roughness(hours, 1) * _BY_HOUR)
                + sparse.kron(sparse.csr_array(by_place), eye(hours) * _BY_PLACE)
                + _SIZE * eye(values.zone.size),
                _roughness(values.pressure.size, 2) * _PRESSURE_BEND
                + 0.1 * eye(values.pressure.size),
            ]
        )

    def learn(self, choices: np.ndarray) -> None:
        """Take in a day's choices, and move the tables."""
        # The policy changes ever less, so the days of earlier ones are remembered ever longer.
        self._days += 1
        kept = 1 - 1 / (4 + self._days / 3)
        choices = choices[np.argsort(choices["vehicle"], kind="stable")]
        states, rewards, now_s = self._features(choices), choices["reward"], choices["now_s"]
        own, ends = (
            np.arange(len(choices)),
            choices["vehicle"].searchsorted(choices["vehicle"], "right"),
        )
        # Of a move that the next choice cut short, only a part was paid.
        lasted_s = np.where(own + 1 < ends, np.roll(now_s, -1) - now_s, np.inf) + 1e-6
        paid = rewards * np.minimum(lasted_s / np.maximum(choices["paid_s"] - now_s, 1e-6), 1)
        running, later = np.append(0, paid.cumsum()), np.minimum(own + _STEPS_AHEAD, ends)
        goes_on, at = later < ends, np.minimum(later, len(choices) - 1)
        returns = running[later] - running[own] - rewards + goes_on * rewards[at]
        following = sparse.diags_array(goes_on.astype(float)) @ states[at]
        self._left = self._left * kept + states.T @ (states - following)
        self._right = self._right * kept + states.T @ returns
        fitted = spsolve(sparse.csc_array(self._left + self._prior), self._right)
        for table in self._tables:
            table += _MIX * (fitted[: table.size].reshape(table.shape) - table)
            fitted = fitted[table.size :]

    def _features(self, choices: np.ndarray) -> sparse.csr_array:
        """A row for each choice, with the shares in which `place_value` reads the tables."""
        time_s, first = choices["time_s"], 0
        cells, shares = list[np.ndarray](), list[np.ndarray]()
        readings = (
            (0, time_s / STEP_S),
            (choices["zone"], time_s / HOUR_S % 24),
            (0, choices["pressure"]),
        )
        for table, (row, column) in zip(self._tables, readings, strict=True):
            share, left = np.modf(np.clip(column, 0, table.shape[1] - 1.000001))
            cell = first + row * table.shape[1] + left.astype(int)
            cells, shares, first = (
                [*cells, cell, cell + 1],
                [*shares, 1 - share, share],
                first + table.size,
            )
        starts = np.arange(len(choices) + 1) * len(cells)
        entries = np.column_stack(shares).ravel(), np.column_stack(cells).ravel(), starts
        return sparse.csr_array(entries, shape=(len(choices), first))


def _roughness(count: int, order: int) -> sparse.csr_array:
    differences = sparse.eye_array(count, format="csr")
    for _ in range(order):
        differences = differences[1:] - differences[:-1]
    return differences.T @ differences
