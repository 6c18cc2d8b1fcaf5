"""Kubric's ComplexBRDFs: `<object>/rgba_00000.png` to `rgba_00023.png`, 15° apart."""

import pathlib
import re

import numpy as np

from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_NAME = re.compile(r"rgba_([0-9]{5})\.png", re.IGNORECASE)
_VIEWS = 24


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    candidates = [path] if _frames(path) else folders.subfolders(path)
    objects = {folder: frames for folder in candidates if (frames := _frames(folder))}
    if not objects:
        return None
    for folder, frames in objects.items():
        if max(frames) >= _VIEWS:
            raise UserError(
                f"{folder} has frames past rgba_00023.png, so it is not the ComplexBRDFs orbit; "
                "give the angles in a views.csv"
            )
    # The number fixes the angle, so a lost frame does no harm to the others.
    short = [folder.name for folder, frames in objects.items() if len(frames) < _VIEWS]
    empty = [folder.name for folder in candidates if folder not in objects]
    return Listing(
        source="Kubric ComplexBRDFs",
        pictures=StoredPictures.from_files([f for fs in objects.values() for f in fs.values()]),
        poses=np.radians([360 / _VIEWS * n for frames in objects.values() for n in frames]),
        objects=[folder.name for folder, frames in objects.items() for _ in frames],
        notes=folders.counted(short, f"objects have fewer than {_VIEWS} frames")
        + folders.counted(empty, "folders have no rgba_*.png and are ignored"),
    )


def _frames(folder: pathlib.Path) -> dict[int, pathlib.Path]:
    files = folders.entries(folder)
    return {int(match[1]): file for file in files if (match := _NAME.fullmatch(file.name))}
