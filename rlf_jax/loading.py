"""Rebuilding a trained model from its workdir alone."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from rlf_jax import build, checkpoints
from rlf_jax.errors import UserError
from rlf_jax.model import Model
from rlf_jax.workdir import SCHEDULES, Workdir

# The stages whose weights each method is made of.
METHODS = {
    "base": ("autoencoder",),
    "base_finetuned": ("autoencoder", "decoder_base"),
    "flow": ("autoencoder", "flow"),
    "flow_finetuned": ("autoencoder", "flow", "decoder_flow"),
}


def load(workdir: str | os.PathLike[str], method: str = "flow_finetuned") -> Model:
    """One trained method, on the default device.

    Args:
        workdir: The folder of a run.
        method: `base`, `base_finetuned`, `flow` or `flow_finetuned`.
    """
    if method not in METHODS:
        raise UserError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    run = Workdir(workdir)
    config = ConfigDict(run.read_config())
    weights = {stage: stage_weights(run, config, stage) for stage in METHODS[method]}
    return jax.tree.map(jnp.asarray, assemble(config, weights, method))


def stage_weights(workdir: Workdir, config: ConfigDict, stage: str) -> dict[str, Any]:
    found = checkpoints.restore_newest(workdir, stage)
    if found is None:
        raise UserError(f"{workdir} has no {stage} checkpoint yet; run its training command again")
    if found.step < (planned := config[SCHEDULES[stage]].steps):
        message = "the %s stage is unfinished, at step %d of %d"
        logging.getLogger(__name__).warning(message, stage, found.step, planned)
    return found.weights


def assemble(config: ConfigDict, weights: Mapping[str, dict[str, Any]], method: str) -> Model:
    """A method's model, from the weights of its stages."""
    colours = weights["autoencoder"]["pixels"]["mean"].shape[-1]
    model = build.model(config, colours, weights["autoencoder"])
    for stage in METHODS[method][1:]:
        if stage == "flow":
            model = model.replace(corrector=build.corrector(config, weights[stage]))
        elif stage == "decoder_flow" and config.finetune.joint:
            tuned = weights[stage]["params"]
            corrector = build.corrector(config, weights["flow"] | {"params": tuned["flow"]})
            model = model.replace(decoder_params=tuned["decoder"], corrector=corrector)
        else:
            model = model.replace(decoder_params=weights[stage]["params"])
    return model
