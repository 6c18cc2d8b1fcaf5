"""Models and training steps without a dataset, for the benchmarks and the tests."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from rlf_jax import build, config, devices
from rlf_jax.config import fields
from rlf_jax.corrector import Scales
from rlf_jax.data.batches import Batch
from rlf_jax.model import Model, PixelScales
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import SCHEDULES, STAGES
from rlf_jax.training import loop, stages
from rlf_jax.training.step import TrainState

Weights = dict[str, Any]  # By stage.


def configured(name: str, changes: Mapping[str, Any] | None = None) -> ConfigDict:
    """A config as training would complete it, without augmentation."""
    settings = config.named(name)
    settings.augment.update(config.defaults().augment)
    settings.update_from_flattened_dict(changes or {})
    return fields.with_steps(fields.resolved(settings), training_views=1000)


def batch_size(settings: ConfigDict, part: str) -> int:
    """A stage's batch size, or evaluation's for any other part."""
    return settings[SCHEDULES.get(part, "evaluation")].batch_size


def model(settings: ConfigDict, weights: Weights) -> Model:
    return loading.assemble(settings, weights, "flow_finetuned")


def initial_weights(settings: ConfigDict) -> Weights:
    size, key = settings.data.image_size, jax.random.key(0)
    colours = 1 if size == 28 else 3  # MNIST is grey.
    pixels = PixelScales(jnp.full((size, size, colours), 0.5), jnp.float32(0.3))
    weights = {"autoencoder": build.initial_autoencoder(settings, key, pixels)}
    base = loading.assemble(settings, weights, "base")
    scales = Scales(jnp.zeros(base.encoder.latent_shape), jnp.float32(1), jnp.float32(0.5))
    weights["flow"] = build.initial_flow(settings, key, base, scales)
    return weights | {name: {"params": base.decoder_params} for name in STAGES[2:]}


def weight_shapes(settings: ConfigDict) -> Weights:
    return jax.eval_shape(lambda: initial_weights(settings))


def random_weights(settings: ConfigDict) -> Weights:
    """The same in every process, with nothing to compile.

    No layer is zero, since that would hide a difference between two implementations.
    """
    rng = np.random.default_rng(0)
    centres = {"scale": 1.0, "mean": 0.5, "spread": 0.5, "residual": 0.5}

    def draw(path: Any, leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        spread = 0.5 / math.sqrt(math.prod(leaf.shape[:-1])) if leaf.ndim > 1 else 0.02
        noise = rng.standard_normal(leaf.shape, np.float32)
        return np.asarray(centres.get(path[-1].key, 0.0) + spread * noise, np.float32)

    return jax.tree.map_with_path(draw, weight_shapes(settings))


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


def abstract_step(name: str, settings: ConfigDict, shapes: Weights, batch: Batch) -> Any:
    """The function that the training loop calls, and its arguments, with shapes for weights."""
    stage = stages.set_up(name, settings, shapes)
    params = stage.weights["params"]
    state = TrainState(params, jax.eval_shape(stage.optimizer.init, params))
    return loop.map_over_devices(stage), (state, stage.model, *_per_device(batch))


class Trainer:
    """Each call takes the training loop's own step on one batch, and returns the loss."""

    def __init__(self, name: str, settings: ConfigDict, weights: Weights, batch: Batch) -> None:
        stage = stages.set_up(name, settings, weights)
        params = stage.weights["params"]
        self.state, frozen = devices.replicated(
            (TrainState(params, jax.jit(stage.optimizer.init)(params)), stage.model)
        )
        self._step, self._rest = loop.map_over_devices(stage), (frozen, *_per_device(batch))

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
    return devices.by_device(batch), np.zeros(jax.local_device_count(), np.int32)
