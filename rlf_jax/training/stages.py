"""What each stage trains, on which objective, and from which weights."""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import jax
from ml_collections import ConfigDict

from rlf_jax import build, devices, loading
from rlf_jax.data.batches import Augmentation, Batch
from rlf_jax.model import Model
from rlf_jax.training import objectives, step
from rlf_jax.training.feed import Feed
from rlf_jax.training.objectives import Parts
from rlf_jax.training.pixel_loss import PixelLoss
from rlf_jax.training.step import TrainState
from rlf_jax.workdir import SCHEDULES, STAGES

Weights = dict[str, Any]

# The stages that are made out of date by further training of each one.
DEPENDENTS = {
    "autoencoder": ("flow", "decoder_base", "decoder_flow"),
    "flow": ("decoder_flow",),
    "decoder_base": (),
    "decoder_flow": (),
}
_METHOD_TRAINED = dict(
    zip(STAGES, ("base", "flow", "base_finetuned", "flow_finetuned"), strict=True)
)


@dataclasses.dataclass(frozen=True)
class Stage:
    """A step and its start. Of `weights`, `params` is trained and the rest is only saved."""

    name: str
    steps: int
    weights: Weights
    model: Model
    optimizer: Any
    step: Callable[[TrainState, Model, Batch], tuple[TrainState, Parts]]


def initial_weights(
    name: str, config: ConfigDict, feed: Feed, finished: Mapping[str, Weights]
) -> Weights:
    key = jax.random.fold_in(jax.random.key(config.seed), STAGES.index(name))
    if name == "autoencoder":
        return build.initial_autoencoder(config, key, feed.pixel_scales())
    base = loading.assemble(config, finished, "base")
    if name == "flow":
        scales = feed.latent_scales(base, config.evaluation.batch_size)
        return build.initial_flow(config, key, base, scales)
    return {"params": base.decoder_params}


def set_up(name: str, config: ConfigDict, weights: Mapping[str, Weights]) -> Stage:
    """`weights` holds those of the finished stages, and those that this one starts from."""
    model = loading.assemble(config, weights, _METHOD_TRAINED[name])
    plan = config[SCHEDULES[name]]
    optimizer = step.adamw(
        plan.learning_rate, plan.steps, schedule=plan.schedule, weight_decay=plan.weight_decay
    )
    train_step = functools.partial(
        step.train_step,
        objective=objective(name, config),
        optimizer=optimizer,
        augmentation=Augmentation(**config.augment),
        # Averaging over one device would still copy every gradient.
        axis_name=devices.AXIS if jax.device_count() > 1 else None,
        accumulate=config.run.accumulate,
    )
    return Stage(name, plan.steps, weights[name], model, optimizer, train_step)


def batches(
    name: str, config: ConfigDict, feed: Feed, weights: Mapping[str, Weights]
) -> Callable[[int], Batch]:
    """The stage's batch for each step, with its latents where a frozen encoder's are cached."""
    if name != "autoencoder":
        frozen = loading.assemble(config, weights, "base")
        feed.cache_latents(frozen, config.cache.latents_gb, config.evaluation.batch_size)
    return functools.partial(feed.batch, name, size=config[SCHEDULES[name]].batch_size)


def objective(name: str, config: ConfigDict) -> objectives.Objective:
    loss = config.loss
    if name == "flow":
        regression = config.flow.objective == "regression"
        return functools.partial(
            objectives.flow_matching, sigma=config.flow.sigma, regression=regression
        )
    pixels = PixelLoss(loss.clipped, loss.edge_weight, loss.ssim_weight)
    if name == "autoencoder":
        return functools.partial(
            objectives.autoencoder, equivariance_weight=loss.equivariance_weight, pixel_loss=pixels
        )
    return functools.partial(
        objectives.decoder, reconstruction_weight=loss.reconstruction_weight, pixel_loss=pixels
    )
