"""Neighbour lists, packed in one arena.

A node's list holds every node within its radius, itself first, ordered by distance and then by
fingerprint. That order depends only on the rows held, so sums over a list do not depend on history.
"""

from typing import Annotated, Any

import numpy as np

from streamlof.engine.arrays import floats, ids
from streamlof.engine.jit.compiler import allocator, inlined, kernel, unsigned
from streamlof.engine.jit.lanes import (
    LANES,
    below,
    count_lanes,
    either,
    equal,
    first_lane,
    float_bits,
    lanes_below,
    load,
    move,
    prefetch,
    slide,
    splat,
    store,
)
from streamlof.engine.jit.structs import Floats, Ids, new, records, struct
from streamlof.engine.jit.words import HIGHEST_WORD, equal_words, splat_word, words_at_most
from streamlof.engine.neighbours.found import Found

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
    keys: Ids  # for sorting, like the next
    scratch: Floats
    cold: bool  # other models have had the cache since these lists were last read


@allocator
def new_lists(capacity: int) -> Lists:
    lists = new(Lists)
    lists.nodes = floats(capacity * _NODE_WORDS, 0.0).view(_NODE)
    lists.keys, lists.scratch = ids(capacity + LANES), floats(capacity + LANES, 0.0)
    return lists


@inlined
def member(lists: Lists, node: int, entry: int) -> int:
    return lists.members[unsigned(lists.nodes[node].start + entry)]


@inlined
def distance_at(lists: Lists, node: int, entry: int) -> float:
    return lists.distances[unsigned(lists.nodes[node].start + entry)]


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
    store(keys, count, splat_word(HIGHEST_WORD))
    ranks, sorted_nodes, sorted_distances = 0, ordered.nodes, ordered.distances
    for i in range(count):
        key, rank, at = splat_word(keys[i]), 0, 0
        while at < count:
            rank += LANES - count_lanes(words_at_most(key, load(keys, at)))
            at += LANES
        sorted_nodes[unsigned(rank)], sorted_distances[unsigned(rank)] = nodes[i], distances[i]
        ranks += rank
    ordered.count = count
    if 2 * ranks == found.count * (found.count - 1):  # no two keys tie
        return
    store(distances, count, splat(np.nan))
    for i in range(count):
        lists.scratch[i] = lists.nodes[nodes[i]].fingerprint
    for i in range(count):
        rank = _exact_rank(found, lists.scratch, i)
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
def _shift(lists: Lists, start: int, first: int, stop: int, by: int) -> None:
    """Of the 32 entries from `start`, replace those from `first` up to `stop` with the one `by` further."""
    mask = lanes_below(stop - start) & ~lanes_below(first - start)
    members, distances = lists.members, lists.distances
    slide(members, start, start + by, mask)
    slide(distances, start, start + by, mask)


@inlined
def insert(lists: Lists, node: int, newcomer: int, distance: float) -> None:
    """Add a node that is within the radius. The list must then be trimmed."""
    own, members, distances = lists.nodes[node], lists.members, lists.distances
    first, length = own.start, own.length
    at = first + entries_closer(lists, node, distance)
    if distances[unsigned(at)] == distance:
        for tie in range(at, first + entries_closer(lists, node, distance * _JUST_OVER)):
            at += _precedes(lists, members[tie], newcomer) & (distances[tie] == distance)
    start = first + (length & -LANES)
    while True:
        _shift(lists, start, at + 1, first + length + 1, -1)
        if start == first:
            break
        start -= LANES
    members[unsigned(at)], distances[unsigned(at)] = newcomer, distance
    own.length = length + 1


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
    own = lists.nodes[node]
    own.length -= 1
    start, at, end = own.start, own.start + entry, own.start + own.length
    while True:
        _shift(lists, start, at, end, 1)
        start += LANES
        if start >= end:
            break
