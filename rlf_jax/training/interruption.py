"""Turning SIGTERM and Ctrl-C into a request, so that the loop can save before it ends."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@dataclasses.dataclass
class StopRequest:
    signal_number: int = 0


@contextlib.contextmanager
def stop_requests() -> Iterator[StopRequest]:
    """Notes the signals in place of acting on them. A second Ctrl-C ends the program at once."""
    request = StopRequest()

    def note(signal_number: int, _: object) -> None:
        if request.signal_number == signal_number == signal.SIGINT:
            raise KeyboardInterrupt
        request.signal_number = signal_number

    handled = _SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, note) for number in handled}
    try:
        yield request
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
