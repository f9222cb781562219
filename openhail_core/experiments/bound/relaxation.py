"""The linear programme that every episode satisfies, and the bound that any prices give for it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from openhail_core.experiments.bound.network import Network
from openhail_core.experiments.bound.pdhg import Columns
from openhail_core.experiments.bound.search import VALUE, EndTree, Terms

# An empty drive, whose energy is booked in `period`. A head of −1 ends the vehicle's day at a post.
LINK = np.dtype([("tail", "i8"), ("head", "i8"), ("period", "i8"), ("charges", "?"), ("km", "f8")])
# A margin, relative to the terms of the bound, for their rounding errors.
_ROUNDING = 1e-10


class _Market(NamedTuple):
    """Prices as the search takes them."""

    heads: np.ndarray  # VALUE rows
    tails: np.ndarray  # VALUE rows, without the price of leaving
    terms: Terms
    cheapest: np.ndarray  # (P, P): the period between two in which energy is worth least


class Relaxation:
    """The rows, by the name of their indices:

    enter   a ride in a slot needs a link to it
    leave   a link needs a ride or a vehicle at its tail
    once    a request is served at most once
    energy  a period uses and passes on no more than it inherits and charges
    plug    a period charges no more than the vehicles standing at posts can take
    """

    def __init__(self, network: Network) -> None:
        self.network = network
        heads, periods = len(network.heads), len(network.periods.supply_kwh)
        sizes = [heads, len(network.tails), len(network.net_fare), periods, periods]
        self.row_limit = np.zeros(sum(sizes))
        self.enter, self.leave, self.once, self.energy, self.plug = np.split(
            np.arange(sum(sizes)), np.cumsum(sizes[:-1])
        )
        self.row_limit[self.leave[heads:]] = self.row_limit[self.once] = 1.0
        self.row_limit[self.energy[0]] = network.start_kwh
        self.rides, self.energy_flows = self._ride_columns(), self._energy_columns()
        self._head_tree, self._tail_tree = (
            EndTree(network.heads, True),
            EndTree(network.tails, False),
        )

    def certify(self, prices: np.ndarray) -> float:
        """Return the bound that these prices, of which none is negative, prove.

        Only the prices of enter, energy and plug count. Those of leave and once are set to the
        lowest at which no link and no ride makes a profit, and then weak duality holds.
        """
        network, market = self.network, self._market(prices)
        proof = prices.copy()
        proof[self.leave] = self._head_tree.best_links(
            market.heads, network.tails, market.tails, self._last_links(market), market.terms
        )["value"]
        proof[self.once] = 0.0
        np.maximum.at(proof, self.once[self._request_of_ride], profits(self.rides, proof))
        from_energy = self.energy_flows.limit * profits(self.energy_flows, proof).clip(0)
        bound = (self.row_limit * proof).sum() + from_energy.sum() + network.constant
        return float(bound + _ROUNDING * (1.0 + abs(bound) + abs(network.constant) + proof.sum()))

    def propose_links(self, prices: np.ndarray, haste: float) -> np.ndarray:
        """Return each end's most profitable link, were there a toll of `haste` a km on its time.

        Without the toll, most ends would choose the same few partners.
        """
        network, market = self.network, self._market(prices)
        heads, tails = market.heads, market.tails
        stopping = np.flatnonzero(self._last_links(market) > prices[self.leave].clip(0))
        heads["worth"] -= haste * network.heads["clock_km"]
        tails["worth"] -= haste * network.tails["clock_km"] + prices[self.leave]
        onward = self._head_tree.best_links(heads, network.tails, tails, -np.inf, market.terms)
        inward = self._tail_tree.best_links(tails, network.heads, heads, -np.inf, market.terms)

        from_tails, to_heads = (np.flatnonzero(side["partner"] >= 0) for side in (onward, inward))
        found = np.concatenate([onward[from_tails], inward[to_heads]])
        links = np.zeros(len(found) + len(stopping), LINK)
        links["tail"] = np.r_[from_tails, inward["partner"][to_heads], stopping]
        links["head"] = np.r_[onward["partner"][from_tails], to_heads, np.full(len(stopping), -1)]
        links["km"] = np.r_[found["km"], network.tails["post_km"][stopping]]
        links["charges"] = np.r_[found["charges"], np.ones(len(stopping), bool)]
        head_period = np.append(network.heads["period"], len(self.energy) - 1)[links["head"]]
        links["period"] = market.cheapest[network.tails["period"][links["tail"]], head_period]
        return links

    def link_columns(self, links: np.ndarray) -> Columns:
        network, periods = self.network, self.network.periods
        index, entering = np.arange(len(links)), np.flatnonzero(links["head"] >= 0)
        charging = np.flatnonzero(links["charges"])
        arrives_km = -_at_post_km(network.tails)[links["tail"][charging]]
        leaves_km = np.append(_at_post_km(network.heads), np.inf)[links["head"][charging]]
        stay, period = _spread(periods.at(arrives_km), periods.at(leaves_km))
        edges_km = periods.edges_km[period], periods.edges_km[period + 1]
        stay_km = leaves_km[stay].clip(*edges_km) - arrives_km[stay].clip(*edges_km)
        matrix = self._matrix(
            len(links),
            (self.leave[links["tail"]], index, 1.0),
            (self.enter[links["head"][entering]], entering, -1.0),
            (self.energy[links["period"]], index, network.kwh_per_km * links["km"]),
            (self.plug[period], charging[stay], -stay_km * periods.intake_kwh_per_km[period]),
        )
        return Columns(matrix, -network.cost_per_km * links["km"], np.full(len(links), np.inf))

    def _market(self, prices: np.ndarray) -> _Market:
        network, periods = self.network, self.network.periods
        cheapest = _cheapest_between(prices[self.energy])
        per_km = network.cost_per_km + network.kwh_per_km * prices[self.energy][cheapest]
        # What standing at a post earns from each period's start until the horizon's end.
        by_period = prices[self.plug] * periods.intake_kwh_per_km * np.diff(periods.edges_km)
        to_come = np.append(np.cumsum(by_period[::-1])[::-1], 0.0)
        heads, tails = np.zeros(len(network.heads), VALUE), np.zeros(len(network.tails), VALUE)
        heads["worth"] = prices[self.enter]
        heads["credit"] = -np.interp(_at_post_km(network.heads), periods.edges_km, to_come)
        tails["credit"] = np.interp(-_at_post_km(network.tails), periods.edges_km, to_come)
        return _Market(heads, tails, Terms(per_km, network.ways, network.in_order), cheapest)

    def _last_links(self, market: _Market) -> np.ndarray:
        """Return what each tail earns by the better end of a day: stop, or go and charge."""
        tails, credit = self.network.tails, market.tails["credit"]
        km = np.where(credit > 0, tails["post_km"], 0.0)
        return (credit - market.terms.per_km[tails["period"], -1] * km).clip(0)

    def _ride_columns(self) -> Columns:
        """One column for each slot of a request and each period in which to book its energy."""
        network = self.network
        head, period = _spread(*network.ride_periods.T)
        index, request = np.arange(len(head)), head // network.slots
        self._request_of_ride = request
        matrix = self._matrix(
            len(head),
            (self.enter[head], index, 1.0),
            (self.leave[head], index, -1.0),
            (self.once[request], index, 1.0),
            (self.energy[period], index, network.kwh_per_km * network.ride_km[request]),
        )
        gain = network.net_fare[request] + network.lost_cost - network.wait_cost[head]
        return Columns(matrix, gain, np.full(len(head), np.inf))

    def _energy_columns(self) -> Columns:
        """The kWh charged in each period, then the kWh that each passes on or ends with."""
        periods, count = self.network.periods, len(self.energy)
        charged, kept = np.arange(count), np.arange(count, 2 * count)
        matrix = self._matrix(
            2 * count,
            (self.energy, charged, -1.0),
            (self.plug, charged, 1.0),
            (self.energy, kept, 1.0),
            (self.energy[1:], kept[:-1], -1.0),
        )
        gain = np.concatenate(
            [-periods.cost_per_kwh, np.zeros(count - 1), [self.network.left_per_kwh]]
        )
        limit = np.concatenate([periods.supply_kwh, np.full(count, self.network.storage_kwh)])
        return Columns(matrix, gain, limit)

    def _matrix(
        self, count: int, *entries: tuple[np.ndarray, np.ndarray, np.ndarray | float]
    ) -> sparse.csc_array:
        parts = [np.broadcast_arrays(*entry) for entry in entries]
        rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
        return sparse.csc_array((values, (rows, columns)), shape=(len(self.row_limit), count))


def profits(columns: Columns, prices: np.ndarray) -> np.ndarray:
    return columns.gain - columns.matrix.T @ prices


def _at_post_km(ends: np.ndarray) -> np.ndarray:
    """Return the last time at a post before a head, or minus the first after a tail."""
    return ends["clock_km"] - ends["post_clock_km"]


def _spread(first: np.ndarray, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List every (i, value) with first[i] ≤ value ≤ last[i]."""
    counts = (last - first + 1).clip(0)
    owner = np.repeat(np.arange(len(first)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts - first)[owner]


def _cheapest_between(prices: np.ndarray) -> np.ndarray:
    """Return, for each two periods, the cheapest from one to the other; the last on a tie."""
    cheapest = np.zeros((len(prices), len(prices)), np.int64)
    for first in range(len(prices)):
        later = prices[first:]
        is_record = later == np.minimum.accumulate(later)
        offset = np.maximum.accumulate(np.arange(len(later)) * is_record)
        cheapest[first, first:] = cheapest[first:, first] = first + offset
    return cheapest
