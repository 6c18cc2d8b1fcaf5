"""A trained method as one `.npz` file: plain arrays and a JSON header, with no pickle in it."""

import json
import math
import zipfile
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from flax import traverse_util

from rlf_jax import files, limits
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.runs.migrations.config import upgrade

FORMAT = 1
SUFFIX = ".npz"
_HEADER = "header"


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
    with files.replacing(path) as output:
        np.savez(output, allow_pickle=False, **arrays | {_HEADER: json.dumps(header).encode()})


def read(path: epath.Path) -> Trained:
    try:
        with path.open("rb") as file, zipfile.ZipFile(file) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.check(size, limits.EXPORT_BYTES, "its unpacked size in bytes")
            arrays = {
                name.removesuffix(".npy"): _array(archive, name) for name in archive.namelist()
            }
        header = limits.parse_json(arrays.pop(_HEADER).item(), "its header")
        if (version := header["format"]) == FORMAT:
            weights = traverse_util.unflatten_dict(arrays, sep="/")
            covered = header["sweep"], header.get("elevations")
            settings, least = upgrade(header["config"]), header.get("foreign_below")
            return Trained(header["method"], settings, weights, *covered, least and float(least))
    except OSError:
        raise
    except Exception as error:  # The zip and NumPy parsers raise whatever their input provokes.
        raise UserError(f"{path} is damaged, or not a model from rlf export: {error}") from error
    raise UserError(f"{path} has format {version}, and this rlf_jax opens format {FORMAT}")


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # NumPy would take whatever memory the header claims.
        limits.check(math.prod(shape) * dtype.itemsize, limits.EXPORT_BYTES, f"{name} in bytes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
