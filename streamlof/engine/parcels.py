"""Several arrays in one allocation, less the words that repeat the one a record earlier.

Each array is its length, then for every 64 words a mask of those that differ, and the bits in which they do.
"""

import numpy as np

from streamlof.engine.jit.compiler import allocator, signed, unsigned
from streamlof.engine.jit.lanes import first_lane, move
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
    source, words, at = recast(array, parcel.words), parcel.words, unsigned(parcel.at + 1)
    words[parcel.at], changes = len(source), np.empty_like(source)
    move(source, 0, changes, 0, min(record, len(source)))
    for i in range(unsigned(record), unsigned(len(source))):
        changes[i] = source[i] ^ source[i - unsigned(record)]
    for start in range(0, len(source), _MASK_BITS):
        mask = 0
        for i in range(unsigned(min(_MASK_BITS, len(source) - start))):
            mask |= signed(changes[unsigned(start) + i] != 0) << signed(i)
        words[at], at = mask, at + unsigned(1)
        while mask:
            words[at], at, mask = (
                changes[unsigned(start + first_lane(mask))],
                at + unsigned(1),
                mask & (mask - 1),
            )
    parcel.at = at


@allocator
def take(parcel: Parcel, record: int) -> Floats:
    """The next array, in the order of `add`."""
    words, at = parcel.words, unsigned(parcel.at + 1)
    array = np.zeros(words[parcel.at])
    target = recast(array, words)
    for start in range(0, len(target), _MASK_BITS):
        mask, at = words[at], at + unsigned(1)
        while mask:
            target[unsigned(start + first_lane(mask))], at, mask = (
                words[at],
                at + unsigned(1),
                mask & (mask - 1),
            )
    for i in range(unsigned(record), unsigned(len(target))):
        target[i] ^= target[i - unsigned(record)]
    parcel.at = at
    return array
