"""What each stage minimises: `(params, model, batch) -> (loss, parts)`.

`params` are the weights being trained, `model` holds the frozen rest, and `batch` is prepared.
Every pair is used in both directions.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Scalar

from rlf_jax import flow
from rlf_jax.data.batches import Batch
from rlf_jax.groups.base import Latents
from rlf_jax.model import Images, Model
from rlf_jax.stages.pixel_loss import PixelLoss

Parts = dict[str, Scalar]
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
    model = model.replace(encoder_params=params["encoder"], decoder_params=params["decoder"])
    z = _latents(model, batch)
    rotated = model.group.act(_both_ways(model, batch), z)
    equivariance = _mean_square(rotated - _other(z))
    prediction = pixel_loss(model.decode(rotated, clip=False), _other(_images(batch)))
    loss = prediction + equivariance_weight * equivariance
    return loss, {"prediction": prediction, "equivariance": equivariance}


def flow_matching(
    params: Any, model: Model, batch: Batch, *, sigma: float = 0.0, regression: bool = False
) -> tuple[Scalar, Parts]:
    """Equation 14, over the residual's mean square: a flow that does nothing scores about 1.

    With `regression`, t is always 0, so the field learns the whole residual as a single step.
    """
    assert model.corrector is not None
    corrector = model.corrector.replace(params=params)
    g = _both_ways(model, batch)
    z0, z1 = latent_pairs(model, batch)
    t = jax.vmap(lambda key: jax.random.uniform(key, (2,)))(batch.row_keys(1))
    noise = jax.vmap(lambda key: jax.random.normal(key, z0.shape[1:]))(batch.row_keys(2))
    z0, z1, t, noise = map(_rows, (z0, z1, 0 * t if regression else t, noise))
    field = functools.partial(corrector.velocity, context=model.flow_context(_rows(g)), start=z0)
    # Each row brings its own time and noise, so this key draws nothing.
    loss = flow.loss(field, jax.random.key(0), z0, z1, t, sigma=sigma, noise=noise)
    return loss / corrector.scales.residual**2, {}


def decoder(
    params: Any,
    model: Model,
    batch: Batch,
    *,
    reconstruction_weight: float = 0.1,
    pixel_loss: PixelLoss = PixelLoss(),
) -> tuple[Scalar, Parts]:
    """Equation 15 with its reconstruction term. A model without a flow gives the baseline's."""
    model = model.replace(decoder_params=params)
    z, images = _latents(model, batch), _images(batch)
    moved = model.transport(z, _both_ways(model, batch))
    prediction = pixel_loss(model.decode(moved, clip=False), _other(images))
    reconstruction = pixel_loss(model.decode(z[:, 0], clip=False), images[:, 0])
    loss = prediction + reconstruction_weight * reconstruction
    return loss, {"prediction": prediction, "reconstruction": reconstruction}


def true_latents(
    params: Any, model: Model, batch: Batch, *, pixel_loss: PixelLoss = PixelLoss()
) -> tuple[Scalar, Parts]:
    """Each view from its own latent. Such a decoder never meets a rotated or corrected one."""
    model = model.replace(decoder_params=params)
    return pixel_loss(model.decode(_latents(model, batch), clip=False), _images(batch)), {}


def latent_pairs(model: Model, batch: Batch) -> tuple[Latents, Latents]:
    """z0 = ρ(g) Φ(x) and z1 = Φ(g x), each `[pairs, 2, dim, channels]`."""
    z = _latents(model, batch)
    return model.group.act(_both_ways(model, batch), z), _other(z)


def _latents(model: Model, batch: Batch) -> Latents:
    return model.encode(_images(batch)) if batch.latents is None else jnp.asarray(batch.latents)


def _images(batch: Batch) -> Images:
    assert batch.images is not None
    return jnp.asarray(batch.images)


def _both_ways(model: Model, batch: Batch) -> Array:
    if jnp.ndim(batch.g) != 1 + model.group.identity().ndim:
        raise ValueError(f"the objectives take one g for each pair, got {jnp.shape(batch.g)}")
    return jnp.stack([batch.g, model.group.inverse(batch.g)], axis=1)


def _other(views: Array) -> Array:
    return views[:, ::-1]


def _rows(views: Array) -> Array:
    return views.reshape(-1, *views.shape[2:])


def _mean_square(x: Array) -> Scalar:
    return jnp.mean(jnp.square(x))
