"""`start_from`: training on, on other data, from the autoencoder of a workdir or an export."""

import logging

import jax
import numpy as np

from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.runs import exports, loading
from rlf_jax.runs.inheriting import STAGE, listed
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.stages import autoencoder
from rlf_jax.training.stages.base import Weights
from rlf_jax.training.stages.decoders import BaseDecoder
from rlf_jax.training.stages.detail import DetailStage

# The weights mean nothing under other values of these.
_TAKEN_OVER = ("data.image_size", "latent.max_degree", "latent.channels", "network.")
_MUST_MATCH = ("latent.group", "own.encoder", "own.decoder", "own.group")


def source(settings: Settings, workdir: Workdir) -> exports.Trained | None:
    """The model to start from, until each stage that it can start has saved a checkpoint."""
    last = DetailStage.name if settings.has_detail else STAGE.name
    if not settings.start_from or workdir.saved_steps(last):
        return None
    path = loading.located(settings.start_from)
    if workdir.saved_steps(STAGE.name) and not Workdir(path).path.exists():
        logging.getLogger(__name__).warning("%s is gone, so the detail stage starts anew", path)
        return None
    if Workdir(path).path == workdir.path:
        raise UserError("start_from names this run's own workdir; give the new run another")
    trained = loading.read(path, None)
    if not trained.settings.own.names():
        loading.rebuilt(trained, settings.start_from, {})  # It refuses a damaged one.
    return trained


def with_its_networks(
    settings: Settings, workdir: Workdir, origin: exports.Trained | None
) -> Settings:
    """Settings with the sizes of the model that the run starts, or has started, from."""
    differing = (origin.settings if origin else workdir.read_settings()).differences(settings)
    if misfits := listed(differing, _MUST_MATCH):
        raise UserError(f"the model in {settings.start_from} does not fit this config: {misfits}")
    if ignored := listed(differing, _TAKEN_OVER):
        logging.getLogger(__name__).warning("start_from keeps its networks' sizes: %s", ignored)
    taken = {name: there for name, (there, _) in differing.items() if name.startswith(_TAKEN_OVER)}
    is_packaged = loading.located(settings.start_from) != settings.start_from
    path = settings.start_from if is_packaged else str(Workdir(settings.start_from))
    return settings.with_fields(taken | {"start_from": path})


def weights(origin: exports.Trained, settings: Settings) -> dict[str, Weights]:
    """By stage: its encoder and its newest decoder, and its detail network if that fits.

    The correction is left behind, as the latents change.
    """
    first = origin.weights[STAGE.name]
    params = {name: part for name, part in first["params"].items() if name != "fusion"}
    for stage in stages.lineage(stages.completing(origin.method), origin.settings):
        if isinstance(stage, BaseDecoder):
            params["decoder"] = origin.weights[stage.name]["params"]
    if fusion := autoencoder.initial_fusion(settings):
        params["fusion"] = first["params"].get("fusion", fusion["fusion"])
    found = {STAGE.name: first | {"params": params}}
    if DetailStage.name in origin.weights and origin.settings.detail.width == settings.detail.width:
        found[DetailStage.name] = origin.weights[DetailStage.name]
    return found


def check_fit(settings: Settings, start: Weights, expected: Weights) -> None:
    """`expected` holds the shapes that this run's networks and pictures give."""
    theirs, ours = (weights["pixels"]["mean"].shape for weights in (start, expected))
    if theirs != ours:
        raise UserError(
            f"the model in {settings.start_from} takes pictures of (height, width, colours) = "
            f"{theirs}, and these have {ours}"
        )
    if jax.tree.map(np.shape, start) != jax.tree.map(lambda leaf: leaf.shape, expected):
        raise UserError(f"the weights in {settings.start_from} do not fit these networks")
