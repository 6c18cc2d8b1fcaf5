"""smallNORB's binary matrices. Of each stereo pair, the first picture is used."""

import pathlib
import re
import struct

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.formats import contents, folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import ArrayPictures, Pictures, file_states
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_NAME = re.compile(r"smallnorb-.*-(training|testing)-(dat|cat|info)\.mat(\.gz)?")
_DTYPES: dict[int, np.dtype] = {0x1E3D4C55: np.dtype("u1"), 0x1E3D4C54: np.dtype("<i4")}
_HEADER = struct.Struct("<6I")
_SETS, _PARTS = ("training", "testing"), ("dat", "cat", "info")


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    files = {
        (match[1], match[2]): file
        for file in reversed(folders.entries(path))
        if (match := _NAME.fullmatch(file.name))
    }
    if not files:
        return None
    pixels, labels = [], []
    for name in _SETS:
        if missing := [part for part in _PARTS if (name, part) not in files]:
            raise UserError(f"{path} has no smallnorb-...-{name}-{missing[0]}.mat[.gz]")
        stereo, category, info = (_read_matrix(files[name, part]) for part in _PARTS)
        if stereo.ndim != 4 or category.shape != stereo.shape[:1] or info.shape != (len(stereo), 4):
            raise UserError(f"{path}: the {name} dat, cat and info files do not belong together")
        pixels.append(stereo[:, 0, :, :, None].copy())
        labels.append(np.column_stack([category, info]))
    return listing(
        "smallNORB",
        ArrayPictures([*pixels[0], *pixels[1]], file_states(files.values())),
        labels=np.concatenate(labels) * [1, 1, 1, 10, 1],  # Azimuths count steps of 10°.
        official_train=len(pixels[0]),
    )


def listing(source: str, pictures: Pictures, labels: np.ndarray, official_train: int) -> Listing:
    """`labels` has the columns category, instance, elevation index, azimuth in degrees, light."""
    category, instance, elevation, azimuth, lighting = labels.T
    return Listing(
        source=source,
        pictures=pictures,
        poses=poses.from_camera_degrees(azimuth, 30 + 5 * elevation),
        objects=[f"category{c}_instance{i}" for c, i in zip(category, instance, strict=True)],
        conditions=lighting.tolist(),
        splits=[""] * official_train + ["ood"] * (len(labels) - official_train),
    )


def _read_matrix(file: pathlib.Path) -> np.ndarray:
    header = contents.read_start(file, _HEADER.size)
    magic, rank, *sizes = _HEADER.unpack(header.ljust(_HEADER.size))
    # The header always has at least three sizes, whatever the rank.
    start = 8 + 4 * max(3, rank)
    if magic not in _DTYPES or not 1 <= rank <= len(sizes) or len(header) < start:
        raise UserError(f"{file} is truncated, or is not a smallNORB matrix")
    return contents.read_array(file, start, sizes[:rank], _DTYPES[magic])
