"""Keeping what was measured in pictures, since looking takes as long as decoding them."""

import contextlib
import hashlib
import json
import pathlib
from collections.abc import Callable
from typing import Any

from rlf_jax import files

_VERSION = 5  # Raise this when a measurement changes.


def kept(cache_folder: pathlib.Path | None, key: object, measure: Callable[[], Any]) -> Any:
    """The JSON value that `measure` gives. `key` must name everything that it depends on."""
    if cache_folder is None:
        return measure()
    name = hashlib.sha256(ascii((_VERSION, key)).encode()).hexdigest()[:32]
    file = cache_folder / "measured" / f"{name}.json"
    with contextlib.suppress(OSError, ValueError):
        return json.loads(file.read_bytes())
    value = measure()
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        files.write_json(file, value)
    return value
