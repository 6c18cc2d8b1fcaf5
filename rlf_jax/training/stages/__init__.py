"""The stages of training. Each is declared in one file, and `every` hands it its settings."""

import functools
from collections.abc import Mapping

from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.model import Model
from rlf_jax.training.stages.autoencoder import Autoencoder, initial_fusion
from rlf_jax.training.stages.base import Stage, Weights
from rlf_jax.training.stages.correction import Correction
from rlf_jax.training.stages.decoders import BaseDecoder, FlowDecoder
from rlf_jax.training.stages.detail import DetailStage
from rlf_jax.training.stages.generative import BaseGenerative, FlowGenerative

FIRST = Autoencoder


def every(settings: Settings) -> list[Stage]:
    """In the order of training. The method of the last one that a run has is its default."""
    loss, is_frozen, drawing = settings.loss, settings.frozen_decoder, build.generative(settings)
    # A stored run only names a user's own networks, so these two are built when they are needed.
    bare = functools.partial(build.model, settings)
    corrector = functools.partial(build.corrector, settings)
    first = Autoencoder(settings.autoencoder, None, loss, settings.fusion, bare)
    correction = Correction(settings.flow, first, corrector)
    # A new decoder needs as long as the first one had.
    tuning = settings.autoencoder if is_frozen else settings.finetune
    base = BaseDecoder(tuning, first, loss, is_frozen)
    flow = FlowDecoder(tuning, correction, loss, is_frozen)
    sharpened = flow if settings.detail.corrected else base
    return [
        *(first, correction, base, flow),
        DetailStage(settings.detail, sharpened, loss, build.detail(settings)),
        BaseGenerative(settings.generative, base, drawing),
        FlowGenerative(settings.generative, flow, drawing),
    ]


def used(settings: Settings) -> list[Stage]:
    return [stage for stage in every(settings) if stage.plan.is_used]


def completing(method: str, settings: Settings) -> Stage:
    by_method = {stage.method: stage for stage in every(settings)}
    if method not in by_method:
        raise UserError(
            f"there is no method {method!r}; choose from {', '.join(sorted(by_method))}"
        )
    return by_method[method]


def models(settings: Settings, weights: Mapping[str, Weights]) -> dict[str, Model]:
    """Every method that these weights make, in the order of training."""
    return {
        stage.method: stage.model(weights) for stage in every(settings) if stage.name in weights
    }


def in_use(weights: Mapping[str, Weights]) -> dict[str, Weights]:
    """One method's weights, without a decoder that a later stage has replaced."""
    if not _newer_decoders(weights):
        return dict(weights)
    first = weights[FIRST.name]
    params = {name: part for name, part in first["params"].items() if name != "decoder"}
    return {**weights, FIRST.name: first | {"params": params}}


def carried_over(
    weights: Mapping[str, Weights], theirs: Settings, ours: Settings
) -> dict[str, Weights]:
    """What a new run starts from: a method's encoder, newest decoder and detail network.

    The correction is left behind, as the latents change.
    """
    first = weights[FIRST.name]
    params = {name: part for name, part in first["params"].items() if name != "fusion"}
    for decoder in _newer_decoders(weights):
        params["decoder"] = decoder["params"]
    if fusion := initial_fusion(ours.fusion, ours.latent.channels):
        params["fusion"] = first["params"].get("fusion", fusion["fusion"])
    found = {FIRST.name: first | {"params": params}}
    if DetailStage.name in weights and theirs.detail.width == ours.detail.width:
        found[DetailStage.name] = weights[DetailStage.name]
    return found


def _newer_decoders(weights: Mapping[str, Weights]) -> list[Weights]:
    return [weights[s.name] for s in (BaseDecoder, FlowDecoder) if s.name in weights]
