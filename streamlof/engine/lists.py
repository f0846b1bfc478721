"""Neighbour lists, packed in one arena.

A node's list holds every node within its radius, itself first, ordered by distance and then by
fingerprint. That order depends only on the rows held, so sums over a list do not depend on history.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ids
from streamlof.engine.compiler import allocator, inlined, kernel
from streamlof.engine.lanes import (
    LANES,
    at_most,
    below,
    count_lanes,
    first_lane,
    load,
    move,
    prefetch,
    splat,
    store,
)
from streamlof.engine.search import Found
from streamlof.engine.structs import Floats, Ids, new, records, struct

NO_LIST = -1.0  # the radius of a node whose list has not been needed yet
_ENTRIES_IN_CACHE = 1 << 16

# One cache line holds all that the upkeep of a list touches.
_NODE = np.dtype(
    [
        ("start", "i8"),
        ("length", "i4"),
        ("room", "i4"),
        ("radius", "f8"),
        ("fingerprint", "i8"),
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


@allocator
def new_lists(capacity: int) -> Lists:
    lists = new(Lists)
    lists.nodes = floats(capacity * _NODE_WORDS, 0.0).view(_NODE)
    return lists


@inlined
def member(lists: Lists, node: int, entry: int) -> int:
    return lists.members[lists.nodes[node].start + entry]


@inlined
def distance_at(lists: Lists, node: int, entry: int) -> float:
    return lists.distances[lists.nodes[node].start + entry]


@kernel
def prefetch_lists(lists: Lists, nodes: Ids, start: int, stop: int) -> None:
    """In a large window these lists are far apart in memory: wait for them together, not in turn."""
    if len(lists.members) < _ENTRIES_IN_CACHE:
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
    size = expected + live // 8 + 4 * extra
    members, distances = ids(size), floats(size + LANES, 0.0)
    lists.used = 0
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
        if lists.used + room > len(lists.members):
            _compact(lists, room)
        own.start, own.room = lists.used, room
        lists.used += room


@inlined
def _precedes(lists: Lists, a: int, b: int) -> bool:
    """The order of two nodes at the same distance."""
    first, second = lists.nodes[a].fingerprint, lists.nodes[b].fingerprint
    return first < second or (first == second and a < b)


@kernel
def sort_found(lists: Lists, found: Found, ordered: Found) -> None:
    """Put found nodes in list order. Each goes straight to its rank, which vector comparisons count."""
    nodes, distances, count = found.nodes, found.distances, found.count
    store(distances, count, splat(np.nan))
    for i in range(count):
        distance = splat(distances[i])
        rank = no_further = 0
        for at in range(0, count, LANES):
            rank += count_lanes(below(load(distances, at), distance))
            no_further += count_lanes(at_most(load(distances, at), distance))
        if no_further > rank + 1:
            for at in range(0, count, LANES):
                tied = at_most(load(distances, at), distance) & at_most(distance, load(distances, at))
                while tied:
                    rank += _precedes(lists, nodes[at + first_lane(tied)], nodes[i])
                    tied &= tied - 1
        ordered.nodes[rank], ordered.distances[rank] = nodes[i], distances[i]
    ordered.count = count


@inlined
def room_for(depth: int) -> int:
    """Slack lets a list lose a few members before it must be refilled."""
    return depth + max(depth // 2, 4) + 1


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
def _shift(lists: Lists, start: int, to: int, count: int) -> None:
    move(lists.members, start, lists.members, to, count)
    move(lists.distances, start, lists.distances, to, count)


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
    while at < end and distances[at] == distance and _precedes(lists, lists.members[at], newcomer):
        at += 1
    _shift(lists, at, at + 1, end - at)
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
    _shift(lists, at + 1, at, own.start + own.length - at)
