"""Choosing a place for each row, so that the boxes of the boxed layout stay small."""

import math

import numpy as np

from streamlof.engine.arrays import floats, ints, scramble, select
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.lanes import EVERY_LANE, LANES, Lanes, at_most, first_lane, least, move, only, splat
from streamlof.engine.jit.structs import Floats, Ids, Ints
from streamlof.engine.neighbours.blocks import (
    NO_LIST,
    Blocks,
    Boxes,
    blocks_for,
    make_room,
    nodes_in,
    put,
    take_out,
)
from streamlof.engine.neighbours.metric import Metric, to_boxes, weighted_gap

_BLOCK_FILL = 22  # rows in a fresh block: the rest is room for arrivals
_GROUP_FILL = 26 * LANES  # a group with more rows is split in two
_SAMPLED_PAIRS = 24


@kernel
def box_distances(metric: Metric, x: Floats, boxes: Boxes, block: int) -> Lanes:
    return only(to_boxes(metric, x, boxes.low, boxes.high, block), boxes.used[block])


@inlined
def nearest_lane(distances: Lanes) -> int:
    return first_lane(at_most(distances, splat(least(distances))))


@inlined
def groups_in_use(blocks: Blocks) -> int:
    return blocks_for(blocks.extent)


@kernel
def _nearest_block(blocks: Blocks, x: Floats) -> int:
    group, nearest = 0, np.inf
    for page in range(blocks_for(groups_in_use(blocks))):
        distances = box_distances(blocks.metric, x, blocks.group_boxes, page)
        if least(distances) < nearest:
            group, nearest = page * LANES + nearest_lane(distances), least(distances)
    return group * LANES + nearest_lane(box_distances(blocks.metric, x, blocks.block_boxes, group)) % LANES


@kernel
def _widest_column(metric: Metric, rows: Floats, order: Ids, start: int, stop: int) -> int:
    """Judged on a few pairs of rows. The square root keeps one wild row from deciding."""
    width = len(metric.weights)
    widest, most = 0, -1.0
    for j in range(width):
        spread = 0.0
        for pair in range(_SAMPLED_PAIRS):
            a = order[start + scramble(2 * pair + 1) % (stop - start)]
            b = order[start + scramble(2 * pair + 2) % (stop - start)]
            spread += math.sqrt(weighted_gap(metric, j, rows[a * width + j], rows[b * width + j]))
        if spread > most:
            widest, most = j, spread
    return widest


@kernel
def _split(order: Ids, keys: Floats, scratch: Floats, count: int) -> None:
    """Bring the `count` rows with the smallest keys to the front."""
    move(keys, 0, scratch, 0, len(keys))
    pivot = select(scratch[: len(keys)], count)
    ties, front = 0, 0
    for i in range(count):
        ties += scratch[i] == pivot
    for i in range(len(order)):
        tied = (keys[i] == pivot) & (ties > 0)
        order[i], order[front] = order[front], order[i]
        front += (keys[i] < pivot) | tied
        ties -= tied


@allocator
def _sort_as_leaves(metric: Metric, rows: Floats, order: Ids, parts: int) -> None:
    """Reorder nodes so that each of `parts` equal runs is a leaf of a k-d tree."""
    width, count = len(metric.weights), len(order)
    keys, scratch = floats(count, 0.0), floats(count, 0.0)
    half = 1
    while 2 * half < parts:
        half *= 2
    while half:
        for first in range(0, parts - half, 2 * half):
            start, stop = count * first // parts, count * min(first + 2 * half, parts) // parts
            column = _widest_column(metric, rows, order, start, stop)
            for i in range(start, stop):
                keys[i] = rows[order[i] * width + column]
            _split(order[start:stop], keys[start:stop], scratch, count * (first + half) // parts - start)
        half //= 2


@allocator
def _spread_over(blocks: Blocks, nodes: Ids, groups: Ints) -> None:
    """Share nodes that have no place among empty groups."""
    count = len(nodes)
    parts = max(1, min(len(groups) * LANES, 2 * count // _BLOCK_FILL))
    _sort_as_leaves(blocks.metric, blocks.rows, nodes, parts)
    for part in range(parts):
        block = groups[part // LANES] * LANES + part % LANES
        # Lanes go round from block to block, so that a search's classes fill evenly.
        for i in range(count * part // parts, count * (part + 1) // parts):
            put(blocks, nodes[i], block * LANES + i % LANES)


@allocator
def lay_out(blocks: Blocks, boxed: bool) -> None:
    """Give every node a new place, in the boxed layout or the flat one."""
    nodes = nodes_in(blocks, 0, blocks.extent)
    if not boxed:
        make_room(blocks, blocks_for(len(blocks.place_of)), False)
        for node in nodes:
            put(blocks, node, node)
        return
    groups = ints(len(nodes) // (_BLOCK_FILL * LANES) + 1)
    for group in range(len(groups)):
        groups[group] = group
    make_room(blocks, (2 * len(groups) + 2) * LANES, True)
    _spread_over(blocks, nodes, groups)


@allocator
def _relieve(blocks: Blocks, group: int) -> None:
    """Even out a group that has a full block, over two groups if it is crowded."""
    nodes = nodes_in(blocks, group * LANES, (group + 1) * LANES)
    groups = ints(1 if len(nodes) <= _GROUP_FILL else 2)
    groups[0] = group
    if len(groups) == 2:
        used = blocks.block_boxes.used
        while groups[1] < len(used) and used[groups[1]]:
            groups[1] += 1
        if groups[1] == len(used):
            lay_out(blocks, True)
            return
    for node in nodes:
        take_out(blocks, node)
    _spread_over(blocks, nodes, groups)


@kernel
def add_row(blocks: Blocks, node: int, x: Floats) -> None:
    place = node
    if blocks.boxed:
        block = _nearest_block(blocks, x)
        while blocks.filled[block] == EVERY_LANE:
            _relieve(blocks, block // LANES)
            block = _nearest_block(blocks, x)
        place = block * LANES + first_lane(~blocks.filled[block])
    move(x, 0, blocks.rows, node * len(x), len(x))
    blocks.radii[node] = NO_LIST
    put(blocks, node, place)
