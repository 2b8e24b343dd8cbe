"""The prox of total variation on a graph, by parametric maximum flow.

    minimise  sum_i (mass_i z_i^2 / 2 - supply_i z_i + up_i max(z_i, 0) + down_i max(-z_i, 0))
              + sum_e limit_e |z_tail(e) - z_head(e)|

The nodes above any level are one side of a minimum cut (Hochbaum, 2001; Chambolle and Darbon, 2009). So each
region is cut at its mean level, and its parts in turn, until none divides. Every cut starts from the flow
that the last one left, and the final flow is the dual solution.
"""

import numpy as np

from lasso_cvx.model.arrays import EPS, Indices, Vector
from lasso_cvx.model.compiled import compiled
from lasso_cvx.model.graph import Graph
from lasso_cvx.solving.engines.max_flow import SINK, SOURCE, WORK_ROWS, Numbers, augment, gather

NODES_PER_CALL = 200_000  # that a kernel cuts before it returns, so that Ctrl-C is seen
WAVE_BASE = 4  # k nodes get about log4(k) - 2 waves a turn, as the paths that waves spare grow with k
FIRST_ALLOWANCE, ALLOWANCE_GROWTH = 10.0, 1.25  # steps for each node, after which the search trees start anew


def graph_prox(
    graph: Graph, mass: Vector, supply: Vector, up: Vector, down: Vector, limit: Vector, flows: Vector
) -> tuple[Vector, Vector]:
    """z, and each edge's flow from tail to head. `flows` is a guess at those. Costs may be infinite."""
    (start, head, reverse, forward), size, supply = graph.arcs, len(mass), supply.copy()
    capacity, flow = _on_arcs(forward, reverse, limit, flows)
    z, excess, work = np.zeros(size), np.empty(size), np.zeros((WORK_ROWS, size + 1), np.int32)
    order, regions = np.arange(size, dtype=np.uint32), np.empty((size, 2), np.intp)
    network = start, head, reverse, capacity, flow, excess, work
    count = _cut_at_zero(order, regions, *network, supply, up, down)
    while count:
        count = _divide(order, regions, count, *network, mass, supply, z)
    return z, flow[forward]


@compiled
def _on_arcs(forward: Numbers, reverse: Numbers, limit: Vector, flows: Vector) -> tuple[Vector, Vector]:
    capacity, flow = np.empty(len(reverse)), np.empty(len(reverse))
    for e, a in enumerate(forward):
        capacity[a] = capacity[reverse[a]] = limit[e]
        flow[a] = min(max(flows[e], -limit[e]), limit[e])
        flow[reverse[a]] = -flow[a]
    return capacity, flow


@compiled
def _measure_excess(nodes: Numbers, start: Indices, flow: Vector, supply: Vector, excess: Vector) -> float:
    """Set each excess to the supply less the outflow. Return the size of the numbers that were summed."""
    size = 0.0
    for i in nodes:
        outflow = 0.0
        for a in range(start[i], start[i + 1]):
            outflow += flow[a]
            size += abs(flow[a])
        excess[i] = supply[i] - outflow
        size += abs(supply[i])
    return size


@compiled
def _level_out(nodes: Numbers, excess: Vector, mass: Vector, z: Vector) -> None:
    """Set z to the level at which the excesses sum to zero. Nodes with no mass at all keep theirs."""
    level = 0.0
    for _ in range(2):  # the second pass takes up the rounding error of the first
        total, weight = 0.0, 0.0
        for i in nodes:
            total, weight = total + excess[i], weight + mass[i]
        if weight == 0:
            return
        level += total / weight
        for i in nodes:
            z[i] = level
            excess[i] -= mass[i] * (total / weight)


@compiled
def _close_cut(
    nodes: Numbers, start: Indices, head: Numbers, reverse: Numbers, capacity: Vector, flow: Vector,
    tree: Numbers, side: int,
) -> None:  # fmt: skip
    """Fix the flow on the edges that leave one tree, by leaving their arcs no room either way."""
    for i in nodes:
        if tree[i] == side:
            for a in range(start[i], start[i + 1]):
                if tree[head[a]] != side:
                    capacity[a], capacity[reverse[a]] = flow[a], -flow[a]


