"""One object's pictures, whole and in order, without decoding the rest of its dataset."""

import dataclasses
import logging
import os
import statistics
from collections.abc import Iterator

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax import files
from rlf_jax.data import formats, images, sweeps
from rlf_jax.data.cache import Cache
from rlf_jax.data.capture import angles, pose_check, turntable
from rlf_jax.data.formats import folders
from rlf_jax.data.pictures import Pictures, StoredPictures
from rlf_jax.data.settings import Framing, ReadOptions
from rlf_jax.data.views import described
from rlf_jax.errors import UserError

_CHECKED_AT = Framing(64)

_log = logging.getLogger(__name__)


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

    @property
    def names(self) -> list[str]:
        """Of each view's file, for poses that were stated."""
        return [os.path.basename(self._source.files[row]) for row in self._rows]

    def size(self) -> tuple[int, int]:
        """The width and height that most of the pictures have, or else the largest."""
        sizes = sorted(self._source.sizes(self._rows), key=min, reverse=True)
        return statistics.mode(sizes)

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
    notes = list(listing.notes)
    if not isinstance(listing.pictures, StoredPictures):  # Such as a mesh's vertical in doubt.
        notes += listing.pictures.survey()[1]
    if (conditions := listing.conditions) and len({conditions[row] for row in rows}) > 1:
        # Pictures in another light would flicker.
        notes.append(f"only the views of {name} in the condition {conditions[rows[0]]!r} are used")
        rows = [row for row in rows if conditions[row] == conditions[rows[0]]]
    for note in notes:
        _log.warning("%s", note)
    one = Sequence(name, listing.poses[rows], listing.pictures, np.array(rows))
    if not formats.has_stated_poses(listing):
        return one
    if one.poses.ndim == 1 and listing.pictures.files:
        one = _as_a_turn(one, options.check_poses)
    if options.check_poses:
        labels = one.poses, [name] * len(one.poses), None, None, listing.source, ()
        views = described(one.framed(_CHECKED_AT, 1), listing.pictures.inputs, *labels)
        pose_check.require_fit(views)
    return one


def _as_a_turn(one: Sequence, check: bool) -> Sequence:
    """With one view at each stated angle, where each must fit between its neighbours."""
    degrees = np.degrees(one.poses.astype(float))
    span = sweeps.arc(degrees)
    turned = (degrees - (span.first if span else 0)).round(2) % 360
    reached, order = np.unique(turned, return_index=True)
    repeats = np.delete(one.names, order).tolist()
    for note in folders.left_out(repeats, "for repeating the angle of an earlier row"):
        _log.warning("%s", note)
    if check and len(order) > 1:
        steps = np.diff([*reached, *([] if span else [reached[0] + 360])])
        turn = one.take(order)
        angles.require_fit(turn.pictures(turntable.SIDE), turn.names, steps, one.name)
    return one.take(np.sort(order))
