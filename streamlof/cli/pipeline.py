"""Reading, scoring and writing at the same time, each in order, and stopping between batches."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from streamlof.io.errors import Stopped

_IN_FLIGHT = 3
_REPEATABLE = (signal.SIGINT, signal.SIGTERM)


def _endings() -> list[int]:
    """The signals that ask a process to end. Under `nohup`, a hang-up is ignored, and stays so."""
    hang_up = getattr(signal, "SIGHUP", None)
    heeded = hang_up is not None and signal.getsignal(hang_up) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if heeded else [])]


class Stop(threading.Event):
    """Set by a signal to end, or by a stage that fails."""

    signal_number: int | None = None
    has_rows = False  # until then, a signal has nothing to wait for

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """The first signal lets the rows in hand finish. A second one ends the process at once."""

        def handle(number: int, _frame: object) -> None:
            self.signal_number = number
            # A terminal that closes sends its hang-up twice: the shell passes it on.
            signal.signal(number, signal.SIG_DFL if number in _REPEATABLE else signal.SIG_IGN)
            self.set()
            if not self.has_rows:
                raise Stopped

        earlier = {number: signal.signal(number, handle) for number in _endings()}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def overlap(
    items: Iterable[Any], score: Callable[[Any], Any], deliver: Callable[[Any], None], stop: Stop
) -> None:
    """Draw `items` here, and pass them through `score` and `deliver` on a thread each.

    Whatever ends the input, every item drawn is delivered, unless a stage itself has failed.
    """
    failures: list[BaseException] = []
    stop.has_rows = True

    def stage(work: Callable[[Any], Any], item: Any) -> Any:
        item = item.result() if isinstance(item, Future) else item
        try:
            return None if failures else work(item)
        except BaseException as error:
            failures.append(error)
            stop.set()

    pending: deque[Future[None]] = deque()
    try:
        with ThreadPoolExecutor(1) as scorer, ThreadPoolExecutor(1) as writer:
            for item in items:
                pending.append(writer.submit(stage, deliver, scorer.submit(stage, score, item)))
                if len(pending) >= _IN_FLIGHT:
                    pending.popleft().result()
                if stop.is_set():
                    raise Stopped
    finally:
        if failures:
            raise failures[0]
