"""What is trained on pairs of latents: the steerer's two stages, and the two rivals beside it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from rlf_jax import flow
from rlf_jax.groups.similarity import Affine
from rlf_jax.networks.layers import Maps
from rlf_jax.steering.networks import GROUP, GridVelocity, LinearSteerer, Motion
from rlf_jax.steering.orbits import Pairs
from rlf_jax.steering.steerer import DETAIL, Steerer
from rlf_jax.training.step import Loss

_LOG_ABOVE = 0.1
_PAIRED_SOLVER_STEPS = 10


class Batch(NamedTuple):
    """Each row brings its own time and noise, so the number of devices changes nothing."""

    pairs: Pairs
    t: Float[Array, " pairs"]
    noise: Maps


class Method(NamedTuple):
    """Its weights are `steerer.params[name]`, and its latents are standardised."""

    name: str
    initial: Callable[[PRNGKeyArray, Steerer, Maps, Affine], Any]
    loss: Loss
    residual: Callable[[Steerer, Maps, Affine, PRNGKeyArray], Maps]


def errors(predicted: Maps, target: Maps, g: ArrayLike) -> Float[Array, " pairs"]:
    """The mean square over the cells that come from inside the frame."""
    valid = GROUP.valid(g, target.shape[1:3])
    squares = jnp.where(valid, jnp.square(predicted - target).mean(axis=-1), 0)
    return squares.sum(axis=(1, 2)) / jnp.maximum(valid.sum(axis=(1, 2)), 1)


def _method(name: str, initial: Any, objective: Any, residual: Any) -> Method:
    def loss(params: Any, frozen: Steerer, batch: Batch) -> tuple[Scalar, dict[str, Scalar], Any]:
        steerer, (source, g, target) = frozen.with_weights(name, params), batch.pairs
        z, wanted = (frozen.statistics.standard(jnp.asarray(x)) for x in (source, target))
        total, parts = objective(steerer, z, g, wanted - GROUP.act(g, z), batch)
        return total, parts, []

    return Method(name, initial, loss, residual)


def _regression_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    each = errors(steerer.guess(z, g).residual, residual, g)
    # The logarithm follows the mean PSNR, and keeps a few odd latents from ruling a small batch.
    return jnp.log1p(each / _LOG_ABOVE).mean(), {"error": each.mean()}


def _matching_loss(velocity: flow.Velocity, start: Maps, end: Maps, batch: Batch) -> Any:
    """Equation 14, over the cells whose end is known."""
    x_t, wanted = flow.path(start, end, batch.t)
    return errors(velocity(x_t, batch.t), wanted, batch.pairs.g).mean(), {}


def _flow_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    guess = steerer.guess(z, g)
    valid = GROUP.valid(g, z.shape[1:3])[..., None]
    # Outside the frame the target is another scene, so noise of the right size stands in for it.
    detail = jnp.where(valid, (residual - guess.residual) / DETAIL, batch.noise[:, ::-1, ::-1])
    return _matching_loss(steerer.velocity(guess), batch.noise, detail, batch)


def _initial_flow(key: PRNGKeyArray, steerer: Steerer, z: Maps, g: Affine) -> Any:
    return steerer.velocity_network().init(key, z, jnp.zeros(len(z)), steerer.guess(z, g).known)


def _linear(steerer: Steerer, z: Maps, g: Affine, key: Any = None) -> Any:
    return LinearSteerer().apply({"params": steerer.params["linear"]}, z, g)


def _paired_network(steerer: Steerer) -> GridVelocity:
    return GridVelocity(width=steerer.sizes.width, blocks=sum(steerer.sizes.blocks))


def _paired_velocity(steerer: Steerer, z: Maps, g: Affine) -> Any:
    variables, known = {"params": steerer.params["paired_flow"]}, Motion.of(g, z.shape[1:3])
    return functools.partial(_paired_network(steerer).apply, variables, known=known.features)


def _paired_loss(steerer: Steerer, z: Maps, g: Affine, residual: Maps, batch: Batch) -> Any:
    start, valid = GROUP.act(g, z), GROUP.valid(g, z.shape[1:3])[..., None]
    return _matching_loss(_paired_velocity(steerer, z, g), start, start + valid * residual, batch)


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
FLOW = _method("flow", _initial_flow, _flow_loss, Steerer.residual)
LINEAR = _method(
    "linear",
    lambda key, steerer, z, g: LinearSteerer().init(key, z, g),
    lambda steerer, z, g, residual, _: (errors(_linear(steerer, z, g), residual, g).mean(), {}),
    _linear,
)
PAIRED_FLOW = _method("paired_flow", _initial_paired, _paired_loss, _paired_residual)

STEERER, RIVALS = (REGRESSION, FLOW), (LINEAR, PAIRED_FLOW)


@functools.partial(jax.jit, static_argnums=0)
def predict(method: Method | None, steerer: Steerer, z: Maps, g: Affine, key: PRNGKeyArray) -> Maps:
    """In the encoder's own units. With no method, it is the grid alone."""
    if method is None:
        return GROUP.act(g, z)
    residual = method.residual(steerer, steerer.statistics.standard(z), g, key)
    return GROUP.act(g, z) + steerer.statistics.spread * residual
