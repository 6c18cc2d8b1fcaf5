"""A whole run: check, read the data, and train whatever is left of each stage."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from rlf_jax import build, devices
from rlf_jax.config import fields
from rlf_jax.data.batches import Augmentation, Batch
from rlf_jax.data.readers import tfds
from rlf_jax.data.splits import Split
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpoints, resuming
from rlf_jax.runs.workdir import SCHEDULES, STAGES, Workdir
from rlf_jax.training import inheriting, loop, stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.progress import Progress
from rlf_jax.training.stages import Weights

_log = logging.getLogger(__name__)


class Run(NamedTuple):
    workdir: Workdir
    config: ConfigDict
    split: Split


@contextlib.contextmanager
def opened(config: ConfigDict, workdir: Workdir) -> Iterator[Run]:
    """Makes every check that can be made before training, then claims and fills the workdir."""
    config = fields.resolved(config)
    if config.init_from:
        inheriting.take_over_fields(config, workdir)
    for section in fields.SCHEDULED:
        size = config[section].batch_size
        devices.check_batch_size(f"{section}.batch_size", size, config.run.accumulate)
    resuming.check_fields(workdir, config)
    if (
        config.data.path
        and workdir.is_local
        and Workdir(config.data.path.removeprefix(tfds.PREFIX)).path == workdir.path
    ):
        raise UserError(f"{workdir} is the dataset; give the run a folder of its own as --workdir")
    views = build.views(config)
    if views.group_name != config.latent.group:
        raise UserError(
            f"the data ({views.source}) has {views.group_name} poses, but latent.group is "
            f"{config.latent.group}; try --config={views.group_name}_custom"
        )
    if config.data.path and not config.data.path.startswith(tfds.PREFIX):
        config.data.path = os.path.abspath(os.path.expanduser(config.data.path))
    split, inherited = build.split(config, views), None
    if origin := inheriting.source(config, workdir):
        split, inherited = inheriting.split(origin, views), inheriting.checkpoint(origin)

    with workdir.locked() if devices.is_primary() else contextlib.nullcontext():
        # Again, since another run may have written here while the data was being read.
        resuming.check_fields(workdir, config)
        if resuming.has_started(workdir):
            resuming.check_data(workdir, views)
            split = workdir.read_split(views)
        config = fields.with_steps(config, len(split.members("train")))
        resuming.check_progress(workdir, config)
        devices.wait_for_all_hosts("checked")
        _announce(split)
        if devices.is_primary():
            workdir.write_run(config.to_dict(), _description(split), split.labels)
            if inherited:
                _log.info("autoencoder: taken from %s", origin)
                with checkpoints.Writer(workdir, "autoencoder") as writer:
                    writer.save(inherited)
        devices.wait_for_all_hosts("written")
        yield Run(workdir, config, split)


def train(run: Run) -> dict[str, Weights]:
    """The weights of every stage, trained or restored."""
    feed = Feed(run.split, run.config.seed, Augmentation(**run.config.augment))
    weights: dict[str, Weights] = {}
    stages.rehearse(
        run.config,
        feed,
        [
            name
            for name in STAGES
            if run.workdir.trained_steps(name) < run.config[SCHEDULES[name]].steps
        ],
    )
    for name in STAGES:
        resumed = checkpoints.restore_newest(run.workdir, name, optimizer=True)
        devices.wait_for_all_hosts(f"restored {name}")
        if resumed and resumed.step == run.config[SCHEDULES[name]].steps:
            _log.info("%s: already finished, at step %d", name, resumed.step)
            weights[name] = resumed.weights
            continue
        start = (
            resumed.weights if resumed else stages.initial_weights(name, run.config, feed, weights)
        )
        stage = stages.set_up(name, run.config, weights | {name: start})
        batches = stages.batches(name, run.config, feed, weights)
        weights[name] = _train_stage(run, stage, batches, resumed)
        devices.wait_for_all_hosts(f"trained {name}")
    return weights


def _train_stage(
    run: Run,
    stage: stages.Stage,
    batches: Callable[[int], Batch],
    resumed: checkpoints.Checkpoint | None,
) -> Weights:
    workdir, options = run.workdir, run.config.run
    steps = range(resumed.step if resumed else 0, stage.steps)
    if resumed:
        _log.info("%s: resuming from step %d", stage.name, resumed.step)
    if devices.is_primary():
        for step in workdir.saved_steps(stage.name):
            if step > steps.start:
                workdir.set_aside(stage.name, step, "damaged")

    def save(checkpoint: checkpoints.Checkpoint) -> None:
        if not devices.is_primary():
            return
        # What was built on the old weights goes first, so it can never meet the new ones.
        for outdated in (workdir.metrics_file, workdir.report_file):
            outdated.unlink(missing_ok=True)
        for dependent in reversed(stages.DEPENDENTS[stage.name]):
            workdir.discard(dependent)
        writer.save(checkpoint)

    logs = workdir.logs(stage.name)
    with (
        checkpoints.Writer(workdir, stage.name) as writer,
        Progress(
            stage.name, steps, logs, log_steps=options.log_steps, profile=options.profile
        ) as bar,
    ):
        return loop.run(stage, batches, resumed, bar, save, options.checkpoint_seconds)


def _announce(split: Split) -> None:
    _log.info("Data: %s", split.views.source)
    for name, counts in split.counts().items():
        _log.info("  %-5s %d views of %d objects", name, counts["views"], counts["objects"])
    for note in split.notes():
        _log.warning("%s", note)
    _log.info("Devices: %s", devices.describe())


def _description(split: Split) -> dict[str, Any]:
    views = split.views
    return {
        "source": views.source,
        "fingerprint": views.fingerprint,
        "views": len(views),
        "splits": split.counts(),
        "notes": [*views.notes, *split.notes()],
        "sweep_degrees": views.sweep_degrees,
    }
