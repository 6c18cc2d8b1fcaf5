"""Someone else's encoder, of which only its inputs and outputs are known."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Self

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from rlf_jax.errors import UserError
from rlf_jax.steering.arrays import as_array

Encode = Callable[[Float[np.ndarray, "batch side side 3"]], Any]

_FEWEST_CELLS = 4


@dataclasses.dataclass(frozen=True, eq=False)
class Encoder:
    """`probe` is the latent of one fixed picture, by which the encoder is known again."""

    function: Encode
    size: int
    probe: Float[np.ndarray, "cells cells channels"]

    @classmethod
    def measured(cls, function: Encode, largest: int) -> Self:
        """For square pictures of at most `largest` pixels, and a whole number of cells."""
        # Some encoders take whole patches only, which are nearly always of 14 or a power of 2.
        sides = list(filter(None, dict.fromkeys(largest // n * n for n in (1, 32, 14))))
        for side in sides:
            try:
                output = function(_as_floats(_probe(side)))
                break
            except Exception as error:  # The encoder is the user's own program.
                if side == sides[-1]:
                    raise UserError(
                        f"encode fails on a float32 NumPy array [1, {side}, {side}, 3] "
                        f"({type(error).__name__}: {str(error).strip()[:200]}); if it needs "
                        "another side, give that as image_size".replace("\n", " ")
                    ) from error
        probe = _checked(output, 1)[0]
        stride = max(1, round(side / len(probe)))
        size = side // stride * stride
        if size != side:
            probe = _checked(function(_as_floats(_probe(size))), 1)[0]
        if len(probe) * stride != size or len(probe) < _FEWEST_CELLS:
            raise UserError(
                f"encode turns {size} pixels into {len(probe)} cells, and a steerer needs "
                f"{_FEWEST_CELLS} or more that tile the picture; give another image_size"
            )
        return cls(function, size, probe)

    @property
    def stride(self) -> int:
        return self.size // len(self.probe)

    @functools.cached_property
    def small_cells(self) -> int:
        """The side of a shrunk crop: half of the others', if the encoder takes other sizes."""
        cells = len(self.probe) // 2
        try:
            return cells if len(self(_probe(cells * self.stride))[0]) == cells else len(self.probe)
        except Exception:  # The encoder is the user's own program.
            return len(self.probe)

    def __call__(
        self, pictures: UInt8[np.ndarray, "batch size size 3"]
    ) -> Float[np.ndarray, "batch cells cells channels"]:
        return _checked(self.function(_as_floats(pictures)), len(pictures))


def _as_floats(pictures: np.ndarray) -> np.ndarray:
    return pictures / np.float32(255)


def _probe(side: int) -> UInt8[np.ndarray, "1 side side 3"]:
    """Blocks of colour with fine noise, so that every layer of an encoder has a say."""
    rng = np.random.default_rng(0)
    colours = rng.integers(192, size=(7, 7, 3), dtype=np.uint8)
    blocks = cv2.resize(colours, (side, side), interpolation=cv2.INTER_NEAREST)
    return (blocks + rng.integers(64, size=blocks.shape, dtype=np.uint8))[None]


def _checked(output: Any, count: int) -> np.ndarray:
    shape = tuple(getattr(output, "shape", ()))
    if len(shape) != 4 or shape[0] != count or shape[1] != shape[2]:
        hint = "; move its channels to the last axis" * (len(shape) == 4 and shape[2] == shape[3])
        raise UserError(
            f"for {count} square pictures, encode must return [{count}, cells, cells, channels], "
            f"got {shape or type(output).__name__}{hint}"
        )
    z = np.array(as_array(output), np.float32)
    if not np.isfinite(z).all():
        raise UserError("encode returned NaN or infinite values")
    return z
