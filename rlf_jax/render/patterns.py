"""Random colours, and patterns that are functions of the point in space."""

import colorsys
from typing import NamedTuple, Self

import numpy as np
from jaxtyping import Float
from numpy.random import Generator

Points = Float[np.ndarray, "3 points"]


def colour(rng: Generator) -> Float[np.ndarray, "3 1"]:
    """As a screen shows it. About a third are nearly white, grey or black."""
    is_neutral = rng.random() < 0.35
    saturation = rng.uniform(0, 0.1) if is_neutral else rng.uniform(0.2, 0.9)
    value = rng.beta(0.7, 0.5) if is_neutral else rng.uniform(0.4, 1)
    return np.array(colorsys.hsv_to_rgb(rng.random(), saturation, value), np.float32)[:, None]


class Noise(NamedTuple):
    """A sum of plane waves, with a standard deviation of about 1."""

    waves: Float[np.ndarray, "waves 3"]
    phases: Float[np.ndarray, "waves 1"]

    @classmethod
    def draw(cls, rng: Generator, frequency: float | np.ndarray, count: int = 6) -> Self:
        waves, phases = frequency * rng.normal(size=(count, 3)), rng.uniform(0, 7, (count, 1))
        return cls(waves.astype(np.float32), phases.astype(np.float32))

    def __call__(self, points: Points) -> Float[np.ndarray, " points"]:
        return np.sin(self.waves @ points + self.phases).sum(axis=0) * (2 / len(self.waves)) ** 0.5


class Layer(NamedTuple):
    """A colour that shows wherever each of its noises passes the threshold."""

    colour: Float[np.ndarray, "3 1"]
    noises: tuple[Noise, ...]
    threshold: float
    sharpness: float


class Pattern(NamedTuple):
    ground: Float[np.ndarray, "3 1"]
    layers: list[Layer]

    @classmethod
    def draw(cls, rng: Generator) -> Self:
        """Plain, or with any of a blush, patches, bands and small print."""
        blush, patches = Noise.draw(rng, 1.3), Noise.draw(rng, rng.uniform(2, 6))
        bands = Noise.draw(rng, np.array([0, 0, rng.uniform(2, 8)]), 2)
        label = Noise.draw(rng, np.array([1.5, 1.5, 4]), 3), Noise.draw(rng, rng.uniform(8, 22))
        ground = colour(rng)
        kinds = [((blush,), 0.4), ((patches,), rng.uniform(1, 8)), ((bands,), 20), (label, 5)]
        layers = [
            Layer(ground + rng.uniform(0.4, 1) * (colour(rng) - ground), n, rng.uniform(0, 0.7), s)
            for n, s in kinds
            if rng.random() < 0.37
        ]
        return cls(ground, layers)

    def __call__(self, points: Points) -> Float[np.ndarray, "3 points"]:
        colours = np.broadcast_to(self.ground, points.shape)
        for layer in self.layers:
            level = np.minimum.reduce([noise(points) for noise in layer.noises]) - layer.threshold
            colours = colours + np.clip(0.5 + layer.sharpness * level, 0, 1) * (
                layer.colour - colours
            )
        return colours
