"""From pairs of indices to the images that a step sees."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Key, PRNGKeyArray, Scalar, Shaped, UInt32

from rlf_jax.data.pairs import Pairs
from rlf_jax.data.settings import Augmentation
from rlf_jax.data.views import Views
from rlf_jax.groups import Group
from rlf_jax.resampling import bilinear, bilinear_or_zero

Picture = Float[Array, "height width colours"]

_RANGE_SLACK = 0.5  # Noise and resampling may overshoot a little.


class Batch(NamedTuple):
    """Pairs of views; axis 1 is source, then target. Every field has one row for each pair.

    `images` are uint8, or floats in [0, 1]. `latents` is there where a frozen encoder's output was
    cached, and then `images` may not be.

    A row may have several sources before its target, and then `g` is `[pairs, sources, ...]`.
    In training, `offered` then marks, for each view, the other views that it is predicted from.
    """

    images: Shaped[Array | np.ndarray, "pairs views height width colours"] | None
    g: Float[Array | np.ndarray, "pairs ..."]
    keys: UInt32[Array | np.ndarray, "pairs 2"]
    turns: Float[Array | np.ndarray, "pairs 2"] | None = None
    latents: Float[Array | np.ndarray, "pairs views dim channels"] | None = None
    poses: Shaped[Array | np.ndarray, "pairs views ..."] | None = None
    offered: Bool[Array | np.ndarray, "pairs targets sources"] | None = None

    def row_keys(self, purpose: int) -> Key[Array, " pairs"]:
        """A key for each row, so that no result depends on how rows are shared among devices."""
        keys = jax.random.wrap_key_data(jnp.asarray(self.keys), impl="threefry2x32")
        return jax.vmap(jax.random.fold_in, (0, None))(keys, purpose)


def gather(views: Views, pairs: Pairs) -> Batch:
    """Reads the uint8 images of the pairs, on the host."""
    poses = views.poses[pairs.indices] if pairs.turns is None else pairs.turns
    images = np.asarray(views.images[pairs.indices])
    return Batch(images, pairs.g, pairs.keys, pairs.turns, poses=poses, offered=pairs.offered)


def as_floats(images: ArrayLike) -> Float[Array, "... height width colours"]:
    """On [0, 1]. Unsigned integers are scaled by their range, and signed ones have none."""
    if not isinstance(images, jax.Array):
        images = np.asarray(images)
    if images.dtype in (np.uint8, np.uint16):
        return jnp.asarray(images, jnp.float32) / np.iinfo(images.dtype).max
    if jnp.issubdtype(images.dtype, np.integer):
        raise ValueError(
            f"images of {images.dtype} have no known range; give uint8, uint16 or floats in [0, 1]"
        )
    if not isinstance(images, jax.core.Tracer) and images.size:
        low, high = (float(end(np.asarray(images))) for end in (np.min, np.max))
        if low < -_RANGE_SLACK or high > 1 + _RANGE_SLACK:
            raise ValueError(
                f"float images must lie in [0, 1], and these run from {low:g} to {high:g}; scale "
                "them to that range, or give uint8"
            )
    return jnp.asarray(images, jnp.float32)


def prepare(
    batch: Batch, augmentation: Augmentation = Augmentation(), group: Group | None = None
) -> Batch:
    """Scales the images to [0, 1], turns in-plane ones and augments, on the device.

    Mirroring needs the `group`.
    """
    if batch.images is None:
        return batch
    images = as_floats(batch.images)
    if batch.turns is not None:
        images = jax.vmap(jax.vmap(turned))(images, jnp.asarray(batch.turns))
    batch = batch._replace(images=images, g=jnp.asarray(batch.g), turns=None)
    if not augmentation:
        return batch
    keys = jax.vmap(lambda key: jax.random.split(key, 3), out_axes=1)(batch.row_keys(0))
    if augmentation.mirror:
        assert group is not None, "mirroring needs the group"
        batch = jax.vmap(_maybe_mirrored, (0, 0, None))(batch, keys[0], group)
    images = jax.vmap(_altered, (0, 0, 0, None))(
        jnp.asarray(batch.images), keys[1], keys[2], augmentation
    )
    return batch._replace(images=images)


def turned(picture: Picture, angle: Scalar) -> Picture:
    """Counter-clockwise on screen, about the centre, bilinearly; black comes in at the corners."""
    centre = (picture.shape[0] - 1) / 2
    down, right = np.indices(picture.shape[:2], np.float32) - centre
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    rows, columns = centre + cos * down + sin * right, centre + cos * right - sin * down
    return bilinear_or_zero(picture, rows, columns)


def _maybe_mirrored(row: Any, key: PRNGKeyArray, group: Group) -> Batch:
    flipped = row._replace(
        images=row.images[:, :, ::-1],
        g=group.mirrored(row.g),
        poses=jax.tree.map(group.mirrored, row.poses),
    )
    return jax.tree.map(functools.partial(jnp.where, jax.random.bernoulli(key)), flipped, row)


def _altered(
    images: Float[Array, "views height width colours"],
    zoom_key: PRNGKeyArray,
    tint_key: PRNGKeyArray,
    augmentation: Augmentation,
) -> Array:
    if augmentation.tint:
        backdrop = images[:, :: images.shape[1] - 1, :: images.shape[2] - 1].mean(axis=(0, 1, 2))
        mix = augmentation.tint * jax.random.normal(tint_key, 2 * images.shape[-1:])
        images = jnp.clip(images + (images - backdrop[None, None, None]) @ mix, 0, 1)
    if augmentation.zoom:
        side, most = images.shape[1], augmentation.zoom
        scale = 1 + jax.random.uniform(zoom_key, minval=-most, maxval=most)
        centre = (side - 1) / 2
        origins = centre + (np.indices((side, side), np.float32) - centre) / scale
        images = jax.vmap(bilinear, (0, None, None))(images, *origins)
    return images
