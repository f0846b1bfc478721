"""Mutable structs for kernels, declared as annotated classes, and the array types they hold."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils, imputils
from numba.core.runtime.nrtdynmod import _meminfo_struct_type as _MEMINFO
from numba.core.typing.templates import AttributeTemplate
from numba.experimental import structref
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
)
from numpy.typing import NDArray

from streamlof.engine.jit.compiler import entry, intrinsic, mark, numba_type

Floats = Annotated[NDArray[np.float64], types.float64[::1]]
Table = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Ints = Annotated[NDArray[np.int64], types.int64[::1]]
Marks = Annotated[NDArray[np.bool_], types.boolean[:, ::1]]
Ids = Annotated[NDArray[np.uint32], types.uint32[::1]]

_ACCESSOR = ir.FunctionType(cgutils.voidptr_t, [cgutils.voidptr_t])

Declared = TypeVar("Declared")

_DATA_SLOT = 3  # where numba's header of an allocation points to its data; see `check_layout`

new: Callable[..., Any] = structref.new  # every field starts as zero, and every array as empty


class _StructType(types.StructRef):
    def __init__(self, title: str, fields: list[tuple[str, Any]]) -> None:
        super().__init__(fields)
        self.title = title
        self.name = f"streamlof.{title}"  # numba's name spells out every nested field


class Handle(structref.StructRefProxy):
    """Python's reference to a struct, which keeps it alive."""

    __slots__ = ()


def struct(declared: type[Declared]) -> type[Declared]:
    """Turn an annotated class into the numba type of a struct with those fields."""
    fields = [(name, numba_type(kind)) for name, kind in declared.__annotations__.items()]
    return _StructType(declared.__name__, fields)


def records(dtype: np.dtype, dimensions: int = 1) -> Any:
    """The numba type of an array of records, or of numbers."""
    return types.Array(from_dtype(dtype), dimensions, "C")


def leading(dtype: np.dtype) -> Callable[[Any], Any]:
    """A function for kernels that gives, in place, the record of this type with which a longer one begins."""
    part = from_dtype(dtype)

    @intrinsic
    def start_of(_: Any, record: Any) -> Any:
        if record.members[: len(part.members)] != part.members:
            return None  # numba then refuses to compile the caller

        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.bitcast(args[0], context.get_value_type(part))

        return part(record), lower

    return start_of


register_model(_StructType)(models.StructRefModel)
structref.define_boxing(_StructType, Handle)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.field_dict.get(name)


def _data_pointer(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """numba's own accessor does not work in a function that counts no references."""
    meminfo = cgutils.create_struct_proxy(kind)(context, builder, value=value).meminfo
    slot = cgutils.gep(builder, builder.bitcast(meminfo, _MEMINFO.as_pointer()), 0, _DATA_SLOT)
    return mark(builder.load(slot), "reference")


def _payload(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    layout = kind.get_data_type()
    pointer = context.get_value_type(layout).as_pointer()
    data = builder.bitcast(_data_pointer(context, builder, kind, value), pointer)
    return cgutils.create_struct_proxy(layout)(context, builder, ref=data)


@lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    field = getattr(_payload(context, builder, kind, value), name)
    if isinstance(kind.field_dict[name], types.Array | _StructType):
        mark(field, "reference")
    return imputils.impl_ret_borrowed(context, builder, kind.field_dict[name], field)


@lower_setattr_generic(_StructType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    kind, given = signature.args
    field_type = kind.field_dict[name]
    payload = _payload(context, builder, kind, args[0])
    field = context.cast(builder, args[1], given, field_type)
    if context.data_model_manager[field_type].contains_nrt_meminfo():  # refused outside an allocator
        context.nrt.incref(builder, field_type, field)
        context.nrt.decref(builder, field_type, getattr(payload, name))
    setattr(payload, name, field)


@intrinsic
def address_of(_: Any, kind: Any) -> Any:
    """A number from which `borrow` gets the struct back, for as long as its handle lives."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        meminfo = cgutils.create_struct_proxy(kind)(context, builder, value=args[0]).meminfo
        return builder.ptrtoint(meminfo, context.get_value_type(types.int64))

    return types.int64(kind), lower


@intrinsic
def borrow(_: Any, declared: Any, address: Any) -> Any:
    """The struct at an address that `address_of` gave."""
    kind = declared.instance_type

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        reference = cgutils.create_struct_proxy(kind)(context, builder)
        reference.meminfo = builder.inttoptr(args[1], reference.meminfo.type)
        return imputils.impl_ret_borrowed(context, builder, kind, reference._getvalue())

    return kind(declared, types.int64), lower


def _view(context: Any, builder: Any, old: Any, kind: Any, shape: list[Any]) -> Any:
    target = context.make_array(kind)(context, builder)
    strides = [old.itemsize.type(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    data = builder.bitcast(old.data, target.data.type)
    context.populate_array(
        target, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=old.meminfo
    )
    return imputils.impl_ret_borrowed(context, builder, kind, target._getvalue())


@intrinsic
def recast(_: Any, source: Any, like: Any) -> Any:
    """An array's memory as a flat array of another's type. numba's `view` is slow to compile, and strict."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(source)(context, builder, args[0])
        size = old.itemsize.type(context.get_abi_sizeof(context.get_data_type(like.dtype)))
        return _view(context, builder, old, like, [builder.udiv(builder.mul(old.nitems, old.itemsize), size)])

    return like(source, like), lower


@intrinsic
def reshape(_: Any, source: Any, like: Any, shape: Any) -> Any:
    """The same with a shape, which must fit."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        old = context.make_array(source)(context, builder, args[0])
        return _view(context, builder, old, like, cgutils.unpack_tuple(builder, args[2]))

    return like(source, like, types.UniTuple(types.int64, like.ndim)), lower


@intrinsic
def fields_of(_: Any, kind: Any) -> Any:
    """A tuple of a struct's fields, in the order of their declaration."""
    together = types.Tuple(list(kind.field_dict.values()))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = [_get_field(context, builder, kind, args[0], name) for name in kind.field_dict]
        return context.make_tuple(builder, together, fields)

    return together(kind), lower


@intrinsic
def assign(_: Any, kind: Any, together: Any) -> Any:
    """The reverse of `fields_of`."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> None:
        values = cgutils.unpack_tuple(builder, args[1])
        for (name, field_type), value in zip(kind.field_dict.items(), values, strict=True):
            _set_field(context, builder, types.void(kind, field_type), (args[0], value), name)

    return types.void(kind, together), lower


@intrinsic
def _finds_its_data(_: Any, kind: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        meminfo = cgutils.create_struct_proxy(kind)(context, builder, value=args[0]).meminfo
        by_runtime = cgutils.get_or_insert_function(builder.module, _ACCESSOR, "NRT_MemInfo_data")
        theirs = builder.call(by_runtime, [builder.bitcast(meminfo, cgutils.voidptr_t)])
        ours = builder.bitcast(_data_pointer(context, builder, kind, args[0]), cgutils.voidptr_t)
        return builder.icmp_unsigned("==", ours, theirs)

    return types.boolean(kind), lower


@struct
class _Sample:
    word: int


@entry
def _layout_holds() -> bool:
    return _finds_its_data(new(_Sample))


@functools.cache
def check_layout() -> None:
    """Ask numba's runtime where a struct's fields are, before any kernel writes where we take them to be."""
    if not _layout_holds.call():
        raise RuntimeError(
            f"streamlof cannot run on numba {numba.__version__}, which lays out memory in another way"
        )
