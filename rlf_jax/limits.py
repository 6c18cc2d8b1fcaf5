"""The largest inputs that are taken. docs/reference/limits.md lists them."""

import json
import os
from collections.abc import Iterable
from typing import Any

from rlf_jax.errors import UserError

# Files
JSON_BYTES = 256 * 2**20
JSON_DEPTH = 100
TABLE_BYTES = 256 * 2**20
ARRAY_BYTES = 2 * 2**30
MESH_BYTES = 2 * 2**30
MESH_ELEMENTS = 100_000_000
MESH_FACES = 20_000_000
MESH_UNSTORED = 65_536
IMAGE_PIXELS = 178_956_970  # Pillow's own limit, which it enforces.
VIDEO_FRAMES = 250_000
EXPORT_BYTES = 8 * 2**30
GIF_PIXELS = 2_000_000_000
MP4_SIDE = 4096

# Datasets
IMAGES = 20_000_000
RENDERED_OBJECTS = 1_000_000
RENDERED_VIEWS = 10_000

# Configs
IMAGE_SIZE = 1024
DEGREE = 32
BATCH_ROWS = 65_536
BATCH_PIXELS = 4_000_000_000
PAIRS = 10_000_000
STEPS = 2_000_000_000
SOLVER_STEPS = 10_000
WIDTH = 65_536
DEPTH = 256
TRAINING_SOURCES = 16
FIELD_CELLS = 32
WEIGHTS = 2_000_000_000


def check(count: float, most: float, what: str) -> None:
    """Refuses a `count` past its limit. `what` reads well before "is 5"."""
    if count > most:
        raise UserError(f"{what} is {count:,}, and the limit is {most:,}")


def check_file(file: str | os.PathLike[str], most: int) -> None:
    """Refuses a local file of more than `most` bytes, without reading it."""
    check(os.path.getsize(file), most, f"the size of {file} in bytes")


def parse_json(content: bytes, name: object) -> Any:
    """The value in a JSON document, or one line that names it."""
    check(len(content), JSON_BYTES, f"the size of {name} in bytes")
    too_deep = f"{name} is nested too deeply: the limit is {JSON_DEPTH} levels"
    try:
        value = json.loads(content)
    except RecursionError as error:
        raise UserError(too_deep) from error
    except ValueError as error:
        raise UserError(f"{name} is damaged, or is not JSON: {error}") from error
    level = [value]
    for _ in range(JSON_DEPTH):
        level = [item for outer in level for item in _inside(outer)]
    if any(isinstance(item, dict | list) for item in level):
        raise UserError(too_deep)
    return value


def _inside(value: Any) -> Iterable[Any]:
    if isinstance(value, dict):
        return value.values()
    return value if isinstance(value, list) else ()
