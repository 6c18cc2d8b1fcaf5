"""Fitting a corrector to any paired latents, outside the pipeline.

The loss and the update are the flow stage's. The steps run as one compiled loop and not in
`training.loop`, so that fitting is pure and works under `jit` and `vmap`.
"""

import functools
import warnings
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Scalar

from rlf_jax import losses
from rlf_jax.flow.corrector import Context, Corrector, Scales
from rlf_jax.flow.matching import Rows, require_pairs
from rlf_jax.networks import own
from rlf_jax.networks.velocity import MLPVelocity
from rlf_jax.training.step import TrainState, gradient_step

_CHECKS = 25
_HELD_OUT_ROWS, _HELD_OUT_OBJECTS = 0.1, 0.2
_MOST_JUDGED = 1024
# Fewer held-out objects cannot show that a gain carries over, and most must be left to train on.
_FEWEST_HELD_OUT, _FEWEST_OBJECTS = 3, 8
_CERTAINTY = 0.977  # Of a one-sided t-test. For many objects, that is two standard errors.
_LEAST_GAIN = 0.01


class _Plan(NamedTuple):
    network: Any
    steps: int
    batch_size: int
    solver_steps: int
    regression: bool
    objects: int


def fit_corrector(
    key: PRNGKeyArray,
    z0: ArrayLike,
    z1: ArrayLike,
    context: ArrayLike | None = None,
    objects: Any = None,
    *,
    objective: str | None = None,
    steps: int = 2000,
    batch_size: int = 128,
    learning_rate: float = 2e-3,
    network: Any = None,
    solver_steps: int | None = None,
) -> Corrector:
    """Trains a correction that carries each row of `z0` toward the same row of `z1`.

    It minimises equation 14. Some objects are held out, and the weights that correct those best are
    returned. If none are clearly better than no correction, it warns, and returns a corrector that
    changes nothing and whose `helps` is false. That is always so for fewer than 8 objects, which
    cannot show a gain. The result does not depend on the latents' units.

    Args:
        key: Seeds the weights, the hold-out and the batches.
        z0: The latents to be corrected, `[pairs, ...]`, real or complex.
        z1: What each should become.
        context: What else the correction may know of each pair, such as `group.features(g)`. The
            corrector is then called as `corrector(z, context)`.
        objects: A label for each row. A fifth of the objects is held out, and at least 3. Without
            labels it is a tenth of the rows, which cannot show whether the correction carries over
            to new objects.
        objective: `regression` learns the whole residual as one step, and `matching` is the
            paper's flow. The default is `regression`, unless `solver_steps` is given.
        steps: Gradient steps.
        batch_size: Pairs in each step.
        learning_rate: The peak of AdamW's cosine schedule.
        network: A Linen or NNX module called as `(z, t, context)`; by default a small gated MLP.
        solver_steps: Euler steps of a flow; by default 10.
    """
    dtype = jnp.complex64 if jnp.iscomplexobj(z0) or jnp.iscomplexobj(z1) else jnp.float32
    z0, z1 = _checked("z0", z0, dtype), _checked("z1", z1, dtype)
    require_pairs(z0, z1)
    if len(z0) < 2:
        raise ValueError(f"z0 and z1 must hold 2 pairs or more, got {z0.shape}")
    if jnp.iscomplexobj(context):
        raise ValueError("context must be real; give its real and imaginary parts side by side")
    for name, rows in (("context", context), ("objects", objects)):
        if rows is not None and np.shape(rows)[:1] != z0.shape[:1]:
            raise ValueError(
                f"{name} needs a row for each of {len(z0)} pairs, got {np.shape(rows)}"
            )
    if min(steps, batch_size) < 1:
        raise ValueError(f"steps and batch_size must be positive, got {steps} and {batch_size}")
    if not isinstance(learning_rate, jax.core.Tracer) and not 0 < learning_rate < np.inf:
        raise ValueError(f"learning_rate must be above 0, got {learning_rate}")
    objective = objective or ("regression" if solver_steps is None else "matching")
    regression = objective == "regression"
    if objective != "matching" and not (regression and solver_steps in (None, 1)):
        raise ValueError("objective must be matching, or regression with no solver_steps")

    labels = np.arange(len(z0)) if objects is None else np.unique(objects, return_inverse=True)[1]
    if labels.ndim != 1 or not labels.any():
        raise ValueError("objects must be one label a row, and name 2 objects or more")
    plan = _Plan(
        MLPVelocity(width=256) if network is None else own.Own(network),
        steps,
        batch_size,
        (1 if regression else 10) if solver_steps is None else solver_steps,
        regression,
        int(labels.max()) + 1,
    )
    if context is not None:
        context = _checked("context", context, jnp.float32).reshape(len(z0), -1)
    share = _HELD_OUT_ROWS if objects is None else _HELD_OUT_OBJECTS
    is_enough = plan.objects >= _FEWEST_OBJECTS
    held = max(round(share * plan.objects), _FEWEST_HELD_OUT) if is_enough else 1
    corrector = _fit(key, z0, z1, context, labels, held, learning_rate, plan)
    if not isinstance(corrector.helps, jax.core.Tracer) and not corrector.helps:
        unit = "rows" if objects is None else "objects"
        reason = f"found nothing better than no correction on its held-out {unit}"
        if not is_enough:
            reason = f"needs {_FEWEST_OBJECTS} {unit} to show a gain, and has {plan.objects}"
        message = f"fit_corrector {reason}, so the corrector that it returns changes nothing"
        warnings.warn(message, stacklevel=2)
    return corrector


