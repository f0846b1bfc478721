"""`Words`: 32 integers of 32 bits that kernels treat as one value, or as 32 pairs of 16-bit halves.

All arithmetic wraps round. The operations are those that every vector processor has an instruction for.
"""

from typing import Annotated, Any

from llvmlite import ir
from numba import types

from streamlof.engine.jit.compiler import inlined, unsigned
from streamlof.engine.jit.lanes import LANES, WORDS, as_mask, broadcast, call_llvm, chosen, operation
from streamlof.engine.jit.structs import Ids

HIGHEST_WORD = 2**31 - 1

_VECTOR = ir.VectorType(ir.IntType(32), LANES)
_HALVES = ir.VectorType(ir.IntType(16), 2 * LANES)
_HIGHEST = _VECTOR([HIGHEST_WORD] * LANES)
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


@_arithmetic
def _one_where_greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.icmp_signed(">", a, b), _VECTOR)


@inlined
def ranks_among(words: Words, others: Ids, count: int) -> Words:
    """In each lane, how many of the first `count` others are less."""
    ranks = splat_word(0)
    for i in range(unsigned(count)):
        ranks = add_words(ranks, _one_where_greater(words, splat_word(others[i])))
    return ranks


@_arithmetic
def unless_negative(builder: Any, a: Any, signs: Any) -> Any:
    """`a` in the lanes where `signs` is not negative, and the highest word in the others."""
    return builder.select(builder.icmp_signed("<", signs, _VECTOR(None)), _HIGHEST, a)


@operation(types.int64, WORDS)
def least_word(builder: Any, a: Any) -> Any:
    least = call_llvm(builder, f"llvm.vector.reduce.smin.v{LANES}i32", _VECTOR.element, a)
    return builder.sext(least, ir.IntType(64))


@operation(types.int64, WORDS, WORDS)
def words_at_most(builder: Any, a: Any, b: Any) -> Any:
    return as_mask(builder, builder.icmp_signed("<=", a, b))


@operation(types.int64, WORDS, WORDS)
def equal_words(builder: Any, a: Any, b: Any) -> Any:
    return as_mask(builder, builder.icmp_signed("==", a, b))


@operation(WORDS, WORDS, types.int64)
def only_words(builder: Any, a: Any, mask: Any) -> Any:
    """`a` less its sign bit in the lanes of the mask, and the highest word in the others."""
    return builder.select(chosen(builder, mask), builder.and_(a, _HIGHEST), _HIGHEST)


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
