"""The one loop that trains every stage."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

from rlf_jax import devices
from rlf_jax.data import prefetch
from rlf_jax.errors import Interrupted, UserError
from rlf_jax.training.interruption import stop_requests
from rlf_jax.training.job import Job
from rlf_jax.training.progress import Progress
from rlf_jax.training.stages.base import Weights
from rlf_jax.training.step import TrainState


class Checkpoint(NamedTuple):
    step: int
    weights: dict[str, Any]
    optimizer: list[np.ndarray]  # The leaves of the optimiser's state.


def run(
    job: Job,
    batch_at: Callable[[int], Any],
    resumed: Checkpoint | None,
    progress: Progress,
    save: Callable[[Checkpoint], None],
    checkpoint_seconds: float,
) -> Weights:
    """Trains the stage to its last step, saving on the way, and returns its weights."""
    steps = range(resumed.step if resumed else 0, job.steps)
    # By way of the host, or with several hosts jax 0.12 donates the model's weights with the state.
    state = devices.replicated(devices.on_host(_starting_state(job, resumed)))
    model = devices.replicated(job.model)

    def review(step: int, outcome: Any) -> int:
        """Waits for a step, records its losses, and returns the signal that any host has had."""
        losses, signal_number = jax.tree.map(np.ndarray.item, devices.on_host(outcome))
        if not math.isfinite(losses["loss"]):
            raise _diverged(job, step)
        progress.record(step, losses)
        return signal_number

    saved_at, outcome = time.monotonic(), None
    with (
        stop_requests() as request,
        contextlib.closing(prefetch.ahead(batch_at, steps)) as batches,
    ):
        for step, batch in enumerate(batches, start=steps.start + 1):
            asked = np.full(jax.local_device_count(), request.signal_number, np.int32)
            before = outcome
            state, *outcome = job.step(state, model, batch, asked)
            # One step behind, so that the device is never idle while the host looks at a loss.
            signal_number = review(step - 1, before) if before else 0
            if is_last := signal_number or step == job.steps:
                signal_number = review(step, outcome)
            due = devices.is_primary() and time.monotonic() - saved_at >= checkpoint_seconds
            if due or is_last:
                checkpoint = _checkpoint(job, step, state)
                save(checkpoint)
                saved_at = time.monotonic()
            progress.validate(step, job.weights | {"params": state.params})
            if signal_number:
                raise Interrupted(job.name, step, signal_number)
    if request.signal_number:
        raise Interrupted(job.name, job.steps, request.signal_number)
    return checkpoint.weights


def _starting_state(job: Job, resumed: Checkpoint | None) -> TrainState:
    params = job.weights["params"]
    if resumed is None:
        return TrainState(params, jax.jit(job.optimizer.init)(params))
    structure = jax.tree.structure(job.state_shapes().optimizer)
    return TrainState(params, jax.tree.unflatten(structure, resumed.optimizer))


def _checkpoint(job: Job, step: int, state: TrainState) -> Checkpoint:
    weights, optimizer = devices.on_host((job.weights | {"params": state.params}, state.optimizer))
    # The loss was taken before the update, so it cannot vouch for these.
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((weights, optimizer))):
        raise _diverged(job, step)
    return Checkpoint(step, weights, jax.tree.leaves(optimizer))


def _diverged(job: Job, step: int) -> UserError:
    return UserError(
        f"the {job.name} loss turned NaN or infinite at step {step}; any earlier checkpoint is "
        "kept, and a lower learning rate usually helps"
    )
