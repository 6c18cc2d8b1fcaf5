"""One optimiser step, as a pure function for `jax.pmap` or `jax.shard_map`."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Scalar

from rlf_jax.data.batches import Batch, prepare
from rlf_jax.data.settings import Augmentation
from rlf_jax.losses import Parts
from rlf_jax.model import Model
from rlf_jax.networks import own
from rlf_jax.training.objectives import Objective

# `(params, frozen, batch)` gives the loss, its parts, and `own.states(params)`.
Loss = Callable[[Any, Any, Any], tuple[Scalar, Parts, Any]]


class TrainState(NamedTuple):
    params: Any
    optimizer: optax.OptState


def train_step(
    state: TrainState,
    model: Model,
    batch: Batch,
    *,
    objective: Objective,
    optimizer: optax.GradientTransformation,
    augmentation: Augmentation = Augmentation(),
    axis_name: str | None = None,
    accumulate: int = 1,
) -> tuple[TrainState, Parts]:
    """Updates `state` on this device's share of a batch, averaging over `axis_name`.

    With `accumulate`, the share is taken in that many pieces: the same step in less memory.
    """
    loss = functools.partial(on_views, objective, augmentation)
    return gradient_step(state, model, batch, loss, optimizer, axis_name, accumulate)


def on_views(
    objective: Objective, augmentation: Augmentation, params: Any, model: Model, batch: Batch
) -> tuple[Scalar, Parts, Any]:
    """An objective as a `Loss`, which prepares its own pictures."""
    params = own.in_training(params, lambda: batch.row_keys(3)[0])
    total, parts = objective(params, model, prepare(batch, augmentation, model.group))
    return total, parts, own.states(params)


def gradient_step(
    state: TrainState,
    frozen: Any,
    batch: Any,
    loss: Loss,
    optimizer: optax.GradientTransformation,
    axis_name: str | None = None,
    accumulate: int = 1,
) -> tuple[TrainState, Parts]:
    """The one update that everything here is trained by."""

    def averaged(tree: Any) -> Any:
        return tree if axis_name is None else jax.lax.pmean(tree, axis_name)

    def mean_loss(params: Any, piece: Any) -> tuple[Scalar, tuple[Parts, Any]]:
        total, parts, states = loss(params, frozen, piece)
        # shard_map sums the gradient of replicated weights by itself, and pmap does not.
        # Averaging both the loss and its gradient is right under either.
        return averaged((total, (parts, states)))

    differentiate = functools.partial(jax.value_and_grad(mean_loss, has_aux=True), state.params)
    (total, (parts, states)), gradients = _mean_over_pieces(differentiate, batch, accumulate)
    gradients = averaged(gradients)
    updates, optimizer_state = optimizer.update(gradients, state.optimizer, state.params)
    updates = own.without_idle(_after(gradients, updates), gradients)
    params = own.with_states(optax.apply_updates(state.params, updates), states)
    return TrainState(params, optimizer_state), {"loss": total, **parts}


def _after(gradients: Any, updates: Any) -> Any:
    """The same updates, which now wait for every gradient.

    XLA copies a weight before updating it in place, unless the backward pass is known to be done
    with it. It takes only a real dependence as proof, and not a barrier.
    """
    zero = 0 * sum(leaf.ravel()[0] for leaf in jax.tree.leaves(gradients))
    return jax.tree.map(lambda update: update + zero, updates)


def _mean_over_pieces(function: Callable[[Any], Any], batch: Any, count: int) -> Any:
    if count == 1:
        return function(batch)
    pieces = jax.tree.map(lambda rows: rows.reshape(count, -1, *rows.shape[1:]), batch)

    def add(total: Any, piece: Any) -> tuple[Any, None]:
        # Without the barrier, unrolled pieces could run side by side and save no memory.
        _, piece = jax.lax.optimization_barrier((total, piece))
        return jax.tree.map(lambda a, b: a + b / count, total, function(piece)), None

    shapes = jax.eval_shape(function, jax.tree.map(lambda rows: rows[0], pieces))
    zeros = jax.tree.map(lambda shape: jnp.zeros(shape.shape, shape.dtype), shapes)
    # On a CPU, a convolution's gradient is some fifty times slower inside a loop.
    return jax.lax.scan(add, zeros, pieces, unroll=jax.default_backend() == "cpu")[0]


def adamw(
    learning_rate: float, steps: int, *, schedule: str, weight_decay: float
) -> optax.GradientTransformation:
    """AdamW at a `constant` rate, or with a short warm-up and a linear `decay` to zero."""
    if schedule == "constant":
        return optax.adamw(optax.constant_schedule(learning_rate), weight_decay=weight_decay)
    return optax.adamw(decaying(learning_rate, steps), b2=0.99, weight_decay=weight_decay)


def muon(
    learning_rate: float, steps: int, *, schedule: str, weight_decay: float
) -> optax.GradientTransformation:
    """Muon for the kernels, with steps as large as AdamW's, and Adam for the other weights."""

    def as_matrix(weight: Any) -> Any:
        axes = tuple(range(weight.ndim - 1)), (weight.ndim - 1,)
        return optax.contrib.MuonDimensionNumbers(*axes) if weight.ndim > 1 else None

    return optax.chain(
        optax.clip_by_global_norm(1.0),  # Its batches are small, and their gradients uneven.
        optax.contrib.muon(
            learning_rate if schedule == "constant" else decaying(learning_rate, steps),
            weight_decay=weight_decay,
            adam_b2=0.99,
            muon_weight_dimension_numbers=functools.partial(jax.tree.map, as_matrix),
            consistent_rms=0.2,
        ),
    )


def decaying(learning_rate: float, steps: int) -> optax.Schedule:
    """A short warm-up, a plateau, and a linear fall over the last three fifths."""
    warmup, cooldown = max(1, steps // 30), max(1, round(0.6 * steps))

    def rate(step: Any) -> Scalar:
        share = jnp.minimum((step + 1) / warmup, (steps - step) / cooldown)
        return learning_rate * jnp.clip(share, 0, 1)

    return rate
