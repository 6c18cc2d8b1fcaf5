"""Rebuilding a trained model from its workdir, or its exported file, alone."""

import logging
import os
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
from ml_collections import ConfigDict

from rlf_jax import build
from rlf_jax.errors import UserError
from rlf_jax.model import Model
from rlf_jax.runs import checkpoints, exports
from rlf_jax.runs.workdir import SCHEDULES, Workdir

# The stages whose weights each method is made of.
METHODS = {
    "base": ("autoencoder",),
    "base_finetuned": ("autoencoder", "decoder_base"),
    "flow": ("autoencoder", "flow"),
    "flow_finetuned": ("autoencoder", "flow", "decoder_flow"),
}


def load(workdir: str | os.PathLike[str], method: str | None = None) -> Model:
    """One trained method, on the default device.

    Args:
        workdir: The folder of a run, or a file from `rlf export`.
        method: `base`, `base_finetuned`, `flow` or `flow_finetuned`. The default is the last of
            these, or the one that an exported file holds.
    """
    return rebuilt(read(workdir, method))


def read(path: str | os.PathLike[str], method: str | None) -> exports.Trained:
    if method is not None and method not in METHODS:
        raise UserError(f"there is no method {method!r}; choose from {', '.join(METHODS)}")
    run = Workdir(path)
    if run.path.exists() and not run.path.is_dir():
        trained = exports.read(run.path)
        if method not in (None, trained.method):
            raise UserError(f"{run} holds {trained.method} alone; export {method} from its workdir")
        return _checked(trained, run)
    method, config = method or "flow_finetuned", run.read_config()
    weights = {stage: stage_weights(run, ConfigDict(config), stage) for stage in METHODS[method]}
    sweep = run.read_dataset()["sweep_degrees"]
    return _checked(exports.Trained(method, config, weights, sweep), run)


def _checked(trained: exports.Trained, source: Workdir) -> exports.Trained:
    try:
        model = assemble(ConfigDict(trained.config), trained.weights, trained.method)
        jax.eval_shape(Model.predict, model, model.pixels.mean, model.group.identity())
    except Exception as error:  # Flax has an error class for each way in which weights misfit.
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("(")[0]
        raise UserError(f"{source} is damaged: its weights misfit its config ({reason})") from error
    return trained


def rebuilt(trained: exports.Trained) -> Model:
    model = assemble(ConfigDict(trained.config), trained.weights, trained.method)
    return jax.tree.map(jnp.asarray, model)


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
        else:
            model = model.replace(decoder_params=weights[stage]["params"])
    return model
