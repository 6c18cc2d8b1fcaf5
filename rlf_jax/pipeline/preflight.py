"""Every check that can be made before training, and then the claim on the workdir."""

import contextlib
import logging
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlf_jax import devices, groups
from rlf_jax.config import build, fields
from rlf_jax.config.settings import Settings
from rlf_jax.data import arrays
from rlf_jax.data.capture import pose_check
from rlf_jax.data.seen import NOTHING, Seen
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.pipeline import dry_run
from rlf_jax.runs import checkpoints, coverage, loading, own_data, own_parts, resuming, warm_start
from rlf_jax.runs.migrations import main_job
from rlf_jax.runs.migrations import seen as released_seen
from rlf_jax.runs.resuming import Planned, Record
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.feed import Feed
from rlf_jax.training.job import Job
from rlf_jax.training.stages.base import Stage, Weights

_SAME_DATA = "init_from needs that same data, so give its path, or leave init_from out"
_log = logging.getLogger(__name__)


class Run(NamedTuple):
    """`start` holds the weights of `start_from` by stage, until the run has saved its own."""

    workdir: Workdir
    settings: Settings
    split: Split
    seen: Seen
    start: dict[str, Weights]

    def job(self, stage: Stage, weights: dict[str, Weights]) -> Job:
        return Job.of(stage, weights, self.settings.augment, self.settings.run.accumulate)


@contextlib.contextmanager
def opened(settings: Settings, workdir: Workdir, views: Views | None = None) -> Iterator[Run]:
    """A run that is ready to train. Its settings are complete, and change no more."""
    settings = _located(settings, workdir) if views is None else _describing(settings, views)
    origin = warm_start.origin(settings, workdir)
    settings = main_job.as_begun(settings, _owner_of_split(workdir, origin))
    settings = warm_start.adopted(settings, workdir, origin)
    if settings.start_from and views is not None:
        views = arrays.fitted(views, (*2 * (settings.data.image_size,), views.images.shape[-1]))
    for name, plan in fields.schedules(settings).items():
        devices.check_batch_size(f"{name}.batch_size", plan.batch_size, settings.run.accumulate)
    _check_resumable(workdir, settings, has_steps=False)
    if views is None and not settings.own.names():
        dry_run.weight_shapes(settings, colours=3)  # Reading the data may take long.
    owner = _owner_of_split(workdir, origin)
    views, settings = _checked_views(settings, views, owner)
    split, seen = _split(settings, owner, origin, views)
    description = _description(split, owner)
    settings = fields.with_steps(settings, len(split.members("train")))
    _check_resumable(workdir, settings, has_steps=True)
    run = Run(workdir, settings, split, seen, origin.weights(settings) if origin else {})
    _check_networks(run, origin)
    probes = own_parts.probes(settings, views.images.shape[-1])

    def checks() -> None:
        _check_resumable(workdir, settings, has_steps=True)
        if loading.started(workdir, settings):
            own_data.check_data(workdir, views)

    def write() -> None:
        workdir.write_run(settings, probes, description, split.labels, seen)
        if origin and origin.finished:
            _log.info("%s: taken from %s", stages.FIRST.name, origin.place)
            with checkpoints.Writer(workdir, stages.FIRST.name) as writer:
                writer.save(origin.finished)

    with resuming.claimed(workdir, checks, write):
        _announce(split)
        yield run


def feed(split: Split, settings: Settings) -> Feed:
    return Feed(
        split,
        build.group(settings),
        seed=settings.seed,
        fusion=settings.fusion,
        augment=settings.augment,
        channels=settings.latent.channels,
        latents_gb=settings.cache.latents_gb,
        rows_at_once=settings.evaluation.batch_size,
    )


def _check_resumable(workdir: Workdir, settings: Settings, *, has_steps: bool) -> None:
    """Epochs are turned into steps only once the data has been read."""
    planned = [
        Planned(s.name, s.is_shaped_by, s.section, s.plan.steps if has_steps else None)
        for s in stages.every(settings)
    ]
    now = Record(settings.fields())
    resuming.check(workdir, planned, lambda: Record(workdir.read_settings().fields()), now)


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


def _owner_of_split(workdir: Workdir, origin: warm_start.Origin | None) -> Workdir | None:
    """The run whose data and split this one must keep."""
    if loading.started(workdir, Settings()):
        return workdir
    return origin.place if origin and origin.finished else None


def _checked_views(
    settings: Settings, given: Views | None, owner: Workdir | None
) -> tuple[Views, Settings]:
    """The run's views, unless their poses do not fit the group or the pictures."""
    group = build.group(settings)
    if given is None and owner:
        views, settings = own_data.read(owner, settings)
    else:
        views = build.views(settings) if given is None else given
    advice = f"; try --config={views.group_name}_custom" * (views.group_name in ("so2", "so3"))
    views = build.posed_in(group, views, advice)
    if settings.own.group is not None:
        groups.check_laws(group, views.poses)
    is_new = given is not None and not owner
    if is_new and settings.data.check_poses and pose_check.can_judge(views, group):
        pose_check.require_fit(views)
    return views, settings


def _split(
    settings: Settings, owner: Workdir | None, origin: warm_start.Origin | None, views: Views
) -> tuple[Split, Seen]:
    """The run's split, and all that its model will have met when it is done."""
    if owner:
        is_inherited = origin and origin.finished
        own_data.check_data(owner, views, _SAME_DATA if is_inherited else resuming.ADVICE)
        return released_seen.with_own_split(owner, views)
    earlier = origin.seen(settings, views) if origin else NOTHING
    split = build.split(settings, views, earlier)
    return split, earlier | Seen.of(split)


def _check_networks(run: Run, origin: warm_start.Origin | None) -> None:
    """They must fit whatever weights there are, and every step that is left must trace."""
    workdir, settings, colours = run.workdir, run.settings, run.split.views.images.shape[-1]
    shapes = dry_run.weight_shapes(settings, colours)
    if origin:
        origin.check_fit(settings, shapes[stages.FIRST.name])
    started = loading.started(workdir, settings)
    if started and (own := settings.own.names()):
        # A module of the same name may have changed since its weights were saved.
        for stage in started:
            loading.check_shapes(workdir, stage, shapes[stage.name])
        used = [part for part in own if any(s.is_shaped_by(f"own.{part}") for s in started)]
        own_parts.check(settings, colours, workdir.read_probes(), workdir, used)
    batches = feed(run.split, settings)
    for pending in loading.unfinished(workdir, settings):
        job, batch = run.job(pending, shapes), batches.batch(pending, 0)
        with dry_run.blaming(f"the {pending.name} stage"):
            job.trace(batch)


def _announce(split: Split) -> None:
    _log.info("Data: %s", split.views.source)
    for name, counts in split.counts().items():
        _log.info("  %-5s %d views of %d objects", name, counts["views"], counts["objects"])
    for note in split.notes():
        _log.warning("%s", note)
    _log.info("Devices: %s", devices.describe())


def _description(split: Split, owner: Workdir | None) -> dict[str, Any]:
    views, covered = split.views, coverage.of_training(split)
    return {
        "source": views.source,
        "fingerprint": views.fingerprint,
        "views": len(views),
        "splits": split.counts(),
        "notes": [*views.notes, *split.notes()],
        "sweep_degrees": covered.azimuths,
        "elevation_degrees": covered.elevations,
        "began_as_released": bool(owner and owner.read_dataset()["began_as_released"]),
    }
