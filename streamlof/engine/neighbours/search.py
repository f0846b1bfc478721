"""Exact search of the blocks: the rows nearest to x, and the rows whose lists x falls inside.

A sweep measures blocks on the grid, then takes the least distance in each of a few dozen classes of
places. The n-th smallest of those minima gives a radius that holds at least n rows and seldom many more,
so no heap is needed. The rows that the grid cannot rule out are candidates, and are measured exactly.
"""

import numpy as np

from streamlof.engine.arrays import floats, ids, ints, select
from streamlof.engine.jit.compiler import allocator, inlined, kernel, unsigned
from streamlof.engine.jit.lanes import (
    EVERY_LANE,
    LANES,
    at_most,
    count_lanes,
    either,
    first_lane,
    lanes_below,
    least,
    load,
    move,
    only,
    splat,
    store,
)
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.jit.words import (
    HIGHEST_WORD,
    add_words,
    greater_words,
    least_word,
    lesser_words,
    only_words,
    ranks_among,
    splat_word,
    unless_negative,
    words_at_most,
)
from streamlof.engine.neighbours.blocks import NO_LIST, Blocks, blocks_for, nodes_in, snap_node
from streamlof.engine.neighbours.found import Found, keep_within, new_found
from streamlof.engine.neighbours.grid import limit_of, note_radius, radius_of, rescale, snap, to_block
from streamlof.engine.neighbours.layout import box_distances, groups_in_use, lay_out, nearest_lane
from streamlof.engine.neighbours.metric import EUCLIDEAN, MANHATTAN, measure, reduced_bound

BOXED_FROM = 2048  # fewer distinct rows are scanned faster than they are pruned
_TRIAL_SWEEPS = 256  # how many sweeps the boxed layout is judged on
_BOXED_VISIT_COST = 1.5  # in visits of the flat layout, which reads memory in order and tests no box


@struct
class Search:
    blocks: Blocks
    visits: int
    visited: Ints  # the blocks that the last sweep measured
    coarse: Ids  # and their distances on the grid, in that order
    hits: Ints  # for each of them with candidates: the block, then 32 bits for their lanes
    candidates: Found
    classes: int
    minima: Ids
    group_distances: Floats
    seeds: Ints  # for each group, the mask of blocks measured ahead of the rest
    sweeps: int  # since the layout was made
    trial_visits: int
    flat_sweeps: int  # how many sweeps to wait before trying boxes again


@allocator
def _fit_scratch(search: Search) -> None:
    count = len(search.blocks.filled)
    search.visited, search.hits, search.coarse = ints(count), ints(count + 1), ids(count * LANES)
    groups = blocks_for(count) if search.blocks.boxed else 0
    search.group_distances, search.seeds = floats(blocks_for(groups) * LANES, 0.0), ints(groups)


@allocator
def new_search(blocks: Blocks, capacity: int) -> Search:
    search = new(Search)
    search.blocks, search.candidates = blocks, new_found(capacity)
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
def _review_grid(blocks: Blocks) -> None:
    if rescale(blocks.grid):
        for node in nodes_in(blocks, 0, blocks.extent):
            snap_node(blocks, node)


@allocator
def _grow_minima(search: Search) -> None:
    search.minima = ids(search.classes * LANES)


@inlined
def _visit(search: Search, kind: int, plain: bool, group: int, mask: int) -> None:
    blocks, coarse, visited, visits = search.blocks, search.coarse, search.visited, search.visits
    point, caps, points, filled = blocks.grid.point, blocks.grid.caps, blocks.points, blocks.filled
    while mask:
        block = group * LANES + first_lane(mask)
        distances = to_block(kind, plain, point, caps, points, block)
        store(coarse, visits * LANES, only_words(distances, filled[unsigned(block)]))
        visited[unsigned(visits)] = block
        visits, mask = visits + 1, mask & (mask - 1)
    search.visits = visits


@kernel
def _visit_group(search: Search, group: int, mask: int) -> None:
    metric = search.blocks.metric
    # Constant arguments give the two default cases a loop without branches.
    if metric.kind == EUCLIDEAN and metric.plain:
        _visit(search, EUCLIDEAN, True, group, mask)
    elif metric.kind == MANHATTAN:
        _visit(search, MANHATTAN, False, group, mask)
    else:
        _visit(search, metric.kind, False, group, mask)


@kernel
def _radius(search: Search, rank: int) -> float:
    """A distance within which, by the grid, `rank` of the rows visited lie; infinite if too few are known."""
    minima, size = search.minima, search.classes * LANES
    for at in range(0, size, LANES):
        nearest = splat_word(HIGHEST_WORD)
        for start in range(at, search.visits * LANES, size):
            nearest = lesser_words(load(search.coarse, start), nearest)
        store(minima, at, nearest)
    nth = HIGHEST_WORD
    for at in range(0, size, LANES):
        words = load(minima, at)
        within = ranks_among(add_words(words, splat_word(1)), minima, size)
        nth = min(nth, least_word(unless_negative(words, add_words(within, splat_word(-rank)))))
    return radius_of(search.blocks.grid, nth)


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
    while True:
        group = _nearest_unseeded_group(search)
        if group < 0:
            break
        search.group_distances[group] = np.inf
        distances = box_distances(blocks.metric, x, blocks.block_boxes, group)
        while blocks.block_boxes.used[group] & ~search.seeds[group]:
            lane = nearest_lane(only(distances, ~search.seeds[group]))
            search.seeds[group] |= 1 << lane
            _visit_group(search, group, 1 << lane)
            rows -= count_lanes(blocks.filled[group * LANES + lane])
            if rows <= 0:
                radius, rows = _radius(search, rank), rank
                if radius < np.inf:
                    return radius
    return _radius(search, rank)


