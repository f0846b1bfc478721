"""Several arrays in one allocation, less the words that repeat the one a record earlier.

Each array is its length, then for every 64 words a mask of those that are new, and those words.
"""

import numpy as np

from streamlof.engine.jit.compiler import allocator
from streamlof.engine.jit.structs import Floats, Ints, new, recast, struct

_MASK_BITS = 64


@struct
class Parcel:
    words: Ints
    at: int  # where to write or to read next


@allocator
def new_parcel(words: Ints) -> Parcel:
    parcel = new(Parcel)
    parcel.words = words
    return parcel


@allocator
def add(parcel: Parcel, array: Floats, record: int) -> None:
    """Append an array whose records have this many words. It needs room for twice its length, plus 1."""
    source, words, at = recast(array, parcel.words), parcel.words, parcel.at + 1
    words[parcel.at] = len(source)
    for start in range(0, len(source), _MASK_BITS):
        mask_at, at, mask = at, at + 1, 0
        for i in range(start, min(start + _MASK_BITS, len(source))):
            is_new = source[i] != (source[i - record] if i >= record else 0)
            words[at] = source[i]
            at, mask = at + is_new, mask | is_new << (i - start)
        words[mask_at] = mask
    parcel.at = at


@allocator
def take(parcel: Parcel, record: int) -> Floats:
    """The next array, in the order of `add`."""
    words, at = parcel.words, parcel.at + 1
    array = np.empty(words[parcel.at])
    target = recast(array, words)
    for start in range(0, len(target), _MASK_BITS):
        mask, at = words[at], at + 1
        for i in range(start, min(start + _MASK_BITS, len(target))):
            is_new = mask >> (i - start) & 1
            target[i] = words[at] if is_new else target[i - record] if i >= record else 0
            at += is_new
    parcel.at = at
    return array
