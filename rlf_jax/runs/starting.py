"""`start_from`: training on, on other data, from the autoencoder of a workdir or an export."""

import logging

import jax
import numpy as np

from rlf_jax import stages
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.runs import exports, loading
from rlf_jax.runs.inheriting import STAGE, listed
from rlf_jax.runs.workdir import Workdir
from rlf_jax.stages.base import Weights
from rlf_jax.stages.decoders import BaseDecoder

# The weights mean nothing under other values of these.
_TAKEN_OVER = ("data.image_size", "latent.max_degree", "latent.channels", "network.")
_MUST_MATCH = ("latent.group", "own.encoder", "own.decoder", "own.group")


def source(settings: Settings, workdir: Workdir) -> exports.Trained | None:
    """The model to start from, until the run has saved a checkpoint of its own."""
    if not settings.start_from or workdir.saved_steps(STAGE.name):
        return None
    if Workdir(settings.start_from).path == workdir.path:
        raise UserError("start_from names this run's own workdir; give the new run another")
    trained = loading.read(settings.start_from, None)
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
    return settings.with_fields(taken | {"start_from": str(Workdir(settings.start_from))})


def weights(origin: exports.Trained) -> Weights:
    """Its encoder and its newest decoder. The correction is left behind, as the latents change."""
    first, last = origin.weights[STAGE.name], stages.completing(origin.method)
    if not isinstance(last, BaseDecoder):
        return first
    return first | {"params": first["params"] | {"decoder": origin.weights[last.name]["params"]}}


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
