"""The pictures that a steerer learns from, and which of them are held out."""

import hashlib
import itertools
import logging
import os
import pathlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from rlf_jax.config.steering import Pictures
from rlf_jax.data import images as image_files
from rlf_jax.data.formats import folders
from rlf_jax.data.pairs import spaced_indices
from rlf_jax.errors import UserError
from rlf_jax.steering.arrays import as_array
from rlf_jax.steering.fitting.crops import LARGEST_SIDE, Picture
from rlf_jax.terminal import progress_bar

_ASPECT = 3  # No crop needs more of a long picture than this, so no more is kept.
_FEWEST, _FEWEST_HELD_OUT = 4, 2
_HELD_OUT_FOLDER = "val"
_NAMED = 10

_log = logging.getLogger(__name__)


class Split(NamedTuple):
    training: list[Picture]
    held_out: list[Picture]

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr([list(map(digest, part)) for part in self]).encode()).hexdigest()

    @property
    def usual_side(self) -> int:
        """The side of a square that most pictures can give without being enlarged."""
        return int(np.median([min(x.shape[:2]) for part in self for x in part]))


class _Found(NamedTuple):
    name: str
    picture: Picture
    is_held_out: bool


def read(source: Any, options: Pictures) -> Split:
    """From a folder, or from arrays or files. Copies of one picture count once.

    A subfolder named `val` is what is held out. Otherwise the pictures' own bytes decide, so that
    neither their names nor their order matters.
    """
    found = _without_small(list(_opened(source, options)), options.image_size)
    pictures = {digest(x.picture): x.picture for x in found}
    marked, names = {digest(x.picture) for x in found if x.is_held_out}, sorted(pictures)
    if len(names) < _FEWEST:
        raise UserError(f"a steerer needs {_FEWEST} different pictures or more, got {len(names)}")
    if marked and not _FEWEST_HELD_OUT <= len(marked) < len(names):
        raise UserError(
            f"{_HELD_OUT_FOLDER}/ holds {len(marked)} of the {len(names)} pictures; it needs "
            f"{_FEWEST_HELD_OUT} or more, and must leave some to train on"
        )
    share = max(_FEWEST_HELD_OUT + 1, round(options.val_fraction * len(names)))
    marked = marked or set(names[: min(share, options.most_held_out)])
    training, held_out = ([pictures[n] for n in names if (n in marked) == x] for x in (False, True))
    return Split(training, held_out[: options.most_held_out])


def digest(picture: np.ndarray) -> str:
    return hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).hexdigest()


def _opened(source: Any, options: Pictures) -> Iterator[_Found]:
    root = None
    if isinstance(source, str | os.PathLike):
        root = pathlib.Path(os.path.expanduser(source))
        if not root.is_dir():
            raise UserError(f"{source} is not a folder of pictures")
        source = [x for x in folders.files_below(root) if x.suffix.lower() in image_files.SUFFIXES]
    elif not hasattr(source, "__getitem__"):
        if not isinstance(source, Iterable):
            raise UserError(f"images must be a folder, an array or a list, got {source!r:.60}")
        source = list(itertools.islice(source, options.most_pictures))
    for index in progress_bar(
        "reading", "picture", iterable=_spread(len(source), options), delay=2
    ):
        item, size = source[index], options.image_size
        if isinstance(item, str | os.PathLike):
            name = pathlib.Path(item).relative_to(root) if root else pathlib.Path(item)
            is_held_out = bool(root) and name.parts[0].lower() == _HELD_OUT_FOLDER
            yield _Found(str(name), _from_file(item, size), is_held_out)
        else:
            yield _Found(f"picture {index}", _from_array(item, size), False)


def _from_file(path: Any, size: int) -> Picture:
    with image_files.opened(pathlib.Path(os.path.expanduser(path))) as image:
        image.draft(None, 2 * (2 * LARGEST_SIDE * size,))
        return _reduced(image_files.flattened(image, 1.0), size)


def _from_array(item: Any, size: int) -> Picture:
    array = np.asarray(as_array(item))
    if array.ndim != 3 or array.shape[-1] not in (1, 3):
        raise UserError(f"each picture must be [height, width, 3], got {array.shape}")
    if array.dtype != np.uint8 and not -0.1 <= array.min() <= array.max() <= 1.1:
        raise UserError("pictures must be uint8, or floats in [0, 1]")
    array = array if array.dtype == np.uint8 else array.astype(np.float32)
    return _reduced(image_files.to_pillow(array), size)


def _without_small(found: list[_Found], size: int) -> list[_Found]:
    """Leaves out pictures under half the side of the largest crop that several pictures give."""
    sides = [min(x.picture.shape[:2]) for x in found]
    least = min([size, *sorted(sides)[-_FEWEST:]]) / 2
    if small := [x.name for x, side in zip(found, sides, strict=True) if side < least]:
        names = ", ".join(small[:_NAMED]) + " and others" * (len(small) > _NAMED)
        _log.warning("Leaving out %d pictures under %d pixels: %s", len(small), least, names)
    return [x for x, side in zip(found, sides, strict=True) if side >= least]


def _spread(count: int, options: Pictures) -> list[int]:
    if count > options.most_pictures:
        message = "Taking %d of the %d pictures, evenly spread; most_pictures sets this"
        _log.info(message, options.most_pictures, count)
    return spaced_indices(count, options.most_pictures).tolist()


def _reduced(image: Image.Image, size: int) -> Picture:
    kept = np.minimum(image.size, _ASPECT * min(image.size))
    corner, zoom = (np.array(image.size) - kept) // 2, min(1, LARGEST_SIDE * size / kept.min())
    image = image.convert("RGB").crop((*corner.tolist(), *(corner + kept).tolist()))
    return np.asarray(
        image.resize(np.round(zoom * kept).astype(int).tolist(), Image.Resampling.LANCZOS)
    )
