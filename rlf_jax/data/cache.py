"""Pictures, latents and measurements, each made once. Pictures that would not fit are streamed."""

import contextlib
import dataclasses
import functools
import hashlib
import math
import os
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import platformdirs
from jaxtyping import UInt8

from rlf_jax import archives, files
from rlf_jax.data import cache_files, prefetch
from rlf_jax.data.cache_files import Entry, Summary
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing
from rlf_jax.data.views import Images
from rlf_jax.errors import UserError
from rlf_jax.terminal import progress_bar

# Raise this when decoding, rendering or the summary changes, so that older entries are not reused.
_VERSION = 3
_MEASURED_VERSION = 6  # Likewise, when a measurement changes.

Archive = tuple[Any, dict[str, np.ndarray]]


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
        chosen = np.arange(len(self))[index]
        block = max(1, math.ceil(chosen.size / _cores()))
        loaded = [np.empty((0, *self.shape[1:]), np.uint8)]
        loaded += self.blocks(chosen.ravel(), block)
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
    files.note_read(pictures.files)
    entry = Entry(cache.root / cache_files.IMAGES, _key(_VERSION, pictures.inputs, framing))
    with entry.locked():
        summary = entry.read_summary()
        channels, notes = (summary.channels, summary.notes) if summary else pictures.survey()
        stream = StreamedImages(pictures, framing, channels)
        size, remarks = math.prod(stream.shape), []

        def produce(file: pathlib.Path | None) -> Summary:
            fingerprint = pictures.fingerprint(_produce_all(pictures, stream, file), framing)
            return Summary(channels, notes, fingerprint, entry.sample(size) if file else None)

        if summary and summary.sample is not None and summary.sample == entry.sample(size):
            with contextlib.suppress(OSError):
                os.utime(entry.pixel_file)
            return _mapped(entry, stream), summary.fingerprint, notes
        if os.path.exists(entry.pixel_file) or (not summary and os.path.exists(entry.summary_file)):
            remarks.append(f"the cached images in {cache.root} were damaged, and are made again")
        try:
            if entry.make_room(size, cache.budget_gb * 1e9):
                summary = produce(entry.pixel_file)
                entry.write_summary(summary)
                return _mapped(entry, stream), summary.fingerprint, [*notes, *remarks]
            reason = f"the images ({size / 1e9:.3g} GB) exceed the cache budget or the free disk"
        except OSError as error:
            reason = f"the images cannot be written to {cache.root} ({error.strerror})"
        summary = summary or produce(None)
        with contextlib.suppress(OSError):
            entry.write_summary(summary)
        return stream, summary.fingerprint, [*notes, *remarks, f"{reason}, so they are streamed"]


def latents(
    inputs: str, encode: Callable[[], dict[str, np.ndarray]], cache: Cache
) -> dict[str, np.ndarray]:
    """What `encode` gives, from the cache if it is there. `inputs` names all that it depends on.

    After a series of these, `trim` brings the cache back under its budget.
    """
    file = cache.root / cache_files.LATENTS / f"{_key(inputs)}.npz"
    return _kept(file, lambda: (None, encode()))[1]


def measured(root: pathlib.Path | None, inputs: object, measure: Callable[[], Any]) -> Any:
    """Likewise for a JSON value, since looking at pictures takes as long as decoding them."""
    if root is None:
        return measure()
    file = root / cache_files.MEASURED / f"{_key(_MEASURED_VERSION, inputs)}.npz"
    return _kept(file, lambda: (measure(), {}))[0]


def trim(cache: Cache) -> None:
    """Drops the entries that were used longest ago, until the rest fit the budget."""
    with contextlib.suppress(OSError):
        cache_files.make_room(cache.root, 0, cache.budget_gb * 1e9)


def _kept(file: pathlib.Path, make: Callable[[], Archive]) -> Archive:
    with contextlib.suppress(OSError, UserError):  # It is missing or damaged.
        found = archives.read(file, "an entry of the cache")
        with contextlib.suppress(OSError):
            os.utime(file)
        return found
    found = make()
    with contextlib.suppress(OSError):  # A cache that cannot be written is done without.
        file.parent.mkdir(parents=True, exist_ok=True)
        archives.write(file, *found, is_ours=True)
    return found


def _key(*inputs: object) -> str:
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:32]


def _mapped(entry: Entry, stream: StreamedImages) -> np.memmap:
    return np.memmap(entry.pixel_file, np.uint8, "r", shape=stream.shape)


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
        if output:
            # Otherwise a power cut can leave holes that the sampled checksum misses.
            output.flush()
            os.fsync(output.fileno())
    return digest.hexdigest()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
