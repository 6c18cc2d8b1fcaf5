"""Reading a dataset's own files, with errors that name them."""

import gzip
import math
import pathlib
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlf_jax import limits
from rlf_jax.errors import UserError


def read_text(file: pathlib.Path) -> str:
    limits.check_file(file, limits.TABLE_BYTES)
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f'{file} is not UTF-8; save it as UTF-8 ("CSV UTF-8" in Excel)') from error


def read_json_list(file: pathlib.Path, key: str) -> list[dict[str, Any]]:
    """The list of records that a JSON file keeps under `key`."""
    limits.check_file(file, limits.JSON_BYTES)
    content = limits.parse_json(file.read_bytes(), file)
    records = content.get(key) if isinstance(content, dict) else None
    if not isinstance(records, list) or not all(isinstance(item, dict) for item in records):
        raise UserError(f'{file} has no list of objects named "{key}"')
    return records


def read_start(file: pathlib.Path, size: int) -> bytes:
    """At most `size` bytes of the content, unpacked if the name ends in `.gz`."""
    try:
        with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
            return stream.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{file} is damaged or not gzipped: {error}") from error


def read_array(file: pathlib.Path, start: int, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """The array that a header of `start` bytes announces. No more than that is unpacked."""
    if not all(shape[1:]):
        raise UserError(f"{file} is damaged: its header gives the shape {tuple(shape)}")
    size = math.prod(shape) * dtype.itemsize
    limits.check(size, limits.ARRAY_BYTES, f"the size in bytes that the header of {file} claims")
    limits.check(shape[0], limits.IMAGES, f"the number of images in {file}")
    content = read_start(file, start + size + 1)
    if len(content) != start + size:
        fault = "is truncated" if len(content) < start + size else "is too long"
        raise UserError(f"{file} {fault}: its header allows for {size:,} bytes of values")
    return np.frombuffer(content, dtype, offset=start).reshape(shape)
