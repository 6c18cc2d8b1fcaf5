"""A forked child has none of JAX's threads, so its first computation would hang for good."""

import functools
import os
import pathlib

from jax._src import xla_bridge

from rlf_jax.errors import UserError

_THIS_PROCESS = pathlib.Path("/proc/self")
_FORKED_WITHOUT_EXEC = 0x40  # Linux's PF_FORKNOEXEC.


def refuse_after_fork() -> None:
    if os.getpid() != _process_that_started_jax():
        raise UserError(
            "JAX does not survive a fork: in a DataLoader's workers use the PyTorch package, "
            'rlf_torch, or give the DataLoader multiprocessing_context="spawn"'
        )


@functools.cache
def _process_that_started_jax() -> int | None:
    """None if it was an ancestor, which may have run JAX before anything imported this package."""
    if xla_bridge.backends_are_initialized() and _THIS_PROCESS.exists():
        flags = int((_THIS_PROCESS / "stat").read_text().rpartition(")")[2].split()[6])
        threads = (file.read_text() for file in _THIS_PROCESS.glob("task/*/comm"))
        if flags & _FORKED_WITHOUT_EXEC and not any(name.startswith("tf_") for name in threads):
            return None
    return os.getpid()
