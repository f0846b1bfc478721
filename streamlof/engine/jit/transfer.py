"""Moving the fields of a struct between Python and the engine, by name."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.np.numpy_support import as_dtype

from streamlof.engine.jit.compiler import Entry
from streamlof.engine.jit.structs import address_of, assign, borrow, check_layout, fields_of, new


class Held(NamedTuple):
    """A struct that lives as long as this does. Kernels `borrow` it by its address."""

    handle: Any
    address: int


def conform(stored: Any, blank: Any, name: str) -> Any:
    """A stored value as a new one of the type of `blank`. Records are copied by name, and zero elsewhere."""
    if not isinstance(blank, np.ndarray):
        if type(stored) is type(blank) and (isinstance(stored, float) or abs(stored) < 2**62):
            return stored
    elif isinstance(stored, np.ndarray) and stored.ndim == blank.ndim:
        if stored.dtype == blank.dtype:
            return stored.copy()
        if stored.dtype.names and blank.dtype.names:
            records = np.zeros(stored.shape, blank.dtype)
            for field in set(stored.dtype.names) & set(blank.dtype.names):
                records[field] = conform(stored[field], records[field], field)
            return records
    raise ValueError(f"impossible {name}")


def _blank(kind: Any) -> Any:
    if isinstance(kind, types.Array):
        return np.zeros((0,) * kind.ndim, as_dtype(kind.dtype))
    return as_dtype(kind).type(0).item()


class Transfer:
    """For one type of struct, whose fields are numbers and arrays. A field's default is zero or empty."""

    def __init__(self, kind: Any, **defaults: Any) -> None:
        together = types.Tuple(list(kind.field_dict.values()))
        self.defaults = {name: _blank(field) for name, field in kind.field_dict.items()} | defaults

        def create(fields: Any) -> Any:
            made = new(kind)
            assign(made, fields)
            return made, address_of(made)

        def read(address: int) -> Any:
            return fields_of(borrow(kind, address))

        def write(address: int, fields: Any) -> None:
            assign(borrow(kind, address), fields)

        def entry(function: Callable[..., Any]) -> Entry:
            function.__qualname__ = f"{kind.title}.{function.__name__}"  # its name in the cache
            if "fields" in function.__annotations__:
                function.__annotations__["fields"] = together
            return Entry(function)

        self._create, self._read, self._write = entry(create), entry(read), entry(write)

    def create(self, fields: Mapping[str, Any] | None = None) -> Held:
        """The values must have exactly their fields' types. The struct shares their arrays."""
        check_layout()
        return Held(*self._create.call(tuple((self.defaults | dict(fields or {})).values())))

    def read(self, address: int) -> dict[str, Any]:
        """Its arrays are the struct's own, until a kernel replaces them."""
        return dict(zip(self.defaults, self._read.call(address), strict=True))

    def write(self, address: int, fields: Mapping[str, Any]) -> None:
        """Change some fields, to values as `create` takes them."""
        self._write.call(address, tuple((self.read(address) | dict(fields)).values()))

    def checked(self, stored: Mapping[str, Any]) -> dict[str, Any]:
        """Every field, from stored state: by name, and its default where that has none.

        Raises ValueError for a value of another type. Lengths and ranges are for the caller to check.
        """
        return {name: conform(stored.get(name, blank), blank, name) for name, blank in self.defaults.items()}
