"""Encode, act, correct, decode: the one place where they are composed."""

import dataclasses
import math
import os
from typing import Any, NamedTuple

import flax.struct
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from rlf_jax.data import images as image_files
from rlf_jax.data.batches import as_floats
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError
from rlf_jax.flow.corrector import Corrector
from rlf_jax.groups import Group
from rlf_jax.groups.base import Latents, require_shape
from rlf_jax.multiview.detail import DetailNetwork
from rlf_jax.multiview.generative import GenerativeDecoder, drawn
from rlf_jax.multiview.sources import fused, given, sharpened
from rlf_jax.networks.autoencoder import Coder
from rlf_jax.networks.own import Own
from rlf_jax.resampling import resized

Images = Float[Array, "... height width colours"]


class PixelScales(NamedTuple):
    """The training images' mean, and their root-mean-square distance from it."""

    mean: Float[Array, "height width colours"]
    spread: Scalar


class Model(flax.struct.PyTreeNode):
    """A trained model, x̂(g) = Ψ(ψ₁(ρ(g) Φ(x))) (equation 16). It is a pytree with pure methods.

    Images are floats in [0, 1] (uint8 and uint16 are scaled to that), latents are
    `[..., group.dim, channels]`, and leading axes broadcast. Compile a method as
    `jax.jit(Model.predict)(model, ...)`, so that the weights are arguments and not constants.

    >>> import jax, rlf_jax
    >>> model, pictures = rlf_jax.pretrained(), np.zeros((2, 96, 96, 3), np.uint8)
    >>> g = rlf_jax.groups.rotations.about_axis("y", np.radians([-15, 15]))
    >>> jax.eval_shape(Model.predict, model, pictures, g).shape  # A view from each picture.
    (2, 96, 96, 3)
    >>> jax.eval_shape(Model.predict_fused, model, pictures, g).shape  # One view from both.
    (96, 96, 3)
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
    # Ours, beyond the paper: several sources, the detail stage and the generative decoder.
    fusion_powers: Float[Array, " channels"] | None = None  # None if it trained on one source.
    most_sources: int = flax.struct.field(pytree_node=False, default=1)
    detail_params: Any = None
    detail: DetailNetwork | None = flax.struct.field(pytree_node=False, default=None)
    generative_params: Any = None
    generative: GenerativeDecoder | None = flax.struct.field(pytree_node=False, default=None)
    # What it trained on, which `evaluate` leaves out.
    seen: Any = flax.struct.field(pytree_node=False, default=None, repr=False)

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
        """z = Φ(x), the map that equation 1 asks to be equivariant."""
        rows, batch = _as_rows(as_floats(images), self.image_shape, "images")
        if self.encoder.standardised:
            rows = (rows - self.pixels.mean[None]) / self.pixels.spread
        z: Any = self.encoder.apply({"params": self.encoder_params}, rows)
        _check_output("encoder", z, (len(rows), *self.encoder.latent_shape))
        return z.astype(jnp.float32).reshape(*batch, *z.shape[1:])

    def correct(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """ψ₁(z0) of equation 16: moves z0 = ρ(g) Φ(x), already rotated, toward z1 = Φ(g∘x).

        The methods without a flow, such as the pretrained model's, return z0.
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
        """x̂ = Ψ(z), as in equation 2. Without `clip`, values may leave [0, 1] with a gradient."""
        rows, batch = _as_rows(jnp.asarray(z), self.decoder.latent_shape, "latents")
        output: Any = self.decoder.apply({"params": self.decoder_params}, rows)
        _check_output("decoder", output, (len(rows), *self.image_shape))
        images = output.astype(jnp.float32)
        if self.decoder.standardised:
            images = self.pixels.mean[None] + self.pixels.spread * images
        images = images.reshape(*batch, *self.image_shape)
        return jnp.clip(images, 0, 1) if clip else images

    def transport(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """Rotates the source's latent and corrects it: ψ₁(ρ(g) z), the latent of the view at g."""
        return self.correct(self.group.act(g, z), g)

    def predict(
        self,
        images: ArrayLike,
        g: ArrayLike,
        key: PRNGKeyArray | None = None,
        steps: int | None = None,
    ) -> Images:
        """Equation 16: Ψ(ψ₁(ρ(g) Φ(x))), the views at g = target_pose · source_pose⁻¹.

        With a detail stage, square images of any size give views of that size. With a generative
        decoder, a `key` draws a sample in place of the best guess, in `steps` Euler steps (by
        default `generative.solver_steps`). Each view gets noise of its own.
        """
        if self.detail is None and self.generative is None and key is None:
            return self.decode(self.transport(self.encode(images), g))
        views_axis = -1 - self.group.identity().ndim
        images, g = as_floats(images), jnp.expand_dims(jnp.asarray(g), views_axis)
        return self.predict_fused(jnp.expand_dims(images, -4), g, key, steps)

    def flow_context(self, g: ArrayLike) -> Float[Array, "... features"] | None:
        """What the velocity field is told about g. It is None with the paper's recipe."""
        return self.group.features(g) if self.flow_sees_g else None

    # The paper ends here. What follows is ours, and rests on `multiview`.

    def fuse(self, z: ArrayLike, g: ArrayLike) -> Latents:
        """As `transport`, from sources `[..., views, dim, channels]` with one g for each.

        A model that trained on one source corrects each and averages them. One that trained on
        several corrects Σ_k w_k ρ(g_k) z_k, where the nearer sources weigh more.
        """
        if self.fusion_powers is None:
            return self.transport(z, g).mean(axis=-3)
        return self.correct(*fused(self.group, self.fusion_powers, self.most_sources, z, g))

    def sharpen(self, decoded: Images, sources: ArrayLike, g: ArrayLike) -> Array:
        """Adds the detail of the sources `[..., views, side, side, colours]` to decoded views.

        The methods without a detail stage return the decoded views.
        """
        if self.detail is None:
            return decoded
        sources, g = as_floats(sources), jnp.asarray(g)
        return sharpened(self.group, self.detail, self.detail_params, decoded, sources, g)

    def render(
        self,
        z: ArrayLike,
        sources: ArrayLike,
        g: ArrayLike,
        key: PRNGKeyArray | None = None,
        steps: int | None = None,
    ) -> Images:
        """`decode`, and then the detail stage or the generative decoder, if this method has one."""
        decoded = self.decode(z)
        if self.generative is None:
            if key is not None:
                raise UserError("only a method with a generative decoder draws samples")
            return self.sharpen(decoded, sources, g)
        z, g = jnp.asarray(z), jnp.asarray(g)
        seen = given(self.group, decoded, z, as_floats(sources), g, self.group.angle(g))
        views = drawn(self.generative, self.generative_params, seen, key, steps)
        return views.reshape(decoded.shape)

    def predict_fused(
        self,
        images: ArrayLike,
        g: ArrayLike,
        key: PRNGKeyArray | None = None,
        steps: int | None = None,
    ) -> Images:
        """One view from several of the same object: `encode`, `fuse` and `render`.

        `images` is `[..., views, height, width, colours]`, with one g for each view.
        """
        fitted = sources = as_floats(images)
        require_shape(sources, (None,) * 4, "expected images [..., views, H, W, C]")
        if self.detail is not None and sources.shape[-3] == sources.shape[-2]:
            fitted = resized(sources, self.image_shape[0])
        return self.render(self.fuse(self.encode(fitted), g), sources, g, key, steps)


def _check_output(network: str, output: Any, shape: tuple[int, ...]) -> None:
    if (found := getattr(output, "shape", type(output).__name__)) != shape:
        axes = "group.dim, latent.channels" if network == "encoder" else "height, width, colours"
        raise UserError(f"the {network} must return [batch, {axes}] = {shape}, got {found}")


def _as_rows(x: Array, shape: tuple[int, ...], what: str) -> tuple[Array, tuple[int, ...]]:
    require_shape(x, shape, f"this model takes {what} that end in {shape}")
    batch = x.shape[: -len(shape)]
    return x.reshape(math.prod(batch), *shape), batch
