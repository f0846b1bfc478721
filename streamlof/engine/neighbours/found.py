"""What a search finds."""

from streamlof.engine.arrays import floats, ids
from streamlof.engine.jit.compiler import allocator, kernel, unsigned
from streamlof.engine.jit.lanes import LANES
from streamlof.engine.jit.structs import Floats, Ids, new, struct


@struct
class Found:
    """Nodes with their distances, in no order. Past the count lie stale nodes, which are safe to read."""

    count: int
    nodes: Ids
    distances: Floats


@allocator
def new_found(capacity: int) -> Found:
    found = new(Found)
    found.nodes, found.distances = ids(capacity + LANES), floats(capacity + LANES, 0.0)
    return found


@kernel
def keep_within(found: Found, radius: float, kept: Found) -> None:
    count = unsigned(0)
    for i in range(unsigned(found.count)):
        distance = found.distances[i]
        kept.nodes[count], kept.distances[count] = found.nodes[i], distance
        count += unsigned(distance <= radius)
    kept.count = count
