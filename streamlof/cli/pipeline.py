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


class Stop(threading.Event):
    """Set by SIGINT or SIGTERM, or by a stage that fails."""

    signal_number: int | None = None
    has_rows = False  # until then, a signal has nothing to wait for

    @contextmanager
    def on_signals(self) -> Iterator[None]:
        """The first signal lets the rows in hand finish. A second one ends the process at once."""

        def handle(number: int, _frame: object) -> None:
            self.signal_number = number
            signal.signal(number, signal.SIG_DFL)
            self.set()
            if not self.has_rows:
                raise Stopped

        earlier = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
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
