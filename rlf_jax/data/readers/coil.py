"""COIL-20 and COIL-100: `obj<k>__<n>.png` in one folder."""

import pathlib
import re

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.readers import folders
from rlf_jax.data.settings import Settings
from rlf_jax.errors import UserError

_NAME = re.compile(r"(obj[0-9]+)__([0-9]+)", re.IGNORECASE)


def read(path: pathlib.Path, settings: Settings) -> Listing | None:
    files = folders.image_files(path)
    named = {file: match for file in files if (match := _NAME.fullmatch(file.stem))}
    if not named:
        return None
    numbers = np.array([int(match[2]) for match in named.values()])
    strays = [file.name for file in files if file not in named]
    notes = folders.counted(strays, "images are not named obj<k>__<n> and are ignored")

    # n counts steps of 5° in COIL-20, and degrees in COIL-100.
    in_degrees = numbers.max() < 360 and not np.any(numbers % 5)
    if in_degrees and numbers.max() < 72:
        with images.opened(next(iter(named))) as image:
            in_degrees = not images.is_grey(image)
        notes.append("the numbers fit either COIL set; grey is read as COIL-20, colour as COIL-100")
    if not in_degrees and numbers.max() >= 72:
        raise UserError(f"{path}: the numbers fit neither COIL-20 (0-71) nor COIL-100 (0, 5...355)")
    return Listing(
        source="COIL-100" if in_degrees else "COIL-20",
        pictures=StoredPictures.from_files(list(named)),
        poses=np.radians(numbers if in_degrees else 5 * numbers),
        objects=[match[1].lower() for match in named.values()],
        notes=notes,
    )
