"""What is trained on pairs of latents: the steerer's stages, and the two rivals beside it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import einops
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar, UInt8

from rlf_jax import flow
from rlf_jax.groups.similarity import Affine
from rlf_jax.networks.layers import Maps, to_cells
from rlf_jax.steering.networks import GROUP, GridVelocity, LinearSteerer, Motion
from rlf_jax.steering.orbits import Pairs
from rlf_jax.steering.small_decoder import SmallDecoder
from rlf_jax.steering.steerer import NOISE, Steerer
from rlf_jax.training.step import Loss

_LOG_ABOVE, _LOG_ABOVE_IN_PIXELS = 0.1, 3e-4
_LATENT_WEIGHT = 0.3  # Keeps a refined guess among the latents that the small decoder knows.
_COLOUR_WEIGHT = 3
_PAIRED_SOLVER_STEPS = 10


class Batch(NamedTuple):
    """Each row brings its own time and noise, so the number of devices changes nothing."""

    pairs: Pairs
    thumbnails: UInt8[Array, "pairs side side 3"]
    t: Float[Array, " pairs"]
    noise: Maps


class Method(NamedTuple):
    """The stage `name`, which trains `steerer.params[network]` on standardised latents."""

    name: str
    network: str
    initial: Callable[[PRNGKeyArray, Steerer, Maps, Affine], Any]
    loss: Loss
    residual: Callable[[Steerer, Maps, Affine, PRNGKeyArray], Maps] | None


def errors(predicted: Maps, target: Maps, g: ArrayLike) -> Float[Array, " pairs"]:
    """The mean square over the cells that come from inside the frame."""
    valid = GROUP.valid(g, target.shape[1:3])
    squares = jnp.where(valid, jnp.square(predicted - target).mean(axis=-1), 0)
    return squares.sum(axis=(1, 2)) / jnp.maximum(valid.sum(axis=(1, 2)), 1)


def _method(name: str, initial: Any, objective: Any, residual: Any, network: str = "") -> Method:
    network = network or name

    def loss(params: Any, frozen: Steerer, batch: Batch) -> tuple[Scalar, dict[str, Scalar], Any]:
        steerer, (source, g, target) = frozen.with_weights(network, params), batch.pairs
        z, wanted = (frozen.statistics.standard(jnp.asarray(x)) for x in (source, target))
        total, parts = objective(steerer, z, g, wanted - GROUP.act(g, z), batch)
        return total, parts, []

    return Method(name, network, initial, loss, residual)


def _regression_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    each = errors(steerer.guess(z, g).residual, residual, g)
    # The logarithm follows the mean PSNR, and keeps a few odd latents from ruling a small batch.
    return jnp.log1p(each / _LOG_ABOVE).mean(), {"error": each.mean()}


def _small_decoder(steerer: Steerer) -> SmallDecoder:
    return SmallDecoder(width=3 * steerer.sizes.width // 2, fineness=steerer.sizes.fineness)


def _decoded(steerer: Steerer, z: Maps) -> Any:
    return _small_decoder(steerer).apply({"params": steerer.params["decoder"]}, z)


def _decoder_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    picture = to_cells(batch.thumbnails / 255 - 0.5, steerer.sizes.fineness)
    gaps = _decoded(steerer, GROUP.act(g, z) + residual) - picture
    colours = einops.reduce(gaps, "b h w (pixels rgb) -> b h w rgb", "mean", rgb=3)
    each, of_colours = (jnp.square(x).mean(axis=(1, 2, 3)) for x in (gaps, colours))
    total = jnp.log1p((each + _COLOUR_WEIGHT * of_colours) / _LOG_ABOVE_IN_PIXELS)
    return total.mean(), {"error": each.mean()}


def _refinement_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    """Much of a latent's error never shows, so the guess is judged by what it decodes to."""
    valid, true = GROUP.valid(g, z.shape[1:3])[..., None], GROUP.act(g, z) + residual
    found = true + valid * (steerer.guess(z, g).residual - residual)
    # Against the decoded target and not the picture, so that the small decoder's faults cancel.
    each = errors(found, true, g)
    shown = errors(_decoded(steerer, found), _decoded(steerer, true), g)
    total = jnp.log1p(shown / _LOG_ABOVE_IN_PIXELS) + _LATENT_WEIGHT * jnp.log1p(each / _LOG_ABOVE)
    return total.mean(), {"error": each.mean()}


