"""A trained method as one `.npz` file: plain arrays and a JSON header, with no pickle in it."""

import copy
import json
import zipfile
import zlib
from typing import Any, NamedTuple

import numpy as np
from etils import epath
from flax import traverse_util

from rlf_jax import files
from rlf_jax.errors import UserError

FORMAT = 1
SUFFIX = ".npz"
_HEADER = "header"


class Trained(NamedTuple):
    """All that a method is rebuilt from. `sweep` is the data's range of degrees, if partial."""

    method: str
    config: dict[str, Any]
    weights: dict[str, dict[str, Any]]
    sweep: list[float] | None


def write(trained: Trained, path: epath.PathLike) -> None:
    config = copy.deepcopy(trained.config)
    # These name folders of the author's machine.
    config["init_from"] = config["data"]["path"] = config["cache"]["directory"] = ""
    header = {"format": FORMAT, "method": trained.method, "config": config, "sweep": trained.sweep}
    arrays = traverse_util.flatten_dict(trained.weights, sep="/")
    if trained.method.endswith("_finetuned"):
        replaced = "autoencoder/params/decoder/"
        arrays = {name: array for name, array in arrays.items() if not name.startswith(replaced)}
    with files.replacing(path) as output:
        np.savez(output, allow_pickle=False, **arrays | {_HEADER: json.dumps(header).encode()})


def read(path: epath.Path) -> Trained:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        header = json.loads(arrays.pop(_HEADER).item())
        if (version := header["format"]) == FORMAT:
            weights = traverse_util.unflatten_dict(arrays, sep="/")
            return Trained(header["method"], header["config"], weights, header["sweep"])
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is damaged, or not a model from rlf export: {error}") from error
    raise UserError(f"{path} has format {version}, and this rlf_jax opens format {FORMAT}")
