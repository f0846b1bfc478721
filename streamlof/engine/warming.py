"""Compiling ahead of time."""

import importlib
import pkgutil

from streamlof import engine
from streamlof.engine.jit.compiler import Entry


def warm_up() -> None:
    """Compile every kernel, or load it from the cache, so that no later call has to wait for one."""
    for module in pkgutil.walk_packages(engine.__path__, f"{engine.__name__}."):
        importlib.import_module(module.name)
    for kernel in Entry.every:
        _ = kernel.call
