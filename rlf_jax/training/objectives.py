"""What each stage minimises: `(params, model, batch) -> (loss, parts)`.

These put a model and a batch into the equations of `rlf_jax.losses`. `params` are the weights being
trained, `model` holds the frozen rest, and `batch` is prepared. Each pair is used both ways round.
"""

import functools
from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar

from rlf_jax import losses
from rlf_jax.data.batches import Batch
from rlf_jax.groups.base import Group, Latents
from rlf_jax.losses import Parts
from rlf_jax.model import Images, Model
from rlf_jax.multiview import generative as generating
from rlf_jax.multiview.detail import composed
from rlf_jax.multiview.sources import Poses, given
from rlf_jax.resampling import resized
from rlf_jax.training.pixel_loss import PixelLoss

_GUIDANCE_WEIGHT = 0.3
_SHARE_AT_START = 0.5  # Of the generative decoder's times. Those teach it the best guess.

Objective = Callable[[Any, Model, Batch], tuple[Scalar, Parts]]


def autoencoder(
    params: Any,
    model: Model,
    batch: Batch,
    *,
    equivariance_weight: float = 1.0,
    pixel_loss: PixelLoss = PixelLoss(),
) -> tuple[Scalar, Parts]:
    """Equation 2: the rotated latent should be the other view's, and decode to the other view."""
    model = with_autoencoder(model, params)
    (z0, z1), gx = latent_pairs(model, batch), _other(_images(batch))
    decode = functools.partial(model.decode, clip=False)
    return losses.autoencoder(decode, z0, z1, gx, weight=equivariance_weight, distance=pixel_loss)


def flow_matching(
    params: Any, model: Model, batch: Batch, *, sigma: float = 0.0, regression: bool = False
) -> tuple[Scalar, Parts]:
    """Equation 14, divided by the residual's mean square, so that doing nothing scores about 1.

    With `regression`, t is always 0, so the field learns the whole residual as a single step.
    """
    assert model.corrector is not None
    corrector = model.corrector.replace(params=params)
    z = _latents(model, batch)
    (z0, g), z1 = _rotated(model, batch, z), _other(z)
    t, noise = _times_and_noise(batch, z0)
    z0, z1, g, t, noise = map(_rows, (z0, z1, g, 0 * t if regression else t, noise))
    context = model.flow_context(g)
    return losses.correction(corrector, z0, z1, t, context, sigma=sigma, noise=noise), {}


def decoder(
    params: Any,
    model: Model,
    batch: Batch,
    *,
    reconstruction_weight: float = 0.1,
    pixel_loss: PixelLoss = PixelLoss(),
) -> tuple[Scalar, Parts]:
    """Equation 15, which fine-tunes the decoder. With no flow, it is the baseline's loss."""
    model = model.replace(decoder_params=params)
    z, x = _latents(model, batch), _images(batch)
    corrected = model.correct(*_rotated(model, batch, z))
    decode = functools.partial(model.decode, clip=False)
    options: dict[str, Any] = {"weight": reconstruction_weight, "distance": pixel_loss}
    return losses.decoder(decode, corrected, _other(x), z[:, 0], x[:, 0], **options)


def latent_pairs(model: Model, batch: Batch) -> tuple[Latents, Latents]:
    """Equation 8: z0 = ρ(g) Φ(x) and z1 = Φ(g∘x), each `[pairs, views, dim, channels]`."""
    z = _latents(model, batch)
    return _rotated(model, batch, z)[0], _other(z)


def both_ways(group: Group, batch: Batch) -> tuple[Images, Array, Images]:
    """The sources, g and the targets, with two rows for each pair."""
    images = _images(batch)
    return _rows(images), _rows(_each_way(group, batch)), _rows(_other(images))


def with_autoencoder(model: Model, params: Any) -> Model:
    """The model with the first stage's weights, `{"encoder": ..., "decoder": ...}`, in place."""
    return model.replace(
        encoder_params=params["encoder"],
        decoder_params=params.get("decoder"),  # An export has only its method's own.
        fusion_powers=params.get("fusion", model.fusion_powers),
    )


