"""What several commands do alike."""

import math
import os
import pathlib
from collections.abc import Collection, Iterable
from typing import Any

from absl import flags
from PIL import Image

from rlf_jax import files
from rlf_jax.errors import UserError

STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")


def define_number(values: flags.FlagValues, name: str, default: float | None, text: str) -> None:
    flags.DEFINE_float(name, default, text, flag_values=values)
    flags.register_validator(
        name, lambda x: x is None or math.isfinite(x), "it must be a finite number", values
    )


def define_numbers(values: flags.FlagValues, name: str, text: str) -> None:
    flags.DEFINE_multi_float(name, [], text, flag_values=values)
    flags.register_validator(
        name, lambda xs: all(map(math.isfinite, xs)), "it must be a finite number", values
    )


def output_path(
    out: str, suffixes: Collection[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> pathlib.Path:
    """Checks `--out` before any work is done. It may not be, or lie in, any of the `inputs`."""
    path = pathlib.Path(os.path.expanduser(out))
    if path.suffix.lower() not in suffixes:
        raise UserError(f"--out must end in {' or '.join(suffixes)} here, got {out}")
    # This sees through links, and through a ".." after a folder that is yet to be made.
    real = pathlib.Path(os.path.realpath(path))
    if real.is_dir():
        raise UserError(f"--out names a folder: {out}")
    existing = [place for place in (real, *real.parents) if os.path.exists(place)]
    identities = {_identity(place): place for place in existing}
    for name in map(os.path.expanduser, inputs):
        if os.path.exists(name) and (place := identities.get(_identity(name))):
            harm = "overwrite" if place == real else "write into"
            raise UserError(f"--out={out} would {harm} the input {name}; choose another --out")
    if existing[0] != real and not existing[0].is_dir():
        raise UserError(f"--out cannot be written: {existing[0]} is not a folder")
    files.announce_output(path)
    return path


def _identity(path: str | os.PathLike[str]) -> tuple[int, int]:
    state = os.stat(path)
    return state.st_dev, state.st_ino


def save_image(image: Image.Image, path: pathlib.Path, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as output:
        image.save(output, Image.registered_extensions()[path.suffix.lower()], **options)
