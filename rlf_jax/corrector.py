"""A velocity network with its weights and scales: a pytree that corrects latents."""

import functools
from typing import Any, NamedTuple

import flax.linen as nn
import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from rlf_jax import flow
from rlf_jax.networks.velocity import MLPVelocity

Latents = Float[Array, "batch ..."]
Context = Float[Array, "batch features"] | None

_CHECKS = 25
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 1024


class Scales(NamedTuple):
    """What brings a network's input and output to unit size, whatever the latents' scale."""

    mean: Float[Array, "..."]
    spread: Scalar
    residual: Scalar

    @classmethod
    def of(cls, z0: Latents, z1: Latents) -> "Scales":
        mean = jnp.mean(z0, axis=0)
        spread, residual = (jnp.sqrt(jnp.mean(jnp.square(x))) for x in (z0 - mean[None], z1 - z0))
        spread = jnp.where(spread > 0, spread, jnp.where(residual > 0, residual, 1))
        return cls(mean, spread, jnp.maximum(residual, 1e-6 * spread))


class Corrector(flax.struct.PyTreeNode):
    """Carries latents along a learned flow. Calling it is pure; leading axes are a batch."""

    params: Any
    scales: Scales
    network: nn.Module = flax.struct.field(pytree_node=False)
    steps: int = flax.struct.field(pytree_node=False, default=10)
    solver: str = flax.struct.field(pytree_node=False, default="euler")
    sees_start: bool = flax.struct.field(pytree_node=False, default=False)

    def __call__(self, z: ArrayLike, context: Context = None) -> Latents:
        z, shape = jnp.asarray(z), self.scales.mean.shape
        if z.shape[z.ndim - len(shape) :] != shape:
            raise ValueError(f"this corrector takes latents that end in {shape}, got {z.shape}")
        rows = z.reshape(-1, *shape)
        velocity = functools.partial(self.velocity, context=context, start=rows)
        return flow.correct(velocity, rows, self.steps, solver=self.solver).reshape(z.shape)

    def velocity(
        self, z: Latents, t: flow.Times, context: Context = None, start: Latents | None = None
    ) -> Latents:
        def standard(x: Any) -> Latents:
            return (x - self.scales.mean[None]) / self.scales.spread

        extra = [standard(start)] if self.sees_start else []
        output: Any = self.network.apply({"params": self.params}, standard(z), t, context, *extra)
        return output.astype(jnp.float32) * self.scales.residual


def fit_corrector(
    key: PRNGKeyArray,
    z0: ArrayLike,
    z1: ArrayLike,
    *,
    steps: int = 2000,
    batch_size: int = 128,
    learning_rate: float = 2e-3,
    network: nn.Module | None = None,
    solver_steps: int = 10,
) -> Corrector:
    """Trains a flow that carries each row of `z0` toward the same row of `z1`.

    A tenth of the pairs is held out, and the weights that correct those best are returned.
    The result does not depend on the units of the latents.

    Args:
        key: Seeds the weights and the batches.
        z0: The latents to be corrected, `[pairs, ...]`.
        z1: What each should become.
        steps: Gradient steps.
        batch_size: Pairs in each step.
        learning_rate: The peak of AdamW's cosine schedule.
        network: A Flax module called as `(z, t, None)`; by default a small gated MLP.
        solver_steps: Euler steps of the correction.
    """
    for z in (z0, z1):
        largest = 0 if isinstance(z, jax.core.Tracer) else float(np.abs(z).max(initial=0))
        if not (largest == 0 or 1e-30 < largest < 1e30):
            raise ValueError("z0 and z1 must be finite, and of a size from 1e-30 to 1e30")
    if not isinstance(learning_rate, jax.core.Tracer) and not 0 < learning_rate < np.inf:
        raise ValueError(f"learning_rate must be above 0, got {learning_rate}")
    z0, z1 = jnp.asarray(z0, jnp.float32), jnp.asarray(z1, jnp.float32)
    if z0.shape != z1.shape or z0.ndim == 0 or len(z0) < 2:
        raise ValueError(
            f"z0 and z1 must share a shape [pairs, ...] with 2 pairs or more, "
            f"got {z0.shape} and {z1.shape}"
        )
    if min(steps, batch_size) < 1:
        raise ValueError(f"steps and batch_size must be positive, got {steps} and {batch_size}")
    network = network or MLPVelocity(width=256)
    # Squares of very large or very small latents would leave float32's range.
    unit = jnp.maximum(jnp.abs(jnp.stack([z0, z1])).max(), 1e-30)
    found = _fit(key, z0 / unit, z1 / unit, learning_rate, network, steps, batch_size, solver_steps)
    return found.replace(scales=Scales(*(unit * scale for scale in found.scales)))


@functools.partial(jax.jit, static_argnums=(4, 5, 6, 7))
def _fit(
    key: PRNGKeyArray,
    z0: Latents,
    z1: Latents,
    learning_rate: float,
    network: nn.Module,
    steps: int,
    batch_size: int,
    solver_steps: int,
) -> Corrector:
    weight_key, split_key, step_key = jax.random.split(key, 3)
    held_out_count = min(int(_HELD_OUT_SHARE * len(z0)), _MOST_HELD_OUT)
    held_out, train = jnp.split(jax.random.permutation(split_key, len(z0)), [held_out_count])
    judged = held_out if held_out_count else train
    params = network.init(weight_key, z0[:1], jnp.zeros(1), None)["params"]
    start = Corrector(params, Scales.of(z0, z1), network, solver_steps)
    optimizer = optax.adamw(optax.cosine_decay_schedule(learning_rate, steps), weight_decay=0.05)

    def loss(params: Any, key: PRNGKeyArray) -> Scalar:
        row_key, time_key = jax.random.split(key)
        rows = jax.random.choice(row_key, train, (batch_size,))
        velocity = start.replace(params=params).velocity
        return flow.loss(velocity, time_key, z0[rows], z1[rows]) / start.scales.residual**2

    def train_step(step: Scalar, state: tuple[Any, optax.OptState]) -> tuple[Any, optax.OptState]:
        params, optimizer_state = state
        gradients = jax.grad(loss)(params, jax.random.fold_in(step_key, step))
        updates, optimizer_state = optimizer.update(gradients, optimizer_state, params)
        return optax.apply_updates(params, updates), optimizer_state

    def train_and_judge(carry: Any, span: Array) -> tuple[Any, None]:
        state, best, best_error = carry
        state = jax.lax.fori_loop(span[0], span[1], train_step, state)
        error = jnp.mean(jnp.square(start.replace(params=state[0])(z0[judged]) - z1[judged]))
        best = optax.tree.where(error < best_error, state[0], best)
        return (state, best, jnp.fmin(error, best_error)), None

    edges = np.linspace(0, steps, _CHECKS + 1).astype(np.int32)
    carry = (params, optimizer.init(params)), params, jnp.array(jnp.inf, jnp.float32)
    (_, best, _), _ = jax.lax.scan(train_and_judge, carry, jnp.stack([edges[:-1], edges[1:]], 1))
    return start.replace(params=best)
