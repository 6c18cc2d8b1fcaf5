"""What each stage trains, on which objective, and from which weights."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from rlf_jax import build, devices
from rlf_jax.corrector import Scales
from rlf_jax.data.batches import Augmentation, Batch
from rlf_jax.errors import UserError
from rlf_jax.model import Model, PixelScales
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import SCHEDULES, STAGES
from rlf_jax.training import objectives, step
from rlf_jax.training.feed import Feed
from rlf_jax.training.objectives import Parts
from rlf_jax.training.pixel_loss import PixelLoss
from rlf_jax.training.step import TrainState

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


def rehearse(config: ConfigDict, feed: Feed, pending: Sequence[str]) -> None:
    """Traces each step on shapes alone, so that a later stage's fault shows before any training."""
    if not pending[1:]:
        return

    def weights_of(pixels: PixelScales) -> dict[str, Weights]:
        key = jax.random.key(0)
        weights = {"autoencoder": build.initial_autoencoder(config, key, pixels)}
        base = loading.assemble(config, weights, "base")
        scales = Scales(jnp.zeros(base.encoder.latent_shape), pixels.spread, pixels.spread)
        weights["flow"] = build.initial_flow(config, key, base, scales)
        return weights | {name: {"params": base.decoder_params} for name in STAGES[2:]}

    def take_step(name: str, pixels: PixelScales, batch: Batch) -> Any:
        stage = set_up(name, config, weights_of(pixels))
        state = TrainState(stage.weights["params"], stage.optimizer.init(stage.weights["params"]))
        return jax.vmap(stage.step, (None, None, 0), axis_name=devices.AXIS)(
            state, stage.model, batch
        )

    for name in pending[1:]:
        batch = feed.batch(name, 0, size=config[SCHEDULES[name]].batch_size)
        assert batch.images is not None
        pixels = PixelScales(jnp.zeros(batch.images.shape[-3:]), jnp.ones(()))
        try:
            jax.eval_shape(functools.partial(take_step, name), pixels, batch)
        except Exception as error:
            raise UserError(f"the {name} stage cannot run with these settings: {error}") from error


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
