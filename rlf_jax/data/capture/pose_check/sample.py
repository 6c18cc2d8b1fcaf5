"""The few, small, grey pictures that the pose check looks at."""

import dataclasses
import time
from collections.abc import Iterator

import numpy as np
import scipy  # It loads each of its parts at the first use.
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax.data.views import Views

SIZE = 24
SAME_POSE = np.radians(0.1)
_ORBITS, _VIEWS = 48, 1536
_FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT = 48, 128
# Streamed pictures are decoded or rendered again, which can take any time.
_READING_SECONDS, _AT_ONCE = 2.5, 8
_FAINTEST_CHANGE = 0.5  # In grey levels.

Thumbnails = Float[np.ndarray, "n size size"]
Distances = Float[np.ndarray, "views views"]


@dataclasses.dataclass(frozen=True)
class Orbit:
    """Views of one object in one condition, their rows, and the angles between their poses."""

    name: str
    pictures: Thumbnails
    rows: Int[np.ndarray, " views"]
    poses: Float[np.ndarray, "views ..."]
    angles: Distances

    @property
    def planar(self) -> bool:
        return self.poses.ndim == 1


def orbits(views: Views) -> list[Orbit]:
    """A seeded sample, without the orbits whose pictures are all alike."""
    deadline, found = time.monotonic() + _READING_SECONDS, []
    for rows in _chosen_rows(views.orbits):
        read: list[np.ndarray] = []
        while len(read) < len(rows) and (not read or time.monotonic() < deadline):
            read += map(_thumbnail, np.asarray(views.images[rows[len(read) :][:_AT_ONCE]]))
        pictures, poses = np.stack(read), views.poses[rows[: len(read)]].astype(float)
        if np.abs(pictures - pictures[0]).mean(axis=(1, 2)).max() > _FAINTEST_CHANGE:
            name = views.object_names[views.objects[rows[0]]]
            found.append(Orbit(name, pictures, rows[: len(read)], poses, _angles_between(poses)))
        if time.monotonic() > deadline:
            break
    return sorted(found, key=lambda orbit: orbit.name)


def distances(rows: np.ndarray, metric: str = "euclidean") -> Distances:
    return scipy.spatial.distance.squareform(
        scipy.spatial.distance.pdist(rows.reshape(len(rows), -1), metric)
    )


def _chosen_rows(labels: Int[np.ndarray, " views"]) -> Iterator[Int[np.ndarray, " rows"]]:
    rng = np.random.default_rng(0)
    present, counts = np.unique(labels, return_counts=True)
    chosen = rng.permutation(np.flatnonzero(counts > 1))[:_ORBITS]
    each = np.clip(_VIEWS // max(len(chosen), 1), _FEWEST_OF_AN_ORBIT, _MOST_OF_AN_ORBIT)
    for label in present[chosen[np.cumsum(np.minimum(counts[chosen], each)) <= _VIEWS]]:
        yield rng.permutation(np.flatnonzero(labels == label))[:each]


def _thumbnail(image: UInt8[np.ndarray, "height width channels"]) -> Float[np.ndarray, "size size"]:
    grey = Image.fromarray(image.mean(axis=-1, dtype=np.float32))
    return np.asarray(grey.resize((SIZE, SIZE), Image.Resampling.BILINEAR))


def _angles_between(poses: np.ndarray) -> Distances:
    if poses.ndim == 1:
        return np.abs((poses[:, None] - poses + np.pi) % (2 * np.pi) - np.pi)
    return 2 * np.arcsin(np.minimum(distances(poses) / np.sqrt(8), 1))
