"""Locks that a fork cannot leave held: the child has no thread to release them, nor to finish its call."""

import os
import threading
import weakref
from typing import Any

from streamlof.engine.jit.compiler import COMPILER_LOCK

_every: weakref.WeakSet[Any] = weakref.WeakSet()
_registry = threading.RLock()
_held: list[Any] = []


def new_lock() -> Any:
    lock = threading.RLock()
    with _registry:
        _every.add(lock)
    return lock


def _hold_all() -> None:
    """A call may make another model, so no lock is waited for while the registry is held."""
    mine: list[Any] = []
    while True:
        _registry.acquire()
        if not (free := set(_every) - set(mine)):
            break
        _registry.release()
        for lock in free:
            lock.acquire()
            mine.append(lock)
    COMPILER_LOCK.acquire()
    _held.extend([*mine, COMPILER_LOCK, _registry])


def _release_all() -> None:
    while _held:
        _held.pop(0).release()


if hasattr(os, "register_at_fork"):
    _forking = threading.RLock()  # two threads that fork at once could each hold half of the locks
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
    os.register_at_fork(
        before=_forking.acquire, after_in_parent=_forking.release, after_in_child=_forking.release
    )
