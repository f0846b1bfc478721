"""How kernels are compiled and cached.

A kernel's annotations are its numba signature, so each is compiled once, when first needed.

- `@kernel` counts no references, which makes it quicker to compile and to run. It cannot allocate, it
  neither returns nor is returned an array or a struct, and it must read an array from its struct again
  after any call that may have replaced that array.
- `@inlined` is a small kernel that is always merged into its callers.
- `@allocator` may create arrays and structs and store them in other structs.
- `@entry` is an allocator that Python calls. Only these are cached on disk.
"""

import contextlib
import ctypes
import functools
import hashlib
import logging
import pickle
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import extending, types
from numba.core import caching, codegen, compiler, config
from numba.core.registry import CPUDispatcher

Function = TypeVar("Function", bound=Callable[..., Any])

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS = {"nopython": True, "error_model": "numpy", "boundscheck": None, "no_rewrites": True}
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def numba_type(annotation: Any) -> Any:
    """The numba type that an annotation stands for."""
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__metadata__[0]
    return _SCALARS.get(annotation, annotation)


@functools.cache
def _sources_digest() -> str:
    engine = next(folder for folder in Path(__file__).parents if folder.name == "engine")
    sources = b"".join(path.read_bytes() for path in sorted(engine.rglob("*.py")))
    return hashlib.sha256(sources + bytes([bool(config.BOUNDSCHECK)])).hexdigest()[:16]


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("streamlof").warning("streamlof: compiling the engine; later runs reuse the result")


class _Cache(caching.FunctionCache):
    """numba's cache, keyed on every kernel source: its own key misses a change in a callee's file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        digest = _sources_digest()
        name = f"{self._impl.filename_base}.{digest}"
        self._cache_file = caching.IndexDataCacheFile(self._cache_path, name, digest)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except (pickle.UnpicklingError, EOFError):  # a crash left a file half written
            self.flush()
            return None


class _Program(codegen.JITCodeLibrary):
    """The code of an entry: every kernel that it reaches, linked, optimised and emitted once."""

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in library._linking_libraries if isinstance(library, _Fragment) else ():
                self.add_linking_library(callee)


class _Fragment(codegen.JITCodeLibrary):
    """The code of any other kernel. numba would optimise and emit it again inside each of its callers."""

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Pipeline(compiler.Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _Fragment if self.state.flags.no_cpython_wrapper else _Program
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        if kind is _Fragment:  # it has no machine code, and callers need only a key to find it by
            self.state.targetctx.get_executable = lambda library, descriptor, environment: library
        return super().compile_extra(function)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=_Pipeline)
        annotations = {name: kind for name, kind in function.__annotations__.items() if name != "return"}
        self.argument_types = tuple(map(numba_type, annotations.values()))

    def add_overload(self, compiled: Any) -> None:
        self.overloads[self.argument_types] = compiled  # and no more: Python never dispatches on a kernel

    def get_call_template(self, args: Any, kws: Any) -> Any:
        _announce_compiling()
        return super().get_call_template(self.argument_types, {})


class Entry:
    """A kernel that Python calls. Arguments are not converted: they must have the annotated types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kernel = _Kernel(function, _nrt=True)
        with contextlib.suppress(RuntimeError):  # no folder is writable, so every process compiles
            self._kernel._cache = _Cache(function)

    @functools.cached_property
    def call(self) -> Callable[..., Any]:
        """The compiled function itself, without numba's dispatch."""
        return self._kernel.compile(self._kernel.argument_types)

    @functools.cached_property
    def call_without_gil(self) -> Callable[..., int]:
        """The same machine code, for a kernel of integers. Gives 0 if the kernel raised."""
        _ = self.call
        compiled = self._kernel.overloads[self._kernel.argument_types]
        address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_cfunc_wrapper_name)
        arguments = [ctypes.c_int64] * len(self._kernel.argument_types)
        return ctypes.CFUNCTYPE(ctypes.c_int64, *arguments)(address)


def kernel(function: Function) -> Function:
    return _Kernel(function, _nrt=False, **_INTERNAL)


def inlined(function: Function) -> Function:
    return _Kernel(function, _nrt=False, forceinline=True, **_INTERNAL)


def allocator(function: Function) -> Function:
    return _Kernel(function, _nrt=True, **_INTERNAL)


entry = Entry

# Type checkers do not know that an intrinsic loses its first parameter, nor that numba's ints are int64.
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
signed = typing.cast("Callable[[Any], int]", np.int64)
unsigned = typing.cast("Callable[[Any], int]", np.uint64)  # an index that needs no test for a negative
