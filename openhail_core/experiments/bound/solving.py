"""Looks for prices that prove a low bound. How well it does so affects only the tightness."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from openhail_core.experiments.bound.network import build_network
from openhail_core.experiments.bound.options import check_covered
from openhail_core.experiments.bound.pdhg import Columns, improve
from openhail_core.experiments.bound.relaxation import LINK, Relaxation, profits
from openhail_core.scenario.loading import ScenarioSource, load_scenario
from openhail_core.schema.seeding import check_seed


class _Pass(NamedTuple):
    """Each round's heat, from about 1 down, sets how large and how blurred its steps are."""

    heats: np.ndarray
    first_searches: int  # for links, in the first round
    later_searches: int


_COARSE = _Pass(np.geomspace(1.0, 0.04, 44), first_searches=20, later_searches=2)
_FINE = _Pass(np.geomspace(0.7, 0.08, 28), first_searches=8, later_searches=1)
_ITERATIONS, _ROUNDS_PER_CERTIFICATE = 100, 4
_MOST_SLOTS, _MOST_HEADS = 4, 24_000
# Slots cost ten times the work. They pay where vehicles' time is short, or where work is cheap.
_BUSY_SHARE, _FEW_REQUESTS = 0.25, 500


def upper_bound(scenario: ScenarioSource, seed: int) -> float:
    """Return a reward that no controller can pass on this seed's episode, even knowing the future.

    The effort is fixed by the episode, not by the clock, so the result is repeatable. Raises
    ScenarioError for an option that the bound does not cover, such as pooling.
    """
    scenario, seed = load_scenario(scenario), check_seed(seed)
    check_covered(scenario)
    coarse = Relaxation(build_network(scenario, seed, slots=1))
    bound, prices = _minimise(coarse, np.zeros(len(coarse.row_limit)), _COARSE)
    ride_km, edges_km = coarse.network.ride_km, coarse.network.periods.edges_km
    is_busy = ride_km.sum() > _BUSY_SHARE * scenario.fleet.vehicles * np.ptp(edges_km)
    slots = min(_MOST_HEADS // max(len(ride_km), 1), _MOST_SLOTS)
    if slots > 1 and (is_busy or len(ride_km) <= _FEW_REQUESTS):
        fine = Relaxation(build_network(scenario, seed, slots))
        bound = min(bound, _minimise(fine, _split(coarse, prices, slots), _FINE)[0])
    return bound


def _split(coarse: Relaxation, prices: np.ndarray, slots: int) -> np.ndarray:
    """Give each slot the prices of its request."""
    rides = 2 * len(coarse.enter)
    return np.concatenate([prices[:rides].repeat(slots), prices[rides:]])


def _minimise(relaxation: Relaxation, prices: np.ndarray, plan: _Pass) -> tuple[float, np.ndarray]:
    """Return the lowest bound found, and its prices.

    Each round adds promising links, improves the solution on them, and drops the hopeless ones.
    """
    network, random = relaxation.network, np.random.default_rng(0)
    rides, flows = relaxation.rides, relaxation.energy_flows
    fare = _typical(network.net_fare + network.lost_cost)
    ride_km = _typical(network.ride_km)
    price_scale = np.full(len(prices), fare)
    price_scale[relaxation.energy] /= _typical(network.ride_km * network.kwh_per_km)
    price_scale[relaxation.plug] = 0.1 * price_scale[relaxation.energy]

    best = relaxation.certify(prices), prices
    fixed = len(rides.gain) + len(flows.gain)
    links, amounts = np.zeros(0, LINK), np.zeros(fixed)
    for number, heat in enumerate(plan.heats):
        per_km = network.cost_per_km + network.kwh_per_km * prices[relaxation.energy].mean()
        per_km = max(per_km, 0.01 * fare / ride_km)
        near_miss = 0.2 * per_km * ride_km
        found = [
            _propose(relaxation, prices, heat * near_miss / 3, heat * per_km / 2, random)
            for _ in range(plan.later_searches if number else plan.first_searches)
        ]
        new = np.concatenate(found)
        if number:
            new = new[profits(relaxation.link_columns(new), prices) > -near_miss]
        links, amounts = np.concatenate([links, new]), np.append(amounts, np.zeros(len(new)))
        links, amounts = _select(links, amounts, _distinct(links))

        drives = relaxation.link_columns(links)
        amount_scale = amounts + 0.03
        amount_scale[len(rides.gain) : fixed] = flows.limit
        amounts, prices = improve(
            _join(rides, flows, drives),
            relaxation.row_limit,
            amounts,
            prices,
            amount_scale,
            price_scale * heat,
            _ITERATIONS,
        )
        useful = (amounts[fixed:] > 0) | (profits(drives, prices) > -near_miss)
        links, amounts = _select(links, amounts, useful)
        if (number + 1) % _ROUNDS_PER_CERTIFICATE == 0:
            bound = relaxation.certify(prices)
            best = (bound, prices) if bound < best[0] else best
    return best


def _propose(
    relaxation: Relaxation,
    prices: np.ndarray,
    blur: float,
    most_haste: float,
    random: np.random.Generator,
) -> np.ndarray:
    """Search at blurred prices, so that each search finds other links among the nearly best."""
    blurred = prices.copy()
    blurred[relaxation.enter] += random.gumbel(0.0, blur, len(relaxation.enter))
    blurred[relaxation.leave] -= random.gumbel(0.0, blur, len(relaxation.leave))
    return relaxation.propose_links(blurred, most_haste * 10 ** random.uniform(-3, 0))


def _typical(values: np.ndarray) -> float:
    return float(values[values > 0].mean()) if (values > 0).any() else 1.0


def _distinct(links: np.ndarray) -> np.ndarray:
    """Return where each link first occurs."""
    parts = (links["tail"], links["head"] + 1, links["period"], links["charges"])
    keys = np.ravel_multi_index(parts, [int(part.max(initial=0)) + 1 for part in parts])
    return np.unique(keys, return_index=True)[1]


def _select(
    links: np.ndarray, amounts: np.ndarray, chosen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Keep some links. Their amounts follow those of the other columns."""
    others, own = np.split(amounts, [len(amounts) - len(links)])
    return links[chosen], np.concatenate([others, own[chosen]])


def _join(*parts: Columns) -> Columns:
    matrices, gains, limits = zip(*parts, strict=True)
    return Columns(sparse.hstack(matrices, "csc"), np.concatenate(gains), np.concatenate(limits))
