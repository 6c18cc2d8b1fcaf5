"""MNIST, Fashion-MNIST and KMNIST in IDX files, as pictures to be turned in the plane."""

import pathlib
import re
import struct

import numpy as np

from rlf_jax.data.formats import contents, folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import ArrayPictures, Pictures, file_states
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_NAME = re.compile(r"(train|t10k)-images[-.]idx3-ubyte(\.gz)?")
_HEADER = struct.Struct(">4I")
_UINT8_IMAGES = 0x803


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    files = {
        match[1]: file
        for file in reversed(folders.entries(path))
        if (match := _NAME.fullmatch(file.name)) and file.is_file()
    }
    if not files:
        return None
    if len(files) < 2:
        missing = "t10k" if "train" in files else "train"
        raise UserError(f"{path} has no {missing}-images-idx3-ubyte[.gz]")
    train, test = _read_idx(files["train"]), _read_idx(files["t10k"])
    pictures = ArrayPictures([*train, *test], file_states(files.values()))
    return in_plane_listing("IDX images", pictures, official_train=len(train))


def in_plane_listing(source: str, pictures: Pictures, official_train: int) -> Listing:
    """Each picture is an object, and those after the official training set are `ood`."""
    official_test = pictures.count - official_train
    return Listing(
        source=f"{source}, turned in the plane",
        pictures=pictures,
        poses=np.zeros(pictures.count),
        objects=[str(index) for index in range(pictures.count)],
        splits=[""] * official_train + ["ood"] * official_test,
        in_plane=True,
    )


def _read_idx(file: pathlib.Path) -> np.ndarray:
    header = contents.read_start(file, _HEADER.size)
    magic, *shape = _HEADER.unpack(header.ljust(_HEADER.size))
    if magic != _UINT8_IMAGES or len(header) < _HEADER.size:
        raise UserError(f"{file} is truncated, or is not an IDX file of images")
    return contents.read_array(file, _HEADER.size, (*shape, 1), np.dtype(np.uint8))