def _matching_loss(velocity: flow.Velocity, start: Maps, end: Maps, batch: Batch) -> Any:
    """Equation 14, over the cells whose end is known."""
    g = batch.pairs.g
    valid = GROUP.valid(g, start.shape[1:3])[..., None]
    x_t, wanted = flow.path(start, jnp.where(valid, end, start), batch.t)
    return errors(velocity(x_t, batch.t), wanted, g).mean(), {}


def _flow_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    guess, moved = steerer.guess(z, g), GROUP.act(g, z)
    start = moved + guess.residual + NOISE * batch.noise
    return _matching_loss(steerer.velocity(guess), start, moved + residual, batch)


def _initial_flow(key: PRNGKeyArray, steerer: Steerer, z: Maps, g: Affine) -> Any:
    return steerer.velocity_network().init(key, z, jnp.zeros(len(z)), steerer.guess(z, g).context)


def _linear(steerer: Steerer, z: Maps, g: Affine, key: Any = None) -> Any:
    return LinearSteerer().apply({"params": steerer.params["linear"]}, z, g)


def _paired_network(steerer: Steerer) -> GridVelocity:
    return GridVelocity(width=steerer.sizes.width, blocks=sum(steerer.sizes.blocks))


def _paired_velocity(steerer: Steerer, z: Maps, g: Affine) -> Any:
    variables, known = {"params": steerer.params["paired_flow"]}, Motion.of(g, z.shape[1:3])
    return functools.partial(_paired_network(steerer).apply, variables, known=known.features)


def _paired_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    start = GROUP.act(g, z)
    return _matching_loss(_paired_velocity(steerer, z, g), start, start + residual, batch)


def _paired_residual(steerer: Steerer, z: Maps, g: Affine, key: Any) -> Maps:
    start = GROUP.act(g, z)
    return flow.correct(_paired_velocity(steerer, z, g), start, _PAIRED_SOLVER_STEPS) - start


def _initial_paired(key: PRNGKeyArray, steerer: Steerer, z: Maps, g: Affine) -> Any:
    known = Motion.of(g, z.shape[1:3]).features
    return _paired_network(steerer).init(key, z, jnp.zeros(len(z)), known)


REGRESSION = _method(
    "regression",
    lambda key, steerer, z, g: steerer.lifted_network().init(key, z, g),
    _regression_loss,
    lambda steerer, z, g, key: steerer.residual(z, g, None),
)
DECODER = _method(
    "decoder", lambda key, steerer, z, g: _small_decoder(steerer).init(key, z), _decoder_loss, None
)
REFINEMENT = _method(
    "refinement",
    lambda key, steerer, z, g: {"params": steerer.params["regression"]},
    _refinement_loss,
    REGRESSION.residual,
    network="regression",
)
FLOW = _method("flow", _initial_flow, _flow_loss, Steerer.residual)
LINEAR = _method(
    "linear",
    lambda key, steerer, z, g: LinearSteerer().init(key, z, g),
    lambda steerer, z, g, residual, _: (errors(_linear(steerer, z, g), residual, g).mean(), {}),
    _linear,
)
PAIRED_FLOW = _method("paired_flow", _initial_paired, _paired_loss, _paired_residual)

STEERER, RIVALS = (REGRESSION, DECODER, REFINEMENT, FLOW), (LINEAR, PAIRED_FLOW)


@functools.partial(jax.jit, static_argnums=0)
def predict(method: Method | None, steerer: Steerer, z: Maps, g: Affine, key: PRNGKeyArray) -> Maps:
    """In the encoder's own units. With no method, it is the grid alone."""
    if method is None or method.residual is None:
        return GROUP.act(g, z)
    residual = method.residual(steerer, steerer.statistics.standard(z), g, key)
    return GROUP.act(g, z) + steerer.statistics.spread * residual
