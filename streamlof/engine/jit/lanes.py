"""`Lanes`: 32 floats that kernels add, compare and store as one value.

LLVM maps them to the widest vector registers the processor has. Each lane is plain IEEE arithmetic, so
results are the same bits on every machine. A comparison gives an integer mask, with bit i for lane i.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from streamlof.engine.jit.compiler import inlined, intrinsic

LANES = 32
EVERY_LANE = (1 << LANES) - 1

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_MASK = ir.VectorType(ir.IntType(1), LANES)
_WORD = ir.IntType(64)


class _LanesType(types.Type):
    def __init__(self, name: str, element: Any) -> None:
        super().__init__(name)
        self.element = element


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(manager[kind.element].get_value_type(), LANES))


_lanes = _LanesType("Lanes", types.float64)
Lanes = Annotated[Any, _lanes]
WORDS = _LanesType("Words", types.uint32)  # `words.py` has its operations


def operation(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a kernel function from a function that emits its instructions."""

    def define(emit: Callable[..., Any], name: Any = None) -> Any:
        name = name or emit

        @type_callable(name)
        def _(context: Any) -> Any:
            def typer(a: Any, b: Any = None) -> Any:
                return result(*operands) if name is emit or a == _lanes else None

            return typer

        lower_builtin(name, *operands)(lambda context, builder, signature, args: emit(builder, *args))
        return name

    return define


def call_llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


def as_mask(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(LANES)), _WORD)


def _compare(builder: Any, relation: str, a: Any, b: Any) -> Any:
    return as_mask(builder, builder.fcmp_ordered(relation, a, b))


def broadcast(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def chosen(builder: Any, mask: Any) -> Any:
    return builder.bitcast(builder.trunc(mask, ir.IntType(LANES)), _MASK)


_arithmetic: Any = operation(_lanes, _lanes, _lanes)
_comparison = operation(types.int64, _lanes, _lanes)
_arithmetic(ir.IRBuilder.fadd, operator.add)
_arithmetic(ir.IRBuilder.fsub, operator.sub)
_arithmetic(ir.IRBuilder.fmul, operator.mul)


@operation(_lanes, types.float64)
def splat(builder: Any, value: Any) -> Any:
    return broadcast(builder, value)


@operation(_lanes, _lanes)
def magnitude(builder: Any, a: Any) -> Any:
    return call_llvm(builder, f"llvm.fabs.v{LANES}f64", _VECTOR, a)


@_arithmetic
def lesser(builder: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` where `a` is NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_arithmetic
def greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_comparison
def below(builder: Any, a: Any, b: Any) -> Any:
    return _compare(builder, "<", a, b)


@_comparison
def equal(builder: Any, a: Any, b: Any) -> Any:
    return _compare(builder, "==", a, b)


@_comparison
def at_most(builder: Any, a: Any, b: Any) -> Any:
    return _compare(builder, "<=", a, b)


@operation(_lanes, _lanes, types.int64)
def only(builder: Any, a: Any, mask: Any) -> Any:
    """`a` in the lanes of the mask and NaN, which fails every comparison, in the others."""
    return builder.select(chosen(builder, mask), a, _VECTOR([float("nan")] * LANES))


@operation(types.float64, _lanes)
def least(builder: Any, a: Any) -> Any:
    """The smallest lane that is not NaN."""
    return call_llvm(builder, f"llvm.vector.reduce.fmin.v{LANES}f64", ir.DoubleType(), a)


@operation(types.int64, types.int64)
def count_lanes(builder: Any, mask: Any) -> Any:
    return builder.ctpop(mask)


@operation(types.int64, types.int64)
def first_lane(builder: Any, mask: Any) -> Any:
    return builder.cttz(mask, cgutils.false_bit)


@operation(types.int64, types.float64)
def float_bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, _WORD)


@intrinsic
def either(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, where a branch would often be mispredicted."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        choice = builder.select(*args)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    kind = types.unliteral(a)
    return kind(types.boolean, kind, kind), lower


@inlined
def lanes_below(count: int) -> int:
    return (1 << min(max(count, 0), LANES)) - 1


def _span(context: Any, builder: Any, kind: Any, array: Any, start: Any, count: Any) -> Any:
    """A pointer to `count` items of a flat array, checked when numba checks bounds."""
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        for edge in start, builder.add(start, count):
            cgutils.do_boundscheck(context, builder, edge, builder.add(array.nitems, _WORD(1)))
    return builder.gep(array.data, [start])


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`Lanes` from an array of floats, or `Words` from one of ids."""
    kind = _lanes if array.dtype == types.float64 else WORDS

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _span(context, builder, array, args[0], args[1], _WORD(LANES))
        return builder.load(builder.bitcast(pointer, context.get_value_type(kind).as_pointer()), align=4)

    return kind(kind.element[::1], types.int64), lower


@intrinsic
def store(_: Any, array: Any, start: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer = _span(context, builder, array, args[0], args[1], _WORD(LANES))
        builder.store(args[2], builder.bitcast(pointer, args[2].type.as_pointer()), align=4)

    return types.void(value.element[::1], types.int64, value), lower


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start fetching an item's cache line. The index may be out of bounds."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        item = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        for_reading, every_cache, data = map(ir.IntType(32), (0, 3, 1))
        address = builder.bitcast(item, cgutils.voidptr_t)
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, for_reading, every_cache, data)

    return types.void(array, types.int64), lower


@intrinsic
def move(_: Any, source: Any, start: Any, target: Any, to: Any, count: Any) -> Any:
    """`target[to : to + count] = source[start : start + count]`; the two may overlap."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        read = _span(context, builder, source, args[0], args[1], args[4])
        write = _span(context, builder, source, args[2], args[3], args[4])
        size = context.get_abi_sizeof(context.get_data_type(source.dtype))
        cgutils.raw_memmove(builder, write, read, args[4], size)

    return types.void(source, types.int64, source, types.int64, types.int64), lower


@intrinsic
def blend(_: Any, array: Any, start: Any, source: Any, mask: Any) -> Any:
    """`array[start + i] = array[source + i]` for every lane i of the mask, all at once."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = ir.VectorType(context.get_data_type(array.dtype), LANES).as_pointer()
        here, there = (_span(context, builder, array, args[0], at, _WORD(LANES)) for at in args[1:3])
        old, moved = (builder.load(builder.bitcast(pointer, vector), align=4) for pointer in (here, there))
        builder.store(
            builder.select(chosen(builder, args[3]), moved, old), builder.bitcast(here, vector), align=4
        )

    return types.void(array, types.int64, types.int64, types.int64), lower
