"""The files of the cache, which several processes share and any of them may evict."""

import contextlib
import hashlib
import json
import logging
import os
import pathlib
import shutil
import time
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import filelock

from rlf_jax import files, limits

IMAGES, LATENTS, MEASURED = "images", "latents", "measured"
_KEY = "[0-9a-f]" * 32
_ENTRIES = [f"{IMAGES}/{_KEY}.pixels", f"{LATENTS}/{_KEY}.npz", f"{MEASURED}/{_KEY}.npz"]
_DISK_RESERVE_BYTES = 2**30
_ABANDONED_AFTER_SECONDS = 24 * 3600
_SAMPLES, _SAMPLE_BYTES = 256, 2**16


class Summary(NamedTuple):
    """What decoding found. `sample` is the stored pixels' checksum, or None if there are none."""

    channels: int
    notes: list[str]
    fingerprint: str
    sample: int | None


class Entry:
    """One dataset's pixels, their summary, and the lock that guards both."""

    def __init__(self, folder: pathlib.Path, key: str) -> None:
        self._folder = folder
        self.pixel_file, self.summary_file = folder / f"{key}.pixels", folder / f"{key}.json"
        self._lock = filelock.FileLock(folder / f"{key}.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other process that holds this entry. A lock dies with its process."""
        with contextlib.ExitStack() as stack:
            # A read-only folder, or a file system without locks, can still be used.
            with contextlib.suppress(OSError, NotImplementedError):
                self._folder.mkdir(parents=True, exist_ok=True)
                try:
                    stack.enter_context(self._lock.acquire(timeout=1))
                except filelock.Timeout:
                    logging.getLogger(__name__).info("Waiting for another process's images")
                    stack.enter_context(self._lock.acquire())
            yield

    def read_summary(self) -> Summary | None:
        """None if it is missing or damaged."""
        try:
            stored = limits.parse_json(self.summary_file.read_bytes(), self.summary_file)
            checksum = stored.pop("checksum")
            return Summary(**stored) if checksum == _checksum(stored) else None
        except (OSError, ValueError, AttributeError, KeyError, TypeError):
            return None

    def write_summary(self, summary: Summary) -> None:
        fields = summary._asdict()
        files.write_json(self.summary_file, fields | {"checksum": _checksum(fields)})

    def sample(self, size: int) -> int | None:
        """A checksum of 16 MiB at most, from end to end; None unless there are `size` bytes."""
        checksum = 0
        with contextlib.suppress(OSError), self.pixel_file.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size != size:
                return None
            count = min(_SAMPLES, size // _SAMPLE_BYTES + 2)
            for index in range(count):
                stream.seek(index * max(0, size - _SAMPLE_BYTES) // (count - 1))
                checksum = zlib.crc32(stream.read(_SAMPLE_BYTES), checksum)
            return checksum
        return None

    def make_room(self, size: int, budget: float) -> bool:
        """Whether new pixels of `size` bytes fit, in place of these and of old entries."""
        self.pixel_file.unlink(missing_ok=True)
        return make_room(self._folder.parent, size, budget)

    def evict(self) -> bool:
        """Removes the pixels, unless another process is just opening them."""
        with contextlib.ExitStack() as stack:
            try:
                stack.enter_context(self._lock.acquire(blocking=False))
            except filelock.Timeout:
                return False
            except (OSError, NotImplementedError):
                pass
            with contextlib.suppress(PermissionError):  # Windows keeps a file that is mapped.
                self.pixel_file.unlink(missing_ok=True)
        return not self.pixel_file.exists()


def make_room(root: pathlib.Path, size: int, budget: float) -> bool:
    """Drops the entries used longest ago until `size` bytes fit, unless they never would."""
    for partial, state in _states(root, [f"{name}.*{files.PARTIAL_SUFFIX}" for name in _ENTRIES]):
        if time.time() - state.st_mtime > _ABANDONED_AFTER_SECONDS:
            partial.unlink(missing_ok=True)
    others = _states(root, _ENTRIES)
    used = sum(state.st_size for _, state in others)
    allowed = min(budget, used + shutil.disk_usage(root).free - _DISK_RESERVE_BYTES)
    if size > allowed:
        return False
    for file, state in others:
        if used + size > allowed and _evict(file):
            used -= state.st_size
    return used + size <= allowed


def _evict(file: pathlib.Path) -> bool:
    if file.parent.name == IMAGES:
        return Entry(file.parent, file.stem).evict()
    file.unlink(missing_ok=True)
    return True


def _states(root: pathlib.Path, patterns: list[str]) -> list[tuple[pathlib.Path, os.stat_result]]:
    """Oldest first."""
    states = []
    for file in (file for pattern in patterns for file in root.glob(pattern)):
        with contextlib.suppress(FileNotFoundError):
            states.append((file, file.stat()))
    return sorted(states, key=lambda pair: pair[1].st_mtime)


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
