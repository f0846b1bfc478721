"""Mutable structs for kernels, declared as annotated classes, and the array types they hold."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import numpy as np
from numba import from_dtype, types
from numba.core import cgutils, imputils
from numba.core.runtime.nrtdynmod import _meminfo_struct_type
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

from streamlof.engine.jit.compiler import intrinsic, numba_type

Floats = Annotated[NDArray[np.float64], types.float64[::1]]
Table = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Ints = Annotated[NDArray[np.int64], types.int64[::1]]
Ids = Annotated[NDArray[np.uint32], types.uint32[::1]]

Declared = TypeVar("Declared")

new: Callable[..., Any] = structref.new  # every field starts as zero, and every array as empty


class _StructType(types.StructRef):
    def __init__(self, title: str, fields: list[tuple[str, Any]]) -> None:
        super().__init__(fields)
        self.name = f"streamlof.{title}"  # numba's name spells out every nested field


class Handle(structref.StructRefProxy):
    """Python's reference to a struct, which keeps it alive."""

    __slots__ = ()


def struct(declared: type[Declared]) -> type[Declared]:
    """Turn an annotated class into the numba type of a struct with those fields."""
    fields = [(name, numba_type(kind)) for name, kind in declared.__annotations__.items()]
    return _StructType(declared.__name__, fields)


def records(dtype: np.dtype) -> Any:
    """The numba type of an array of records."""
    return from_dtype(dtype)[::1]


def dtype_of(scalars: Any) -> np.dtype:
    """The layout of a struct that holds only ints and floats, for reading what `words` gives."""
    return np.dtype([(name, str(kind)) for name, kind in scalars.field_dict.items()])


register_model(_StructType)(models.StructRefModel)
structref.define_boxing(_StructType, Handle)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: Any, name: str) -> Any:
        return kind.field_dict.get(name)


def _payload(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """The struct's fields. numba's own accessor does not work in a function that counts no references."""
    meminfo = cgutils.create_struct_proxy(kind)(context, builder, value=value).meminfo
    meminfo = builder.bitcast(meminfo, _meminfo_struct_type.as_pointer())
    data = builder.load(cgutils.gep(builder, meminfo, 0, 3))
    layout = kind.get_data_type()
    pointer = builder.bitcast(data, context.get_value_type(layout).as_pointer())
    return cgutils.create_struct_proxy(layout)(context, builder, ref=pointer)


@lower_getattr_generic(_StructType)
def _get_field(context: Any, builder: Any, kind: Any, value: Any, name: str) -> Any:
    field = getattr(_payload(context, builder, kind, value), name)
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


@intrinsic
def words(_: Any, kind: Any) -> Any:
    """A pointer to the fields of a struct of ints and floats, as 64-bit words."""
    pointer = types.CPointer(types.int64)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        fields = _payload(context, builder, kind, args[0])._getpointer()
        return builder.bitcast(fields, context.get_value_type(pointer))

    return pointer(kind), lower
