"""The stages that train a steerer, each with its loss on standardised latents."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import einops
import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jaxtyping import Array, Float, Scalar

from rlf_jax import flow
from rlf_jax.networks.layers import Maps, to_cells
from rlf_jax.steering.fitting.orbits import Target
from rlf_jax.steering.fitting.pixel_head import PixelHead
from rlf_jax.steering.steerer import NOISE, Steerer
from rlf_jax.steering.warps import Warp

Rows = Float[Array, " batch"]
Losses = tuple[Scalar, dict[str, Scalar]]
# From latents and pictures to each row's mean squared error when decoded, and its gradient.
ErrorAndGradient = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]

# Errors count by their logarithm above these. That follows the mean PSNR, and keeps a few odd
# latents from ruling a small batch.
_LOG_ABOVE, _LOG_ABOVE_IN_PIXELS = 0.1, 3e-4
_LATENT_WEIGHT = 0.3  # Keeps a refined guess among the encoder's own latents.
_COLOUR_WEIGHT = 3
_TARGET_WEIGHTS = (0.75, 0.25)  # Of the large crop and of the small one.


class Batch(NamedTuple):
    """Each row brings its own time and noise, so the number of devices changes nothing.

    Attributes:
        thumbnail: The picture that `source` was encoded from.
        unencoded: For polishing, another crop of the source: its warp and its pixels.
    """

    source: Any
    thumbnail: Any
    targets: tuple[Target, ...]
    t: Any
    noises: tuple[Any, ...]
    unencoded: tuple[Warp, Any] | None = None


class Stage(NamedTuple):
    """It trains those of `networks` that the steerer has."""

    name: str
    networks: tuple[str, ...]
    objective: Callable[[Steerer, Batch], Losses]

    def loss(self, params: Any, frozen: Steerer, batch: Batch) -> tuple[Scalar, dict, Any]:
        standard = frozen.statistics.standard
        targets = tuple(x._replace(latent=standard(x.latent)) for x in batch.targets)
        batch = batch._replace(source=standard(batch.source), targets=targets)
        return *self.objective(frozen.replace(params=frozen.params | params), batch), []


def errors(predicted: Maps, wanted: Maps, warp: Warp) -> Rows:
    """The mean square over the cells that come from inside the frame."""
    squares = jnp.where(warp.valid, jnp.square(predicted - wanted).mean(axis=-1), 0)
    return squares.sum(axis=(1, 2)) / jnp.maximum(warp.valid.sum(axis=(1, 2)), 1)


def over_targets(batch: Batch, losses: list[Rows]) -> Scalar:
    weighted = zip(_TARGET_WEIGHTS, batch.targets, losses, strict=True)
    return jnp.stack([share * (x.weight * rows).mean() for share, x, rows in weighted]).sum()


def matching_errors(velocity: flow.Velocity, start: Maps, target: Target, t: Rows) -> Rows:
    """Equation 14, over the cells whose end is known."""
    x_t, wanted = flow.path(start, jnp.where(target.warp.valid[..., None], target.latent, start), t)
    return errors(velocity(x_t, t), wanted, target.warp)


def pixel_head(batch: Batch) -> PixelHead:
    return PixelHead(pixels=batch.thumbnail.shape[1] // batch.source.shape[1])


def _regression(steerer: Steerer, batch: Batch) -> Losses:
    """The guess learns the true latents, while the lifting layers also learn to decode."""
    features, guesses = _guesses(steerer, batch)
    latent = _latent_loss(batch, guesses)
    if "pixel_head" not in steerer.params:
        return latent, {}
    decoding = _decoding_loss(steerer, batch, features)
    return latent + _LATENT_WEIGHT * decoding, {"latent": latent, "decoding": decoding}


def _refinement(steerer: Steerer, batch: Batch) -> Losses:
    """Much of a latent's error never shows, so the guess is judged by what it decodes to.

    The lifting layers are the decoder, and so that they stay honest, this loss does not train them
    as such. It compares with the decoded target and not the picture, so that their faults cancel.
    """
    features, guesses = _guesses(steerer, batch)
    judge = jax.lax.stop_gradient(steerer)

    def shown(guess: Maps, target: Target) -> Rows:
        found = jnp.where(target.warp.valid[..., None], guess, target.latent)
        ours, true = (_decoded(judge, batch, judge.guesses(z)[0]) for z in (found, target.latent))
        return jnp.log1p(errors(ours, true, target.warp) / _LOG_ABOVE_IN_PIXELS)

    parts = {
        "shown": over_targets(batch, list(map(shown, guesses, batch.targets))),
        "latent": _latent_loss(batch, guesses),
        "decoding": _decoding_loss(steerer, batch, features),
    }
    return parts["shown"] + _LATENT_WEIGHT * (parts["latent"] + parts["decoding"]), parts


def _polishing(decoder: ErrorAndGradient, steerer: Steerer, batch: Batch) -> Losses:
    """The guess is judged by the real decoder, against the moved picture itself."""
    assert batch.unencoded is not None
    warp, pixels = batch.unencoded
    _, (*guesses, guess) = _guesses(steerer, batch, warp)
    z = guess * steerer.statistics.spread + steerer.statistics.mean[None, None, None]
    fixed = jax.lax.stop_gradient(z)
    error, gradient = _called_back(decoder, fixed, pixels / 255)
    # This has the decoder's value and its gradient, though another framework computed both.
    error += (gradient * (z - fixed)).sum(axis=(1, 2, 3))
    parts = {
        "shown": jnp.log1p(error / _LOG_ABOVE_IN_PIXELS).mean(),
        "latent": _latent_loss(batch, guesses),
    }
    return parts["shown"] + _LATENT_WEIGHT * parts["latent"], parts


def _called_back(decoder: ErrorAndGradient, z: Array, pictures: Array) -> Any:
    shapes = jax.ShapeDtypeStruct(z.shape[:1], z.dtype), jax.ShapeDtypeStruct(z.shape, z.dtype)

    def decoded(*inputs: Any) -> Any:
        return decoder(*(np.asarray(x).copy() for x in inputs))

    if jax.default_backend() != "cpu":
        return jax.pure_callback(decoded, shapes, z, pictures)

    # On a CPU, pure_callback copies large inputs on the threads that run the step, and can hang.
    def fill(_: Any, outputs: Any, *inputs: Any) -> None:
        for output, result in zip(outputs, decoded(*inputs), strict=True):
            np.asarray(output)[...] = result

    return buffer_callback(fill, shapes)(z, pictures)


def _flow(steerer: Steerer, batch: Batch) -> Losses:
    _, guesses = steerer.guesses(batch.source, *(target.warp for target in batch.targets))
    losses = []
    for guess, target, noise in zip(guesses, batch.targets, batch.noises, strict=True):
        start = target.warp.moved(batch.source) + guess.residual + NOISE * noise
        losses.append(matching_errors(steerer.velocity(guess), start, target, batch.t))
    return over_targets(batch, losses), {}


def _guesses(steerer: Steerer, batch: Batch, *others: Warp) -> tuple[Array, list[Array]]:
    warps = *(target.warp for target in batch.targets), *others
    features, found = steerer.guesses(batch.source, *warps)
    return features, [w.moved(batch.source) + x.residual for w, x in zip(warps, found, strict=True)]


def _latent_loss(batch: Batch, guesses: list[Array]) -> Scalar:
    each = (errors(z, x.latent, x.warp) for z, x in zip(guesses, batch.targets, strict=True))
    return over_targets(batch, [jnp.log1p(rows / _LOG_ABOVE) for rows in each])


def _decoded(steerer: Steerer, batch: Batch, features: Array) -> Any:
    return pixel_head(batch).apply({"params": steerer.params["pixel_head"]}, features)


def _decoding_loss(steerer: Steerer, batch: Batch, features: Array) -> Scalar:
    picture = to_cells(batch.thumbnail / 255 - 0.5, pixel_head(batch).pixels)
    gaps = _decoded(steerer, batch, features) - picture
    colours = einops.reduce(gaps, "b h w (pixels rgb) -> b h w rgb", "mean", rgb=3)
    each, of_colours = (jnp.square(x).mean(axis=(1, 2, 3)) for x in (gaps, colours))
    return jnp.log1p((each + _COLOUR_WEIGHT * of_colours) / _LOG_ABOVE_IN_PIXELS).mean()


REGRESSION = Stage("regression", ("regression", "pixel_head"), _regression)
REFINEMENT = Stage("refinement", ("regression", "pixel_head"), _refinement)
FLOW = Stage("flow", ("flow",), _flow)


def polishing(decoder: ErrorAndGradient) -> Stage:
    return Stage("polishing", ("regression",), functools.partial(_polishing, decoder))
