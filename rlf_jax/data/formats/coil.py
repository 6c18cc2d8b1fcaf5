"""COIL-20 and COIL-100: `obj<k>__<n>.png` in one folder."""

import pathlib
import re

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_NAME = re.compile(r"(obj[0-9]+)__([0-9]+)", re.IGNORECASE)
_COIL_20_SIZES = ((128, 128), (448, 416))  # Processed, and unprocessed.


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    files = folders.image_files(path)
    named = {file: match for file in files if (match := _NAME.fullmatch(file.stem))}
    if not named:
        return None
    numbers = np.array([int(match[2]) for match in named.values()])
    strays = [file.name for file in files if file not in named]
    notes = folders.counted(strays, "images are not named obj<k>__<n> and are ignored")

    with images.opened(next(iter(named))) as image:
        grey, size = images.is_grey(image), image.size
    distinct = np.unique(numbers)
    # Other people's turntables borrow these names, and count frames of a whole turn.
    is_counted = len(distinct) > 1 and np.all(np.diff(distinct) == 1)
    is_counted = is_counted and distinct.tolist() != list(range(72))
    if is_counted and not (grey and size in _COIL_20_SIZES and distinct[-1] < 72):
        return None

    # n counts steps of 5° in COIL-20, and degrees in COIL-100.
    in_degrees = numbers.max() < 360 and not np.any(numbers % 5)
    if in_degrees and numbers.max() < 72:
        in_degrees = not grey
        notes.append("the numbers fit either COIL set; grey is read as COIL-20, colour as COIL-100")
    if not in_degrees and numbers.max() >= 72:
        raise UserError(f"{path}: the numbers fit neither COIL-20 (0-71) nor COIL-100 (0, 5...355)")
    if not in_degrees and distinct[-1] < 71:
        notes.append(
            f"the numbers end at {distinct[-1]} and are read as COIL-20's steps of 5°; if they "
            "fill a whole turn, set data.format=turntable"
        )
    return Listing(
        source="COIL-100" if in_degrees else "COIL-20",
        pictures=StoredPictures.from_files(list(named)),
        poses=np.radians(numbers if in_degrees else 5 * numbers),
        objects=[match[1].lower() for match in named.values()],
        notes=notes,
    )
