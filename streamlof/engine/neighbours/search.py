"""Exact search of the blocks: the rows nearest to x, and the rows whose lists x falls inside.

A sweep measures blocks, then takes the least distance in each of a few dozen classes of places. The
n-th smallest of those minima is a radius that holds at least n rows and seldom many more, so no heap
is needed.
"""

import numpy as np

from streamlof.engine.arrays import floats, ids, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import (
    LANES,
    Lanes,
    at_most,
    below,
    count_lanes,
    first_lane,
    lanes_below,
    least,
    lesser,
    load,
    move,
    only,
    splat,
    store,
)
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.neighbours.blocks import Blocks, blocks_for
from streamlof.engine.neighbours.layout import box_distances, groups_in_use, lay_out, nearest_lane
from streamlof.engine.neighbours.metric import finish, reduced_bound, to_points

BOXED_FROM = 2048  # fewer distinct rows are scanned faster than they are pruned
_HITS_AT_ONCE = 4
_TRIAL_SWEEPS = 256  # how many sweeps the boxed layout is judged on
_BOXED_VISIT_COST = 1.5  # in visits of the flat layout, which reads memory in order and tests no box


@struct
class Found:
    """Nodes with their distances, in no order."""

    count: int
    nodes: Ids
    distances: Floats


@struct
class Search:
    blocks: Blocks
    visits: int
    visited: Ints  # the blocks that the last sweep measured
    reduced: Floats  # and their distances, in that order
    passenger: Floats  # a second row, which the next flat sweep measures if `has_passenger`
    has_passenger: bool
    passenger_reduced: Floats
    passenger_known: bool
    classes: int
    minima: Floats
    group_distances: Floats
    seeds: Ints  # for each group, the mask of blocks measured ahead of the rest
    sweeps: int  # since the layout was made
    trial_visits: int
    flat_sweeps: int  # how many sweeps to wait before trying boxes again


@allocator
def new_found(capacity: int) -> Found:
    found = new(Found)
    found.nodes = ids(capacity + _HITS_AT_ONCE)
    found.distances = floats(capacity + LANES, 0.0)
    return found


@allocator
def _fit_scratch(search: Search) -> None:
    count = len(search.blocks.filled)
    search.visited = ints(count)
    search.reduced = floats(count * LANES, 0.0)
    search.passenger_reduced = floats(0 if search.blocks.boxed else count * LANES, 0.0)
    search.passenger_known = False
    groups = blocks_for(count) if search.blocks.boxed else 0
    search.group_distances, search.seeds = floats(blocks_for(groups) * LANES, 0.0), ints(groups)


@allocator
def new_search(blocks: Blocks) -> Search:
    search = new(Search)
    search.blocks, search.passenger = blocks, floats(blocks.width, 0.0)
    return search


@allocator
def _review_layout(search: Search) -> None:
    """Use boxes while they pay, and draw them afresh once the rows may have turned over."""
    blocks = search.blocks
    mean_visits = search.trial_visits / _TRIAL_SWEEPS
    search.trial_visits = 0
    if blocks.boxed and (
        blocks.nodes < BOXED_FROM // 2 or mean_visits * _BOXED_VISIT_COST > blocks_for(blocks.nodes)
    ):
        lay_out(blocks, False)
        search.sweeps, search.flat_sweeps = 0, 2 * blocks.nodes
    elif blocks.nodes >= BOXED_FROM and search.sweeps >= (
        3 * blocks.nodes if blocks.boxed else search.flat_sweeps
    ):
        lay_out(blocks, True)
        search.sweeps = 0


@allocator
def _grow_minima(search: Search) -> None:
    search.minima = floats(search.classes * LANES, 0.0)


@inlined
def _measure(blocks: Blocks, x: Floats, block: int) -> Lanes:
    return only(to_points(blocks.metric, x, blocks.points, block), blocks.filled[unsigned(block)])


@kernel
def _visit_group(search: Search, x: Floats, group: int, mask: int) -> None:
    blocks, reduced, visited, visits = search.blocks, search.reduced, search.visited, search.visits
    while mask:
        block = group * LANES + first_lane(mask)
        store(reduced, visits * LANES, _measure(blocks, x, block))
        if search.has_passenger:
            store(search.passenger_reduced, visits * LANES, _measure(blocks, search.passenger, block))
        visited[unsigned(visits)] = block
        visits, mask = visits + 1, mask & (mask - 1)
    search.visits = visits


@kernel
def _radius(search: Search, rank: int) -> float:
    """A distance within which at least `rank` of the rows measured lie; infinite if too few are known."""
    if rank == 0:
        return 0.0
    minima, size = search.minima, search.classes * LANES
    for at in range(0, size, LANES):
        nearest = splat(np.inf)
        for start in range(at, search.visits * LANES, size):
            nearest = lesser(load(search.reduced, start), nearest)
        store(minima, at, nearest)
    nth = 0.0
    for i in range(size):
        smaller = 0
        for at in range(0, size, LANES):
            smaller += count_lanes(below(load(minima, at), splat(minima[i])))
        nth = max(nth, minima[i] if smaller < rank else 0.0)
    return finish(search.blocks.metric, nth) if nth < np.inf else np.inf


@kernel
def _nearest_unseeded_group(search: Search) -> int:
    group, nearest = -1, np.inf
    for page in range(blocks_for(groups_in_use(search.blocks))):
        distances = load(search.group_distances, page * LANES)
        if least(distances) < nearest:
            group, nearest = page * LANES + nearest_lane(distances), least(distances)
    return group


