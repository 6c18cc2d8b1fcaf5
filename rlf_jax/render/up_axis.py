"""Whether Y or Z is up in meshes that do not say so, from how their shapes would stand.

An object's top seldom mirrors its bottom. So a shape stands on one axis if it has a base there, is
unlike its mirror image along it, and equals its mirror image along the other.
`python -m benchmarks.up_axis` measures how often that decides, and how often it errs.
"""

import enum
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial import ConvexHull, KDTree, QhullError

from rlf_jax.render.intersection import Triangles

_Y, _Z = 1, 2
_FLIP_Y, _FLIP_Z, _SWAP = np.diag([1, -1, 1]), np.diag([1, 1, -1]), np.eye(3)[[0, 2, 1]]
_SURFACE_POINTS, _MIRRORED_POINTS = 4096, 512
_NEAR = 0.08  # In the unit sphere. A mirrored point this near the surface lies on it.
# Shares of the mirrored points that miss the surface.
_SYMMETRIC, _ASYMMETRIC = 0.02, 0.3
# A base is the lowest part of the height, and covers a share of the outline seen from above.
_BASE_HEIGHT, _BASE_AREA = 0.005, 0.1
_TALL, _EXACT, _AGREEMENT = 1.5, 1e-3, 0.98


class Stance(enum.Enum):
    ON_Y = enum.auto()
    ON_Z = enum.auto()
    TALL_IN_Y = enum.auto()  # It has no top or no base along Z, and is long along Y.
    EITHER = enum.auto()  # It is as upright one way as the other, as a ball or a brick is.
    UNKNOWN = enum.auto()


def stance(triangles: Triangles) -> Stance:
    """Of a mesh that is centred on its bounding box in the unit sphere."""
    corners, points = triangles.reshape(-1, 3), _on_surface(triangles)
    surface, probes = KDTree(points), points[:_MIRRORED_POINTS]
    along_y, along_z = (
        np.mean(surface.query(probes @ mirror, distance_upper_bound=_NEAR)[0] > _NEAR)
        for mirror in (_FLIP_Y, _FLIP_Z)
    )
    if along_y >= _ASYMMETRIC and along_z <= _SYMMETRIC and _has_base(corners, _Y):
        return Stance.ON_Y
    if along_z >= _ASYMMETRIC and along_y <= _SYMMETRIC and _has_base(corners, _Z):
        return Stance.ON_Z
    x, y, z = np.ptp(corners, axis=0)
    if y > _TALL * max(x, z) and (along_z <= _SYMMETRIC or not _has_base(corners, _Z)):
        return Stance.TALL_IN_Y
    return Stance.EITHER if min(x, y, z) < _EXACT or _has_no_top(corners) else Stance.UNKNOWN


def shared(stances: Sequence[Stance], usually_z: bool) -> str | None:
    """The vertical of files of one format, `y` or `z`, or None if it stays in doubt.

    In a format that is `usually_z`, the shapes can only cast doubt on that custom.
    """
    on_y, on_z = stances.count(Stance.ON_Y), stances.count(Stance.ON_Z)
    if usually_z:
        return None if on_y > on_z or set(stances) == {Stance.TALL_IN_Y} else "z"
    if not on_y + on_z:
        return "z" if set(stances) == {Stance.EITHER} else None
    if max(on_y, on_z) < _AGREEMENT * (on_y + on_z):
        return None
    return "y" if on_y > on_z else "z"


def _on_surface(triangles: Triangles) -> Float[np.ndarray, "points 3"]:
    rng, sides = np.random.default_rng(0), triangles[:, 1:] - triangles[:, :1]
    areas = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1)
    chosen = triangles[rng.choice(len(triangles), _SURFACE_POINTS, p=areas / areas.sum())]
    return np.einsum("nc,nck->nk", rng.dirichlet(np.ones(3), _SURFACE_POINTS), chosen)


def _has_no_top(corners: Float[np.ndarray, "corners 3"]) -> bool:
    """Only exact symmetry will do, since a cabinet is nearly a brick."""
    vertices, probes = KDTree(corners), corners[:: 1 + len(corners) // _SURFACE_POINTS]
    along_y, along_z, swapped = (
        vertices.query(probes @ mirror, distance_upper_bound=_EXACT)[0].max() < _EXACT
        for mirror in (_FLIP_Y, _FLIP_Z, _SWAP)
    )
    return bool((along_y and along_z) or swapped)


def _has_base(corners: Float[np.ndarray, "corners 3"], axis: int) -> bool:
    heights, outline = corners[:, axis], np.delete(corners, axis, axis=1)
    lowest = outline[heights <= heights.min() + _BASE_HEIGHT * np.ptp(heights)]
    try:
        return bool(ConvexHull(lowest).volume >= _BASE_AREA * ConvexHull(outline).volume)
    except QhullError:  # It rests on a point or an edge.
        return False
