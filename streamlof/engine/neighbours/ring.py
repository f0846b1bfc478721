"""A first-in, first-out store of rows with their times. Its memory follows the rows held."""

from streamlof.engine.arrays import floats
from streamlof.engine.jit.compiler import allocator, inlined, kernel
from streamlof.engine.jit.lanes import move
from streamlof.engine.jit.structs import Floats, Ints, new, struct

_LEAST_CAPACITY = 8


@struct
class Ring:
    width: int
    limit: int  # the most rows that it ever holds
    count: int
    oldest: int
    capacity: int
    cells: Floats  # each row's coordinates, then its time


@allocator
def new_ring(width: int, limit: int) -> Ring:
    ring = new(Ring)
    ring.width, ring.limit = width, limit
    return ring


@inlined
def _start(ring: Ring, position: int) -> int:
    slot = ring.oldest + position
    return (slot - ring.capacity if slot >= ring.capacity else slot) * (ring.width + 1)


@inlined
def value_at(ring: Ring, position: int, column: int) -> float:
    return ring.cells[_start(ring, position) + column]


@inlined
def set_value(ring: Ring, position: int, column: int, value: float) -> None:
    ring.cells[_start(ring, position) + column] = value


@inlined
def time_at(ring: Ring, position: int) -> float:
    return value_at(ring, position, ring.width)


@kernel
def copy_row(ring: Ring, position: int, row: Floats) -> None:
    move(ring.cells, _start(ring, position), row, 0, ring.width)


@allocator
def in_order(ring: Ring, capacity: int) -> Floats:
    """A copy of the cells, oldest row first, with room for `capacity` rows."""
    stride = ring.width + 1
    cells = floats(capacity * stride, 0.0)
    unwrapped = min(ring.count, ring.capacity - ring.oldest) * stride
    move(ring.cells, ring.oldest * stride, cells, 0, unwrapped)
    move(ring.cells, 0, cells, unwrapped, ring.count * stride - unwrapped)
    return cells


@allocator
def adopt(ring: Ring, cells: Floats, count: int, width: int) -> None:
    ring.cells, ring.count, ring.width, ring.oldest = cells, count, width, 0
    ring.capacity = len(cells) // (width + 1)


@allocator
def _refit(ring: Ring) -> None:
    capacity = min(ring.count + max(ring.count // 4, _LEAST_CAPACITY), ring.limit)
    adopt(ring, in_order(ring, capacity), ring.count, ring.width)


@kernel
def push(ring: Ring, row: Floats, time: float) -> None:
    """The ring must hold fewer rows than its limit."""
    if ring.count == ring.capacity or ring.capacity > 4 * (ring.count + _LEAST_CAPACITY):
        _refit(ring)
    start = _start(ring, ring.count)
    move(row, 0, ring.cells, start, ring.width)
    ring.cells[start + ring.width] = time
    ring.count += 1


@inlined
def pop(ring: Ring) -> None:
    ring.oldest = ring.oldest + 1 if ring.oldest + 1 < ring.capacity else 0
    ring.count -= 1


@kernel
def read_column(ring: Ring, column: int, values: Floats) -> None:
    """Fill `values` with one column of the newest rows."""
    for i in range(len(values)):
        values[i] = value_at(ring, ring.count - len(values) + i, column)


@allocator
def column_values(ring: Ring, column: int, newest: int) -> Floats:
    values = floats(min(newest, ring.count), 0.0)
    read_column(ring, column, values)
    return values


@allocator
def rearrange(ring: Ring, sources: Ints, fills: Floats) -> None:
    """Make column j a copy of column `sources[j]` or, where that is negative, `fills[j]` in every row."""
    width = len(sources)
    cells = floats(ring.count * (width + 1), 0.0)
    for position in range(ring.count):
        start = position * (width + 1)
        for j in range(width):
            cells[start + j] = fills[j] if sources[j] < 0 else value_at(ring, position, sources[j])
        cells[start + width] = time_at(ring, position)
    adopt(ring, cells, ring.count, width)
