"""The cache of compiled code on disk.

numba's own misses a change in a callee's file, and passes over a warm cache that it cannot write to.
"""

import contextlib
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from numba.core import caching, compiler, config

_ENGINE = Path(__file__).parents[1]


@functools.cache
def _sources_digest() -> str:
    sources = b"".join(path.read_bytes() for path in sorted(_ENGINE.rglob("*.py")))
    return hashlib.sha256(sources + bytes([bool(config.BOUNDSCHECK)])).hexdigest()[:16]


class Cache(caching.NullCache):
    """Reads numba's folders in turn, up to the first that can be written. It saves to that one."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _files(self) -> Iterator[tuple[Any, bool]]:
        function, digest = self._function, _sources_digest()
        chosen = [caching.UserProvidedCacheLocator] if config.CACHE_DIR else []
        for kind in *chosen, caching.InTreeCacheLocator, caching.UserWideCacheLocator:
            folder = kind(function, __file__)
            name = f"{function.__module__}.{function.__qualname__}.{digest}"
            file = caching.IndexDataCacheFile(folder.get_cache_path(), name, digest)
            try:
                folder.ensure_cache_path()
            except OSError:
                yield file, False
            else:
                yield file, True
                return

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        for file, writable in self._files():
            try:
                if payload := file.load(_key(target_context)):
                    return compiler.CompileResult._rebuild(target_context, *payload)
            except (pickle.UnpicklingError, EOFError, OSError):  # as when a crash left a file half written
                if writable:
                    file.flush()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        for file, writable in self._files():
            if writable:
                with contextlib.suppress(OSError):  # a full disk only costs the next process its time
                    file.save(_key(cres.target_context), cres._reduce())


def _key(context: Any) -> Any:
    return sys.implementation.cache_tag, context.codegen().magic_tuple()
