"""The factors by which a fit changes edges' times, and solving for them."""

import numpy as np
from scipy import sparse
from scipy.optimize import minimize

from openhail_core.scenario.clock import HOUR_S
from openhail_core.scenario.streets import StreetNetwork

HEADINGS = 8
# How far each kind of factor is expected to stray from one, as a standard deviation of its
# logarithm. They were chosen on held-out trips in Manhattan.
CLASS_SPREAD = 0.3
SPREAD_BY_SQUARE_KM = {4.0: 0.07, 2.0: 0.07, 1.0: 0.07, 0.5: 0.05}
HEADING_SPREAD = 0.2
LOCAL_HEADING_KM, LOCAL_HEADING_SPREAD = 2.0, 0.1
EDGE_SPREAD = 0.3
SPREAD_BETWEEN_HOURS = 0.1
TRIP_SPREAD = 0.3
EVALUATIONS_A_ROUND = 50

_HOUR_STEPS = np.eye(24) - np.roll(np.eye(24), 1, axis=1)


class Factors:
    """Each solve starts from the last. `by_edge` gives each edge a factor of its own too."""

    def __init__(self, streets: StreetNetwork, by_edge: bool) -> None:
        self.by_edge = by_edge
        self._own_s = streets.edge_s
        self._own_log_slowness = -np.log(streets.speed_factor_by_hour or np.ones(24))
        self._design = _design(streets, by_edge)
        # The hours', then the design's, each in units of its spread.
        self._weights = np.zeros(24 + self._design.shape[1])
        self._level = 0.0

    def solve(
        self, paths: sparse.csr_array, records: np.ndarray
    ) -> tuple[np.ndarray, tuple[float, ...]]:
        """Return the edges' base seconds and the hours' speed factors, for paths that are fixed."""
        moves = np.diff(paths.indptr) > 0
        paths, records, design = paths[moves], records[moves], self._design
        hour = ((records["start_s"] + records["duration_s"] / 2) // HOUR_S % 24).astype(int)
        log_duration = np.log(records["duration_s"]) - self._own_log_slowness[hour]
        own_trip_s = paths @ self._own_s
        self._level = self._level or np.exp(np.median(log_duration - np.log(own_trip_s)))
        # Scaling each weight by about how well the trips fix it spares most of the solver's steps.
        by_hour = SPREAD_BETWEEN_HOURS**2 * np.bincount(hour, minlength=24)
        by_factor = design.power(2).T @ (self._own_s * (paths.T @ (1 / own_trip_s)))
        scale = 1 / np.sqrt(1 + np.append(by_hour, by_factor) / TRIP_SPREAD**2)

        def loss_and_gradient(scaled: np.ndarray) -> tuple[float, np.ndarray]:
            weights = scaled * scale
            edge_s, log_slowness = self._unpack(weights)
            trip_s = paths @ edge_s
            miss = (np.log(trip_s) + log_slowness[hour] - log_duration) / TRIP_SPREAD
            # Square near zero and straight beyond, so that a meter left running pulls little.
            softened = np.sqrt(1 + miss**2)
            pull = 2 * miss / softened / TRIP_SPREAD
            steps = _HOUR_STEPS @ weights[:24]
            loss = 2 * softened.sum() + ((steps**2).sum() + (weights[24:] ** 2).sum()) / 2
            by_hour = SPREAD_BETWEEN_HOURS * np.bincount(hour, pull, 24) + _HOUR_STEPS.T @ steps
            by_factor = design.T @ (edge_s * (paths.T @ (pull / trip_s))) + weights[24:]
            return loss, scale * np.append(by_hour, by_factor)

        # L-BFGS-B does as well, but its threads of linear algebra crawl on a busy machine.
        options = {"maxfun": EVALUATIONS_A_ROUND}
        start = self._weights / scale
        best = minimize(loss_and_gradient, start, jac=True, method="TNC", options=options)
        self._weights = scale * best.x
        edge_s, log_slowness = self._unpack(self._weights)
        log_slowness += self._own_log_slowness
        # Base seconds are those of the average trip's hour.
        usual = log_slowness[hour].mean()
        return edge_s * np.exp(usual), tuple(np.exp(usual - log_slowness).round(3).tolist())

    def _unpack(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        edge_s = self._level * self._own_s * np.exp(self._design @ weights[24:])
        return edge_s, SPREAD_BETWEEN_HOURS * weights[:24]


def _design(streets: StreetNetwork, by_edge: bool) -> sparse.csr_array:
    """Return (edges, factors): each factor's spread, in the rows of the edges that it slows."""
    position_km = streets.node_km @ (1, 1j)
    start_km, end_km = position_km[streets.edge_from], position_km[streets.edge_to]
    heading = np.round(np.angle(end_km - start_km) / (2 * np.pi) * HEADINGS) % HEADINGS
    edge = np.arange(len(heading))

    def square(side_km: float) -> np.ndarray:
        return np.unique(np.round((start_km + end_km) / 2 / side_km), return_inverse=True)[1]

    groupings = [
        (streets.edge_class, CLASS_SPREAD),
        *((square(side_km), spread) for side_km, spread in SPREAD_BY_SQUARE_KM.items()),
        (heading, HEADING_SPREAD),
        (square(LOCAL_HEADING_KM) * HEADINGS + heading, LOCAL_HEADING_SPREAD),
        *([(edge, EDGE_SPREAD)] if by_edge else []),
    ]
    blocks = [
        sparse.csr_array((np.full(len(edge), spread), (edge, group.astype(int))))
        for group, spread in groupings
    ]
    return sparse.hstack(blocks, format="csr")
