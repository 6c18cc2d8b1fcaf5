"""Photographs for the steerers' benchmarks, and their latents, which are encoded only once."""

import argparse
import pathlib
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from rlf_jax.data import cache
from rlf_jax.data.images import SUFFIXES
from rlf_jax.data.pairs import spaced_indices
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.fitting.pictures import digest


def read(folder: pathlib.Path, count: int | None, side: int) -> np.ndarray:
    """The central squares of all pictures, or of some that are evenly spread over the folder."""
    files = sorted(x for x in folder.rglob("*") if x.suffix.lower() in SUFFIXES)
    chosen = spaced_indices(len(files), count or len(files))
    opened = (Image.open(files[index]).convert("RGB") for index in chosen)
    return np.stack([ImageOps.fit(x, (side, side), Image.Resampling.LANCZOS) for x in opened])


def add_dtype(parser: argparse.ArgumentParser) -> None:
    about = "of the networks; bfloat16 is faster only on a processor that has it"
    parser.add_argument("--dtype", choices=("float32", "bfloat16"), default="float32", help=about)


class Coder:
    """The autoencoder of that name. Its results are cached, so a benchmark resumes."""

    def __init__(self, name: str, dtype: str) -> None:
        self._name, self.autoencoder = name + dtype, AutoencoderKL.load(name, dtype)

    def encode(self, pictures: np.ndarray) -> np.ndarray:
        return self._cached(self.autoencoder.encode, pictures)

    def decode(self, z: np.ndarray) -> np.ndarray:
        return self._cached(self.autoencoder.decode, z)

    def _cached(self, function: Callable[[np.ndarray], Any], rows: np.ndarray) -> np.ndarray:
        def of(row: np.ndarray) -> np.ndarray:
            def computed() -> dict[str, np.ndarray]:
                return {"result": np.asarray(function(row[None])[0])}

            return cache.latents(self._name + digest(row), computed, cache.Cache())["result"]

        return np.stack([of(row) for row in rows])
