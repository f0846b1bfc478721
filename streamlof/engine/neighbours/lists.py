"""Neighbour lists, packed in one arena.

A node's list holds every node within its radius, itself first, ordered by distance and then by
fingerprint. That order depends only on the rows held, so sums over a list do not depend on history.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ids
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.lanes import (
    LANES,
    below,
    count_lanes,
    equal,
    first_lane,
    lanes_below,
    load,
    move,
    prefetch,
    slide,
    splat,
    store,
)
from streamlof.engine.jit.structs import Floats, Ids, new, records, struct
from streamlof.engine.neighbours.search import Found

NO_LIST = -1.0  # the radius of a node whose list has not been needed yet
_JUST_OVER = 1 + 1e-15
_ENTRIES_IN_CACHE = 1 << 16
_MARGIN = LANES + 16  # lanes reach past both ends of the arena

# One cache line holds all that the upkeep of a list touches.
_NODE = np.dtype(
    [
        ("start", "i8"),
        ("length", "i4"),
        ("room", "i4"),
        ("radius", "f8"),
        ("fingerprint", "i8"),  # 52 bits, which a float holds exactly
        ("kdist", "f8"),
        ("span", "i4"),  # the entries within kdist
        ("mutual", "i4"),  # see `natural.py`, like the next two
        ("consulted", "f8"),
        ("touched", "f8"),
    ]
)
_NODE_WORDS = _NODE.itemsize // 8


@struct
class Lists:
    nodes: Annotated[Any, records(_NODE)]
    members: Ids
    distances: Floats
    used: int
    scratch: Floats
    cold: bool  # other models have had the cache since these lists were last read


@allocator
def new_lists(capacity: int) -> Lists:
    lists = new(Lists)
    lists.nodes = floats(capacity * _NODE_WORDS, 0.0).view(_NODE)
    lists.scratch = floats(capacity + LANES, 0.0)
    return lists


@inlined
def member(lists: Lists, node: int, entry: int) -> int:
    return lists.members[lists.nodes[node].start + entry]


@inlined
def distance_at(lists: Lists, node: int, entry: int) -> float:
    return lists.distances[lists.nodes[node].start + entry]


@kernel
def prefetch_lists(lists: Lists, nodes: Ids, start: int, stop: int) -> None:
    """Where lists are unlikely to be in the cache, wait for them together, not in turn."""
    if len(lists.members) < _ENTRIES_IN_CACHE and not lists.cold:
        return
    for i in range(start, stop):
        prefetch(lists.nodes, nodes[i])
    for i in range(start, stop):
        own = lists.nodes[nodes[i]]
        for at in range(own.start, own.start + LANES + 1, 16):
            prefetch(lists.members, at)
        for at in range(own.start, own.start + LANES + 1, 8):
            prefetch(lists.distances, at)


@inlined
def prefetch_ahead(lists: Lists, nodes: Ids, i: int) -> None:
    """For a loop over nodes that has reached the i-th."""
    if i % LANES == 0:
        prefetch_lists(lists, nodes, i, min(i + LANES, len(nodes)))


@allocator
def _compact(lists: Lists, extra: int) -> None:
    """Move the lists to a new arena with `extra` free entries and more. It never outgrows a full graph."""
    live = listed = 0
    for node in range(len(lists.nodes)):
        live += lists.nodes[node].room
        listed += lists.nodes[node].room > 0
    expected = min(2 * live, live * len(lists.nodes) // max(listed, 1))
    size = expected + live // 8 + 4 * extra + 2 * _MARGIN
    members, distances = ids(size), floats(size, 0.0)
    lists.used = _MARGIN
    for node in range(len(lists.nodes)):
        own = lists.nodes[node]
        move(lists.members, own.start, members, lists.used, own.length)
        move(lists.distances, own.start, distances, lists.used, own.length)
        own.start = lists.used
        lists.used += own.room
    lists.members, lists.distances = members, distances


@kernel
def _reserve(lists: Lists, node: int, room: int) -> None:
    """Empty a list and see that it has about this much room."""
    own = lists.nodes[node]
    own.length = 0
    if not room <= own.room <= 2 * room:
        own.room = 0
        if lists.used + room + _MARGIN > len(lists.members):
            _compact(lists, room)
        own.start, own.room = lists.used, room
        lists.used += room


@inlined
def _precedes(lists: Lists, a: int, b: int) -> bool:
    """The order of two nodes at the same distance."""
    first, second = lists.nodes[a].fingerprint, lists.nodes[b].fingerprint
    return (first < second) | ((first == second) & (a < b))


@inlined
def _rank_among_ties(found: Found, fingerprints: Floats, i: int) -> int:
    """Counts as `_precedes` does."""
    distance, fingerprint, rank = splat(found.distances[i]), splat(fingerprints[i]), 0
    for at in range(0, found.count, LANES):
        tied = equal(load(found.distances, at), distance)
        rank += count_lanes(tied & below(load(fingerprints, at), fingerprint))
        tied &= equal(load(fingerprints, at), fingerprint)
        while tied:
            rank += found.nodes[at + first_lane(tied)] < found.nodes[i]
            tied &= tied - 1
    return rank


@kernel
def sort_found(lists: Lists, found: Found, ordered: Found) -> None:
    """Put found nodes in list order. Each goes straight to its rank, which vector comparisons count."""
    nodes, distances, count = found.nodes, found.distances, found.count
    store(distances, count, splat(np.nan))
    has_fingerprints = False
    for i in range(count):
        distance = splat(distances[i])
        rank = tied = 0
        for at in range(0, count, LANES):
            rank += count_lanes(below(load(distances, at), distance))
            tied += count_lanes(equal(load(distances, at), distance))
        if tied > 1:
            for other in range(0 if has_fingerprints else count):
                lists.scratch[other] = lists.nodes[nodes[other]].fingerprint
            has_fingerprints = True
            rank += _rank_among_ties(found, lists.scratch, i)
        ordered.nodes[rank], ordered.distances[rank] = nodes[i], distances[i]
    ordered.count = count


@inlined
def room_for(depth: int) -> int:
    """Slack lets a list lose a few members before it must be refilled."""
    return (depth + max(depth // 4, 4) + 3) // 4 * 4


@kernel
def fill(lists: Lists, node: int, ordered: Found, radius: float, depth: int) -> None:
    """Replace a list with the nodes within a radius, less any that a list of this depth has no room for."""
    distances, length = ordered.distances, min(ordered.count, room_for(depth))
    while length < ordered.count and distances[length] == distances[length - 1]:
        length += 1
    _reserve(lists, node, room_for(depth) if length <= room_for(depth) else length + length // 4)
    own = lists.nodes[node]
    move(ordered.nodes, 0, lists.members, own.start, length)
    move(distances, 0, lists.distances, own.start, length)
    own.length = length
    own.radius = radius if length == ordered.count else distances[length - 1]


@inlined
def entries_closer(lists: Lists, node: int, distance: float) -> int:
    own = lists.nodes[node]
    closer = 0
    while True:
        # Lanes past the end belong to other lists; the run of closer ones is cut at the length.
        run = first_lane(~below(load(lists.distances, own.start + closer), splat(distance)))
        closer += run
        if run < LANES or closer >= own.length:
            return min(closer, own.length)


@inlined
def _shift(lists: Lists, start: int, first: int, stop: int, by: int) -> None:
    """Of the 32 entries from `start`, replace those from `first` up to `stop` with the one `by` further."""
    mask = lanes_below(stop - start) & ~lanes_below(first - start)
    slide(lists.members, start, start + by, mask)
    slide(lists.distances, start, start + by, mask)


@inlined
def insert(lists: Lists, node: int, newcomer: int, distance: float) -> None:
    """Add a node that is within the radius. A full list gives up its farthest tie, and its radius shrinks."""
    own, distances = lists.nodes[node], lists.distances
    if own.length == own.room:
        farthest = max(distance, distances[own.start + own.length - 1])
        own.length = entries_closer(lists, node, farthest)
        own.radius = distances[own.start + own.length - 1] if own.length else 0.0
        if distance > own.radius:
            if distance == farthest:
                return
            own.radius = distance
    at, end = own.start + entries_closer(lists, node, distance), own.start + own.length
    if distances[at] == distance:
        for tie in range(at, own.start + entries_closer(lists, node, distance * _JUST_OVER)):
            at += _precedes(lists, lists.members[tie], newcomer) & (distances[tie] == distance)
    for start in range(end - own.length % LANES, own.start - 1, -LANES):
        _shift(lists, start, at + 1, end + 1, -1)
    lists.members[at], distances[at] = newcomer, distance
    own.length += 1


@inlined
def remove(lists: Lists, node: int, leaver: int, distance: float) -> None:
    """Drop a node that is within the radius."""
    own = lists.nodes[node]
    at = own.start + entries_closer(lists, node, distance)
    while lists.members[at] != leaver:
        at += 1
    own.length -= 1
    for start in range(own.start, own.start + own.length, LANES):
        _shift(lists, start, at, own.start + own.length, 1)