@kernel
def _sweep_boxes(search: Search, x: Floats, rank: int, radius: float, hosts: bool) -> None:
    blocks = search.blocks
    pages = blocks_for(groups_in_use(blocks))
    for page in range(pages):
        store(search.group_distances, page * LANES, box_distances(blocks.metric, x, blocks.group_boxes, page))
    bound = reduced_bound(blocks.metric, _seed(search, x, rank) if rank else radius)
    next_review = 4 * search.visits + 8
    for page in range(pages):
        distances = load(search.group_distances, page * LANES)
        groups = at_most(distances, splat(bound)) | at_most(splat(np.inf), distances)
        if hosts:
            groups |= at_most(distances, load(blocks.group_boxes.radii, page * LANES))
        while groups:
            group = page * LANES + first_lane(groups)
            groups &= groups - 1
            distances = box_distances(blocks.metric, x, blocks.block_boxes, group)
            mask = at_most(distances, splat(bound))
            if hosts:
                mask |= at_most(distances, load(blocks.block_boxes.radii, group * LANES))
            _visit_group(search, group, mask & ~search.seeds[group])
            search.seeds[group] = 0
            if rank and search.visits > next_review:
                bound = reduced_bound(blocks.metric, _radius(search, rank))
                next_review *= 2
    search.trial_visits += search.visits


@kernel
def _sift(search: Search, radius: float, hosts: bool) -> None:
    """Make candidates of the visited rows that may be within the radius or, with `hosts`, their own."""
    blocks, coarse, visited, hits = search.blocks, search.coarse, search.visited, search.hits
    limit, limits, filled = splat_word(limit_of(blocks.grid, radius)), blocks.limits, blocks.filled
    count, at = 0, unsigned(0)
    for visit in range(search.visits):
        block = visited[visit]
        own = greater_words(load(limits, block * LANES), limit) if hosts else limit
        mask = words_at_most(load(coarse, visit * LANES), own) & filled[unsigned(block)]
        hits[at] = block << LANES | mask
        count, at = count + count_lanes(mask), at + unsigned(mask != 0)
    nodes, node_at, hit, at = search.candidates.nodes, blocks.node_at, hits[0], unsigned(1)
    for i in range(count):  # one loop over all hits, as a loop for each block would mispredict its end
        nodes[i] = node_at[unsigned((hit >> LANES) * LANES + first_lane(hit))]
        hit &= hit - 1
        spent = hit & EVERY_LANE == 0
        hit, at = either(spent, hits[at], hit), at + unsigned(spent)
    search.candidates.count = count


@kernel
def _sweep(search: Search, x: Floats, rank: int, radius: float, hosts: bool) -> float:
    """Find the candidates for a radius, which is returned: the one given, or else that of a rank."""
    blocks = search.blocks
    if search.sweeps % _TRIAL_SWEEPS == 0 and (blocks.boxed or blocks.nodes >= BOXED_FROM):
        _review_layout(search)
    search.sweeps += 1
    if len(search.visited) != len(blocks.filled) or blocks.boxed != (len(search.seeds) > 0):
        _fit_scratch(search)
    snap(blocks.grid, x)
    search.visits = 0
    if blocks.boxed:
        _sweep_boxes(search, x, rank, radius, hosts)
    else:
        groups = groups_in_use(blocks)
        for turn in range(groups):  # to and fro, so that a sweep starts on what is still in the cache
            group = turn if search.sweeps % 2 else groups - 1 - turn
            _visit_group(search, group, lanes_below(blocks.extent - group * LANES))
    radius = _radius(search, rank) if rank else radius
    _sift(search, radius, hosts)
    return radius


@kernel
def sift_hosts(search: Search, x: Floats) -> None:
    """Make candidates of every node that has x within its radius, and perhaps a few more."""
    _sweep(search, x, 0, NO_LIST, True)


@kernel
def measure_candidates(search: Search, x: Floats, twin: int) -> None:
    """`twin` is the node equal to x, if any: the only one at distance 0."""
    found = search.candidates
    measure(search.blocks.metric, x, search.blocks.rows, found)
    nodes, distances = found.nodes, found.distances
    for i in range(unsigned(found.count)):
        distances[i] = 0.0 if nodes[i] == twin else distances[i]


@kernel
def _nth_distance(found: Found, nth: int, scratch: Floats) -> float:
    move(found.distances, 0, scratch, 0, found.count)
    return select(scratch[: found.count], nth - 1)


@kernel
def find_nearest(
    search: Search, x: Floats, twin: int, fewest: int, target: int, hosts: bool, near: Found
) -> float:
    """Find every node within a radius that holds `fewest` or more, about `target`. Return the radius.

    With `hosts`, the candidates are left to include every node that has x within its own radius.
    """
    grid, candidates = search.blocks.grid, search.candidates
    if grid.samples >= grid.samples_due:
        _review_grid(search.blocks)
    search.classes = blocks_for(target)
    size = search.classes * LANES
    if len(search.minima) < size:
        _grow_minima(search)
    # Near rows that share a class hide each other, so the radius of this rank holds about `target` rows.
    rank, radius = max(fewest, 2 * size * target // (2 * size + target)), 0.0
    while True:
        radius = _sweep(search, x, rank, radius, hosts)
        measure_candidates(search, x, twin)
        keep_within(candidates, radius, near)
        if near.count >= fewest or radius == np.inf:
            break
        # Some rows seemed nearer than they are. Their true distances give a radius that cannot fail.
        rank, radius = 0, _nth_distance(candidates, fewest, near.distances)
    if near.count > 2 * target:
        radius = _nth_distance(candidates, target, near.distances)
        keep_within(candidates, radius, near)
    note_radius(grid, radius)
    return radius
