"""Huge pages, as NumPy asks for them: with small ones, reading a large window mostly waits for the TLB."""

import sys

from numba import types

from streamlof.engine.jit.compiler import kernel

_PAGE, _LARGE_ARRAY, _MADV_HUGEPAGE = 4096, 1 << 21, 14

if sys.platform == "linux":
    _madvise = types.ExternalFunction("madvise", types.intc(types.intp, types.intp, types.intc))

    @kernel
    def ask_for_huge_pages(address: int, size: int) -> None:
        if size >= _LARGE_ARRAY:
            _madvise(address + -address % _PAGE, size - _PAGE, _MADV_HUGEPAGE)

else:

    @kernel
    def ask_for_huge_pages(address: int, size: int) -> None:
        pass
