"""Sums over the risk sets of Cox's model, in time and memory that are linear in the rows.

Rows are sorted by stratum and time. The rows that share both form a *stage*, with its events first. Each
event spreads its weight over its risk set, in proportion to the rows' hazards: over its own stage, and the
rest flows on to the next. So every sum is one pass over the stages, in shares that cannot overflow.
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from lasso_cvx.model.arrays import EPS, Indices, Mask, Vector
from lasso_cvx.model.compiled import compiled


class RiskSets:
    """Arguments and results are in the user's order of rows; attributes are sorted.

    Attributes
    ----------
    starts, deaths
        Stage k holds rows starts[k] to starts[k + 1], of which the first deaths[k] are events.
    opens
        Whether each stage is the first of its stratum.
    mass
        What each event spreads: the mean weight of the events that it ties with. 0 for a censored row.
    presence
        How far the tied events still count as at risk, for each of them: 1, or Efron's 1 - l / d.
    log_weight
        Of each row in the risk sets, relative to the least, which keeps the loss from being negative.
    """

    def __init__(self, time: Vector, event: Mask, strata: Indices, w: Vector, efron: bool) -> None:
        self.order = order = np.lexsort((~event, time, strata))
        time, event, strata, w = time[order], event[order], strata[order], w[order]
        opens = np.append(True, np.diff(strata) != 0)
        begins = opens | np.append(True, np.diff(time) != 0)
        self.stage, self.starts = np.cumsum(begins) - 1, np.append(np.flatnonzero(begins), len(time))
        self.opens, self.event, self.observed = opens[begins], event, w * event
        self.deaths = self._by_stage(event).astype(np.intp)
        tied, rank = np.maximum(self.deaths, 1)[self.stage], np.arange(len(time)) - self.starts[self.stage]
        self.mass = event * self._by_stage(self.observed)[self.stage] / tied
        self.presence = np.where(event & efron, 1 - rank / tied, 1.0)
        self.log_weight = np.log(w / w.min())

    def _by_stage(self, values: Vector | Mask) -> Vector:
        return np.bincount(self.stage, values)

    def _shares(self, eta: Vector) -> tuple[Vector, Vector, Vector, Vector]:
        hazards = eta[self.order] + self.log_weight
        return _shares(hazards, self.starts, self.deaths, self.opens, self.presence)

    def loss(self, eta: Vector) -> float:
        """Minus the log partial likelihood, under weights that sum to 1."""
        _, _, log_total, at_risk = self._shares(eta)
        return float(self.mass @ np.log(at_risk) + self.observed @ (log_total[self.stage] - eta[self.order]))

    def expected(self, eta: Vector) -> Vector:
        """The weight that each row receives from all the events."""
        share, onward, _, at_risk = self._shares(eta)
        received = np.empty(len(eta))
        _spread(
            self.mass / at_risk, share, onward, self.starts, self.deaths, self.presence, self.order, received
        )
        return received

    def change_of_expected(self, eta: Vector, directions: Vector) -> Vector:
        """The derivative of `expected` along each row of directions."""
        share, onward, _, at_risk = self._shares(eta)
        directions = np.ascontiguousarray(directions)
        moved = _spread_means(
            directions,
            self.mass / at_risk**2,
            share,
            onward,
            self.starts,
            self.deaths,
            self.presence,
            self.order,
        )
        return self.expected(eta) * directions - moved

    def entropy(self, received: Vector) -> float:
        """The least relative entropy with which the events can give the rows these weights; or inf.

        That is the loss's conjugate. The flow between stages follows from what the rows receive, so only
        its split between a stage's events and the rest of its risk set has to be solved for.
        """
        received = received[self.order]
        surplus = self._by_stage(self.observed - received)
        flow = np.cumsum(surplus)
        closes = np.append(self.opens[1:], True)
        slack = 8 * EPS * np.sqrt(len(received)) * self.observed.sum()
        if min(received.min(), flow.min()) < -slack or np.abs(flow[closes]).max() > slack:
            return np.inf
        received, outflow = np.maximum(received, 0), np.where(closes, 0, np.maximum(flow, 0))
        inflow = np.append(0, outflow[:-1])
        to_events = self._by_stage(received * self.event)
        to_rest = self._by_stage(received * ~self.event) + outflow
        chance = self._chance_of_events(inflow, to_events)
        own = self._own_chance(chance)
        within = np.where(self.event, to_events[self.stage], to_rest[self.stage])
        return float(
            inflow @ _binary(chance)
            + self.mass @ (_binary(own) - own * np.log(self.presence))
            + xlogy(received, received / np.maximum(within, 1e-300)).sum()
            + xlogy(outflow, outflow / np.maximum(to_rest, 1e-300)).sum()
            - received @ self.log_weight
        )

    def _own_chance(self, chance: Vector) -> Vector:
        """The share of each event's weight that goes to its own stage's events."""
        return self.presence * chance[self.stage] / (1 - (1 - self.presence) * chance[self.stage])

    def _chance_of_events(self, inflow: Vector, to_events: Vector) -> Vector:
        """The share of each stage's hazard that its events must hold, to receive `to_events`.

        What they receive is convex in that share, so Newton's method falls to it from above.
        """
        least_slope = np.maximum(inflow + self._by_stage(self.mass * self.presence), 1e-300)
        chance = np.minimum(to_events / least_slope, 1)
        for _ in range(100 if self.presence.min() < 1 else 0):
            excess = inflow * chance + self._by_stage(self.mass * self._own_chance(chance)) - to_events
            steepness = self.presence / (1 - (1 - self.presence) * chance[self.stage]) ** 2
            step = np.maximum(excess, 0) / np.maximum(inflow + self._by_stage(self.mass * steepness), 1e-300)
            chance = np.maximum(chance - step, 0)
            if step.max() <= 4 * EPS:
                break
        return chance

    def log_sums(self, eta: cp.Expression) -> cp.Expression:
        """The events' weighted log-sum-exp over their risk sets, in CVXPY, with n log n cones.

        After round k, each row holds the log-sum-exp of the 2^k rows of its stratum that start with it.
        """
        rows, sums = np.arange(len(self.order)), eta[self.order] + self.log_weight
        firsts = np.append(self.starts[:-1][self.opens], len(rows))
        ends = np.repeat(firsts[1:], np.diff(firsts))
        for k in range(int(np.diff(firsts).max() - 1).bit_length()):
            has_next = rows + 2**k < ends
            half = np.where(has_next, 1.0, 0.5)
            sums = _log_mixture(sums, rows, np.where(has_next, rows + 2**k, rows), half, half)
        # An event's risk set is a mixture of the whole stage's and of that without the stage's events.
        stages, presence = self.stage[self.event], self.presence[self.event]
        whole, rest = self.starts[stages], self.starts[stages] + self.deaths[stages]
        mixed = (presence < 1) & (rest < ends[self.event])
        sums = _log_mixture(
            sums, whole, np.where(mixed, rest, whole),
            np.where(mixed, presence, presence / 2), np.where(mixed, 1 - presence, presence / 2),
        )  # fmt: skip
        return self.mass[self.event] @ sums


def _log_mixture(logs: cp.Expression, first: Indices, second: Indices, a: Vector, b: Vector) -> cp.Expression:
    """log(a exp(logs[first]) + b exp(logs[second])). It uses `logs` once, so CVXPY compiles that once."""
    pairs = cp.reshape(logs[np.append(first, second)] + np.log(np.append(a, b)), (len(first), 2), order="F")
    return cp.log_sum_exp(pairs, axis=1)


def _binary(chance: Vector) -> Vector:
    chance = np.minimum(chance, 1)
    return xlogy(chance, chance) + xlogy(1 - chance, 1 - chance)


@compiled
def _shares(
    hazards: Vector, starts: Indices, deaths: Indices, opens: Mask, presence: Vector
) -> tuple[Vector, Vector, Vector, Vector]:
    """From log hazards: each row's share of its stage's risk set, the share that later stages hold, the
    logarithm of the set's total, and the share of it that each event sees."""
    count = len(deaths)
    share, at_risk = np.empty(len(hazards)), np.ones(len(hazards))
    onward, log_total, later = np.empty(count), np.empty(count), -np.inf
    for k in range(count - 1, -1, -1):
        top = later
        for i in range(starts[k], starts[k + 1]):
            top = max(top, hazards[i])
        total = onward[k] = np.exp(later - top)
        for i in range(starts[k], starts[k + 1]):
            share[i] = np.exp(hazards[i] - top)
            total += share[i]
        onward[k], log_total[k], dying = onward[k] / total, top + np.log(total), 0.0
        for i in range(starts[k], starts[k + 1]):
            share[i] /= total
            dying += share[i] * (i < starts[k] + deaths[k])
        for i in range(starts[k], starts[k] + deaths[k]):
            at_risk[i] = 1 - (1 - presence[i]) * dying
        later = -np.inf if opens[k] else log_total[k]
    return share, onward, log_total, at_risk


