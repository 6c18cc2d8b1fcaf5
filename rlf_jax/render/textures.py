"""Colour that varies within a face: textures, and colours given at the corners."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8
from PIL import Image

GAMMA = 2.2
_LARGEST_SIDE = 4096
_GLASS_OPACITY = 0.1  # Clear glass still shows a little, as its reflections would.


@dataclasses.dataclass(frozen=True, eq=False)
class Texture:
    """An sRGB picture with opacity. Each axis wraps by `repeat`, `mirror` or `clamp`."""

    image: Image.Image
    wraps: tuple[str, str] = ("repeat", "repeat")

    @functools.cached_property
    def levels(self) -> list[UInt8[np.ndarray, "_ _ 4"]]:
        """The picture at half the size each time, down to one texel."""
        images = [self.image.reduce(-(-max(self.image.size) // _LARGEST_SIDE)).convert("RGBA")]
        while max(images[-1].size) > 1:
            images.append(images[-1].reduce(2))
        return [np.asarray(image) for image in images]

    def sample(
        self, uv: Float[np.ndarray, "hits 2"], area: Float[np.ndarray, " hits"]
    ) -> Float[np.ndarray, "hits 4"]:
        """Stored RGBA, from 0 to 1, averaged over about `area` of the picture. v runs down."""
        height, width, _ = self.levels[0].shape
        halvings = np.log2(np.maximum(area * height * width, 1)) / 2
        chosen = np.minimum(halvings, len(self.levels) - 1).astype(int)
        texels = np.empty((len(uv), 4), np.uint8)
        for level in np.unique(chosen).tolist():
            picture, rows = self.levels[level], chosen == level
            x = _texel(uv[rows, 0], picture.shape[1], self.wraps[0])
            y = _texel(uv[rows, 1], picture.shape[0], self.wraps[1])
            texels[rows] = picture[y, x]
        return texels / 255


class Transmission(NamedTuple):
    """The share of light that passes through a surface: a factor, times a texture's red."""

    factor: float
    texture: Texture | None = None
    uv: Float[np.ndarray, "faces 3 2"] | None = None


@dataclasses.dataclass(frozen=True)
class AlbedoMap:
    """What colours a run of a mesh's faces: corner colours, in linear RGBA, times a texture."""

    first_face: int
    colours: Float[np.ndarray, "faces 3 4"]
    texture: Texture | None = None
    uv: Float[np.ndarray, "faces 3 2"] | None = None
    # With a cutoff, the surface is opaque where its opacity reaches it, and absent elsewhere.
    cutoff: float | None = None
    transmission: Transmission | None = None

    @property
    def span(self) -> tuple[int, int]:
        return self.first_face, self.first_face + len(self.colours)

    def sample(
        self,
        face: Int[np.ndarray, " hits"],
        weights: Float[np.ndarray, "hits 3"],
        share: Float[np.ndarray, " hits"],
    ) -> Float[np.ndarray, "hits 4"]:
        """RGBA at barycentric `weights`, for rays that each cover `share` of their face."""
        rows = face - self.first_face

        def texels(texture: Texture | None, uv: np.ndarray | None) -> np.ndarray:
            if texture is None or uv is None:
                return np.ones((1, 4))
            corners = uv[rows]
            area = np.abs(np.linalg.det(corners[:, 1:] - corners[:, :1])) / 2
            return texture.sample(np.einsum("nc,nck->nk", weights, corners), share * area)

        colour = np.einsum("nc,nck->nk", weights, self.colours[rows])
        colour *= to_linear(texels(self.texture, self.uv))
        if self.cutoff is not None:
            colour[:, 3] = colour[:, 3] >= self.cutoff
        if glass := self.transmission:
            clear = glass.factor * texels(glass.texture, glass.uv)[:, 0]
            colour[:, 3] *= 1 - clear * (1 - _GLASS_OPACITY)
        return colour


def to_linear(rgba: Float[np.ndarray, "... 4"]) -> Float[np.ndarray, "... 4"]:
    """From the values that a screen shows, between 0 and 1, to light."""
    return np.concatenate([rgba[..., :3] ** GAMMA, rgba[..., 3:]], axis=-1)


def _texel(position: np.ndarray, size: int, wrap: str) -> np.ndarray:
    if wrap == "repeat":
        # Exactly 1 is the far edge of the picture, and rounding may pass either edge.
        position = np.where(np.abs(position - 0.5) < 0.5 + 1e-6, position, position % 1)
    elif wrap == "mirror":
        position = 1 - np.abs(position % 2 - 1)
    return np.clip(position * size, 0, size - 1).astype(int)
