"""Where a window's distinct rows lie in memory: in blocks of 32, column by column.

In the flat layout a node's place is its number, and a search reads every block. In the boxed layout
near rows share a block and near blocks share a group of 32, each with a bounding box that lets a search
skip it. The layout changes how long a search takes, never what it finds.
"""

import numpy as np

from streamlof.engine.arrays import floats, ids, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed
from streamlof.engine.jit.lanes import LANES
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.neighbours.metric import Metric

NO_BOUND = -1.0  # the bound of a node without a list: no row is within it


@struct
class Boxes:
    """Bounding boxes, 32 to a block. A box covers all that was put in it since it was last cleared."""

    low: Floats
    high: Floats
    bounds: Floats  # the widest bound of a node inside
    used: Ints  # for each 32 boxes, the mask of those that hold something


@struct
class Blocks:
    metric: Metric
    width: int
    nodes: int
    extent: int  # no block from this one on is in use
    points: Floats
    bounds: Floats  # for each place, the reduced radius of its node's neighbour list
    filled: Ints  # for each block, the mask of places in use
    node_at: Ids
    place_of: Ids
    boxed: bool
    block_boxes: Boxes
    group_boxes: Boxes


@inlined
def blocks_for(count: int) -> int:
    return (count + LANES - 1) // LANES


@inlined
def offset(width: int, place: int, column: int) -> int:
    return (place // LANES * width + column) * LANES + place % LANES


@allocator
def _new_boxes(count: int, width: int) -> Boxes:
    boxes = new(Boxes)
    places = blocks_for(count) * LANES
    boxes.low = floats(places * width, np.inf)
    boxes.high = floats(places * width, -np.inf)
    boxes.bounds = floats(places, NO_BOUND)
    boxes.used = ints(blocks_for(count))
    return boxes


@allocator
def make_room(blocks: Blocks, count: int, boxed: bool) -> None:
    """Start again with `count` empty blocks."""
    blocks.nodes = blocks.extent = 0
    blocks.points = floats(count * LANES * blocks.width, 0.0)
    blocks.bounds = floats(count * LANES, NO_BOUND)
    blocks.filled = ints(count)
    blocks.node_at = ids(count * LANES)
    blocks.boxed = boxed
    if boxed:
        blocks.block_boxes = _new_boxes(count, blocks.width)
        blocks.group_boxes = _new_boxes(blocks_for(count), blocks.width)


@allocator
def new_blocks(metric: Metric, capacity: int) -> Blocks:
    blocks = new(Blocks)
    blocks.metric = metric
    blocks.width = len(metric.weights)
    blocks.place_of = ids(capacity)
    make_room(blocks, blocks_for(capacity), False)
    return blocks


@kernel
def _stretch(boxes: Boxes, box: int, x: Floats) -> None:
    boxes.used[box // LANES] |= 1 << box % LANES
    for j in range(len(x)):
        at = offset(len(x), box, j)
        boxes.low[at] = min(boxes.low[at], x[j])
        boxes.high[at] = max(boxes.high[at], x[j])


@kernel
def clear_box(boxes: Boxes, box: int, width: int) -> None:
    boxes.used[box // LANES] &= ~(1 << box % LANES)
    boxes.bounds[box] = NO_BOUND
    for j in range(width):
        at = offset(width, box, j)
        boxes.low[at], boxes.high[at] = np.inf, -np.inf


@inlined
def set_bound(blocks: Blocks, node: int, bound: float) -> None:
    place = signed(blocks.place_of[node])
    blocks.bounds[place] = bound
    if blocks.boxed:
        of_blocks, of_groups = blocks.block_boxes.bounds, blocks.group_boxes.bounds
        of_blocks[place // LANES] = max(of_blocks[place // LANES], bound)
        of_groups[place // LANES**2] = max(of_groups[place // LANES**2], bound)


@kernel
def put(blocks: Blocks, node: int, x: Floats, place: int) -> None:
    block = place // LANES
    for j in range(len(x)):
        blocks.points[offset(len(x), place, j)] = x[j]
    blocks.bounds[place] = NO_BOUND
    blocks.filled[block] |= 1 << place % LANES
    blocks.node_at[place] = node
    blocks.place_of[node] = place
    blocks.nodes += 1
    blocks.extent = max(blocks.extent, block + 1)
    if blocks.boxed:
        _stretch(blocks.block_boxes, block, x)
        _stretch(blocks.group_boxes, block // LANES, x)


@kernel
def take_out(blocks: Blocks, node: int) -> None:
    block = signed(blocks.place_of[node]) // LANES
    blocks.filled[block] &= ~(1 << blocks.place_of[node] % LANES)
    blocks.nodes -= 1
    if blocks.boxed and blocks.filled[block] == 0:
        clear_box(blocks.block_boxes, block, blocks.width)
        if blocks.block_boxes.used[block // LANES] == 0:
            clear_box(blocks.group_boxes, block // LANES, blocks.width)


@inlined
def coordinate(blocks: Blocks, node: int, column: int) -> float:
    return blocks.points[offset(blocks.width, blocks.place_of[node], column)]


@kernel
def read_row(blocks: Blocks, node: int, row: Floats) -> None:
    for j in range(len(row)):
        row[j] = coordinate(blocks, node, j)


@allocator
def nodes_in(blocks: Blocks, first: int, last: int) -> Ids:
    """The nodes in a range of blocks. In the boxed layout, near nodes come close together."""
    found = ids(min(blocks.nodes, (last - first) * LANES))
    count = 0
    for place in range(first * LANES, last * LANES):
        if blocks.filled[place // LANES] >> place % LANES & 1:
            found[count] = blocks.node_at[place]
            count += 1
    return found[:count]
