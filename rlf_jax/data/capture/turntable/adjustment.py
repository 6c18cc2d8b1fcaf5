"""Bundle adjustment on a turntable: one camera, and the angle from each frame to the next.

Two frames leave the angle open, since a flat object that turns far moves as a deep one that turns
little. A third settles it, so each corner has one depth for both of its neighbours.
"""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable.camera import Camera
from rlf_jax.data.capture.turntable.tracks import Tracks

# For each link: its degrees, and the shift and zoom of a shaken camera or of a crop to the object.
Links = Float[np.ndarray, "links 4"]

_CAMERA_SPREAD = np.array([30.0, 3.0, 0.3, 0.3])  # What is usual, in the order of its fields.
_STEP_SPREAD = 0.3  # Of the usual step.
_TOLERANCES = (4.0, 2.0, 1.0, 1.0, 0.6, 0.6, 0.4, 0.4, 0.4, 0.4, 0.4, 0.4)  # Pixels, by iteration.
_CORNERS_PER_WITNESS = 4  # Neighbouring corners share their errors.
_NUDGE = 1e-5


class Fit(NamedTuple):
    """What explains the tracks best.

    Attributes:
        camera: For steps as they are signed here.
        links: Each link's degrees, shift and zoom.
        covariance: Of the links' degrees.
        found: For each link, how many corners were followed across it.
        support: How many of those lie where the fit puts them.
        depths: Of the corners that do.
        reach: Half of the width over which the corners are spread.
    """

    camera: Camera
    links: Links
    covariance: Float[np.ndarray, "links links"]
    found: Float[np.ndarray, " links"]
    support: Float[np.ndarray, " links"]
    depths: Float[np.ndarray, " corners"]
    reach: float

    @property
    def steps(self) -> Float[np.ndarray, " links"]:
        return self.links[:, 0]

    def reversed(self) -> "Fit":
        """The opposite turn, which moves the pictures alike once all depths are negated."""
        elevation, roll, axis, perspective = dataclasses.astuple(self.camera)
        camera = Camera(-elevation, roll, axis, -perspective)
        return self._replace(camera=camera, links=self.links * [-1, 1, 1, 1], depths=-self.depths)


def adjust(
    tracks: Tracks, stated: Float[np.ndarray, " links"] | None = None, closed: bool = False
) -> Fit | None:
    """Gauss-Newton with a Cauchy loss. None without tracks.

    Steps that are `stated` stay, and those of a `closed` turn sum to 360°.
    """
    count, across = tracks.valid.shape[1], tracks.points[0][tracks.valid.any(axis=0)]
    if len(across) < 2 * count:
        return None
    reach = np.ptp(np.quantile(across, [0.02, 0.98])) / 2 + tracks.pixel
    moves = np.abs(tracks.seen[0] - tracks.points[0])[tracks.valid]
    guess = np.clip(np.degrees(np.quantile(moves, 0.7) / reach), 2, 360 / count)
    steps = np.full(count, 360 / count if closed else guess) if stated is None else stated
    values = np.concatenate([np.zeros(4), np.pad(steps[:, None], [(0, 0), (0, 3)]).ravel()])
    values[2] = np.median(across)
    usual = np.concatenate([values[:4], np.zeros(4 * count)])
    # Each frame's corners depend on the camera and on the links before and after it.
    own = 4 + 4 * np.arange(count)[:, None] + np.arange(4)
    columns = np.hstack([np.tile(np.arange(4), (count, 1)), np.roll(own, 1, axis=0), own])
    weights, shake = tracks.valid.astype(float), np.full(3, 2 * tracks.pixel)
    for tolerance in _TOLERANCES:
        local = values[columns]
        errors, depths = _errors(tracks, weights, local)
        # A corner that strays in either neighbour is on an outline or a highlight, in both.
        strays = np.square(errors * tracks.valid).sum(axis=(0, 1))
        weights = tracks.valid / (1 + strays / tolerance**2)
        root = np.sqrt(weights / _CORNERS_PER_WITNESS) / (tolerance / 2)
        at, slopes = _linearised(lambda x: _errors(tracks, weights, x)[0] * root, local)  # noqa: B023
        normal, pull = np.zeros((len(values),) * 2), np.zeros(len(values))
        np.add.at(normal, (columns[:, :, None], columns[:, None]), slopes @ slopes.mT)
        np.add.at(pull, columns, (slopes @ at[..., None])[..., 0])

        spread = np.concatenate([_CAMERA_SPREAD, np.tile([np.inf, *shake], count)])
        prior = np.diag(spread**-2.0)
        if stated is not None:
            prior[4::4, 4::4], usual[4::4] = 1e8 * np.eye(count), steps
        else:
            prior[4::4, 4::4] = _alike(values[4::4]) + np.eye(count) / (count * 30.0**2) + closed
            usual[4::4] = np.median(steps)
        covariance = np.linalg.inv(normal + prior)
        values = values - covariance @ (pull + prior @ (values - usual))
        links, doubts = values[4:].reshape(-1, 4), np.diag(covariance)[4:].reshape(-1, 4)
        # The pictures themselves say how much the camera shakes.
        shake = np.sqrt(np.mean(links**2 + doubts, axis=0))[1:]

    errors, depths = _errors(tracks, weights, values[columns])
    fits = tracks.valid & (np.hypot(*errors) < 1.5 * _TOLERANCES[-1])
    found, support = (of[1].sum(1) + np.roll(of[0].sum(1), -1) for of in (tracks.valid, fits))
    camera = Camera(*values[:4].tolist())
    return Fit(camera, links, covariance[4::4, 4::4], found, support, depths[fits.any(0)], reach)


def _alike(steps: np.ndarray) -> np.ndarray:
    """The precision of the belief that steps are like each other, but for a few."""
    usual = np.median(steps)
    each = 1 / (np.square(_STEP_SPREAD * usual) + np.square(steps - usual) + 0.01)
    return np.diag(each) - np.outer(each, each) / each.sum()


def _linearised(
    function: Callable[[np.ndarray], np.ndarray], local: Float[np.ndarray, "frames 12"]
) -> tuple[Float[np.ndarray, "frames errors"], Float[np.ndarray, "frames 12 errors"]]:
    nudged = [function(local + nudge) for nudge in _NUDGE * np.eye(13, 12, -1)]
    by_frame = np.moveaxis(np.array(nudged), -2, 0).reshape(len(local), 13, -1)
    return by_frame[:, 0], (by_frame[:, 1:] - by_frame[:, :1]) / _NUDGE


def _errors(
    tracks: Tracks, weights: np.ndarray, local: Float[np.ndarray, "frames 12"]
) -> tuple[Float[np.ndarray, "2 2 frames corners"], Float[np.ndarray, "frames corners"]]:
    """In pixels, with each corner at its best depth, and those depths."""
    camera = Camera(*local[0, :4].tolist())
    links = np.stack([-local[:, 4:8].T, local[:, 8:].T], axis=1)[..., None]
    seen = camera.upright(tracks.seen)
    seen = seen - links[1:3] - links[3] * seen
    origin, heading = camera.rays(camera.upright(tracks.points)[:, None], links[0])
    offset, slope = origin[:2] - seen * origin[2], heading[:2] - seen * heading[2]
    depths = -(weights * offset * slope).sum((0, 1)) / ((weights * slope**2).sum((0, 1)) + 1e-9)
    scale = np.maximum(origin[2] + depths * heading[2], 0.2) * tracks.pixel
    return (offset + depths * slope) / scale, depths
