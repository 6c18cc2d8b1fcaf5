"""`init_from`: taking another run's finished autoencoder in place of training one."""

import logging
from collections.abc import Mapping
from typing import Any

from rlf_jax.config.settings import READING_FIELDS, Settings
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpoints, resuming
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training.stages.autoencoder import Autoencoder

STAGE = Autoencoder()
# The weights mean nothing under other values of these, and another split would leak into `ood`.
_MUST_MATCH = ("data.", "latent.", "network.", "own.encoder", "own.decoder", "own.group")
# These only say how the autoencoder was trained, so they are recorded as they were.
_TAKEN_OVER = ("autoencoder.", "loss.equivariance_weight", "fusion.")


def source(settings: Settings, workdir: Workdir) -> Workdir | None:
    """The run that the autoencoder is still to be copied from."""
    needed = settings.init_from and not workdir.saved_steps(STAGE.name)
    return Workdir(settings.init_from) if needed else None


def with_inherited_fields(settings: Settings, workdir: Workdir) -> Settings:
    """Settings that describe the inherited autoencoder, or a refusal of one that does not fit."""
    origin = source(settings, workdir) or workdir
    theirs = origin.read_settings()
    differing = theirs.differences(settings)
    if misfits := listed(differing, _MUST_MATCH):
        raise UserError(f"the autoencoder in {origin} does not fit this config: {misfits}")
    if origin.trained_steps(STAGE.name) < theirs.autoencoder.steps:
        raise UserError(f"the autoencoder in {origin} is unfinished; finish that run first")
    if ignored := listed(differing, _TAKEN_OVER):
        logging.getLogger(__name__).warning("init_from keeps its autoencoder as it is: %s", ignored)
    taken = {name: there for name, (there, _) in differing.items() if name.startswith(_TAKEN_OVER)}
    return settings.with_fields(taken | {"init_from": str(Workdir(settings.init_from))})


def listed(differing: Mapping[str, tuple[Any, Any]], prefixes: tuple[str, ...]) -> str:
    """In words, how another run differs from this one in the fields with these beginnings."""
    return "; ".join(
        f"{name} is {there!r} there, not {here!r}"
        for name, (there, here) in differing.items()
        if name.startswith(prefixes) and name not in READING_FIELDS
    )


def split(origin: Workdir, views: Views) -> Split:
    advice = "init_from needs that same data, so give its path, or leave init_from out"
    resuming.check_data(origin, views, advice)
    return origin.read_split(views)


def checkpoint(origin: Workdir) -> checkpoints.Checkpoint:
    found = checkpoints.restore_newest(origin, STAGE.name, optimizer=True)
    if found is None or found.step < origin.trained_steps(STAGE.name):
        raise UserError(f"the last autoencoder checkpoint in {origin} is damaged")
    return found
