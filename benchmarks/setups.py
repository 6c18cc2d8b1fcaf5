"""Models and training steps without a dataset, for the benchmarks and the tests."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from rlf_jax import config, devices
from rlf_jax.config import fields
from rlf_jax.config.settings import Settings
from rlf_jax.data.batches import Batch
from rlf_jax.model import Model
from rlf_jax.pipeline import dry_run
from rlf_jax.training import stages
from rlf_jax.training.job import Job, no_signal
from rlf_jax.training.step import TrainState

Weights = dict[str, Any]  # By stage.

STAGES = {stage.name: stage.method for stage in stages.used(Settings())}


def configured(name: str, changes: Mapping[str, Any] | None = None) -> Settings:
    """A config as training would complete it, without augmentation."""
    chosen = config.named(name)
    chosen.augment.update(config.defaults().augment)
    chosen.update_from_flattened_dict(changes or {})
    return fields.with_steps(fields.resolved(chosen), training_views=1000)


def stage(name: str, settings: Settings) -> stages.Stage:
    return stages.completing(STAGES[name], settings)


def batch_size(settings: Settings, part: str) -> int:
    """A stage's batch size, or evaluation's for any other part."""
    return (stage(part, settings).plan if part in STAGES else settings.evaluation).batch_size


def model(settings: Settings, weights: Weights) -> Model:
    return stage("decoder_flow", settings).model(weights)


def weight_shapes(settings: Settings) -> Weights:
    colours = 1 if settings.data.image_size == 28 else 3  # MNIST is grey.
    return dry_run.weight_shapes(settings, colours)


def random_weights(settings: Settings) -> Weights:
    return _drawn_like(weight_shapes(settings))


def _drawn_like(shapes: Any) -> Any:
    """The same in every process, with nothing to compile.

    No layer is zero, since that would hide a difference between two implementations.
    """
    rng = np.random.default_rng(0)
    centres = {"scale": 1.0, "mean": 0.5, "spread": 0.5, "residual": 0.5}

    def draw(path: Any, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        spread = 0.5 / math.sqrt(math.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.02
        noise = rng.standard_normal(leaf.shape, np.float32)
        return np.asarray(centres.get(path[-1].key, 0.0) + spread * noise, np.float32)

    return jax.tree.map_with_path(draw, shapes)


def random_batch(model: Model, size: int, stage: str = "autoencoder") -> Batch:
    """What the stage is fed where the frozen encoder's latents are cached."""
    rng = np.random.default_rng(0)
    images = rng.integers(256, size=(size, 2, *model.image_shape), dtype=np.uint8)
    latents = 0.3 * rng.standard_normal((size, 2, *model.encoder.latent_shape), np.float32)
    return Batch(
        None if stage == "flow" else images,
        np.asarray(model.group.sample(jax.random.key(0), (size,))),
        rng.integers(2**32, size=(size, 2), dtype=np.uint32),
        latents=None if stage == "autoencoder" else latents,
    )


def job_of(stage: stages.Stage, settings: Settings, weights: Weights) -> Job:
    return Job.of(stage, weights, settings.augment, settings.run.accumulate)


def abstract_step(name: str, settings: Settings, shapes: Weights, batch: Batch) -> Any:
    """The function that the training loop calls, and its arguments, with shapes for weights."""
    job = job_of(stage(name, settings), settings, shapes)
    return job.step, (job.state_shapes(), job.model, *_per_device(batch))


class Trainer:
    """Each call takes the training loop's own step on one batch, and returns the loss."""

    def __init__(self, name: str, settings: Settings, weights: Weights, batch: Batch) -> None:
        job = job_of(stage(name, settings), settings, weights)
        params = job.weights["params"]
        self.state, frozen = devices.replicated(
            (TrainState(params, jax.jit(job.optimizer.init)(params)), job.model)
        )
        self._step, self._rest = job.step, (frozen, *_per_device(batch))

    def __call__(self) -> jax.Array:
        self.state, losses, _ = self._step(self.state, *self._rest)
        return losses["loss"]

    def peak_bytes(self) -> int:
        """What XLA sets aside on one device for a step: its inputs, outputs and scratch space."""
        plan = self._step.lower(self.state, *self._rest).compile().memory_analysis()
        held = plan.argument_size_in_bytes + plan.output_size_in_bytes - plan.alias_size_in_bytes
        return held + plan.temp_size_in_bytes


def _per_device(batch: Batch) -> tuple[Batch, np.ndarray]:
    """The batch, and the signal that asks no host to stop."""
    return devices.by_device(batch), no_signal()
