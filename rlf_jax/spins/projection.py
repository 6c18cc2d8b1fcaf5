"""Where the pixels of one photograph go when the table turns."""

import dataclasses

import cv2
import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable import camera, motion

# Degrees of the turn, then the shift and zoom of a camera that shakes.
Link = Float[np.ndarray, "4"]
Matrix = Float[np.ndarray, "3 3"]
Field = Float[np.ndarray, "height width"]

_FEWEST_PLANES, _MOST_PLANES = 16, 96
_CORNER = np.array([[0.0, 1, 0], [0, 0, 1], [1, 1, 1]])  # Three pixels fix an affine map.


@dataclasses.dataclass(frozen=True)
class Projection:
    """The camera, and the box of its pictures that moves. The box may be shown at any size."""

    camera: camera.Camera
    shape: tuple[int, ...]
    box: motion.Box

    def homographies(self, size: tuple[int, ...], link: Link) -> tuple[Matrix, Matrix]:
        """A pixel p of the box at depth z goes to `(first + z * second) @ p`."""
        upright = self._upright(size)
        degrees, right, up, zoom = link
        shake = np.array([[1, 0, right], [0, 1, up], [0, 0, 1 - zoom]])
        first, second = (
            np.linalg.solve(upright, shake @ part) @ np.linalg.inv(_CORNER)
            for part in self.camera.rays((upright @ _CORNER)[:2], degrees)
        )
        return first, second

    def moves(self, depths: Field, link: Link) -> motion.Flow:
        """How far each pixel of the box goes."""
        first, second = self.homographies(depths.shape, link)
        grid = motion.pixel_grid(depths.shape)
        origins, headings = (cv2.split(cv2.transform(grid, each)) for each in (first, second))
        x, y, w = (a + depths * b for a, b in zip(origins, headings, strict=True))
        w = np.maximum(w, 0.1)
        return cv2.merge([x / w, y / w]) - grid

    def planes(self, size: tuple[int, ...], degrees: float) -> Float[np.ndarray, " planes"]:
        """The depths that the object may have, about a pixel apart after a turn of `degrees`."""
        upright, (height, width) = self._upright(size), size[:2]
        x, y, _ = upright @ [[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]]
        radius, elevation = np.abs(x).max(), np.radians(self.camera.elevation)
        # The object stays inside a cylinder about the axis, as wide as the box.
        middles, half = y * np.tan(elevation), radius / np.cos(elevation)
        far, near = np.clip(
            [middles.min() - half, middles.max() + half], -1.2 * radius, 1.3 * radius
        )
        near = min(near, 0.6 / max(self.camera.perspective, 1e-3))
        pixels = (near - far) * np.sin(np.radians(min(degrees, 90))) / np.hypot(*upright[:2, 0])
        count = int(np.clip(pixels, _FEWEST_PLANES, _MOST_PLANES))
        return np.linspace(far, near, count, dtype=np.float32)

    def _upright(self, size: tuple[int, ...]) -> Matrix:
        starts, stops = np.array([[span.start, span.stop] for span in self.box[::-1]]).T[..., None]
        pixels = starts + (_CORNER[:2] + 0.5) * (stops - starts) / [[size[1]], [size[0]]] - 0.5
        points = self.camera.upright(camera.from_pixels(pixels, self.shape))
        return np.vstack([points, np.ones(3)]) @ np.linalg.inv(_CORNER)
