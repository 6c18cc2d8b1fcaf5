"""The stages of training. Each is declared in one file, and all else is derived from this list."""

from collections.abc import Mapping

from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.model import Model
from rlf_jax.training.stages.autoencoder import Autoencoder, initial_fusion
from rlf_jax.training.stages.base import Stage, Weights
from rlf_jax.training.stages.correction import Correction
from rlf_jax.training.stages.decoders import BaseDecoder, FlowDecoder
from rlf_jax.training.stages.detail import DetailStage
from rlf_jax.training.stages.generative import BaseGenerative, FlowGenerative

# In the order of training. The method of the last one that a run has is its default.
STAGES: list[type[Stage]] = [
    Autoencoder,
    Correction,
    BaseDecoder,
    FlowDecoder,
    DetailStage,
    BaseGenerative,
    FlowGenerative,
]
FIRST = STAGES[0]


def used(settings: Settings) -> list[type[Stage]]:
    return [stage for stage in STAGES if stage.is_used(settings)]


def methods() -> list[str]:
    return sorted(stage.method for stage in STAGES)


def completing(method: str) -> type[Stage]:
    for stage in STAGES:
        if stage.method == method:
            return stage
    raise UserError(f"there is no method {method!r}; choose from {', '.join(methods())}")


def lineage(stage: type[Stage], settings: Settings) -> list[type[Stage]]:
    """The stages that its method is made of, itself last."""
    earlier = stage.builds_on(settings)
    return [*lineage(earlier, settings), stage] if earlier else [stage]


def dependents(stage: type[Stage]) -> list[type[Stage]]:
    """The stages that further training of this one makes out of date."""
    return [other for other in STAGES if stage in other.needs]


def models(settings: Settings, weights: Mapping[str, Weights]) -> dict[str, Model]:
    """Every method that these weights make, in the order of training."""
    present = [stage for stage in STAGES if stage.name in weights]
    return {stage.method: stage(settings).model(weights) for stage in present}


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
    return [weights[s.name] for s in STAGES if issubclass(s, BaseDecoder) and s.name in weights]
