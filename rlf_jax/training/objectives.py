"""What each stage minimises: `(params, model, batch) -> (loss, parts)`.

`params` are the weights being trained, `model` holds the frozen rest, and `batch` is prepared.
Every view of a row is predicted once: from its partner, or from the others that it is offered.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Scalar

from rlf_jax import flow
from rlf_jax.data.batches import Batch
from rlf_jax.groups.base import Latents
from rlf_jax.model import Images, Model
from rlf_jax.multiview import fusion
from rlf_jax.multiview.detail import composed
from rlf_jax.resampling import resized
from rlf_jax.training.pixel_loss import PixelLoss

_GUIDANCE_WEIGHT = 0.3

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
    model = with_autoencoder(model, params)
    z = _latents(model, batch)
    rotated, _ = _rotated(model, batch, z)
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
    z = _latents(model, batch)
    (z0, g), z1 = _rotated(model, batch, z), _other(z)
    t = jax.vmap(lambda key: jax.random.uniform(key, z.shape[1:2]))(batch.row_keys(1))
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
    moved = model.correct(*_rotated(model, batch, z))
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


def detail(
    params: Any, model: Model, batch: Batch, *, pixel_loss: PixelLoss = PixelLoss()
) -> tuple[Scalar, Parts]:
    """The finished view's loss, and some of the coarsest plan's."""
    assert model.detail is not None
    images, (_, g, angles) = _images(batch), _among(model, batch)
    decoded = model.decode(model.correct(*_rotated(model, batch, _latents(model, batch))))
    sources = jnp.broadcast_to(images[:, None], (*angles.shape, *model.image_shape))
    material = model.detail.material(model.group, *map(_rows, (decoded, sources, g, angles)))
    plans: Any = model.detail.apply({"params": params}, material)

    def loss(plan: Array, side: int) -> Scalar:
        return pixel_loss(composed(material.at(side), plan), resized(_rows(_other(images)), side))

    prediction = loss(plans[-1], model.image_shape[0])
    # A warp that is far out gets no gradient from fine pixels.
    guidance = loss(plans[0], 2 * plans[0].shape[1])
    return prediction + _GUIDANCE_WEIGHT * guidance, {"prediction": prediction}


def latent_pairs(model: Model, batch: Batch) -> tuple[Latents, Latents]:
    """z0 = ρ(g) Φ(x) and z1 = Φ(g x), each `[pairs, views, dim, channels]`."""
    z = _latents(model, batch)
    return _rotated(model, batch, z)[0], _other(z)


def with_autoencoder(model: Model, params: Any) -> Model:
    return model.replace(
        encoder_params=params["encoder"],
        decoder_params=params.get("decoder"),  # An export has only its method's own.
        fusion_powers=params.get("fusion", model.fusion_powers),
    )


def _rotated(model: Model, batch: Batch, z: Latents) -> tuple[Latents, Array]:
    """The latents that stand for `_other(z)`, and the g of the nearest source of each."""
    if batch.offered is None:
        g = _both_ways(model, batch)
        return model.group.act(g, z), g
    assert model.fusion_powers is not None
    group, (to_last, g, angles) = model.group, _among(model, batch)
    # Fused in the last view's frame, so that each view is rotated twice, not once for each target.
    weights = fusion.weights(model.fusion_powers, angles)
    fused = jnp.einsum("rtsc,rsdc->rtdc", weights, group.act(to_last, z))
    return group.act(group.inverse(_other(to_last)), fused), fusion.nearest(g, angles)


def _among(model: Model, batch: Batch) -> tuple[Array, Array, Array]:
    """g to the last view; then g and its angle as `[rows, targets, sources]`, the last first."""
    group, identity = model.group, model.group.identity()
    if batch.offered is None:
        batch = batch._replace(g=batch.g[:, None], offered=~np.eye(2, dtype=bool)[None])
    last = jnp.broadcast_to(identity, (len(batch.g), 1, *identity.shape))
    to_last = jnp.concatenate([batch.g, last], axis=1)
    g = group.compose(group.inverse(_other(to_last))[:, :, None], to_last[:, None])
    return to_last, g, fusion.angles(group, g, _other(jnp.asarray(batch.offered)))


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
