"""One object's pictures, whole and in order, without decoding the rest of its dataset."""

import dataclasses
import os
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax import files
from rlf_jax.data import formats, images
from rlf_jax.data.cache import Cache
from rlf_jax.data.capture import pose_check
from rlf_jax.data.formats import folders
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing, ReadOptions
from rlf_jax.data.views import described
from rlf_jax.errors import UserError

_CHECKED_AT = Framing(64)


@dataclasses.dataclass(frozen=True)
class Sequence:
    """`poses` are radians of the camera's azimuth, or object-to-camera rotations."""

    name: str
    poses: Float[np.ndarray, "views ..."]
    _source: Pictures
    _rows: Int[np.ndarray, " views"]

    @property
    def files(self) -> list[str]:
        """The pictures, masks and videos of the dataset."""
        return [os.fspath(file) for file in self._source.files]

    def take(self, order: Int[np.ndarray, " n"]) -> "Sequence":
        """Those views, in that order."""
        return dataclasses.replace(self, poses=self.poses[order], _rows=self._rows[order])

    def pictures(self, side: int | None = None) -> Iterator[Image.Image]:
        """One at a time, as `Pictures.whole` gives them, with nothing under what is transparent."""
        return map(images.cleared, self._source.whole(self._rows, side))

    def framed(self, framing: Framing, channels: int) -> UInt8[np.ndarray, "views size size _"]:
        """The squares that a model takes."""
        return self._source.load(self._rows, framing, channels)


def read_object(path: str | os.PathLike[str], name: str | None, options: ReadOptions) -> Sequence:
    """The views of one object in its first condition. No name stands for the only object."""
    cache_folder = options.cache_folder or Cache().root
    options = dataclasses.replace(options, only=name or "", cache_folder=cache_folder)
    listing = formats.find_listing(path, options)
    files.note_read(listing.pictures.files)
    if listing.in_plane:
        raise UserError(f"{path} has one picture of each object; give one with --image")
    name = folders.chosen_object(list(dict.fromkeys(listing.objects)), name or "", path)
    rows = [row for row, each in enumerate(listing.objects) if each == name]
    if conditions := listing.conditions:  # Pictures in another light would flicker.
        rows = [row for row in rows if conditions[row] == conditions[rows[0]]]
    one = Sequence(name, listing.poses[rows], listing.pictures, np.array(rows))
    if options.check_poses and formats.has_stated_poses(listing):
        labels = one.poses, [name] * len(rows), None, None, listing.source, ()
        views = described(one.framed(_CHECKED_AT, 1), listing.pictures.inputs, *labels)
        pose_check.require_fit(views)
    return one
