"""Every check that can be made before training, and then the claim on the workdir."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlf_jax import devices
from rlf_jax.config import build, fields
from rlf_jax.config.settings import Settings
from rlf_jax.data import arrays
from rlf_jax.data.capture import pose_check
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.pipeline import dry_run
from rlf_jax.runs import checkpoints, coverage, inheriting, loading, resuming, starting
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.stages.base import Weights

_log = logging.getLogger(__name__)


class Run(NamedTuple):
    """`start` holds the weights of `start_from` by stage, until the run has saved its own."""

    workdir: Workdir
    settings: Settings
    split: Split
    start: dict[str, Weights] | None = None


@contextlib.contextmanager
def opened(settings: Settings, workdir: Workdir, views: Views | None = None) -> Iterator[Run]:
    """A run that is ready to train. Its settings are complete, and change no more."""
    settings = _located(settings, workdir) if views is None else _describing(settings, views)
    if settings.init_from:
        settings = inheriting.with_inherited_fields(settings, workdir)
    pretrained = starting.source(settings, workdir)
    if settings.start_from:
        settings = starting.with_its_networks(settings, workdir, pretrained)
        if views is not None:
            views = arrays.fitted(views, (*2 * (settings.data.image_size,), views.images.shape[-1]))
    for name, plan in fields.schedules(settings).items():
        devices.check_batch_size(f"{name}.batch_size", plan.batch_size, settings.run.accumulate)
    resuming.check_fields(workdir, settings)
    if views is None and not settings.own.names():
        dry_run.weight_shapes(settings, colours=3)  # Reading the data may take long.
    views = _checked_views(settings, views)
    origin = inheriting.source(settings, workdir)
    split = inheriting.split(origin, views) if origin else _split(settings, workdir, views)
    inherited = inheriting.checkpoint(origin) if origin else None
    settings = fields.with_steps(settings, len(split.members("train")))
    resuming.check_progress(workdir, settings)
    run = Run(workdir, settings, split, pretrained and starting.weights(pretrained, settings))
    _rehearse(run, origin or workdir)

    with workdir.locked() if devices.is_primary() else contextlib.nullcontext():
        # Again, since another run may have written here meanwhile.
        resuming.check_fields(workdir, settings)
        resuming.check_progress(workdir, settings)
        if resuming.has_started(workdir):
            resuming.check_data(workdir, views)
        devices.wait_for_all_hosts("checked")
        _announce(split)
        if devices.is_primary():
            workdir.write_run(settings, _description(split), split.labels)
            if inherited:
                _log.info("%s: taken from %s", inheriting.STAGE.name, origin)
                with checkpoints.Writer(workdir, inheriting.STAGE.name) as writer:
                    writer.save(inherited)
        devices.wait_for_all_hosts("written")
        yield run


def _located(settings: Settings, workdir: Workdir) -> Settings:
    path = os.path.expanduser(settings.data.path)
    if not os.path.exists(path):
        return settings
    if os.path.realpath(path) == os.path.realpath(str(workdir)):
        raise UserError(f"{workdir} is the dataset; give the run a folder of its own as --workdir")
    return settings.with_fields({"data.path": os.path.abspath(path)})


def _describing(settings: Settings, views: Views) -> Settings:
    """Views that are given take the place of the config's data, and set the image size."""
    if not isinstance(views, Views):
        raise UserError(f"views must come from data.from_arrays or read_views, got {views!r:.40}")
    given = {"data.path": "", "data.render.objects": 0, "data.image_size": views.images.shape[1]}
    return fields.checked(settings.with_fields(given))


def _checked_views(settings: Settings, given: Views | None) -> Views:
    """The run's views, unless their poses do not fit the group or the pictures."""
    group = build.group(settings)
    views = build.posed_in(group, build.views(settings) if given is None else given)
    if given is not None and settings.data.check_poses and pose_check.can_judge(views, group):
        pose_check.require_fit(views)
    return views


def _split(settings: Settings, workdir: Workdir, views: Views) -> Split:
    if not resuming.has_started(workdir):
        return build.split(settings, views)
    resuming.check_data(workdir, views)
    return workdir.read_split(views)


def _rehearse(run: Run, stored: Workdir) -> None:
    workdir, settings, split, start = run
    shapes = dry_run.weight_shapes(settings, split.views.images.shape[-1])
    if start:
        starting.check_fit(settings, start[inheriting.STAGE.name], shapes[inheriting.STAGE.name])
    if settings.own.names():
        # A module of the same name may have changed since its weights were saved.
        for stage in stages.used(settings) if stored is workdir else [inheriting.STAGE]:
            if stored.saved_steps(stage.name):
                loading.check_shapes(stored, stage, shapes[stage.name])
    pending = resuming.unfinished(workdir, settings)
    dry_run.trace_steps(pending, settings, shapes, Feed(split, settings))


def _announce(split: Split) -> None:
    _log.info("Data: %s", split.views.source)
    for name, counts in split.counts().items():
        _log.info("  %-5s %d views of %d objects", name, counts["views"], counts["objects"])
    for note in split.notes():
        _log.warning("%s", note)
    _log.info("Devices: %s", devices.describe())


def _description(split: Split) -> dict[str, Any]:
    views, covered = split.views, coverage.of_training(split)
    return {
        "source": views.source,
        "fingerprint": views.fingerprint,
        "views": len(views),
        "splits": split.counts(),
        "notes": [*views.notes, *split.notes()],
        "sweep_degrees": covered.azimuths,
        "elevation_degrees": covered.elevations,
    }
