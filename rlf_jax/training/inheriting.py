"""`init_from`: taking another run's finished autoencoder in place of training one."""

import logging

from ml_collections import ConfigDict

from rlf_jax.config.fields import flattened
from rlf_jax.data.splits import Split
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpoints, resuming
from rlf_jax.runs.workdir import Workdir

# The weights mean nothing under other values of these, and another split would leak into `ood`.
_MUST_MATCH = ("data.", "latent.", "network.")
# These only say how the autoencoder was trained, so they are recorded as they were.
_TAKEN_OVER = ("autoencoder.", "loss.equivariance_weight")


def source(config: ConfigDict, workdir: Workdir) -> Workdir | None:
    """The run that the autoencoder is still to be copied from."""
    needed = config.init_from and not workdir.saved_steps("autoencoder")
    return Workdir(config.init_from) if needed else None


def take_over_fields(config: ConfigDict, workdir: Workdir) -> None:
    """Makes `config` describe the inherited autoencoder, or refuses one that does not fit."""
    config.init_from = str(Workdir(config.init_from))
    origin = source(config, workdir) or workdir
    theirs, ours = flattened(origin.read_config()), flattened(config)
    differing = [name for name in ours if theirs.get(name, ours[name]) != ours[name]]

    def listed(prefixes: tuple[str, ...]) -> str:
        names = [name for name in differing if name.startswith(prefixes) and name != "data.path"]
        return "; ".join(f"{name} is {theirs[name]!r} there, not {ours[name]!r}" for name in names)

    if misfits := listed(_MUST_MATCH):
        raise UserError(f"the autoencoder in {origin} does not fit this config: {misfits}")
    if origin.trained_steps("autoencoder") < theirs["autoencoder.steps"]:
        raise UserError(f"the autoencoder in {origin} is unfinished; finish that run first")
    if ignored := listed(_TAKEN_OVER):
        logging.getLogger(__name__).warning("init_from keeps its autoencoder as it is: %s", ignored)
    config.update_from_flattened_dict(
        {name: theirs[name] for name in differing if name.startswith(_TAKEN_OVER)}
    )


def split(origin: Workdir, views: Views) -> Split:
    advice = "init_from needs that same data, so give its path, or leave init_from out"
    resuming.check_data(origin, views, advice)
    return origin.read_split(views)


def checkpoint(origin: Workdir) -> checkpoints.Checkpoint:
    found = checkpoints.restore_newest(origin, "autoencoder", optimizer=True)
    if found is None or found.step < origin.trained_steps("autoencoder"):
        raise UserError(f"the last autoencoder checkpoint in {origin} is damaged")
    return found