def _checked(name: str, x: Any, dtype: Any) -> Array:
    largest = 0 if isinstance(x, jax.core.Tracer) else float(np.abs(x).max(initial=0))
    if not (largest == 0 or 1e-30 < largest < 1e30):
        raise ValueError(f"{name} must be finite, and of a size from 1e-30 to 1e30")
    return jnp.asarray(x, dtype)


@functools.partial(jax.jit, static_argnames="plan")
def _fit(
    key: PRNGKeyArray,
    z0: Rows,
    z1: Rows,
    context: Context,
    labels: Int[Array, " batch"],
    held: int,
    learning_rate: float,
    plan: _Plan,
) -> Corrector:
    weight_key, split_key, order_key, step_key = jax.random.split(key, 4)
    # Squares of very large or very small latents would leave float32's range.
    unit = jnp.maximum(jnp.maximum(jnp.abs(z0).max(), jnp.abs(z1).max()), 1e-30)
    z0, z1 = jax.lax.optimization_barrier((z0 / unit, z1 / unit))
    ranks = jax.random.permutation(split_key, plan.objects)
    held_out = ranks[labels] < held
    # The training rows come first and the held-out ones last, each in a random order.
    order = jnp.argsort(2 * held_out + jax.random.uniform(order_key, held_out.shape))
    judged = {"training": order[:_MOST_JUDGED], "validation": order[-_MOST_JUDGED:]}
    counted = {name: held_out[rows] == (name == "validation") for name, rows in judged.items()}

    def context_of(rows: Array) -> Context:
        return None if context is None else context[rows]

    start = Corrector(None, Scales.of(z0, z1), plan.network, plan.solver_steps)
    start = start.replace(context_scales=_context_scales(context))
    start = start.initialised(weight_key, context_of(order[:1]))
    schedule = optax.cosine_decay_schedule(learning_rate, plan.steps)
    optimizer = optax.adamw(schedule, weight_decay=0.05)

    def loss(params: Any, corrector: Corrector, key: PRNGKeyArray) -> tuple[Scalar, Any, Any]:
        row_key, time_key, own_key = jax.random.split(key, 3)
        rows = order[jax.random.randint(row_key, (plan.batch_size,), 0, jnp.sum(~held_out))]
        t = jnp.zeros(rows.shape) if plan.regression else jax.random.uniform(time_key, rows.shape)
        corrector = corrector.replace(params=own.in_training(params, lambda: own_key))
        value = losses.correction(corrector, z0[rows], z1[rows], t, context_of(rows))
        return value, {}, own.states(corrector.params)

    def train_step(step: Scalar, state: TrainState) -> TrainState:
        return gradient_step(state, start, jax.random.fold_in(step_key, step), loss, optimizer)[0]

    def errors(params: Any, name: str) -> Float[Array, " rows"]:
        rows = judged[name]
        z = z0[rows] if params is None else start.replace(params=params)(z0[rows], context_of(rows))
        return counted[name] * jnp.square(abs(z - z1[rows])).reshape(len(rows), -1).mean(axis=1)

    def train_and_judge(carry: Any, span: Array) -> tuple[Any, dict[str, Scalar]]:
        state, best = carry
        state = jax.lax.fori_loop(span[0], span[1], train_step, state)
        found = {name: errors(state.params, name) for name in judged}
        is_better = found["validation"].sum() < best[1].sum()
        best = optax.tree.where(is_better, (state.params, found["validation"]), best)
        return (state, best), {
            name: x.sum() / (before[name].sum() + 1e-30) for name, x in found.items()
        }

    before = {name: errors(None, name) for name in judged}
    edges = np.unique(np.linspace(0, plan.steps, _CHECKS + 1).astype(np.int32))
    state = TrainState(start.params, optimizer.init(start.params))
    carry = state, (start.params, before["validation"])
    spans = jnp.stack([edges[:-1], edges[1:]], 1)
    (_, (params, after)), curves = jax.lax.scan(train_and_judge, carry, spans)
    helps = is_clear_gain(
        before["validation"],
        after,
        counted["validation"],
        labels[judged["validation"]],
        plan.objects,
    )
    mean, spread, residual = (unit * scale for scale in start.scales)
    scales = Scales(mean, spread, jnp.where(helps, residual, 0))
    return start.replace(params=params, scales=scales, losses=curves | {"steps": spans[:, 1]})


def _context_scales(context: Context) -> Float[Array, "2 features"] | None:
    if context is None:
        return None
    mean = context.mean(axis=0, keepdims=True)
    spread = jnp.abs(context - mean).mean(axis=0, keepdims=True)
    return jnp.concatenate([mean, jnp.where(spread > 1e-5 * jnp.abs(mean), spread, 1)])


def is_clear_gain(
    before: Array, after: Array, counted: Array, labels: Array, objects: int
) -> Bool[Array, ""]:
    """Whether the error fell by more than its spread over the held-out objects explains.

    One object has no spread, so its gain is never clear.
    """
    sizes = jax.ops.segment_sum(1.0 * counted, labels, objects)
    gains = jax.ops.segment_sum(before - after, labels, objects) / jnp.maximum(sizes, 1)
    present = sizes > 0
    error = jnp.std(gains, where=present) / jnp.sqrt(jnp.maximum(present.sum() - 1, 1))
    # By the degrees of freedom. For none, the quantile is NaN, which nothing exceeds.
    quantiles = jnp.asarray(scipy.special.stdtrit(np.arange(100), _CERTAINTY))
    least = quantiles.take(present.sum() - 1, mode="clip") * error
    is_certain = jnp.mean(gains, where=present) > least
    return is_certain & (after.sum() < (1 - _LEAST_GAIN) * before.sum())
