"""Where a window's distinct rows lie in memory: one by one, and snapped to the grid in blocks of 32.

In the flat layout a node's place is its number, and a search reads every block. In the boxed layout
near rows share a block and near blocks share a group of 32, each with a bounding box that lets a search
skip it. The layout changes how long a search takes, never what it finds.
"""

import numpy as np

from streamlof.engine.arrays import floats, ids, ints
from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import LANES, move
from streamlof.engine.jit.structs import Floats, Ids, Ints, new, struct
from streamlof.engine.neighbours.grid import Grid, limit_of, new_grid, snap
from streamlof.engine.neighbours.metric import Metric, reduced_bound

NO_LIST = -1.0  # the radius of a node whose list has not been needed yet: no row is within it


@struct
class Boxes:
    """Bounding boxes, 32 to a block. A box covers all that was put in it since it was last cleared."""

    low: Floats
    high: Floats
    radii: Floats  # the widest radius of a node inside, reduced
    used: Ints  # for each 32 boxes, the mask of those that hold something


@struct
class Blocks:
    metric: Metric
    width: int
    nodes: int
    extent: int  # no block from this one on is in use
    rows: Floats  # node by node
    radii: Floats  # of each node's neighbour list
    grid: Grid
    points: Ids  # the snapped rows, block by block and then pair of columns by pair
    limits: Ids  # for each place, its node's radius as a limit on the grid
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
    boxes.radii = floats(places, NO_LIST)
    boxes.used = ints(blocks_for(count))
    return boxes


@allocator
def make_room(blocks: Blocks, count: int, boxed: bool) -> None:
    """Start again with `count` empty blocks."""
    blocks.nodes = blocks.extent = 0
    blocks.points = ids(count * LANES * len(blocks.grid.point))
    blocks.limits = ids(count * LANES)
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
    blocks.rows, blocks.radii = floats(capacity * blocks.width, 0.0), floats(capacity, NO_LIST)
    blocks.grid = new_grid(metric)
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
    boxes.radii[box] = NO_LIST
    for j in range(width):
        at = offset(width, box, j)
        boxes.low[at], boxes.high[at] = np.inf, -np.inf


@inlined
def set_radius(blocks: Blocks, node: int, radius: float) -> None:
    place = signed(blocks.place_of[node])
    blocks.radii[node], blocks.limits[place] = radius, limit_of(blocks.grid, radius)
    if blocks.boxed and radius != NO_LIST:
        bound = reduced_bound(blocks.metric, radius)
        of_blocks, of_groups = blocks.block_boxes.radii, blocks.group_boxes.radii
        of_blocks[place // LANES] = max(of_blocks[place // LANES], bound)
        of_groups[place // LANES**2] = max(of_groups[place // LANES**2], bound)


@kernel
def snap_node(blocks: Blocks, node: int) -> None:
    """Put a node that has a place on the grid as it stands."""
    point, start = blocks.grid.point, node * blocks.width
    snap(blocks.grid, blocks.rows[start : start + blocks.width])
    first = offset(len(point), blocks.place_of[node], 0)
    for pair in range(len(point)):
        blocks.points[unsigned(first + pair * LANES)] = point[pair]
    set_radius(blocks, node, blocks.radii[node])


@kernel
def put(blocks: Blocks, node: int, place: int) -> None:
    """Give a place to a node that has its row and its radius."""
    block, x = place // LANES, blocks.rows[node * blocks.width : (node + 1) * blocks.width]
    blocks.filled[block] |= 1 << place % LANES
    blocks.node_at[place] = node
    blocks.place_of[node] = place
    blocks.nodes += 1
    blocks.extent = max(blocks.extent, block + 1)
    snap_node(blocks, node)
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
    return blocks.rows[node * blocks.width + column]


@kernel
def read_row(blocks: Blocks, node: int, row: Floats) -> None:
    move(blocks.rows, node * blocks.width, row, 0, blocks.width)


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
