"""A stage made ready to run: its model, its optimiser and its step over all devices."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import jax
import optax

from rlf_jax import devices
from rlf_jax.config.settings import Schedule, Settings
from rlf_jax.data.batches import Augmentation, Batch
from rlf_jax.model import Model
from rlf_jax.runs import loading
from rlf_jax.stages.base import Stage, Weights
from rlf_jax.stages.objectives import Objective
from rlf_jax.training.step import TrainState, adamw, muon, train_step


@dataclasses.dataclass(frozen=True)
class Job:
    """`step(state, model, batch, signal)` also spreads any host's request to stop to them all."""

    name: str
    steps: int
    weights: Weights
    model: Model
    optimizer: optax.GradientTransformation
    step: Callable[..., Any]

    @classmethod
    def of(cls, stage: Stage, settings: Settings, weights: Mapping[str, Weights]) -> Self:
        """`weights` holds those of the stages that it needs, and those that it starts from."""
        plan, model = stage.schedule(settings), loading.assemble(settings, weights, stage)
        optimizer, step = _mapped_step(
            stage.objective(settings), plan, settings.augment, settings.run.accumulate
        )
        return cls(stage.name, plan.steps, weights[stage.name], model, optimizer, step)

    def state_shapes(self) -> TrainState:
        params = self.weights["params"]
        return TrainState(params, jax.eval_shape(self.optimizer.init, params))


# Cached, so that a step is traced once for its rehearsal, its training and any run like it.
@functools.lru_cache(maxsize=32)
def _mapped_step(
    objective: Objective, plan: Schedule, augmentation: Augmentation, accumulate: int
) -> tuple[optax.GradientTransformation, Callable[..., Any]]:
    optimizer = {"adamw": adamw, "muon": muon}[plan.optimizer](
        plan.learning_rate, plan.steps, schedule=plan.schedule, weight_decay=plan.weight_decay
    )

    def step(state: TrainState, model: Model, batch: Batch, signal_number: Any) -> Any:
        state, losses = train_step(
            state,
            model,
            batch,
            objective=objective,
            optimizer=optimizer,
            augmentation=augmentation,
            # Averaging over one device would still copy every gradient.
            axis_name=devices.AXIS if jax.device_count() > 1 else None,
            accumulate=accumulate,
        )
        return state, losses, jax.lax.pmax(signal_number, devices.AXIS)

    axes = (None, None, 0, 0)
    return optimizer, jax.pmap(step, devices.AXIS, in_axes=axes, out_axes=None, donate_argnums=0)
