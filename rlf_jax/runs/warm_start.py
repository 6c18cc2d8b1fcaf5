"""Starting a run from another model.

`init_from` keeps a run's finished autoencoder and its split. `start_from` trains the autoencoder
of a workdir or an export further, on other data.
"""

import logging
from typing import NamedTuple

import jax
import numpy as np

from rlf_jax.config import build
from rlf_jax.config.settings import READING_FIELDS, Settings
from rlf_jax.data.seen import Seen
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpoints, loading, own_parts
from rlf_jax.runs.exports import Trained
from rlf_jax.runs.migrations import seen as released
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages
from rlf_jax.training.stages.base import Weights

_log = logging.getLogger(__name__)
_FRAMING = ("data.crop", "data.pad", "data.background")
_PARTS = ("encoder", "decoder", "group")
_OWN_FIELDS = tuple(f"own.{part}" for part in _PARTS)


class _Kind(NamedTuple):
    """Fields go by the beginnings of their names."""

    field: str
    must_match: tuple[str, ...]
    taken_over: tuple[str, ...]
    keeps: str


_INIT_FROM = _Kind(
    "init_from",
    must_match=("data.", "latent.", "network.", *_OWN_FIELDS),
    taken_over=("autoencoder.", "loss.equivariance_weight", "fusion."),
    keeps="its autoencoder as it is",
)
_START_FROM = _Kind(
    "start_from",
    must_match=("latent.group", *_OWN_FIELDS),
    taken_over=("data.image_size", "latent.max_degree", "latent.channels", "network."),
    keeps="its networks' sizes",
)


class Origin(NamedTuple):
    """The model to start from. With `init_from`, `finished` is its autoencoder's checkpoint."""

    place: Workdir
    trained: Trained
    finished: checkpoints.Checkpoint | None = None

    def seen(self, settings: Settings, views: Views) -> Seen:
        """What the model has met. Files that it framed otherwise are read again in its way."""
        seen = released.completed(self.trained.seen, self.place, settings.data.path)
        differing = self.trained.settings.differences(settings)
        theirs = {field: differing[field][0] for field in _FRAMING if field in differing}
        if not (theirs and seen.content and settings.data.path):
            return seen
        return seen.reframed(build.views(settings.with_fields(theirs)), views)

    def weights(self, settings: Settings) -> dict[str, Weights]:
        """What each stage starts from."""
        return stages.carried_over(self.trained.weights, self.trained.settings, settings)

    def check_fit(self, settings: Settings, expected: Weights) -> None:
        """`expected` holds the shapes of the autoencoder that these settings and pictures give."""
        start = self.weights(settings)[stages.FIRST.name]
        theirs, ours = (weights["pixels"]["mean"].shape for weights in (start, expected))
        if theirs != ours:
            raise UserError(
                f"the model in {self.place} takes pictures of (height, width, colours) = "
                f"{theirs}, and these have {ours}"
            )
        if jax.tree.map(np.shape, start) != jax.tree.map(np.shape, expected):
            raise UserError(f"the weights in {self.place} do not fit these networks")
        own_parts.check(settings, ours[-1], self.trained.probes, self.place, _PARTS)


def origin(settings: Settings, workdir: Workdir) -> Origin | None:
    """None if the run starts from nothing, or has saved all that it takes."""
    has_first = workdir.saved_steps(stages.FIRST.name)
    if settings.init_from and not has_first:
        return _finished(Workdir(settings.init_from))
    carried = [stage for stage in stages.used(settings) if stage.is_carried_over]
    if not settings.start_from or workdir.saved_steps(carried[-1].name):
        return None
    place = Workdir(loading.located(settings.start_from))
    if has_first and not place.path.exists():
        _log.warning("%s is gone, so the %s stage starts anew", place, carried[-1].name)
        return None
    if place.path == workdir.path:
        raise UserError("start_from names this run's own workdir; give the new run another")
    trained = loading.read(place.path, None)
    if not trained.settings.own.names():
        loading.rebuilt(trained, settings.start_from, {})  # It refuses a damaged one.
    return Origin(place, trained)


def adopted(settings: Settings, workdir: Workdir, start: Origin | None) -> Settings:
    """Settings that describe the model that the run starts, or has started, from."""
    if not (name := settings.init_from or settings.start_from):
        return settings
    kind = _INIT_FROM if settings.init_from else _START_FROM
    differing = (start.trained.settings if start else workdir.read_settings()).differences(settings)

    def listed(prefixes: tuple[str, ...]) -> str:
        return "; ".join(
            f"{field} is {there!r} there, not {here!r}"
            for field, (there, here) in differing.items()
            if field.startswith(prefixes) and not field.startswith(READING_FIELDS)
        )

    if misfits := listed(kind.must_match):
        raise UserError(f"the model in {name} does not fit this config: {misfits}")
    if ignored := listed(kind.taken_over):
        _log.warning("%s keeps %s: %s", kind.field, kind.keeps, ignored)
    taken = {k: there for k, (there, _) in differing.items() if k.startswith(kind.taken_over)}
    is_packaged = loading.located(name) != name
    return settings.with_fields(taken | {kind.field: name if is_packaged else str(Workdir(name))})


def _finished(place: Workdir) -> Origin:
    first, steps = stages.FIRST, place.read_settings().autoencoder.steps
    if place.trained_steps(first.name) < steps:
        raise UserError(f"the {first.name} in {place} is unfinished; finish that run first")
    checkpoint = checkpoints.restore_newest(place, first.name, optimizer=True)
    if checkpoint is None or checkpoint.step < steps:
        raise UserError(f"the last {first.name} checkpoint in {place} is damaged")
    return Origin(place, loading.read(place.path, first.method), checkpoint)
