"""A stage made ready to run: its model, its optimiser and its step over all devices."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import numpy as np
import optax

from rlf_jax import devices
from rlf_jax.config.settings import Schedule
from rlf_jax.data.settings import Augmentation
from rlf_jax.training.stages.base import Stage, Weights, configured
from rlf_jax.training.step import Loss, TrainState, adamw, gradient_step, muon, on_views


@dataclasses.dataclass(frozen=True)
class Job:
    """`step(state, model, batch, signal)` also spreads any host's request to stop to them all."""

    name: str
    steps: int
    weights: Weights
    model: Any  # What the loss needs and does not train.
    optimizer: optax.GradientTransformation
    step: Callable[..., Any]

    @classmethod
    def of(
        cls, stage: Stage, weights: Mapping[str, Weights], augment: Augmentation, accumulate: int
    ) -> Self:
        """`weights` holds those of the stages that it needs, and those that it starts from."""
        loss, model = configured(on_views, stage.objective, augment), stage.model(weights)
        optimizer, step = mapped_step(loss, stage.plan, accumulate)
        return cls(stage.name, stage.plan.steps, weights[stage.name], model, optimizer, step)

    def state_shapes(self) -> TrainState:
        params = self.weights["params"]
        return TrainState(params, jax.eval_shape(self.optimizer.init, params))

    def trace(self, batch: Any) -> None:
        """Takes a step on shapes alone. JAX keeps the trace, so training does not pay again."""
        shapes = devices.replicated_shapes((self.state_shapes(), self.model))
        jax.eval_shape(self.step, *shapes, batch, no_signal())


def no_signal() -> np.ndarray:
    return np.zeros(jax.local_device_count(), np.int32)


# Cached, so that a step is traced once for its dry run, its training and any run like it.
@functools.lru_cache(maxsize=32)
def mapped_step(
    loss: Loss, plan: Schedule, accumulate: int
) -> tuple[optax.GradientTransformation, Callable[..., Any]]:
    """The optimiser of a schedule, and `Job.step` for it."""
    optimizer = {"adamw": adamw, "muon": muon}[plan.optimizer](
        plan.learning_rate, plan.steps, schedule=plan.schedule, weight_decay=plan.weight_decay
    )

    def step(state: TrainState, model: Any, batch: Any, signal_number: Any) -> Any:
        # Averaging over one device would still copy every gradient.
        axis = devices.AXIS if jax.device_count() > 1 else None
        state, losses = gradient_step(state, model, batch, loss, optimizer, axis, accumulate)
        return state, losses, jax.lax.pmax(signal_number, devices.AXIS)

    axes = (None, None, 0, 0)
    return optimizer, jax.pmap(step, devices.AXIS, in_axes=axes, out_axes=None, donate_argnums=0)
