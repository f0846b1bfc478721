"""Allocation, selection and hashing on flat arrays."""

import numpy as np

from streamlof.engine.jit.compiler import allocator, inlined, kernel, signed, unsigned
from streamlof.engine.jit.lanes import float_bits
from streamlof.engine.jit.pages import ask_for_huge_pages
from streamlof.engine.jit.structs import Floats, Ids, Ints

_CACHE_LINE = 64
_GOLDEN_RATIO = -0x61C8864680B583EB  # 2^64 / φ, as a signed word


@allocator
def floats(size: int, value: float) -> Floats:
    """An array that starts on a cache line, so that no load of lanes straddles more lines than it must."""
    padded = np.empty(size + _CACHE_LINE // 8)
    ask_for_huge_pages(padded.ctypes.data, padded.nbytes)
    skip = -signed(padded.ctypes.data) % _CACHE_LINE // 8
    for i in range(len(padded)):
        padded[i] = value
    return padded[skip : skip + size]


@allocator
def ints(size: int) -> Ints:
    return np.zeros(size, np.int64)


@allocator
def ids(size: int) -> Ids:
    return floats((size + 1) // 2, 0.0).view(np.uint32)[:size]


@inlined
def scramble(word: int) -> int:
    """A hash of a word, never negative."""
    word = (word ^ (word >> 32)) * _GOLDEN_RATIO
    word = (word ^ (word >> 29)) * _GOLDEN_RATIO
    return (word ^ (word >> 32)) & 0x7FFFFFFFFFFFFFFF


@inlined
def hash_float(value: float, seed: int) -> int:
    return scramble(float_bits(value + 0.0) + seed)  # adding 0 turns -0 into 0


@inlined
def _partition(keys: Floats, start: int, stop: int, pivot: float, or_equal: bool) -> int:
    """Move the keys under the pivot to the front. It swaps every time, as a branch would mispredict."""
    front = unsigned(start)
    for i in range(unsigned(start), unsigned(stop)):
        key = keys[i]
        keys[i], keys[front] = keys[front], key
        front += unsigned((key < pivot) | (or_equal & (key == pivot)))
    return signed(front)


@kernel
def select(keys: Floats, nth: int) -> float:
    """The key that sorting would put in the n-th place. Leaves no larger key before it, nor smaller after."""
    start, stop = 0, len(keys)
    while True:
        a, b, c = keys[start], keys[stop - 1], keys[start + scramble(start + (stop << 20)) % (stop - start)]
        pivot = max(min(a, b), min(max(a, b), c))
        front = _partition(keys, start, stop, pivot, False)
        if nth < front:
            stop = front
        elif front > start:
            start = front
        else:
            start = _partition(keys, start, stop, pivot, True)
            if nth < start:
                return pivot


@kernel
def order_statistic(values: Floats, share: float) -> float:
    """The value at or just below a quantile. Reorders the values."""
    return select(values, int(share * (len(values) - 1)))


@kernel
def quantile(values: Floats, share: float) -> float:
    """NumPy's default quantile. Reorders the values."""
    position = share * (len(values) - 1)
    nth = int(position)
    low = select(values, nth)
    if position == nth:
        return low
    high = np.inf
    for i in range(nth + 1, len(values)):
        high = min(high, values[i])
    return low + (high - low) * (position - nth)


@allocator
def tally(values: Floats, few: int) -> tuple[float, int]:
    """The commonest value (of several, the first to get there), and how many occur `few` times at most."""
    size = 2 * len(values) + 1
    seen, counts = floats(size, 0.0), ints(size)
    commonest, most, rare = np.nan, 0, 0
    for value in values:
        slot = hash_float(value, 0) % size
        while counts[slot] and seen[slot] != value:
            slot = (slot + 1) % size
        seen[slot] = value
        counts[slot] += 1
        rare += (counts[slot] <= few) - few * (counts[slot] == few + 1)
        if counts[slot] > most:
            commonest, most = value, counts[slot]
    return commonest, rare
