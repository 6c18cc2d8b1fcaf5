"""Preparing the next items while the consumer works on this one."""

import collections
import concurrent.futures
import signal
from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Pool = Callable[[int], concurrent.futures.Executor]

threads: Pool = concurrent.futures.ThreadPoolExecutor
_IDLE_SECONDS = 10  # After which a worker ends, in case its parent was killed.


def processes(workers: int) -> concurrent.futures.Executor:
    """Unlike Python's own, these neither fork JAX's threads nor run the user's script again."""
    import loky  # noqa: PLC0415 - few runs need it

    ignoring_ctrl_c = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    return loky.ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS, **ignoring_ctrl_c)


def ahead(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    workers: int = 1,
    pool: Pool = threads,
) -> Generator[Result, None, None]:
    """Like `map`, but with workers that stay a few items ahead of the consumer, and no more."""
    with pool(workers) as executor:
        pending: collections.deque[concurrent.futures.Future[Result]] = collections.deque()
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
