"""The pictures that a steerer learns from, and which of them are held out."""

import hashlib
import logging
import os
import pathlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from rlf_jax.config.steering import Pictures
from rlf_jax.data import images as image_files
from rlf_jax.data.formats import folders
from rlf_jax.data.pairs import spaced_indices
from rlf_jax.errors import UserError
from rlf_jax.steering.conventions import as_array
from rlf_jax.terminal import progress_bar

Picture = UInt8[np.ndarray, "height width 3"]

# No crop needs more than this of a picture, so no more is kept.
LARGEST_SIDE = 1.5  # The shorter side, in crops.
_ASPECT = 3

_FEWEST, _FEWEST_HELD_OUT = 4, 2
_HELD_OUT_FOLDER = "val"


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


def read(source: Any, options: Pictures) -> Split:
    """From a folder, or from a sequence of arrays. Copies of one picture count once.

    A subfolder named `val` is what is held out. Otherwise the pictures' own bytes decide, so that
    neither their names nor their order matters.
    """
    is_path = isinstance(source, str | os.PathLike)
    labelled = _from_folder(source, options) if is_path else _from_arrays(source, options)
    pictures, marked = {}, set()
    for picture, is_held_out in labelled:
        pictures[name := digest(picture)] = picture
        marked |= {name} if is_held_out else set()
    names = sorted(pictures)
    if len(names) < _FEWEST:
        raise UserError(f"a steerer needs {_FEWEST} different pictures or more, got {len(names)}")
    if not _FEWEST_HELD_OUT <= len(marked) < len(names):
        count = max(_FEWEST_HELD_OUT, round(options.val_fraction * len(names)))
        marked = set(names[: min(count, len(names) - 1)])
    return Split(*([pictures[n] for n in names if (n in marked) == side] for side in (False, True)))


def digest(picture: Picture) -> str:
    return hashlib.sha256(repr(picture.shape).encode() + picture.tobytes()).hexdigest()


def _from_folder(path: Any, options: Pictures) -> Iterable[tuple[Picture, bool]]:
    root = pathlib.Path(os.path.expanduser(path))
    if not root.is_dir():
        raise UserError(f"{path} is not a folder of pictures")
    found = [x for x in folders.files_below(root) if x.suffix.lower() in image_files.SUFFIXES]
    for index in progress_bar("reading", "picture", iterable=_spread(len(found), options), delay=2):
        with image_files.opened(found[index]) as image:
            image.draft(None, 2 * (2 * round(LARGEST_SIDE * options.image_size),))
            picture = _reduced(image_files.flattened(image, 1.0), options.image_size)
        yield picture, found[index].relative_to(root).parts[0].lower() == _HELD_OUT_FOLDER


def _from_arrays(images: Any, options: Pictures) -> Iterable[tuple[Picture, bool]]:
    for index in _spread(len(images), options):
        array = np.asarray(as_array(images[index]))
        if array.ndim != 3 or array.shape[-1] not in (1, 3):
            raise UserError(f"each picture must be [height, width, 3], got {array.shape}")
        if array.dtype != np.uint8 and not -0.1 <= array.min() <= array.max() <= 1.1:
            raise UserError("pictures must be uint8, or floats in [0, 1]")
        array = array if array.dtype == np.uint8 else array.astype(np.float32)
        yield _reduced(image_files.to_pillow(array), options.image_size), False


def _spread(count: int, options: Pictures) -> list[int]:
    if count > options.most_pictures:
        message = "Taking %d of the %d pictures, evenly spread; most_pictures sets this"
        logging.getLogger(__name__).info(message, options.most_pictures, count)
    return spaced_indices(count, options.most_pictures).tolist()


def _reduced(image: Image.Image, size: int) -> Picture:
    kept = np.minimum(image.size, _ASPECT * min(image.size))
    corner, zoom = (np.array(image.size) - kept) // 2, min(1, LARGEST_SIDE * size / kept.min())
    image = image.convert("RGB").crop((*corner.tolist(), *(corner + kept).tolist()))
    return np.asarray(
        image.resize(np.round(zoom * kept).astype(int).tolist(), Image.Resampling.LANCZOS)
    )
