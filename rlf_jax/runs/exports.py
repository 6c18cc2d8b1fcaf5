"""A trained method as one `.npz` file: plain arrays and a JSON header, with no pickle in it."""

from typing import Any, NamedTuple

from etils import epath
from flax import traverse_util

from rlf_jax.config.settings import Settings
from rlf_jax.data import archives
from rlf_jax.errors import UserError
from rlf_jax.runs.migrations.config import upgrade

FORMAT = 1
SUFFIX = ".npz"
_KIND = "a model from rlf export"


class Trained(NamedTuple):
    """All that a method is rebuilt from, and what its training covered.

    `coverage` explains the degrees, and `evaluation.foreign` the PSNR in `foreign_below`.
    """

    method: str
    settings: Settings
    weights: dict[str, dict[str, Any]]
    sweep: list[float] | None
    elevations: list[float] | None = None
    foreign_below: float | None = None


def write(trained: Trained, path: epath.PathLike) -> None:
    # These name folders of the author's machine.
    paths = dict.fromkeys(("init_from", "start_from", "data.path", "cache.directory"), "")
    config = trained.settings.with_fields(paths).stored()
    header = {"format": FORMAT, "method": trained.method, "config": config}
    header |= {"sweep": trained.sweep, "elevations": trained.elevations}
    header["foreign_below"] = trained.foreign_below
    arrays = traverse_util.flatten_dict(trained.weights, sep="/")
    if trained.weights.keys() & {"decoder_base", "decoder_flow"}:
        replaced = "autoencoder/params/decoder/"
        arrays = {name: array for name, array in arrays.items() if not name.startswith(replaced)}
    archives.write(path, header, arrays)


def read(path: epath.Path) -> Trained:
    header, arrays = archives.read(path, _KIND)
    try:
        if (version := header["format"]) == FORMAT:
            weights = traverse_util.unflatten_dict(arrays, sep="/")
            covered = header["sweep"], header.get("elevations")
            settings, least = upgrade(header["config"]), header.get("foreign_below")
            return Trained(header["method"], settings, weights, *covered, least and float(least))
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"{path} is damaged, or not {_KIND}: {error}") from error
    raise UserError(f"{path} has format {version}, and this rlf_jax opens format {FORMAT}")
