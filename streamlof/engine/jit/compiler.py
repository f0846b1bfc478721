"""How kernels are compiled.

A kernel's annotations are its numba signature, so each is compiled once, when first needed.

- `@kernel` counts no references, which makes it quicker to compile and to run. It cannot allocate, it
  neither returns nor is returned an array or a struct, and it must read an array from its struct again
  after any call that may have replaced that array.
- `@inlined` is a small kernel that is always merged into its callers.
- `@allocator` may create arrays and structs and store them in other structs.
- `@entry` is an allocator that Python calls. Only these are cached on disk.
"""

import ctypes
import functools
import logging
import typing
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import codegen, compiler, compiler_lock, config
from numba.core.registry import CPUDispatcher

from .cache import Cache

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILER_LOCK = compiler_lock.global_compiler_lock
HAS_MASK_REGISTERS = "+avx512f" in (config.CPU_FEATURES or codegen.get_host_cpu_features())
_SHORTCUT_TESTED_WITH = [(0, 68)]  # the versions of numba; see `_Pipeline`
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_NUMBERS = ir.IntType, ir.DoubleType, ir.VectorType
_OPTIONS = {"nopython": True, "error_model": "numpy", "boundscheck": None, "no_rewrites": True}
_OPTIONS["forceinline"] = False  # unless it is set, a kernel inherits it from whichever caller compiles first
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def numba_type(annotation: Any) -> Any:
    """The numba type that an annotation stands for."""
    if typing.get_origin(annotation) is typing.Annotated:
        return annotation.__metadata__[0]
    return _SCALARS.get(annotation, annotation)


def thread_limit() -> int:
    return config.NUMBA_NUM_THREADS


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("streamlof").warning("streamlof: compiling the engine; later runs reuse the result")


@functools.cache
def _explain_disabled_jit() -> None:
    logging.getLogger("streamlof").warning(
        "streamlof: the engine is compiled despite NUMBA_DISABLE_JIT, because its vectors and structs have "
        "no Python form; NUMBA_BOUNDSCHECK=1 helps to debug it"
    )


def mark(access: Any, kind: str) -> Any:
    """Tell LLVM what a load or a store touches: accesses of different kinds never overlap.

    Otherwise it reads every array from its struct again after each number that a loop stores.
    """
    node, start = access.module.add_metadata, ir.IntType(64)(0)
    named = node([kind, node(["streamlof"]), start])
    access.set_metadata("tbaa", node([named, named, start]))
    return access


class _Program(codegen.JITCodeLibrary):
    """The code of an entry: every kernel that it reaches, linked, optimised and emitted once."""

    def add_linking_library(self, library: Any) -> None:
        if library not in self._linking_libraries:
            super().add_linking_library(library)
            for callee in library._linking_libraries if isinstance(library, _Fragment) else ():
                self.add_linking_library(callee)


class _Fragment(codegen.JITCodeLibrary):
    """The code of any other kernel. numba would optimise and emit it again inside each of its callers."""

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            for step in (step for block in function.blocks for step in block.instructions):
                if isinstance(step, ir.StoreInstr) and isinstance(step.operands[0].type, _NUMBERS):
                    mark(step, "number")
        super().add_ir_module(module)

    def finalize(self) -> None:
        self._finalized = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Pipeline(compiler.Compiler):
    """A shortcut that cuts compile time to about a quarter, by emitting only entries."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        kind = _Fragment if self.state.flags.no_cpython_wrapper else _Program
        self.state.library = kind(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        if kind is _Fragment:  # it has no machine code, and callers need only a key to find it by
            self.state.targetctx.get_executable = lambda library, descriptor, environment: library
        return super().compile_extra(function)


class _Kernel(CPUDispatcher):
    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        pipeline = _Pipeline if numba.version_info.short in _SHORTCUT_TESTED_WITH else compiler.Compiler
        super().__init__(function, targetoptions=_OPTIONS | options, pipeline_class=pipeline)
        annotations = {name: kind for name, kind in function.__annotations__.items() if name != "return"}
        self.argument_types = tuple(map(numba_type, annotations.values()))

    def add_overload(self, compiled: Any) -> None:
        self.overloads[self.argument_types] = compiled  # and no more: Python never dispatches on a kernel

    def get_call_template(self, args: Any, kws: Any) -> Any:
        _announce_compiling()
        return super().get_call_template(self.argument_types, {})


class Entry:
    """A kernel that Python calls. Arguments are not converted: they must have the annotated types."""

    every: ClassVar[list["Entry"]] = []

    def __init__(self, function: Callable[..., Any]) -> None:
        self._kernel = _Kernel(function, _nrt=True)
        self._kernel._cache = Cache(function)
        self.every.append(self)

    @functools.cached_property
    def call(self) -> Callable[..., Any]:
        """The compiled function itself, without numba's dispatch."""
        if config.DISABLE_JIT:
            _explain_disabled_jit()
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
