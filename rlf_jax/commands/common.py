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


def define_model_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "workdir", None, "The folder of a run, or an exported file.", values, required=True
    )
    flags.DEFINE_string(
        "method", None, "base, base_finetuned, flow or, by default, flow_finetuned.", values
    )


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


def output_path(out: str, suffixes: Collection[str], inputs: Iterable[str] = ()) -> pathlib.Path:
    """Checks `--out` before any work is done."""
    path = pathlib.Path(out).expanduser()
    if path.suffix.lower() not in suffixes:
        raise UserError(f"--out must end in {' or '.join(suffixes)} here, got {out}")
    if path.is_dir():
        raise UserError(f"--out names a folder: {out}")
    if path.exists() and any(os.path.exists(name) and path.samefile(name) for name in inputs):
        raise UserError(f"--out would overwrite the input {out}")
    return path


def save_image(image: Image.Image, path: pathlib.Path, **options: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as output:
        image.save(output, Image.registered_extensions()[path.suffix.lower()], **options)
