"""Steers DINOv2's patch tokens, so that a picture matches its own turned copy.

    python examples/steer_dinov2.py photos/ other_photos/

It fits on the first folder and scores on the second: the share of patches whose nearest neighbour
in the turned picture is the right one. Tokens also encode where they lie, so a steerer could score
by position alone. The `shifted` columns rule that out: there the turned picture is also cropped
three patches away, which no method is told.
"""

import pathlib
import sys
from collections.abc import Callable

import jax
import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import Dinov2Model

import rlf_jax

SIDE, PATCH, CELLS, SHIFT = 224, 14, 16, 3
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
Steer = Callable[[np.ndarray], np.ndarray]

dino = Dinov2Model.from_pretrained("facebook/dinov2-small").requires_grad_(False)


def encode(images: np.ndarray) -> np.ndarray:
    pixels = torch.tensor((images - MEAN) / SPREAD).permute(0, 3, 1, 2)
    tokens = dino(pixel_values=pixels).last_hidden_state[:, 1:]
    return tokens.reshape(len(images), CELLS, CELLS, -1).numpy()


def read(folder: str, most: int) -> np.ndarray:
    side, files = SIDE + SHIFT * PATCH, sorted(pathlib.Path(folder).glob("*.jpg"))[:most]
    squares = [ImageOps.fit(Image.open(file).convert("RGB"), (side, side)) for file in files]
    return np.array(squares) / np.float32(255)


def turned(maps: np.ndarray, quarters: int) -> np.ndarray:
    return np.rot90(maps, quarters, axes=(1, 2))


def linear_steerer(z: np.ndarray, target: np.ndarray, quarters: int, by_cell: bool) -> Steer:
    """One least-squares map for this turn, on each token, and perhaps a bias for each cell."""
    axes = 0 if by_cell else (0, 1, 2)
    x = turned(z, quarters)
    x_mean, target_mean = x.mean(axes), target.mean(axes)
    x, y = (a.reshape(-1, z.shape[-1]) for a in (x - x_mean, target - target_mean))
    matrix = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T @ y)
    return lambda z: (turned(z, quarters) - x_mean) @ matrix + target_mean


def matched(steered: np.ndarray, target: np.ndarray, quarters: int, shift: int) -> float:
    """Of the patches that both pictures show. The target's crop lies `shift` patches further on."""
    patches = np.arange((CELLS + SHIFT) ** 2).reshape(1, CELLS + SHIFT, -1)
    ours, theirs = (turned(crop(patches, n, CELLS), quarters).ravel() for n in (0, shift))
    a, b = (x.reshape(len(x), CELLS**2, -1) for x in (steered, target))
    nearest = (a @ (b / np.linalg.norm(b, axis=-1, keepdims=True)).mT).argmax(axis=-1)
    return (theirs[nearest] == ours)[:, np.isin(ours, theirs)].mean()


def crop(pictures: np.ndarray, start: int, side: int = SIDE) -> np.ndarray:
    return pictures[:, start : start + side, start : start + side]


def main(fitted_on: str, scored_on: str) -> None:
    training, scored = read(fitted_on, 200), read(scored_on, 24)
    steerer = rlf_jax.fit_steerer(jax.random.key(0), encode, training, steps=1000, image_size=SIDE)
    z_training, z = encode(crop(training, 0)), encode(crop(scored, 0))
    for quarters in (1, 2):
        pairs = z_training, encode(turned(crop(training, 0), quarters)), quarters
        candidates = {
            "uncorrected": turned(z, quarters),
            "linear": linear_steerer(*pairs, by_cell=False)(z),
            "linear, with a bias by cell": linear_steerer(*pairs, by_cell=True)(z),
            "steerer": np.asarray(steerer(z, angle=quarters * np.pi / 2)),
        }
        targets = {n: encode(turned(crop(scored, n * PATCH), quarters)) for n in (0, SHIFT)}
        print(f"{90 * quarters}°".ljust(28), "centred shifted")
        for name, steered in candidates.items():
            shares = (matched(steered, target, quarters, n) for n, target in targets.items())
            print(name.ljust(28), *(f"{share:7.1%}" for share in shares))


if __name__ == "__main__":
    main(*sys.argv[1:])
