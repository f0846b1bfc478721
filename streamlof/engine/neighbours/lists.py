"""Neighbour lists, packed in one arena.

A node's list holds every node within its radius, itself first, ordered by distance and then by
fingerprint. That order depends only on the rows held, so sums over a list do not depend on history.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ids
from streamlof.engine.jit.compiler import HAS_MASK_REGISTERS, allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import (
    LANES,
    below,
    blend,
    count_lanes,
    either,
    equal,
    first_lane,
    float_bits,
    load,
    move,
    prefetch,
    splat,
    store,
)
from streamlof.engine.jit.structs import Floats, Ids, new, records, struct
from streamlof.engine.jit.words import equal_words, ranks_among, splat_word
from streamlof.engine.neighbours.found import Found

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
    keys: Ids  # scratch, like the next two
    places: Ids
    fingerprints: Floats


@allocator
def new_lists(capacity: int) -> Lists:
    lists = new(Lists)
    lists.nodes = floats(capacity * _NODE_WORDS, 0.0).view(_NODE)
    lists.keys, lists.places = ids(capacity + LANES), ids(capacity + LANES)
    lists.fingerprints = floats(capacity + LANES, 0.0)
    return lists


@inlined
def member(lists: Lists, node: int, entry: int) -> int:
    return lists.members[unsigned(lists.nodes[node].start + entry)]


@inlined
def distance_at(lists: Lists, node: int, entry: int) -> float:
    return lists.distances[unsigned(lists.nodes[node].start + entry)]


@kernel
def prefetch_lists(lists: Lists, nodes: Ids, start: int, stop: int) -> None:
    """Wait for these lists together, not in turn."""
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


@inlined
def _entries(room: int) -> int:
    """A full list has one entry more, which holds a newcomer until the list is trimmed."""
    return room + (room > 0)


@allocator
def _compact(lists: Lists, extra: int) -> None:
    """Move the lists to a new arena with `extra` free entries and more. It never outgrows a full graph."""
    live = listed = 0
    for node in range(len(lists.nodes)):
        live += _entries(lists.nodes[node].room)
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
        lists.used += _entries(own.room)
    lists.members, lists.distances = members, distances


@kernel
def _reserve(lists: Lists, node: int, room: int) -> None:
    """Empty a list and see that it has about this much room."""
    own = lists.nodes[node]
    own.length = 0
    if not room <= own.room <= 2 * room:
        own.room = 0
        if lists.used + _entries(room) + _MARGIN > len(lists.members):
            _compact(lists, room)
        own.start, own.room = lists.used, room
        lists.used += _entries(room)


@inlined
def _precedes(lists: Lists, a: int, b: int) -> bool:
    """The order of two nodes at the same distance."""
    first, second = lists.nodes[a].fingerprint, lists.nodes[b].fingerprint
    return (first < second) | ((first == second) & (a < b))


@inlined
def _exact_rank(found: Found, fingerprints: Floats, i: int) -> int:
    """Counts ties as `_precedes` does."""
    distance, fingerprint, rank = splat(found.distances[i]), splat(fingerprints[i]), 0
    for at in range(0, found.count, LANES):
        tied = equal(load(found.distances, at), distance)
        rank += count_lanes(
            below(load(found.distances, at), distance) | tied & below(load(fingerprints, at), fingerprint)
        )
        tied &= equal(load(fingerprints, at), fingerprint)
        while tied:
            rank += found.nodes[at + first_lane(tied)] < found.nodes[i]
            tied &= tied - 1
    return rank


@kernel
def sort_found(lists: Lists, found: Found, ordered: Found) -> None:
    """Put found nodes in list order. Each goes straight to its rank, which vector comparisons count."""
    nodes, distances, count, keys = found.nodes, found.distances, unsigned(found.count), lists.keys
    for i in range(count):
        keys[i] = float_bits(distances[i]) >> 32  # in the order of the distances, with more ties
    places, ranks, sorted_nodes, sorted_distances = lists.places, 0, ordered.nodes, ordered.distances
    for at in range(0, found.count, LANES):
        store(places, at, ranks_among(load(keys, at), keys, count))
    for i in range(count):
        sorted_nodes[places[i]], sorted_distances[places[i]] = nodes[i], distances[i]
        ranks += signed(places[i])
    ordered.count = count
    if 2 * ranks == found.count * (found.count - 1):  # no two keys tie
        return
    store(distances, count, splat(np.nan))
    for i in range(count):
        lists.fingerprints[i] = lists.nodes[nodes[i]].fingerprint
    for i in range(count):
        rank = _exact_rank(found, lists.fingerprints, i)
        sorted_nodes[unsigned(rank)], sorted_distances[unsigned(rank)] = nodes[i], distances[i]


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
def _shift(lists: Lists, node: int, entry: int, by: int) -> None:
    """Move a list's entries from this one on by one place, up or down."""
    own = lists.nodes[node]
    members, distances, start, count = lists.members, lists.distances, own.start, own.length - entry
    if HAS_MASK_REGISTERS and own.length < LANES:  # a blend has no branch, but is slow without them
        mask = ((1 << count) - 1) << (entry + by)
        blend(members, start, start - by, mask)
        blend(distances, start, start - by, mask)
    else:
        move(members, start + entry, members, start + entry + by, count)
        move(distances, start + entry, distances, start + entry + by, count)
    own.length += by


@inlined
def entry_for(lists: Lists, node: int, newcomer: int, distance: float) -> int:
    """Where another node at this distance belongs in a list."""
    entry = entries_closer(lists, node, distance)
    while (
        distance_at(lists, node, entry) == distance
        and entry < lists.nodes[node].length
        and _precedes(lists, member(lists, node, entry), newcomer)
    ):
        entry += 1
    return entry


@inlined
def insert(lists: Lists, node: int, entry: int, newcomer: int, distance: float) -> None:
    """Add a node that is within the radius. The list must then be trimmed."""
    _shift(lists, node, entry, 1)
    at = unsigned(lists.nodes[node].start + entry)
    lists.members[at], lists.distances[at] = newcomer, distance


@inlined
def trim(lists: Lists, node: int) -> None:
    """A list that is over its room gives up its farthest tie, and its radius shrinks."""
    own = lists.nodes[node]
    over = own.length > own.room
    own.length -= over
    farthest = distance_at(lists, node, own.length - 1)
    if over & (farthest == distance_at(lists, node, own.length)):
        own.length = entries_closer(lists, node, farthest)
        farthest = distance_at(lists, node, own.length - 1)
    own.radius = either(over, farthest, own.radius)


@inlined
def entry_of(lists: Lists, node: int, other: int) -> int:
    """Where another node is in a list; at its length or past it if it is not there."""
    own = lists.nodes[node]
    entry = 0
    while True:
        run = first_lane(equal_words(load(lists.members, own.start + entry), splat_word(other)) | 1 << LANES)
        entry += run
        if run < LANES or entry >= own.length:
            return entry


@inlined
def remove(lists: Lists, node: int, entry: int) -> None:
    _shift(lists, node, entry + 1, -1)
