"""Rebuilding a trained model from its workdir, or its exported file, alone."""

import contextlib
import logging
import os
import pathlib
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp

from rlf_jax.config import fields
from rlf_jax.config.settings import Settings
from rlf_jax.data.seen import NOTHING
from rlf_jax.errors import UserError
from rlf_jax.groups import Group
from rlf_jax.model import Model
from rlf_jax.runs import checkpoints, exports, own_parts
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.stages.base import Stage, Weights

PRETRAINED = "pretrained"
PRETRAINED_FILE = pathlib.Path(__file__).parents[1] / "pretrained.npz"

_log = logging.getLogger(__name__)


def load(
    workdir: str | os.PathLike[str],
    method: str | None = None,
    *,
    encoder: Any = None,
    decoder: Any = None,
    velocity: Any = None,
    group: Group | None = None,
) -> Model:
    """One trained method, on the default device. Nothing that a stored file names is imported.

    Args:
        workdir: The folder of a run, which may be unfinished, or a file from `rlf export`.
        method: `base`, `base_finetuned`, `flow`, `flow_finetuned`, `detail`, `base_generative` or
            `flow_generative`. The default is the last that has been trained, or the one that an
            exported file holds.
        encoder: The module that was given to `train`, if one was. Its weights are the run's.
        decoder: The decoder that was given to `train`, if one was.
        velocity: The velocity field that was given to `train`, if one was.
        group: The group that was given to `train`, if one was.
    """
    own = {"encoder": encoder, "decoder": decoder, "velocity": velocity, "group": group}
    return rebuilt(read(workdir, method), workdir, own)


def pretrained() -> Model:
    """The SO(3) model in the package, which has trained on our own varied renders alone.

    It takes one to eight square colour pictures of any size, and has a detail stage.
    docs/how-to/synthesize.md says what it can and cannot do.
    """
    return load(PRETRAINED_FILE)


def located(name: str) -> str:
    """The word `pretrained` names the model in the package, unless there is such a path."""
    return str(PRETRAINED_FILE) if name == PRETRAINED and not os.path.exists(name) else name


def read(path: str | os.PathLike[str], method: str | None) -> exports.Trained:
    if (run := Workdir(path)).is_export():
        trained = exports.read(run.path)
        if method and stages.completing(method, trained.settings).method != trained.method:
            raise UserError(f"{run} holds {trained.method} alone; export {method} from its workdir")
        # The packaged model has met our own renders alone.
        return trained._replace(seen=NOTHING) if str(run) == str(PRETRAINED_FILE) else trained
    settings = run.read_settings()
    last = stages.completing(method, settings) if method else _saved(run, settings)[-1]
    if not method and last.name != stages.used(settings)[-1].name:
        _log.warning("%s is unfinished, so its %s method is used", run, last.method)
    weights = {stage.name: _stage_weights(run, stage) for stage in last.lineage}
    dataset = run.read_dataset()
    covered = dataset["sweep_degrees"], dataset["elevation_degrees"]
    least = _foreign_below(run, last.method)
    return exports.Trained(
        last.method, settings, weights, *covered, least, run.read_seen(), run.read_probes()
    )


def _foreign_below(run: Workdir, method: str) -> float | None:
    """From the run's scores, without which its model must still load."""
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        return float(run.read_metrics()["least_reconstruction_psnr"][method])
    return None


def rebuilt(trained: exports.Trained, source: object, own: Mapping[str, Any]) -> Model:
    """The model on the default device, if the user's `own` parts are those that it trained with."""
    settings, probes = _with_own(trained.settings, own), trained.probes
    parts = {name for name, part in own.items() if part is not None}
    for part in parts - probes.keys():
        if (then := trained.settings.own.names()[part]) != (now := settings.own.names()[part]):
            raise UserError(f"{source} was trained with the {part} {then}, and not with {now}")
    # First, because the networks would be blamed for a group of another size.
    own_parts.check(settings, 0, probes, source, parts & {"group"})
    try:
        model = stages.completing(trained.method, settings).model(trained.weights)
        jax.eval_shape(Model.predict, model, model.pixels.mean, model.group.identity())
    except UserError:
        raise
    except Exception as error:  # Flax has an error class for each way in which weights misfit.
        reason = f"it has no {error}" if isinstance(error, KeyError) else str(error).split("(")[0]
        fault = "was trained with other networks" if settings.own.names() else "is damaged"
        raise UserError(f"{source} {fault}: its weights misfit ({reason.strip()})") from error
    own_parts.check(settings, model.image_shape[2], probes, source, parts - {"group"})
    return jax.tree.map(jnp.asarray, model.replace(seen=trained.seen))


def every_method(workdir: Workdir, own: Mapping[str, Any]) -> dict[str, Model]:
    """Of the stages that have saved a checkpoint."""
    found = _saved(workdir, settings := workdir.read_settings())
    weights = jax.device_put({stage.name: _stage_weights(workdir, stage) for stage in found})
    trained = exports.Trained("", settings, weights, None, probes=workdir.read_probes())
    return {s.method: rebuilt(trained._replace(method=s.method), workdir, own) for s in found}


def check_shapes(workdir: Workdir, stage: Stage, expected: Weights) -> None:
    found = checkpoints.restore_newest(workdir, stage.name)
    if found and jax.tree.map(jnp.shape, found.weights) != jax.tree.map(
        lambda x: x.shape, expected
    ):
        raise UserError(
            f"the {stage.name} weights in {workdir} have other shapes than these networks; "
            "use another workdir for a new run"
        )


def _with_own(stored: Settings, own: Mapping[str, Any]) -> Settings:
    given = {name: part for name, part in own.items() if part is not None}
    if extra := given.keys() - stored.own.names().keys():
        raise UserError(f"this run has the built-in {min(extra)}, so it takes no other")
    return fields.checked(stored.with_fields({f"own.{name}": x for name, x in given.items()}))


def started(workdir: Workdir, settings: Settings) -> list[Stage]:
    """The stages that have saved a checkpoint."""
    return [stage for stage in stages.every(settings) if workdir.saved_steps(stage.name)]


def _saved(workdir: Workdir, settings: Settings) -> list[Stage]:
    if found := started(workdir, settings):
        return found
    raise UserError(f"{workdir} has no checkpoint yet; wait for one, or run its command again")


def _stage_weights(workdir: Workdir, stage: Stage) -> Weights:
    found, name = checkpoints.restore_newest(workdir, stage.name), stage.name
    if found is None:
        raise UserError(f"{workdir} has no {name} checkpoint yet; run its training command again")
    if found.step < stage.plan.steps:
        _log.warning(
            "the %s stage is unfinished, at step %d of %d", name, found.step, stage.plan.steps
        )
    return found.weights


def unfinished(workdir: Workdir, settings: Settings) -> list[Stage]:
    """The stages that have steps left, or are built on one that has."""
    used = stages.used(settings)
    left = {stage.name for stage in used if workdir.trained_steps(stage.name) < stage.plan.steps}
    return [stage for stage in used if any(part.name in left for part in stage.lineage)]
