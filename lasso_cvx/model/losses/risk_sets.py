"""Sums over the risk sets of Cox's model, in time and memory that are linear in the rows.

Rows are sorted by stratum and time. The rows that share both form a *stage*, with its events first. Each
event spreads its weight over its risk set, in proportion to the rows' hazards: over its own stage, and the
rest flows on to the next. So every sum is one pass over the stages, in shares that cannot overflow.
"""

from __future__ import annotations

import cvxpy as cp
import numpy as np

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
        return np.bincount(self.stage, values).astype(float)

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
        total = _entropy(
            received, self.observed, self.mass, self.starts, self.deaths, self.opens, self.presence
        )
        return float(total - received @ self.log_weight)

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


@compiled
def _entropy(
    received: Vector, observed: Vector, mass: Vector, starts: Indices, deaths: Indices, opens: Mask,
    presence: Vector,
) -> float:  # fmt: skip
    slack = 8 * EPS * np.sqrt(len(received)) * observed.sum()  # the rounding error of a flow
    total, flow = 0.0, 0.0
    for k in range(len(deaths)):
        first, middle, closes = starts[k], starts[k] + deaths[k], k + 1 == len(deaths) or opens[k + 1]
        inflow, to_events, to_rest = max(flow, 0.0), 0.0, 0.0
        for i in range(first, starts[k + 1]):
            if received[i] < -slack:
                return np.inf
            flow += observed[i] - received[i]
            to_events += max(received[i], 0.0) * (i < middle)
            to_rest += max(received[i], 0.0) * (i >= middle)
        if flow < -slack or (closes and flow > slack):
            return np.inf
        flow = 0.0 if closes else flow
        to_rest += max(flow, 0.0)
        total += _relative(flow, to_rest)
        for i in range(first, starts[k + 1]):
            total += _relative(received[i], to_events if i < middle else to_rest)
        if deaths[k]:
            total += _entropy_of_split(inflow, to_events, mass[first], presence[first:middle])
    return total


@compiled
def _relative(part: float, whole: float) -> float:
    return part * np.log(part / whole) if 0 < part < whole else 0.0


@compiled
def _entropy_of_split(inflow: float, to_events: float, mass: float, presence: Vector) -> float:
    """That of the choice between a stage's events and the rest of its risk set.

    What the events receive is convex in their share of the hazard, so Newton's method falls to that share.
    """
    chance = min(to_events / (inflow + mass * presence.sum()), 1.0)
    for _ in range(100):
        excess, slope = inflow * chance - to_events, inflow
        for present in presence:
            at_risk = 1 - (1 - present) * chance
            excess, slope = excess + mass * present * chance / at_risk, slope + mass * present / at_risk**2
        chance = max(chance - max(excess, 0.0) / slope, 0.0)
        if excess <= 4 * EPS * slope * chance:
            break
    total = inflow * (_relative(chance, 1.0) + _relative(1 - chance, 1.0))
    for present in presence:
        own = present * chance / (1 - (1 - present) * chance)
        total += mass * (_relative(own, 1.0) + _relative(1 - own, 1.0) - own * np.log(present))
    return total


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
