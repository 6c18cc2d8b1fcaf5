"""Decodes or renders pictures once into a memory map, or streams those that would not fit."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import math
import os
import pathlib
import shutil
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import platformdirs
from jaxtyping import UInt8

from rlf_jax import files
from rlf_jax.data import prefetch
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing
from rlf_jax.data.views import Images
from rlf_jax.terminal import progress_bar

# Raise this when decoding or rendering changes, so that older entries are not reused.
_VERSION = 1
_DISK_RESERVE_BYTES = 2**30
_ABANDONED_AFTER_SECONDS = 24 * 3600


@dataclasses.dataclass(frozen=True)
class Cache:
    """Where decoded images are kept, and how many gigabytes they may take in all.

    With no directory it is `$RLF_CACHE_DIR`, or else the user's cache folder.
    """

    directory: str | os.PathLike[str] = ""
    budget_gb: float = 20.0

    @property
    def root(self) -> pathlib.Path:
        chosen = self.directory or os.environ.get("RLF_CACHE_DIR")
        return pathlib.Path(chosen or platformdirs.user_cache_dir("rlf_jax")).expanduser()


class StreamedImages:
    """Images that are decoded again, in parallel, each time that they are indexed."""

    dtype = np.dtype(np.uint8)

    def __init__(self, pictures: Pictures, framing: Framing, channels: int) -> None:
        self._pictures, self._framing = pictures, framing
        self.shape = (pictures.count, framing.size, framing.size, channels)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int | slice | np.ndarray, /) -> UInt8[np.ndarray, "..."]:
        chosen = np.arange(len(self))[index] if isinstance(index, slice) else np.asarray(index)
        if chosen.dtype == bool:
            chosen = np.flatnonzero(chosen)
        if np.any((chosen >= len(self)) | (chosen < -len(self))):
            raise IndexError(f"index out of range for {len(self)} images")
        block = max(1, math.ceil(chosen.size / _cores()))
        loaded = [np.empty((0, *self.shape[1:]), np.uint8)]
        loaded += self.blocks(chosen.ravel() % len(self), block)
        return np.concatenate(loaded).reshape(*chosen.shape, *self.shape[1:])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def blocks(self, indices: np.ndarray, block: int) -> Iterator[UInt8[np.ndarray, "n h w c"]]:
        """The images in order, with only a few blocks in memory at a time."""
        load = functools.partial(self._pictures.load, framing=self._framing, channels=self.shape[3])
        parts = (indices[start : start + block] for start in range(0, len(indices), block))
        return prefetch.ahead(load, parts, workers=_cores())


def fetch(pictures: Pictures, framing: Framing, cache: Cache) -> tuple[Images, str, list[str]]:
    """The images, their fingerprint and notes. Every one of them has been decoded successfully."""
    folder = cache.root / "images"
    folder.mkdir(parents=True, exist_ok=True)
    key = hashlib.sha256(repr((_VERSION, pictures.inputs, framing)).encode()).hexdigest()[:32]
    pixel_file, summary_file = folder / f"{key}.pixels", folder / f"{key}.json"

    summary = json.loads(summary_file.read_bytes()) if summary_file.exists() else None
    channels, notes = (summary["channels"], summary["notes"]) if summary else pictures.survey()
    stream = StreamedImages(pictures, framing, channels)
    size = math.prod(stream.shape)
    stored = pixel_file.exists() and pixel_file.stat().st_size == size
    fits = stored or _make_room(folder, size, cache.budget_gb * 1e9)
    if summary is None or (fits and not stored):
        digest = _produce_all(pictures, stream, pixel_file if fits else None)
        summary = {
            "channels": channels,
            "notes": notes,
            "fingerprint": pictures.fingerprint(digest, framing),
        }
        files.write_json(summary_file, summary)
    if not fits:
        reason = f"the images ({size / 1e9:.3g} GB) exceed the cache budget or the free disk"
        return stream, summary["fingerprint"], [*notes, f"{reason}, so they are streamed"]
    pixel_file.touch()
    return np.memmap(pixel_file, np.uint8, "r", shape=stream.shape), summary["fingerprint"], notes


def _produce_all(pictures: Pictures, stream: StreamedImages, file: pathlib.Path | None) -> str:
    digest = hashlib.sha256()
    with (
        files.replacing(file) if file else contextlib.nullcontext() as output,
        progress_bar(pictures.verb, "image", total=pictures.count, delay=2) as progress,
    ):
        for block in stream.blocks(np.arange(pictures.count), pictures.block):
            digest.update(block.data)
            # Written, not mapped, so that the pages never count as this process's memory.
            if output:
                output.write(block.data)
            progress.update(len(block))
    return digest.hexdigest()


def _make_room(folder: pathlib.Path, size: int, budget: float) -> bool:
    """Drops the entries used longest ago until `size` bytes fit, unless they never would."""
    for partial in folder.glob(f"*{files.PARTIAL_SUFFIX}"):
        if time.time() - partial.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
            partial.unlink(missing_ok=True)
    entries = sorted(folder.glob("*.pixels"), key=lambda file: file.stat().st_mtime)
    used = sum(file.stat().st_size for file in entries)
    allowed = min(budget, used + shutil.disk_usage(folder).free - _DISK_RESERVE_BYTES)
    if size > allowed:
        return False
    while used + size > allowed:
        oldest = entries.pop(0)
        used -= oldest.stat().st_size
        oldest.unlink(missing_ok=True)
    return True


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
