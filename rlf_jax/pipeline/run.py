"""A whole run: train whatever is left of each stage, then score and report."""

import functools
import logging
import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from ml_collections import ConfigDict

from rlf_jax import devices
from rlf_jax.config import fields, named
from rlf_jax.data.views import Views
from rlf_jax.evaluation import results, scoring
from rlf_jax.groups import Group
from rlf_jax.model import Model
from rlf_jax.pipeline import preflight, validation
from rlf_jax.pipeline.preflight import Run
from rlf_jax.report import publishing
from rlf_jax.runs import checkpointed, checkpoints
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.stages.base import Stage, Weights

_log = logging.getLogger(__name__)


def train(
    config: ConfigDict | str,
    workdir: str | os.PathLike[str],
    views: Views | None = None,
    *,
    encoder: Any = None,
    decoder: Any = None,
    velocity: Any = None,
    group: Group | None = None,
) -> Model:
    """Trains every stage, writes the scores and the report, and returns the last method's model.

    It is what the `rlf` command runs. Calling it again resumes the workdir, and it uses every
    device that JAX sees. A module whose call has a `train` argument gets True while it is being
    trained, and False otherwise.

    Args:
        config: From `config.named`, or the name itself. It is left unchanged.
        workdir: The folder for the checkpoints, logs, scores and report.
        views: The data, in place of the config's. Their size replaces `data.image_size`.
        encoder: A Linen or NNX module from images `[batch, height, width, colours]` on [0, 1] to
            latents `[batch, group.dim, latent.channels]`.
        decoder: A module from such latents to such images.
        velocity: A module called as `(z, t, context)`, which returns an array like z.
        group: In place of `latent.group` and `latent.max_degree`. The poses are its elements.

    Raises:
        ValueError: With one line, before any training, if something does not fit.
    """
    config = named(config) if isinstance(config, str) else config
    own = {"encoder": encoder, "decoder": decoder, "velocity": velocity, "group": group}
    with preflight.opened(fields.resolved(config, **own), Workdir(workdir), views) as run:
        models = stages.models(run.settings, train_stages(run))
        score(run, models)
    *_, last = models.values()
    return jax.tree.map(jnp.asarray, last.replace(seen=run.seen))


def score(run: Run, models: scoring.Models) -> None:
    """Writes the run's scores and its report."""
    options, seed = run.settings.evaluation, run.settings.data.split_seed
    found = results.of_split(models, run.split, options, seed, run.seen.is_complete)
    publishing.publish(run.workdir.path, found, run.workdir, run.settings)


def train_stages(run: Run) -> dict[str, Weights]:
    """The weights of every stage, trained or restored."""
    settings, feed = run.settings, preflight.feed(run.split, run.settings)
    batch = validation.batch(run.split, feed.group, settings.evaluation, settings.data.split_seed)
    weights: dict[str, Weights] = {}
    for stage in stages.used(settings):
        resumed, finished = checkpointed.restore(run.workdir, stage.name, stage.plan.steps)
        if finished is not None:
            weights[stage.name] = finished
            continue
        if earlier := stage.takes_over:
            weights[stage.name] = weights[earlier]
            _save_as_finished(run.workdir, stage, weights[earlier])
            continue
        frozen = stage.foundation(weights)
        key = jax.random.fold_in(jax.random.key(settings.seed), stage.stream)
        if resumed:
            start = resumed.weights
        elif stage.name in run.start:
            start = run.start[stage.name]
        else:
            start = stage.start(key, frozen, feed)
        job = run.job(stage, weights | {stage.name: start})
        feed.cache_latents(stage, job.model)
        model_of = functools.partial(stage.install, frozen)
        check = None if batch is None else functools.partial(validation.scores, model_of, batch)
        batch_at = functools.partial(feed.batch, stage)
        stale = [other.name for other in stages.every(settings) if other.builds_on(stage.name)]
        weights[stage.name] = checkpointed.train(
            job, batch_at, resumed, run.workdir, settings.run, check, stale
        )
        devices.wait_for_all_hosts(f"trained {stage.name}")
    return weights


def _save_as_finished(workdir: Workdir, stage: Stage, weights: Weights) -> None:
    if devices.is_primary():
        workdir.discard(stage.name)
        with checkpoints.Writer(workdir, stage.name) as writer:
            # orbax cannot save an empty optimiser state.
            writer.save(checkpoints.Checkpoint(stage.plan.steps, weights, [np.zeros(1)]))
    devices.wait_for_all_hosts(f"saved {stage.name}")
