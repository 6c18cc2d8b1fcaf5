"""From pairs of indices to the images that a step sees."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Scalar, Shaped, UInt32

from rlf_jax.data.pairs import Pairs
from rlf_jax.data.views import Views

Picture = Float[Array, "height width colours"]


class Batch(NamedTuple):
    """Pairs of views; axis 1 is source, then target. Every field has one row for each pair.

    `latents` is there where a frozen encoder's output was cached, and then `images` may not be.
    """

    images: Shaped[Array | np.ndarray, "pairs 2 height width colours"] | None
    g: Float[Array | np.ndarray, "pairs ..."]
    keys: UInt32[Array | np.ndarray, "pairs 2"]
    turns: Float[Array | np.ndarray, "pairs 2"] | None = None
    latents: Float[Array | np.ndarray, "pairs 2 dim channels"] | None = None

    def row_keys(self, purpose: int) -> PRNGKeyArray:
        """A key for each row, so that no result depends on how rows are shared among devices."""
        keys = jax.random.wrap_key_data(jnp.asarray(self.keys), impl="threefry2x32")
        return jax.vmap(jax.random.fold_in, (0, None))(keys, purpose)


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Changes that turn a true pair into a true pair of another object.

    Attributes:
        mirror: Flip both views left to right in half of the pairs, and mirror g with them.
        zoom: Enlarge or shrink both views alike, by up to this share.
        tint: Mix the colours of both views alike, by about this share. The corners keep theirs.
    """

    mirror: bool = False
    zoom: float = 0.0
    tint: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.mirror or self.zoom or self.tint)


def gather(views: Views, pairs: Pairs) -> Batch:
    """Reads the uint8 images of the pairs, on the host."""
    images = np.asarray(views.images[np.stack([pairs.source, pairs.target], axis=1)])
    return Batch(images, pairs.g, pairs.keys, pairs.turns)


def prepare(batch: Batch, augmentation: Augmentation = Augmentation()) -> Batch:
    """Scales the images to [0, 1], turns in-plane ones and augments, on the device."""
    if batch.images is None:
        return batch
    images, g = jnp.asarray(batch.images) / np.float32(255), jnp.asarray(batch.g)
    if batch.turns is not None:
        images = jax.vmap(jax.vmap(turned))(images, jnp.asarray(batch.turns))
    if augmentation:
        images, g = jax.vmap(_augmented, (0, 0, 0, None))(
            images, g, batch.row_keys(0), augmentation
        )
    return batch._replace(images=images, g=g, turns=None)


def turned(picture: Picture, angle: Scalar) -> Picture:
    """Counter-clockwise on screen, about the centre, bilinearly; black comes in at the corners."""
    centre = (picture.shape[0] - 1) / 2
    down, right = np.indices(picture.shape[:2], np.float32) - centre
    cos, sin = jnp.cos(angle), jnp.sin(angle)
    origins = [centre + cos * down + sin * right, centre + cos * right - sin * down]

    def sample(plane: Array) -> Array:
        return jax.scipy.ndimage.map_coordinates(plane, origins, order=1)

    return jax.vmap(sample, -1, -1)(picture)


def _augmented(
    images: Float[Array, "2 height width colours"],
    g: Array,
    key: PRNGKeyArray,
    augmentation: Augmentation,
) -> tuple[Array, Array]:
    mirror_key, zoom_key, tint_key = jax.random.split(key, 3)
    if augmentation.mirror:
        flip = jax.random.bernoulli(mirror_key)
        x_negated = np.array([-1, 1, 1], np.float32)
        mirrored = -g if g.ndim == 0 else g * np.outer(x_negated, x_negated)
        images, g = jnp.where(flip, images[:, :, ::-1], images), jnp.where(flip, mirrored, g)
    if augmentation.tint:
        backdrop = images[:, :: images.shape[1] - 1, :: images.shape[2] - 1].mean(axis=(0, 1, 2))
        mix = augmentation.tint * jax.random.normal(tint_key, 2 * images.shape[-1:])
        images = jnp.clip(images + (images - backdrop[None, None, None]) @ mix, 0, 1)
    if augmentation.zoom:
        side, most = images.shape[1], augmentation.zoom
        scale = 1 + jax.random.uniform(zoom_key, minval=-most, maxval=most)
        centre = (side - 1) / 2
        origins = jnp.clip(centre + (jnp.arange(side) - centre) / scale, 0, side - 1)
        weights = jnp.maximum(0, 1 - jnp.abs(origins[:, None] - jnp.arange(side)[None]))
        images = jnp.einsum("ih,jw,vhwc->vijc", weights, weights, images)
    return images, g
