"""Whether Y or Z is up in meshes that do not say so, from how their shapes would stand.

A thing rests on a wide base or on legs, and its top seldom mirrors its bottom. Each axis is scored
by those signs, and one must win clearly. `python -m benchmarks.up_axis` measures how often one
does, and how often it is the wrong one.
"""

import enum
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float
from scipy.spatial import ConvexHull, KDTree, QhullError

from rlf_jax.render.intersection import Triangles

_Y, _Z = 1, 2
_MIRRORS = {_Y: np.diag([1, -1, 1]), _Z: np.diag([1, 1, -1])}
_SWAP = np.eye(3)[[0, 2, 1]]
_SURFACE_POINTS, _MIRRORED_POINTS = 4096, 512
_NEAR = 0.08  # In the unit sphere. A mirrored point this near the surface lies on it.
_SOLE, _FOOT = 0.005, 0.04  # The lowest parts of a shape, as shares of its height.
# Log odds for each of the signs, by logistic regression on furniture and procedural objects.
_WEIGHTS, _CLEAR = np.array([5.7, 3.5, 2.5, 1.5]), 3.0
_TALL, _EXACT, _AGREEMENT = 1.5, 1e-3, 0.9


class Stance(enum.Enum):
    ON_Y = enum.auto()
    ON_Z = enum.auto()
    EITHER = enum.auto()  # It is as upright one way as the other, as a ball or a brick is.
    UNKNOWN = enum.auto()


def stance(triangles: Triangles) -> Stance:
    """Of a mesh that is centred on its bounding box in the unit sphere."""
    corners, surface = triangles.reshape(-1, 3), KDTree(_on_surface(triangles))
    x, y, z = np.ptp(corners, axis=0)
    is_tall_in_y = y > _TALL * max(x, z)
    if min(x, y, z) < _EXACT:
        return Stance.UNKNOWN if is_tall_in_y else Stance.EITHER
    odds = _WEIGHTS @ (_signs(triangles, surface, _Z) - _signs(triangles, surface, _Y))
    if abs(odds) > _CLEAR:
        return Stance.ON_Z if odds > 0 else Stance.ON_Y
    return Stance.EITHER if _has_no_top(corners) and not is_tall_in_y else Stance.UNKNOWN


def shared(stances: Sequence[Stance]) -> str | None:
    """The vertical of files of one format, `y` or `z`, or None if it stays in doubt."""
    on_y, on_z = stances.count(Stance.ON_Y), stances.count(Stance.ON_Z)
    if not on_y + on_z:
        return "z" if set(stances) == {Stance.EITHER} else None
    if max(on_y, on_z) < _AGREEMENT * (on_y + on_z):
        return None
    return "y" if on_y > on_z else "z"


def _signs(triangles: Triangles, surface: KDTree, axis: int) -> Float[np.ndarray, " 4"]:
    """How unlike its top is to its bottom; its foot's width; whether it has a base, and legs."""
    mirrored = surface.data[:_MIRRORED_POINTS] @ _MIRRORS[axis]
    unlike = np.mean(surface.query(mirrored, distance_upper_bound=_NEAR)[0] > _NEAR)
    heights, plan = triangles[..., axis], np.delete(triangles, axis, axis=-1)
    heights = (heights - heights.min()) / np.ptp(heights)
    outline, foot, sole = (_spanned(plan[heights <= top]) for top in (1, _FOOT, _SOLE))
    touching = _areas(triangles[heights.max(axis=1) <= _SOLE]).sum()
    has_base = sole > 0.1 * outline
    on_legs = has_base and touching < 0.3 * sole
    return np.array([np.sqrt(unlike), foot / (outline or 1), has_base, on_legs])


def _spanned(points: Float[np.ndarray, "points 2"]) -> float:
    try:
        return float(ConvexHull(points).volume)
    except QhullError:  # It rests on a point or an edge.
        return 0.0


def _areas(triangles: Triangles) -> Float[np.ndarray, " faces"]:
    sides = triangles[:, 1:] - triangles[:, :1]
    return np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1) / 2


def _on_surface(triangles: Triangles) -> Float[np.ndarray, "points 3"]:
    rng, areas = np.random.default_rng(0), _areas(triangles)
    chosen = triangles[rng.choice(len(triangles), _SURFACE_POINTS, p=areas / areas.sum())]
    return np.einsum("nc,nck->nk", rng.dirichlet(np.ones(3), _SURFACE_POINTS), chosen)


def _has_no_top(corners: Float[np.ndarray, "corners 3"]) -> bool:
    """Only exact symmetry will do, since a cabinet is nearly a brick."""
    vertices, probes = KDTree(corners), corners[:: 1 + len(corners) // _SURFACE_POINTS]
    along_y, along_z, swapped = (
        vertices.query(probes @ mirror, distance_upper_bound=_EXACT)[0].max() < _EXACT
        for mirror in (*_MIRRORS.values(), _SWAP)
    )
    return bool((along_y and along_z) or swapped)
