"""A camera that stands still before a turntable.

Points in a picture are `(x, y)`, right and up from its centre, in halves of its longer side.
Depth is in the same unit, from the axis towards the camera.
"""

import dataclasses

import numpy as np
from jaxtyping import Float

Points = Float[np.ndarray, "2 ..."]
Homogeneous = Float[np.ndarray, "3 ..."]
Scalars = Float[np.ndarray, "..."] | float


@dataclasses.dataclass(frozen=True)
class Camera:
    """Four numbers fix the path of every point on the table.

    Attributes:
        elevation: Degrees above the table.
        roll: Degrees by which the axis leans to the left in the picture.
        axis: How far to the right of the picture's centre the axis stands.
        perspective: One over the focal length; 0 for a camera far away.
    """

    elevation: float = 0.0
    roll: float = 0.0
    axis: float = 0.0
    perspective: float = 0.0

    def upright(self, points: Points) -> Points:
        """From the picture's coordinates to those in which the axis is the line x = 0."""
        cos, sin = _cos_sin(self.roll, points.dtype)
        x, y = points
        return np.stack([cos * x + sin * y - self.axis, cos * y - sin * x])

    def rays(self, points: Points, degrees: Scalars) -> tuple[Homogeneous, Homogeneous]:
        """The lines of sight of upright points, as seen from `degrees` further round.

        The point at depth z appears at `origin + z * heading`, in homogeneous coordinates.
        """
        (x, y), k = points, self.perspective
        origin = self._turned(x, y, 0.0, degrees)
        heading = self._turned(-k * x, -k * y, 1.0, degrees)
        origin[2], heading[2] = 1 - k * origin[2], -k * heading[2]
        return origin, heading

    def _turned(self, x: np.ndarray, y: np.ndarray, z: float, degrees: Scalars) -> Homogeneous:
        (cos, sin), (level, tilt) = _cos_sin(degrees, x.dtype), _cos_sin(self.elevation, x.dtype)
        up, front = level * y + tilt * z, level * z - tilt * y
        x, front = cos * x - sin * front, sin * x + cos * front
        return np.stack([x, level * up - tilt * front, tilt * up + level * front])


def _cos_sin(degrees: Scalars, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
    radians = np.radians(degrees, dtype=dtype)
    return np.cos(radians), np.sin(radians)


def from_pixels(pixels: Points, shape: tuple[int, ...]) -> Points:
    """For columns and rows of a picture of this shape."""
    (height, width), half = shape[:2], max(shape[:2]) / 2
    return np.stack([pixels[0] - (width - 1) / 2, (height - 1) / 2 - pixels[1]]) / half
