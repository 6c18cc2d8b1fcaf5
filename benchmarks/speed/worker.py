"""A process for measurements that may crash, hang or exhaust a device."""

import contextlib
import multiprocessing
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any, Self
from unittest import mock


class Failed(Exception):
    """Says in one line why a call gave no result."""


class Worker:
    """Runs calls in one other process, which is replaced after any failure."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._process: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def call(self, deadline: float, function: Callable[..., Any], *arguments: Any) -> Any:
        """The result, if it comes before `deadline`, which is a `time.monotonic()`."""
        if time.monotonic() >= deadline:
            raise Failed("not started, for lack of time")
        if self._process is None:
            self._start()
        try:
            self._pipe.send((function, arguments))
            in_time = self._pipe.poll(max(0, deadline - time.monotonic()))
            result = self._pipe.recv() if in_time else Failed("out of time")
        except (EOFError, ConnectionError):
            self._process.join(5)
            result = Failed(f"its process died, with status {self._process.exitcode}")
        if isinstance(result, Failed):
            self._stop()  # After one error, a CUDA context may refuse everything.
            raise result
        return result

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        # JAX reads its variables on import, which is before any of our code runs there.
        with theirs, mock.patch.dict(os.environ, self._environment):
            self._process.start()

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.join()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent stops us.
    with contextlib.redirect_stdout(sys.stderr), contextlib.suppress(EOFError):
        while True:
            function, arguments = pipe.recv()
            try:
                result = function(*arguments)
            except Exception as error:
                traceback.print_exc()
                result = Failed(_reason(error))
            pipe.send(result)


def _reason(error: Exception) -> str:
    text = f"{type(error).__name__}: {error}"
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in text or "out of memory" in text:
        return "out of memory"
    return text.splitlines()[0][:200]