@kernel
def _seed(search: Search, x: Floats, rank: int) -> float:
    """Measure the nearest blocks of the nearest groups, until they give a radius."""
    blocks, rows = search.blocks, 3 * rank
    while rank:
        group = _nearest_unseeded_group(search)
        if group < 0:
            break
        search.group_distances[group] = np.inf
        distances = box_distances(blocks.metric, x, blocks.block_boxes, group)
        while blocks.block_boxes.used[group] & ~search.seeds[group]:
            lane = nearest_lane(only(distances, ~search.seeds[group]))
            search.seeds[group] |= 1 << lane
            _visit_group(search, x, group, 1 << lane)
            rows -= count_lanes(blocks.filled[group * LANES + lane])
            if rows <= 0:
                radius, rows = _radius(search, rank), rank
                if radius < np.inf:
                    return radius
    return _radius(search, rank)


@kernel
def _sweep_boxes(search: Search, x: Floats, rank: int, hosts: bool) -> None:
    blocks = search.blocks
    pages = blocks_for(groups_in_use(blocks))
    for page in range(pages):
        store(search.group_distances, page * LANES, box_distances(blocks.metric, x, blocks.group_boxes, page))
    bound = reduced_bound(blocks.metric, _seed(search, x, rank))
    next_review = 4 * search.visits + 8
    for page in range(pages):
        distances = load(search.group_distances, page * LANES)
        groups = at_most(distances, splat(bound)) | at_most(splat(np.inf), distances)
        if hosts:
            groups |= at_most(distances, load(blocks.group_boxes.bounds, page * LANES))
        while groups:
            group = page * LANES + first_lane(groups)
            groups &= groups - 1
            distances = box_distances(blocks.metric, x, blocks.block_boxes, group)
            mask = at_most(distances, splat(bound))
            if hosts:
                mask |= at_most(distances, load(blocks.block_boxes.bounds, group * LANES))
            _visit_group(search, x, group, mask & ~search.seeds[group])
            search.seeds[group] = 0
            if search.visits > next_review:
                bound = reduced_bound(blocks.metric, _radius(search, rank))
                next_review *= 2
    search.trial_visits += search.visits


@kernel
def sweep(search: Search, x: Floats, fewest: int, target: int, hosts: bool) -> float:
    """Measure every block that matters. Return a radius that holds `fewest` rows or more, about `target`.

    With `hosts`, blocks also matter if x may be within the bound of a node in them.
    """
    blocks = search.blocks
    if search.sweeps % _TRIAL_SWEEPS == 0 and (blocks.boxed or blocks.nodes >= BOXED_FROM):
        _review_layout(search)
    search.sweeps += 1
    if len(search.visited) != len(blocks.filled) or blocks.boxed != (len(search.seeds) > 0):
        _fit_scratch(search)
    search.classes = max(blocks_for(target), 1)
    size = search.classes * LANES
    if len(search.minima) < size:
        _grow_minima(search)
    # Near rows that share a class hide each other, so the radius of this rank holds about `target` rows.
    rank = max(fewest, 2 * size * target // (2 * size + target))
    search.visits = 0
    search.has_passenger &= not blocks.boxed
    if blocks.boxed:
        _sweep_boxes(search, x, rank, hosts)
    else:
        for group in range(groups_in_use(blocks)):
            _visit_group(search, x, group, lanes_below(blocks.extent - group * LANES))
    search.passenger_known |= search.has_passenger
    search.has_passenger = False
    return _radius(search, rank)


@kernel
def resume_passenger(search: Search, changed: int) -> None:
    """Leave things as a sweep for the passenger would, given the one node put in since it was measured."""
    blocks = search.blocks
    block = blocks.place_of[changed] // LANES
    store(search.passenger_reduced, block * LANES, _measure(blocks, search.passenger, block))
    move(search.passenger_reduced, 0, search.reduced, 0, blocks.extent * LANES)
    search.visits, search.visited[blocks.extent - 1] = blocks.extent, blocks.extent - 1


@kernel
def collect(search: Search, radius: float, twin: int, found: Found) -> None:
    """Gather the swept rows within the radius or, if it is NaN, those that may be within their own bound.

    `twin` is the node equal to x, if any: the only one at distance 0.
    """
    blocks, reduced, nodes, distances = search.blocks, search.reduced, found.nodes, found.distances
    bound = splat(reduced_bound(blocks.metric, radius))
    visited, node_at, metric = search.visited, blocks.node_at, blocks.metric
    count = kept = 0
    for visit in range(search.visits):
        if np.isnan(radius):
            bound = load(blocks.bounds, visited[visit] * LANES)
        mask = at_most(load(reduced, visit * LANES), bound)
        at, count = count, count + count_lanes(mask)
        while True:  # writing a few too many costs less than a branch for each
            for _ in range(_HITS_AT_ONCE):
                nodes[unsigned(at)] = visit * LANES + first_lane(mask)
                at, mask = at + 1, mask & (mask - 1)
            if not mask:
                break
    for i in range(count):
        hit = nodes[i]
        node = node_at[unsigned(visited[hit // np.uint32(LANES)] * LANES + hit % np.uint32(LANES))]
        distance = 0.0 if node == twin else finish(metric, reduced[hit])
        nodes[unsigned(kept)], distances[unsigned(kept)] = node, distance
        kept += not distance > radius
    found.count = kept


@kernel
def distance_to(search: Search, x: Floats, node: int) -> float:
    """The distance from x to a node that differs from it."""
    place = signed(search.blocks.place_of[node])
    distances = _measure(search.blocks, x, place // LANES)
    return finish(search.blocks.metric, least(only(distances, 1 << place % LANES)))
