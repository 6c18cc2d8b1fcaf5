"""Encode, act, correct, decode: the one place where they are composed."""

import dataclasses
import math
import os
import warnings
from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Scalar

from rlf_jax.data import images as image_files
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError
from rlf_jax.flow.corrector import Corrector
from rlf_jax.groups import Group
from rlf_jax.groups.base import Latents
from rlf_jax.multiview import fusion
from rlf_jax.multiview.detail import DetailNetwork, composed
from rlf_jax.networks.autoencoder import Coder
from rlf_jax.networks.own import Own
from rlf_jax.resampling import resized

Images = Float[Array, "... height width colours"]

_RANGE_SLACK = 0.5  # Noise and resampling may overshoot a little.


class PixelScales(NamedTuple):
    """The training images' mean, and their root-mean-square distance from it."""

    mean: Float[Array, "height width colours"]
    spread: Scalar


class Model(flax.struct.PyTreeNode):
    """A trained method. It is a pytree, and all that computes is pure.

    Images are floats in [0, 1] (uint8 and uint16 are scaled to that), latents are
    `[..., group.dim, channels]`, and leading axes broadcast.
    """

    encoder_params: Any
    decoder_params: Any
    pixels: PixelScales
    corrector: Corrector | None
    group: Group = flax.struct.field(pytree_node=False)
    encoder: Coder | Own = flax.struct.field(pytree_node=False)
    decoder: Coder | Own = flax.struct.field(pytree_node=False)
    framing: Framing = flax.struct.field(pytree_node=False)
    flow_sees_g: bool = flax.struct.field(pytree_node=False)
    fusion_powers: Float[Array, " channels"] | None = None  # None if it trained on one source.
    most_sources: int = flax.struct.field(pytree_node=False, default=1)
    detail_params: Any = None
    detail: DetailNetwork | None = flax.struct.field(pytree_node=False, default=None)

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.encoder.image_shape

    def read_image(
        self, path: str | os.PathLike[str], size: int | None = None
    ) -> Float[np.ndarray, "height width colours"]:
        """An image file, prepared exactly as the training images were, or at another `size`."""
        framing = dataclasses.replace(self.framing, size=size or self.framing.size)
        return image_files.read_image(path, framing, self.image_shape[2]) / np.float32(255)

    def encode(self, images: ArrayLike) -> Latents:
        """Φ(x)."""
        rows, batch = _as_rows(as_floats(images), self.image_shape, "images")
        if self.encoder.standardised:
            rows = (rows - self.pixels.mean[None]) / self.pixels.spread
        z: Any = self.encoder.apply({"params": self.encoder_params}, rows)
        _check_output("encoder", z, (len(rows), *self.encoder.latent_shape))
        return z.astype(jnp.float32).reshape(*batch, *z.shape[1:])

    def correct(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """Moves z = ρ(g) Φ(x), which is already rotated, toward the latent of the true view.

        The methods without a flow return z.
        """
        z = jnp.asarray(z)
        if self.corrector is None:
            return z
        context = self.flow_context(g)
        if context is None:
            return self.corrector(z)
        batch = jnp.broadcast_shapes(z.shape[:-2], context.shape[:-1])
        context = jnp.broadcast_to(context, (*batch, context.shape[-1]))
        z = jnp.broadcast_to(z, (*batch, *z.shape[-2:]))
        return self.corrector(z, context.reshape(-1, context.shape[-1]))

    def decode(self, z: ArrayLike, *, clip: bool = True) -> Images:
        """Ψ(z). Without `clip`, values may leave [0, 1], and keep their gradient there."""
        rows, batch = _as_rows(jnp.asarray(z), self.decoder.latent_shape, "latents")
        output: Any = self.decoder.apply({"params": self.decoder_params}, rows)
        _check_output("decoder", output, (len(rows), *self.image_shape))
        images = output.astype(jnp.float32)
        if self.decoder.standardised:
            images = self.pixels.mean[None] + self.pixels.spread * images
        images = images.reshape(*batch, *self.image_shape)
        return jnp.clip(images, 0, 1) if clip else images

    def transport(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """The latent of the view at g, from the latent of the source: act, then correct."""
        return self.correct(self.group.act(g, z), g)

    def fuse(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """As `transport`, from sources `[..., views, dim, channels]` with one g for each.

        A model that trained on one source corrects each and averages them. One that trained on
        several weighs the nearest by their distance from the target, and corrects the result.
        """
        if self.fusion_powers is None:
            return self.transport(z, g).mean(axis=-3)
        rotated, g = self.group.act(g, z), jnp.asarray(g)
        g = jnp.broadcast_to(g, (*rotated.shape[:-2], *self.group.identity().shape))
        angles = fusion.only_nearest(self.group.angle(g), self.most_sources)
        fused = (fusion.weights(self.fusion_powers, angles)[..., None, :] * rotated).sum(axis=-3)
        return self.correct(fused, fusion.nearest(g, angles))

    def predict(self, images: ArrayLike, g: ArrayLike) -> Images:
        """The views at g = target_pose · source_pose⁻¹.

        With a detail stage, square images of any size give views of that size.
        """
        if self.detail is None:
            return self.decode(self.transport(self.encode(images), g))
        views_axis = -1 - self.group.identity().ndim
        return self.predict_fused(
            jnp.expand_dims(as_floats(images), -4), jnp.expand_dims(jnp.asarray(g), views_axis)
        )

    def predict_fused(self, images: ArrayLike, g: ArrayLike) -> Images:
        """One view from several of the same object, by fusing their latents at the target.

        `images` is `[..., views, height, width, colours]`, with one g for each view.
        """
        if jnp.ndim(images) < 4:
            raise ValueError(f"expected images [..., views, H, W, C], got {jnp.shape(images)}")
        fitted = sources = as_floats(images)
        if self.detail is not None and sources.shape[-3] == sources.shape[-2]:
            fitted = resized(sources, self.image_shape[0])
        return self.sharpen(self.decode(self.fuse(self.encode(fitted), g)), sources, g)

    def sharpen(self, decoded: Images, sources: ArrayLike, g: ArrayLike) -> Images:
        """Decoded views, with the pixels of the sources `[..., views, side, side, colours]`.

        The methods without a detail stage return the decoded views.
        """
        if self.detail is None:
            return decoded
        sources, batch = as_floats(sources), decoded.shape[:-3]
        views = sources.shape[-4]

        def rows(x: ArrayLike, shape: tuple[int, ...]) -> Array:
            return jnp.broadcast_to(x, (*batch, *shape)).reshape(math.prod(batch), *shape)

        g = rows(jnp.asarray(g), (views, *self.group.identity().shape))
        pictures = rows(decoded, self.image_shape), rows(sources, sources.shape[-4:])
        material = self.detail.material(self.group, *pictures, g, self.group.angle(g))
        plans: Any = self.detail.apply(
            {"params": self.detail_params}, material.at(self.image_shape[0])
        )
        sharp = composed(material.at(sources.shape[-2]), plans[-1])
        return jnp.clip(sharp, 0, 1).reshape(*batch, *sharp.shape[1:])

    def flow_context(self, g: ArrayLike) -> Float[Array, "... features"] | None:
        """What the velocity field is told about g."""
        return self.group.features(g) if self.flow_sees_g else None


def as_floats(images: ArrayLike) -> Images:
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
            message = f"float images should lie in [0, 1], and these run from {low:g} to {high:g}"
            warnings.warn(message, stacklevel=3)
    return jnp.asarray(images, jnp.float32)


def _check_output(network: str, output: Any, shape: tuple[int, ...]) -> None:
    if (found := getattr(output, "shape", type(output).__name__)) != shape:
        axes = "group.dim, latent.channels" if network == "encoder" else "height, width, colours"
        raise UserError(f"the {network} must return [batch, {axes}] = {shape}, got {found}")


def _as_rows(x: Array, shape: tuple[int, ...], what: str) -> tuple[Array, tuple[int, ...]]:
    batch = x.shape[: -len(shape)]
    if x.shape != (*batch, *shape):
        raise ValueError(f"this model takes {what} that end in {shape}, got {x.shape}")
    return x.reshape(math.prod(batch), *shape), batch
