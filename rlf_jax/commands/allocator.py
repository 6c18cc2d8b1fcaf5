"""Keeps freed memory in the process. Only the command line does this; no import does.

glibc returns each step's large buffers to the kernel, and the next step faults them in again page
by page. At 64 x 64 that was a third of the training time on a CPU.
"""

import ctypes
import os
import platform

# The numbers of M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX in malloc.h, and their values. Only
# the first arena can hold a large buffer without mapping it.
_OPTIONS = {-1: 2**31 - 1, -4: 0, -8: 1}


def keep_freed_memory() -> None:
    """It must precede JAX's threads, and leaves an allocator that the user has tuned alone."""
    is_tuned = any(name.startswith(("MALLOC_", "GLIBC_TUNABLES")) for name in os.environ)
    if platform.libc_ver()[0] == "glibc" and not is_tuned:
        for option, value in _OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
