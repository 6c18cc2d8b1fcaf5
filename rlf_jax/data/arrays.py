"""Views from arrays that are already in memory."""

import dataclasses
import hashlib
from typing import Any, Literal

import numpy as np
from jaxtyping import UInt8
from numpy.typing import ArrayLike

from rlf_jax.data.cache import StreamedImages
from rlf_jax.data.pictures import ArrayPictures
from rlf_jax.data.poses import ORTHOGONALITY_TOLERANCE
from rlf_jax.data.settings import Framing, checked_framing
from rlf_jax.data.views import SPLITS, Images, Views, described
from rlf_jax.errors import UserError

_RANGE_SLACK = 0.05
_MOST_RADIANS = 4 * np.pi + 1e-3
_MOST_INDICES = 64  # Integers that count up to this are taken for a finite group's elements.


def from_arrays(
    images: ArrayLike,
    poses: ArrayLike,
    objects: ArrayLike,
    *,
    conditions: ArrayLike | None = None,
    splits: ArrayLike | None = None,
    image_size: int | None = None,
    unit: Literal["radians", "degrees"] | None = None,
) -> Views:
    """Views to train on or to score, with one row of each argument for each picture.

    Args:
        images: `[N, height, width, channels]`, with 1, 3 or 4 channels, or `[N, height, width]`.
            They are uint8, uint16 or floats in [0, 1], and are kept as uint8. A fourth channel is
            opacity, over white.
        poses: `[N]` radians for SO(2), `[N, 3, 3]` object-to-camera rotations for SO(3), or the
            elements of another group.
        objects: A label for each row. Views are paired only within one object.
        conditions: Labels, such as the lighting. Views are paired only within one condition.
        splits: `train`, `val`, `test`, `ood`, or an empty string to split a row at random.
        image_size: The side that the central square is scaled to; by default it is not scaled.
        unit: The unit of the angles. By default they are radians, and angles beyond two turns are
            refused as likely degrees. With `radians`, any poses are taken as they are.

    Raises:
        ValueError: With one line that names the argument at fault.

    >>> views = from_arrays(np.zeros((4, 8, 8, 3)), np.radians([0, 90, 0, 90]), list("aabb"))
    >>> len(views), views.group_name, views.object_names
    (4, 'so2', ('a', 'b'))
    """
    pixels, notes = _as_uint8(np.asarray(images)), []
    count, height, width, channels = pixels.shape
    labels = {"objects": objects, "conditions": conditions, "splits": splits}
    names: Any = {k: None if v is None else _labels(k, v, count) for k, v in labels.items()}
    if unknown := set(names["splits"] or ()) - {"", *SPLITS}:
        raise UserError(f"splits holds {min(unknown)!r}; choose from {', '.join(SPLITS)}")
    poses = _checked_poses(np.asarray(poses), count, unit)
    if height != width:
        notes.append("the images are not square; each is cropped to its central square")
    size = min(height, width) if image_size is None else checked_framing(image_size).size
    if (height, width) != (size, size) or channels == 4:
        pixels = _reframed(pixels, size, min(channels, 3))[:]
    digest = hashlib.sha256(np.ascontiguousarray(pixels).data).hexdigest()
    return described(pixels, digest, poses, **names, source="arrays", notes=notes)


def fitted(views: Views, image_shape: tuple[int, int, int]) -> Views:
    """The same views, scaled and coloured as a model takes them."""
    if views.images.shape[1:] == image_shape:
        return views
    return dataclasses.replace(views, images=_reframed(views.images, *image_shape[1:]))


def _reframed(images: Any, size: int, channels: int) -> Images:
    return StreamedImages(ArrayPictures(images, inputs=""), Framing(size), channels)


def _as_uint8(images: np.ndarray) -> UInt8[np.ndarray, "n height width channels"]:
    images = images[..., None] if images.ndim == 3 else images
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or not images.size:
        raise UserError(
            f"images must be [N, height, width, channels] with 1, 3 or 4 channels last, "
            f"got {images.shape}"
        )
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind in "iuOSU" and images.dtype != np.uint16:
        raise UserError(
            f"images of {images.dtype} have no known range; give uint8, uint16 or floats in [0, 1]"
        )
    levels = images.astype(np.float32) / (65535 if images.dtype == np.uint16 else 1)
    low, high = levels.min(), levels.max()
    if not -_RANGE_SLACK <= low <= high <= 1 + _RANGE_SLACK:
        raise UserError(f"float images must lie in [0, 1], and these run from {low:g} to {high:g}")
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)


def _labels(name: str, labels: ArrayLike, count: int) -> list[str]:
    labels = np.asarray(labels)
    if labels.shape != (count,):
        raise UserError(
            f"{name} must have one label for each of {count} images, got {labels.shape}"
        )
    return [str(label) for label in labels.tolist()]


def _checked_poses(poses: np.ndarray, count: int, unit: str | None) -> np.ndarray:
    if poses.shape[:1] != (count,) or poses.dtype.kind not in "iuf":
        raise UserError(
            f"poses must be numbers, a row for each of {count} images, got {poses.shape}"
        )
    if not np.isfinite(poses).all():
        raise UserError(f"poses[{np.argwhere(~np.isfinite(poses))[0, 0]}] holds NaN or infinity")
    poses = _in_radians(poses, unit)
    if poses.shape[1:] == (3, 3):
        skew = np.abs(poses @ poses.mT - np.eye(3)).max(axis=(1, 2))
        is_bad = (skew > ORTHOGONALITY_TOLERANCE) | (np.linalg.det(poses) < 0)
        if len(bad := np.flatnonzero(is_bad)):
            raise UserError(f"poses[{bad[0]}] is no rotation: it is scaled, sheared or a mirror")
    return poses


def _in_radians(poses: np.ndarray, unit: str | None) -> np.ndarray:
    values = poses.astype(np.float64)
    if unit == "degrees" and poses.ndim < 3:
        return np.radians(values)
    if unit not in (None, "radians"):
        raise UserError(f"unit must be 'radians', or 'degrees' for angles; got {unit!r}")
    reach = np.abs(values).max()
    counts = poses.dtype.kind in "iu" and reach < _MOST_INDICES and 1 in np.diff(np.unique(poses))
    if unit is None and poses.shape[1:] in ((), (2,)) and reach > _MOST_RADIANS and not counts:
        raise UserError(
            f"the poses reach {reach:g}, as degrees would; give unit='degrees', or "
            "unit='radians' to take them as they are"
        )
    return values
