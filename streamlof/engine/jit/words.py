"""`Words`: 32 integers of 32 bits that kernels treat as one value, or as 32 pairs of 16-bit halves.

All arithmetic wraps round. The operations are those that every vector processor has an instruction for.
"""

from typing import Annotated, Any

from llvmlite import ir
from numba import types

from streamlof.engine.jit.lanes import LANES, WORDS, as_mask, broadcast, chosen, operation

HIGHEST_WORD = 2**31 - 1

_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
Words = Annotated[Any, WORDS]

_arithmetic = operation(WORDS, WORDS, WORDS)


def _pick(builder: Any, relation: str, a: Any, b: Any) -> Any:
    return builder.select(builder.icmp_signed(relation, a, b), a, b)


@operation(WORDS, types.int64)
def splat_word(builder: Any, value: Any) -> Any:
    return broadcast(builder, builder.trunc(value, _VECTOR.element))


@_arithmetic
def add_words(builder: Any, a: Any, b: Any) -> Any:
    return builder.add(a, b)


@_arithmetic
def lesser_words(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, "<", a, b)


@_arithmetic
def greater_words(builder: Any, a: Any, b: Any) -> Any:
    return _pick(builder, ">", a, b)


@operation(types.int64, WORDS, WORDS)
def words_at_most(builder: Any, a: Any, b: Any) -> Any:
    return as_mask(builder, builder.icmp_signed("<=", a, b))


@operation(types.int64, WORDS, WORDS)
def equal_words(builder: Any, a: Any, b: Any) -> Any:
    return as_mask(builder, builder.icmp_signed("==", a, b))


@operation(WORDS, WORDS, types.int64)
def only_words(builder: Any, a: Any, mask: Any) -> Any:
    """`a` less its sign bit in the lanes of the mask, and the highest word in the others."""
    highest = _VECTOR([HIGHEST_WORD] * LANES)
    return builder.select(chosen(builder, mask), builder.and_(a, highest), highest)


@_arithmetic
def subtract_halves(builder: Any, a: Any, b: Any) -> Any:
    return builder.bitcast(builder.sub(builder.bitcast(a, _HALVES), builder.bitcast(b, _HALVES)), _VECTOR)


@_arithmetic
def cap_halves(builder: Any, a: Any, caps: Any) -> Any:
    """The magnitude of each half, or its cap if that is less."""
    a, caps = builder.bitcast(a, _HALVES), builder.bitcast(caps, _HALVES)
    size = _pick(builder, ">", a, builder.sub(_HALVES(None), a))
    return builder.bitcast(builder.select(builder.icmp_unsigned("<", size, caps), size, caps), _VECTOR)


@_arithmetic
def dot_halves(builder: Any, a: Any, b: Any) -> Any:
    """In each lane, the product of the low halves plus that of the high halves."""
    wide = ir.VectorType(_VECTOR.element, 2 * LANES)
    products = builder.mul(*(builder.sext(builder.bitcast(words, _HALVES), wide) for words in (a, b)))
    low, high = (_VECTOR(list(range(half, 2 * LANES, 2))) for half in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in (low, high)))