@compiled
def _spread(
    amounts: Vector, share: Vector, onward: Vector, starts: Indices, deaths: Indices, presence: Vector,
    order: Indices, received: Vector,
) -> None:  # fmt: skip
    """Give each event's amount to the rows of its risk set, by their shares."""
    flow = 0.0
    for k in range(len(deaths)):
        to_events, middle = flow, starts[k] + deaths[k]
        for i in range(starts[k], middle):
            flow += amounts[i]
            to_events += amounts[i] * presence[i]
        for i in range(starts[k], starts[k + 1]):
            received[order[i]] = share[i] * (to_events if i < middle else flow)
        flow *= onward[k]


@compiled
def _spread_means(
    directions: Vector, factors: Vector, share: Vector, onward: Vector, starts: Indices, deaths: Indices,
    presence: Vector, order: Indices,
) -> Vector:  # fmt: skip
    """For each direction, spread each event's factor times the direction's mean over its risk set."""
    moved, amounts = np.empty_like(directions), np.zeros(len(share))
    for j in range(len(directions)):
        direction, mean = directions[j], 0.0
        for k in range(len(deaths) - 1, -1, -1):
            mean, dying, middle = mean * onward[k], 0.0, starts[k] + deaths[k]
            for i in range(starts[k], starts[k + 1]):
                part = share[i] * direction[order[i]]
                mean, dying = mean + part, dying + part * (i < middle)
            for i in range(starts[k], middle):
                amounts[i] = factors[i] * (mean - (1 - presence[i]) * dying)
        _spread(amounts, share, onward, starts, deaths, presence, order, moved[j])
    return moved
