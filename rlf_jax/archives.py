"""`.npz` files of plain arrays and a JSON header. Opening one runs no code."""

import json
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from etils import epath

from rlf_jax import files, limits
from rlf_jax.errors import UserError

_HEADER = "header"


def write(path: files.Path, header: Any, arrays: Mapping[str, Any], is_ours: bool = False) -> None:
    """`is_ours` is as for `files.replacing`."""
    with files.replacing(path, is_ours=is_ours) as output:
        np.savez(output, allow_pickle=False, **arrays, **{_HEADER: json.dumps(header).encode()})


def read(path: files.Path, kind: str) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays. `kind` says what the file should be, for the refusal."""
    try:
        with epath.Path(path).open("rb") as file, zipfile.ZipFile(file) as archive:
            size = sum(entry.file_size for entry in archive.infolist())
            limits.check(size, limits.EXPORT_BYTES, "its unpacked size in bytes")
            arrays = {
                name.removesuffix(".npy"): read_array(archive.open(name), name)
                for name in archive.namelist()
            }
        return limits.parse_json(arrays.pop(_HEADER).item(), "its header"), arrays
    except OSError:
        raise
    except Exception as error:  # The zip and NumPy parsers raise whatever their input provokes.
        raise UserError(f"{path} is damaged, or not {kind}: {error}") from error


def read_array(member: IO[bytes], name: str) -> np.ndarray:
    with member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # NumPy would take whatever memory the header claims.
        limits.check(math.prod(shape) * dtype.itemsize, limits.EXPORT_BYTES, f"{name} in bytes")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