# The next three are ours, and not the paper's.


def true_latents(
    params: Any, model: Model, batch: Batch, *, pixel_loss: PixelLoss = PixelLoss()
) -> tuple[Scalar, Parts]:
    """The loss of `frozen_decoder`: each view is decoded from its own latent, never rotated."""
    model = model.replace(decoder_params=params)
    return pixel_loss(model.decode(_latents(model, batch), clip=False), _images(batch)), {}


def detail(
    params: Any, model: Model, batch: Batch, *, pixel_loss: PixelLoss = PixelLoss()
) -> tuple[Scalar, Parts]:
    """The detail stage's pixel loss, with a smaller term for its coarsest resolution."""
    assert model.detail is not None
    images, (_, g, angles) = _images(batch), Poses.of(model.group, batch.g, batch.offered)
    decoded = model.decode(model.correct(*_rotated(model, batch, _latents(model, batch))))
    sources = jnp.broadcast_to(images[:, None], (*angles.shape, *model.image_shape))
    inputs = model.detail.inputs(model.group, *map(_rows, (decoded, sources, g, angles)))
    plans: Any = model.detail.apply({"params": params}, inputs)

    def loss(plan: Array, side: int) -> Scalar:
        return pixel_loss(composed(inputs.at(side), plan), resized(_rows(_other(images)), side))

    prediction = loss(plans[-1], model.image_shape[0])
    # A warp that is far out gets no gradient from fine pixels.
    guidance = loss(plans[0], 2 * plans[0].shape[1])
    return prediction + _GUIDANCE_WEIGHT * guidance, {"prediction": prediction}


def generative(params: Any, model: Model, batch: Batch) -> tuple[Scalar, Parts]:
    """The generative decoder's loss: flow matching from noise to what the decoded view lacks."""
    assert model.generative is not None
    images, (_, g, angles) = _images(batch), Poses.of(model.group, batch.g, batch.offered)
    z = model.correct(*_rotated(model, batch, _latents(model, batch)))
    seen = given(model.group, model.decode(z), z, images[:, None], g, angles)
    draws, noise = _times_and_noise(batch, images)
    t = jnp.maximum(draws - _SHARE_AT_START, 0) / (1 - _SHARE_AT_START)
    ends = map(_rows, (_other(images), noise, t))
    return generating.loss(model.generative, params, seen, *ends), {}


def _times_and_noise(batch: Batch, like: Array) -> tuple[Array, Array]:
    """A uniform time for each view of each row, and normal noise in the shape of `like`."""
    times = jax.vmap(lambda key: jax.random.uniform(key, like.shape[1:2]))(batch.row_keys(1))
    return times, jax.vmap(lambda key: jax.random.normal(key, like.shape[1:]))(batch.row_keys(2))


def _rotated(model: Model, batch: Batch, z: Latents) -> tuple[Latents, Array]:
    """The z0 that stands for each of `_other(z)`, and its g."""
    group = model.group
    if batch.offered is not None:  # Rows of several sources.
        assert model.fusion_powers is not None
        return Poses.of(group, batch.g, batch.offered).fused(group, model.fusion_powers, z)
    g = _each_way(group, batch)
    return group.act(g, z), g


def _each_way(group: Group, batch: Batch) -> Array:
    rank, message = 1 + group.identity().ndim, "the objectives take one g for each pair"
    chex.assert_rank(batch.g, rank, custom_message=message, exception_type=ValueError)
    return jnp.stack([batch.g, group.inverse(batch.g)], axis=1)


def _latents(model: Model, batch: Batch) -> Latents:
    return model.encode(_images(batch)) if batch.latents is None else jnp.asarray(batch.latents)


def _images(batch: Batch) -> Images:
    assert batch.images is not None
    return jnp.asarray(batch.images)


def _other(views: Array) -> Array:
    return views[:, ::-1]


def _rows(views: Array) -> Array:
    return views.reshape(-1, *views.shape[2:])
