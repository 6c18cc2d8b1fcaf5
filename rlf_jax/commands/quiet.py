"""Hiding the tracebacks that orbax's threads print after a fault that we report in one line.

The hooks belong to the whole process, so only the command line sets them.
"""

import logging
import sys
from typing import Any


def hide_abandoned_transfers() -> None:
    """After one array fails, each of the others ends later, even while Python exits."""
    for name in ("absl", "asyncio"):
        logging.getLogger(name).addFilter(_is_not_from_orbax)
    if sys.unraisablehook is sys.__unraisablehook__:
        sys.unraisablehook = _unless_abandoned


def _unless_abandoned(event: Any) -> None:
    if event.object is not None or str(event.exc_value) != "Event loop is closed":
        sys.__unraisablehook__(event)


def _is_not_from_orbax(record: logging.LogRecord) -> bool:
    # A task names orbax's code. A bare future has only its error, which names the storage format.
    error = record.exc_info[1] if record.exc_info else None
    said = f"{record.pathname} {record.getMessage()} {error}"
    return "orbax" not in said and "OCDBT database" not in said
