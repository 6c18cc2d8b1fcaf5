"""Reading a dataset's own files, with errors that name them."""

import gzip
import math
import pathlib
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from rlf_jax import limits, text
from rlf_jax.errors import UserError

_SNIFFED_BYTES = 4096


def read_text(file: pathlib.Path) -> str:
    """UTF-8, UTF-16 or Excel's cp1252, with any line ending."""
    limits.check_file(file, limits.TABLE_BYTES)
    if bytes(4) in read_start(file, _SNIFFED_BYTES):
        raise UserError(f"{file} is damaged, or is not text")
    return text.decoded(file.read_bytes(), file)


def numbers(words: Sequence[Any], where: str) -> list[float]:
    """Each as a finite number. `where` names them in the error."""
    values = []
    for word in words:
        try:
            values.append(float(word))
        except (TypeError, ValueError, OverflowError):
            values.append(math.nan)
        if not math.isfinite(values[-1]):
            raise UserError(f"{where}: {word!r:.40} is not a finite number")
    return values


def read_json(file: pathlib.Path) -> Any:
    limits.check_file(file, limits.JSON_BYTES)
    return limits.parse_json(file.read_bytes(), file)


def records(content: Any, key: str, file: pathlib.Path) -> list[dict[str, Any]]:
    """The list of records that a JSON file keeps under `key`."""
    found = content.get(key) if isinstance(content, dict) else None
    if not isinstance(found, list) or not all(isinstance(item, dict) for item in found):
        raise UserError(f'{file} has no list of objects named "{key}"')
    return found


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
