"""Whether Y or Z is up in meshes that do not say so, from how their shapes would stand.

A thing rests on a wide base or on legs, and its top seldom mirrors its bottom. Each axis is scored
by those signs, and one must win clearly. `python -m benchmarks.capture.up_axis` measures how often
one does, and how often it is the wrong one.
"""

from collections.abc import Collection, Mapping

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
_WEIGHTS = np.array([5.7, 3.5, 2.5, 1.5])
_CLEAR, _SURE = 3.0, 7.5  # A few of those shapes were clearly wrong, and none was surely so.
_TALL, _EXACT, _AGREEMENT = 1.5, 1e-3, 0.9


def odds_of_z(triangles: Triangles) -> float | None:
    """The log odds of Z over Y, for a mesh that is centred on its bounding box in the unit sphere.

    None if it is as upright one way as the other, as a ball or a brick is.
    """
    corners, surface = triangles.reshape(-1, 3), KDTree(_on_surface(triangles))
    x, y, z = np.ptp(corners, axis=0)
    is_tall_in_y = y > _TALL * max(x, z)
    if min(x, y, z) < _EXACT:
        return 0.0 if is_tall_in_y else None
    odds = _WEIGHTS @ (_signs(triangles, surface, _Z) - _signs(triangles, surface, _Y))
    return None if abs(odds) <= _CLEAR and _has_no_top(corners) and not is_tall_in_y else odds


def shared(odds: Collection[float | None]) -> str | None:
    """The vertical of files of one format, `y` or `z`, or None if it stays in doubt."""
    on_y, on_z = (sum(sign * (each or 0) > _CLEAR for each in odds) for sign in (-1, 1))
    if not on_y + on_z:
        return "z" if set(odds) == {None} else None
    if max(on_y, on_z) < _AGREEMENT * (on_y + on_z):
        return None
    return "y" if on_y > on_z else "z"


def close_calls(odds: Mapping[str, float | None], up: str) -> list[str]:
    """The meshes that lean against this vertical, or all if together they are not sure of it."""
    leans = {name: (each or 0) * (1 if up == "z" else -1) for name, each in odds.items()}
    is_sure = sum(leans.values()) > _SURE
    return [name for name, lean in leans.items() if lean < 0 or not is_sure]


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
