"""An autoencoder for objects of a few plain colours on a plain backdrop. It learns shapes alone.

The encoder picks a palette out of the picture and keeps it in the latent's first row, which no
rotation changes. The decoder paints each colour where its own smooth field is the highest, so an
edge is sharp, and moves in proportion to the field's coefficients.
"""

import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax import limits
from rlf_jax.errors import UserError
from rlf_jax.groups import Group, RotationGroup
from rlf_jax.groups.base import Latents
from rlf_jax.networks.autoencoder import LATENT_SCALE, Coder, flat
from rlf_jax.networks.layers import Maps, Vectors
from rlf_jax.resampling import resized

Planes = Float[Array, "batch _planes side side"]

_SIDE = 32  # At which pictures are read, and fields are made.
_PICKING_FREQUENCIES = 5
_PALETTE_SCALE = 5.0
_FAINT = nn.initializers.variance_scaling(0.02, "fan_in", "normal")


class _Palette(Coder):
    """`frequencies` counts the cosines along a side. `colours` does not count the backdrop."""

    standardised: ClassVar[bool] = False

    colours: int = 5
    frequencies: int = 12
    width: int = 128
    depth: int = 3

    @property
    def palette_shape(self) -> tuple[int, int]:
        """With the backdrop, and no larger than a row of the latent."""
        channels = self.image_shape[2]
        return min(1 + self.colours, self.latent_shape[1] // channels), channels

    def trunk(self, x: Vectors) -> Vectors:
        x = self.gated(self.dense(self.width)(x), self.depth)
        # Without it the fields may grow until a colour is painted nowhere, and never comes back.
        return nn.RMSNorm(dtype=self.dtype)(x)


class PaletteEncoder(_Palette):
    @nn.compact
    def __call__(self, images: Maps) -> Latents:
        pixels = jnp.moveaxis(resized(images, _SIDE), -1, 1)
        backdrop = (pixels[..., 0].mean(axis=-1) + pixels[..., -1].mean(axis=-1)) / 2
        grey = _summed(pixels) / pixels.shape[1]
        silhouette = jnp.tanh(2 * _summed(jnp.abs(pixels - backdrop[..., None, None])))
        edges = _edges(pixels / (3 * grey + 0.1))
        pixels, grey, silhouette, edges = map(_halved, (pixels, grey, silhouette, edges))
        tone = grey - backdrop.mean(axis=1)[:, None, None]
        planes = 2 * silhouette - 0.5, 4 * edges, 3 * tone, 4 * (pixels - grey)
        # Pictures hold little at high frequencies, and learning needs inputs of like sizes.
        rising = _cosines(self.frequencies, _SIDE // 2, power=0.7) / 28
        x = self.trunk(flat(_projected(jnp.concatenate(planes, axis=1), rising.T)))

        picked = self._picked(x, pixels, 6 * silhouette - 3 * edges)
        palette = _PALETTE_SCALE * (jnp.concatenate([backdrop, flat(picked)], axis=1) - 0.5)
        z = self.to_latent(x).astype(jnp.float32)
        return LATENT_SCALE * z.at[:, 0, : palette.shape[1]].set(palette)

    def _picked(self, x: Vectors, pixels: Array, prior: Array) -> Float[Array, "batch n colours"]:
        """Each colour is a mean of the picture, under a smooth mask that favours flat parts."""
        cosines = _cosines(_PICKING_FREQUENCIES, _SIDE // 2, power=-0.5)
        count, apart = self.palette_shape[0] - 1, nn.initializers.normal(1.0)
        found = self.dense(count * len(cosines), kernel_init=_FAINT, bias_init=apart)(x).astype(
            jnp.float32
        )
        logits = _projected(found.reshape(len(x), count, -1), cosines) + prior
        return jax.nn.softmax(logits) @ pixels.mT


class PaletteDecoder(_Palette):
    @nn.compact
    def __call__(self, z: Latents) -> Maps:
        z, (size, _, channels), (count, _) = z / LATENT_SCALE, self.image_shape, self.palette_shape
        x, zeros = self.trunk(flat(z)), nn.initializers.zeros
        cosines = _cosines(self.frequencies, _SIDE, power=-1)

        def fields(planes: int, basis: np.ndarray, **options: object) -> Array:
            found = self.dense(planes * len(basis), **options)(x).astype(jnp.float32)
            smooth = _projected(found.reshape(len(x), planes, -1), basis)
            square = smooth.reshape(len(x), planes, _SIDE, _SIDE)
            full = jax.image.resize(square, (len(x), planes, size, size), "cubic")
            return full.reshape(len(x), planes, -1)

        palette = z[:, 0, : count * channels].reshape(-1, count, channels) / _PALETTE_SCALE + 0.5
        light = self.dense((count - 1) * (1 + channels), kernel_init=zeros)(x) / 10
        light = jnp.pad(light.reshape(len(x), count - 1, -1), ((0, 0), (1, 0), (0, 0)))
        lit = palette * (1 + light[..., :1]) + light[..., 1:]
        shading = fields(1, 0.02 * _cosines(self.frequencies, _SIDE, power=0), kernel_init=zeros)
        # A softmax whose sum is one more row of the product, since a CPU is slow to reduce.
        shares = jnp.exp(
            jnp.clip(fields(count, 3 * cosines, name="fields", kernel_init=_FAINT), -40, 40)
        )
        with_ones = jnp.pad(lit, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        *mixed, total = jnp.unstack(with_ones.mT @ shares, axis=1)
        shade = (total - shares[:, 0]) * shading[:, 0]
        images = jnp.stack([(plane + shade) / total for plane in mixed], axis=-1)
        return images.reshape(len(x), *self.image_shape)


def require_fit(
    group: Group, frequencies: int, image_shape: tuple[int, ...], latent_shape: tuple[int, ...]
) -> None:
    least = 2 * image_shape[2]
    if not isinstance(group, RotationGroup) or latent_shape[1] < least:
        raise UserError(
            f"the palette autoencoder needs so2 or so3, and {least} latent.channels or more; "
            "network.architecture=patch_mlp takes any"
        )
    limits.check(frequencies, _SIDE // 2, "network.palette.frequencies")


@functools.cache
def _cosines(count: int, side: int, power: float) -> Float[np.ndarray, "cosines pixels"]:
    """Those within `count` of frequency 0, each scaled by 1 + its frequency, to this power."""
    waves = np.cos(np.pi * np.outer(np.arange(count), np.arange(side) + 0.5) / side)
    frequency = np.hypot(*np.indices((count, count)))
    scaled = np.einsum("iy,jx,ij->ijyx", waves, waves, (1 + frequency) ** power)
    return scaled[frequency < count].reshape(-1, side**2).astype(np.float32)


def _projected(x: Float[Array, "batch planes n"], basis: np.ndarray) -> Array:
    # With the planes first, XLA makes one large product of it, and not one for each picture.
    rows = x.swapaxes(0, 1).reshape(-1, x.shape[-1])
    return (rows @ basis).reshape(x.shape[1], len(x), -1).swapaxes(0, 1)


def _summed(planes: Array) -> Array:
    return sum(jnp.split(planes, planes.shape[1], axis=1), jnp.zeros(()))


def _edges(planes: Planes) -> Planes:
    padded = jnp.pad(planes, ((0, 0), (0, 0), (0, 1), (0, 1)), mode="edge")
    steps = jnp.abs(padded[..., 1:, :-1] - planes) + jnp.abs(padded[..., :-1, 1:] - planes)
    return jnp.tanh(3 * _summed(steps))


def _halved(planes: Planes) -> Float[Array, "batch planes pixels"]:
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return ((rows[..., ::2] + rows[..., 1::2]) / 4).reshape(*planes.shape[:2], -1)