@compiled
def _push_components(
    order: Numbers, low: int, high: int, regions: Indices, count: int, start: Indices, head: Numbers,
    reverse: Numbers, capacity: Vector, flow: Vector, work: Numbers,
) -> int:  # fmt: skip
    """Sort order[low:high] by connected component, and stack their ranges. Return the stack's new height."""
    seen, seeds, end = work[1], work[2], low
    for k in range(low, high):
        seeds[k], seen[order[k]] = order[k], 0
    for k in range(low, high):
        if seen[seeds[k]]:
            continue
        regions[count, 0] = done = end
        order[end], seen[seeds[k]] = seeds[k], 1
        end += 1
        while done < end:
            i = order[done]
            done += 1
            for a in range(start[i], start[i + 1]):
                if not seen[head[a]] and capacity[a] > -capacity[reverse[a]]:
                    order[end], seen[head[a]] = head[a], 1
                    end += 1
        regions[count, 1] = end
        count += 1
    return count


@compiled
def _cut_at_zero(
    order: Numbers, regions: Indices, start: Indices, head: Numbers, reverse: Numbers, capacity: Vector,
    flow: Vector, excess: Vector, work: Numbers, supply: Vector, up: Vector, down: Vector,
) -> int:  # fmt: skip
    """Find the nodes above zero and those below, where `up` and `down` become part of the supply.

    Stack their regions, and return how many there are. The other nodes stay at zero.
    """
    size, kinked, tree, empty = len(order), False, work[0], np.intp(0)
    for i in range(size):
        kinked |= up[i] > 0 or down[i] > 0
    undecided = int(empty)
    if kinked:
        undecided = size
        for side in (SOURCE, SINK):
            nodes, cost = order[:undecided], up if side == SOURCE else down
            _measure_excess(nodes, start, flow, supply, excess)
            for i in nodes:
                excess[i] -= side * cost[i]
            augment(nodes, start, head, reverse, capacity, flow, excess, work, np.inf)
            _close_cut(nodes, start, head, reverse, capacity, flow, tree, side)
            for k in range(undecided - 1, -1, -1):
                i = order[k]
                if tree[i] == side:
                    supply[i] -= side * cost[i]
                    undecided -= 1
                    order[k], order[undecided] = order[undecided], i
    return _push_components(
        order, undecided, size, regions, empty, start, head, reverse, capacity, flow, work
    )


@compiled
def _max_flow(
    nodes: Numbers, start: Indices, head: Numbers, reverse: Numbers, capacity: Vector, flow: Vector,
    excess: Vector, work: Numbers,
) -> None:  # fmt: skip
    """Waves and augmenting paths by turns. Waves are slow to finish, and search trees slow once deep."""
    allowed, sign, finished = FIRST_ALLOWANCE * len(nodes), np.intp(1), False
    while not finished:
        reach = WAVE_BASE**2
        while reach < len(nodes):
            gather(nodes, start, head, reverse, capacity, flow, excess, work, sign)
            reach, sign = reach * WAVE_BASE, -sign
        finished = augment(nodes, start, head, reverse, capacity, flow, excess, work, allowed)
        allowed *= ALLOWANCE_GROWTH


@compiled
def _divide(
    order: Numbers, regions: Indices, count: int, start: Indices, head: Numbers, reverse: Numbers,
    capacity: Vector, flow: Vector, excess: Vector, work: Numbers, mass: Vector, supply: Vector, z: Vector,
) -> int:  # fmt: skip
    """Cut regions from the top of the stack, for a while. Return its new height."""
    tree, visited = work[0], 0
    while count and visited < NODES_PER_CALL:
        count -= 1
        low, high = regions[count, 0], regions[count, 1]
        nodes = order[low:high]
        visited += high - low
        size = _measure_excess(nodes, start, flow, supply, excess)
        _level_out(nodes, excess, mass, z)
        if len(nodes) == 1:
            continue
        _max_flow(nodes, start, head, reverse, capacity, flow, excess, work)
        above, stranded = 0, 0.0
        for i in nodes:
            above, stranded = above + (tree[i] == SOURCE), stranded + max(excess[i], 0.0)
        if above < len(nodes) and stranded > EPS * size:
            _close_cut(nodes, start, head, reverse, capacity, flow, tree, np.intp(SOURCE))
            count = _push_components(
                order, low, high, regions, count, start, head, reverse, capacity, flow, work
            )
    return count
