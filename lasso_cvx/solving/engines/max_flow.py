"""Maximum flow from the nodes that have an excess to those that have a deficit, starting from any flow.

Node i's arcs are start[i]:start[i + 1]. Arc a leads to head[a], and reverse[a] leads back. Their flows are
opposite, and each is at most its arc's capacity. The kernels work on `nodes`, which no open arc leaves.
"""

from typing import Any, TypeAlias

from lasso_cvx.model.arrays import Indices, Vector
from lasso_cvx.model.compiled import compiled

Numbers: TypeAlias = Any  # an array of 32-bit integers, which halves the memory that a search reads

FREE, SOURCE, SINK = 0, 1, -1  # the search tree that a node is in
ROOT, ORPHAN = -1, -2  # in place of the arc to a node's parent
WORK_ROWS = 7  # of the kernels' scratch space, which has a column for each node and one more
FAR = 1 << 30


@compiled
def gather(
    nodes: Numbers, start: Indices, head: Numbers, reverse: Numbers, capacity: Vector, flow: Vector,
    excess: Vector, work: Numbers, sign: int,
) -> None:  # fmt: skip
    """Push all excess down a breadth-first search from the deficits; or, if `sign` is -1, the reverse.

    This is one wave of push-relabel. Amounts that go the same way travel together, where augmenting paths
    would carry them one at a time.
    """
    depth, queue, count = work[1], work[2], 0
    for i in nodes:
        depth[i] = FAR
        if sign * excess[i] < 0:
            depth[i], queue[count] = 0, i
            count += 1
    roots, done = count, 0
    while done < count < len(nodes):
        i = queue[done]
        done += 1
        for a in range(start[i], start[i + 1]):
            arc, j = reverse[a] if sign > 0 else a, head[a]
            if flow[arc] < capacity[arc] and depth[j] == FAR:
                depth[j], queue[count] = depth[i] + 1, j
                count += 1
    for place in range(count - 1, roots - 1, -1):
        i = queue[place]
        for a in range(start[i], start[i + 1]):
            if sign * excess[i] <= 0:
                break
            arc, j = reverse[a] if sign < 0 else a, head[a]
            room = capacity[arc] - flow[arc]
            if room > 0 and depth[j] < depth[i]:
                amount = min(room, sign * excess[i])
                flow[arc] = capacity[arc] if amount == room else flow[arc] + amount
                flow[reverse[arc]] = -flow[arc]
                excess[i] -= sign * amount
                excess[j] += sign * amount


@compiled
def augment(
    nodes: Numbers, start: Indices, head: Numbers, reverse: Numbers, capacity: Vector, flow: Vector,
    excess: Vector, work: Numbers, allowed: float,
) -> bool:  # fmt: skip
    """Complete the flow by augmenting paths between two search trees (Boykov and Kolmogorov, 2004).

    Each excess only moves towards zero. Returns whether it finished in about the `allowed` number of steps.
    If so, work[0] is SOURCE at the nodes that an excess can reach, and SINK at those that reach a deficit.
    """
    tree, depth, queue, queued, parent, checked, orphans = (
        work[0], work[1], work[2], work[3], work[4], work[5], work[6],
    )  # fmt: skip
    size, first, last, clock = len(nodes) + 1, 0, 0, 0
    for i in nodes:
        tree[i] = SOURCE if excess[i] > 0 else SINK if excess[i] < 0 else FREE
        parent[i], depth[i], checked[i], queued[i] = ROOT, 0, 0, tree[i] != FREE
        queue[last] = i
        last += queued[i]
    while first != last:
        # Grow the tree from the first active node, until it touches the other tree.
        i, bridge = queue[first], -1
        side = tree[i]
        for a in range(start[i], start[i + 1] if side != FREE else start[i]):
            arc, j = a if side == SOURCE else reverse[a], head[a]
            if flow[arc] >= capacity[arc]:
                continue
            if tree[j] == -side:
                bridge = arc
                break
            if tree[j] == FREE or (checked[j] <= checked[i] and depth[j] > depth[i] + 1):
                if tree[j] == FREE and not queued[j]:
                    queue[last], queued[j] = j, 1
                    last = last + 1 if last + 1 < size else 0
                tree[j], parent[j], checked[j], depth[j] = side, reverse[a], checked[i], depth[i] + 1
        if bridge < 0:
            queued[i], first = 0, first + 1 if first + 1 < size else 0
            continue

        # Send what the path from root to root can carry. A node below a full arc becomes an orphan.
        amount = room = capacity[bridge] - flow[bridge]
        for side in (SOURCE, SINK):
            i = head[reverse[bridge]] if side == SOURCE else head[bridge]
            while parent[i] != ROOT:
                arc = reverse[parent[i]] if side == SOURCE else parent[i]
                amount, i = min(amount, capacity[arc] - flow[arc]), head[parent[i]]
            amount = min(amount, side * excess[i])
        flow[bridge] = capacity[bridge] if amount == room else flow[bridge] + amount
        flow[reverse[bridge]] = -flow[bridge]
        waiting, clock = 0, clock + 1
        for side in (SOURCE, SINK):
            i = head[reverse[bridge]] if side == SOURCE else head[bridge]
            while parent[i] != ROOT:
                arc, above = reverse[parent[i]] if side == SOURCE else parent[i], head[parent[i]]
                flow[arc] = capacity[arc] if amount == capacity[arc] - flow[arc] else flow[arc] + amount
                flow[reverse[arc]] = -flow[arc]
                if flow[arc] >= capacity[arc]:
                    parent[i], orphans[waiting] = ORPHAN, i
                    waiting += 1
                i = above
            excess[i] -= side * amount
            if excess[i] == 0:
                parent[i], orphans[waiting] = ORPHAN, i
                waiting += 1

        # Give each orphan the neighbour that is nearest to a root as its parent, or else set it free.
        while waiting:
            if allowed < 0:
                return False
            waiting -= 1
            i = orphans[waiting]
            side, best, least = tree[i], ORPHAN, FAR
            for a in range(start[i], start[i + 1]):
                arc, j = reverse[a] if side == SOURCE else a, head[a]
                if flow[arc] >= capacity[arc] or tree[j] != side:
                    continue
                top, length = j, 0
                while checked[top] != clock and parent[top] >= 0:
                    top, length = head[parent[top]], length + 1
                allowed -= length + 1
                if parent[top] == ORPHAN:
                    continue
                length += depth[top]
                checked[top] = clock
                if length < least:
                    best, least = a, length
                while j != top:
                    checked[j], depth[j] = clock, length
                    j, length = head[parent[j]], length - 1
            if best != ORPHAN:
                parent[i], checked[i], depth[i] = best, clock, least + 1
                continue
            tree[i] = FREE
            for a in range(start[i], start[i + 1]):
                arc, j = reverse[a] if side == SOURCE else a, head[a]
                if flow[arc] < capacity[arc] and tree[j] == side and not queued[j]:
                    queue[last], queued[j] = j, 1
                    last = last + 1 if last + 1 < size else 0
                if tree[j] == side and parent[j] == reverse[a]:
                    parent[j], orphans[waiting] = ORPHAN, j
                    waiting += 1
    return True
