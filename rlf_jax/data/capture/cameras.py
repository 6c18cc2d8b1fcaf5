"""Real cameras, and the ideal ones that their pictures are warped to."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
import scipy  # It loads each of its parts at the first use.
from jaxtyping import Bool, Float, UInt8
from numpy.polynomial.polynomial import polyval
from PIL import Image

from rlf_jax.data import images
from rlf_jax.data.poses import Rotations
from rlf_jax.data.settings import Framing

Points = Float[np.ndarray, "... 3"]

# From OpenCV's camera axes (y down, looking along +z) to ours, and back.
OPENCV_AXES = np.diag([1.0, -1.0, -1.0])
# Axes that spread by less than about 3° meet too vaguely to mark a point.
_LEAST_SPREAD = 3e-3
_MOST_TILT = np.radians(18)


@dataclasses.dataclass(frozen=True)
class Lens:
    """OpenCV's camera model in pixels, from the top left corner of the stored picture.

    Attributes:
        radial: k1, k2, ... of r², r⁴, ..., or of the angle's powers for a fisheye.
        divisor: The same for the denominator of the rational model.
        quarter_turns: How often the EXIF tag turns the stored picture counter-clockwise.
    """

    size: tuple[float, float]
    focal: tuple[float, float]
    centre: tuple[float, float]
    radial: tuple[float, ...] = ()
    divisor: tuple[float, ...] = ()
    tangential: tuple[float, float] = (0.0, 0.0)
    fisheye: bool = False
    quarter_turns: int = 0

    @property
    def turn(self) -> Float[np.ndarray, "3 3"]:
        """From the stored picture's camera axes to the upright picture's."""
        quarter = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
        return np.linalg.matrix_power(quarter, self.quarter_turns)

    def project(self, rays: Points) -> Float[np.ndarray, "... 2"]:
        """Where rays meet the upright picture, right and down from 0 to 1; NaN if they cannot."""
        right, down, ahead = np.moveaxis(rays @ self.turn @ OPENCV_AXES, -1, 0)
        ahead = np.where(ahead > 0, ahead, np.nan)
        x, y = right / ahead, down / ahead
        r = np.maximum(np.hypot(x, y), 1e-12)
        scale = np.where(r < self._reach(), self._distorted(r) / r, np.nan)
        p1, p2 = self.tangential
        x, y = (
            x * scale + 2 * p1 * x * y + p2 * (r**2 + 2 * x**2),
            y * scale + 2 * p2 * x * y + p1 * (r**2 + 2 * y**2),
        )
        across = (self.focal[0] * x + self.centre[0]) / self.size[0]
        down = (self.focal[1] * y + self.centre[1]) / self.size[1]
        for _ in range(self.quarter_turns):
            across, down = down, 1 - across
        return np.stack([across, down], axis=-1)

    def half_frame(self, framing: Framing) -> float:
        """The tangent of half the angle that the framing's square covers."""
        return framing.side(self.size[0] / self.focal[0], self.size[1] / self.focal[1]) / 2

    def _distorted(self, r: np.ndarray) -> np.ndarray:
        r = np.arctan(r) if self.fisheye else r
        return r * polyval(r**2, (1, *self.radial)) / polyval(r**2, (1, *self.divisor))

    def _reach(self) -> float:
        """Past this radius the polynomial folds back, and would paint the picture twice."""
        radii = np.geomspace(0.05, 50, 100)
        return float(radii[:-1][np.diff(self._distorted(radii)) <= 0].min(initial=np.inf))


class Warp(NamedTuple):
    """A pinhole camera at the same place as a real one.

    `turn` leads from the real camera's axes to its own, and `half_frame` is the tangent of half
    its field of view.
    """

    lens: Lens
    turn: Float[np.ndarray, "3 3"]
    half_frame: float

    def apply(
        self, image: Image.Image, framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "..."]:
        """What this camera sees of the picture. Beyond its edges lies the background."""
        per_pixel = 4 if framing.size <= 64 else 2
        samples = framing.size * per_pixel
        wanted = samples * self.lens.half_frame(Framing()) / self.half_frame
        image.draft(None, (math.ceil(2 * wanted),) * 2)
        image = images.flattened(image, framing.background).convert("L" if channels == 1 else "RGB")
        if (shrink := wanted / min(image.size)) < 1:
            size = math.ceil(shrink * image.width), math.ceil(shrink * image.height)
            image = image.resize(size, Image.Resampling.BOX)

        steps = self.half_frame * ((2 * np.arange(samples) + 1) / samples - 1)
        rays = np.stack(np.broadcast_arrays(steps, -steps[:, None], -1.0), axis=-1)
        places = np.nan_to_num(self.lens.project(rays @ self.turn), nan=-1)
        column, row = np.moveaxis(places * image.size - 0.5, -1, 0)
        planes = np.moveaxis(np.atleast_3d(np.asarray(image)), -1, 0)
        seen = [
            scipy.ndimage.map_coordinates(plane, [row, column], float, order=1, mode="nearest")
            for plane in planes
        ]
        levels = np.where(inside(places)[..., None], np.stack(seen, -1), 255 * framing.background)
        blocks = levels.reshape(framing.size, per_pixel, framing.size, per_pixel, channels)
        return np.rint(blocks.mean(axis=(1, 3))).astype(np.uint8)


def inside(places: Float[np.ndarray, "... 2"]) -> Bool[np.ndarray, "..."]:
    return np.all((places >= 0) & (places <= 1), axis=-1)


def point_of_interest(poses: Rotations, positions: Points) -> Points | None:
    """The point nearest to the cameras' axes, in the least squares; None if they are parallel."""
    axes = poses[:, 2]
    across = np.eye(3) - axes[:, :, None] * axes[:, None]
    if np.linalg.eigvalsh(across.mean(axis=0))[0] < _LEAST_SPREAD:
        return None
    return np.linalg.solve(across.sum(axis=0), np.einsum("nij,nj->i", across, positions))


def facing(targets: Points) -> Rotations:
    """The smallest rotations that bring points in camera axes straight ahead."""
    backward = -targets / np.linalg.norm(targets, axis=-1, keepdims=True)
    quaternions = np.column_stack([np.cross(backward, [0, 0, 1]), 1 + backward[:, 2]])
    return scipy.spatial.transform.Rotation.from_quat(quaternions).as_matrix()


def levelling(poses: Rotations) -> Float[np.ndarray, "3 3"]:
    """The world's rotation that points Z up, if the cameras were held level about another axis."""
    spreads, directions = np.linalg.eigh(poses[:, 0].T @ poses[:, 0] / len(poses))
    mean_up = poses[:, 1].mean(axis=0)
    up = directions[:, 0] * np.sign(directions[:, 0] @ mean_up)
    # Cameras at one azimuth are level about any axis across their rows.
    is_vague = spreads[1] < _LEAST_SPREAD or spreads[0] > 0.1 * spreads[1]
    if is_vague or abs(up @ mean_up) < 0.1:
        return np.eye(3)
    # A tilt that the cameras' own roll can account for is none.
    doubt = np.radians(1) + 3 * np.sqrt(max(spreads[0], 0) / spreads[1])
    if up[2] > np.cos(min(doubt, _MOST_TILT)):
        return np.eye(3)
    return scipy.spatial.transform.Rotation.align_vectors([0, 0, 1], up)[0].as_matrix()
