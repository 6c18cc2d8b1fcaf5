"""Where rays first meet triangles: by Embree, or by libigl where Embree has no build."""

import importlib.util
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

Triangles = Float[np.ndarray, "faces 3 3"]
Rays = Float[np.ndarray, "rays 3"]

# libigl misses triangles below a fixed area, which would leave holes in a fine mesh.
_ENLARGEMENT = 2.0**20


class Hits(NamedTuple):
    """`face` is negative for a miss. `u` and `v` weigh the face's second and third corners."""

    face: Int[np.ndarray, " rays"]
    distance: Float[np.ndarray, " rays"]
    u: Float[np.ndarray, " rays"]
    v: Float[np.ndarray, " rays"]


# Takes origins and unit directions, in float32.
Intersector = Callable[[Rays, Rays], Hits]


def intersector(triangles: Triangles) -> Intersector:
    return _embree(triangles) if importlib.util.find_spec("embreex") else _libigl(triangles)


def _embree(triangles: Triangles) -> Intersector:
    from embreex import mesh_construction, rtcore_scene  # noqa: PLC0415 - not on Linux on Arm

    scene = rtcore_scene.EmbreeScene()
    mesh_construction.TriangleMesh(scene, np.ascontiguousarray(triangles, np.float32))

    def intersect(origins: Rays, directions: Rays) -> Hits:
        found = scene.run(origins, directions, output=1)
        return Hits(found["primID"], found["tfar"], found["u"], found["v"])

    return intersect


def _libigl(triangles: Triangles) -> Intersector:
    import igl  # noqa: PLC0415 - only on Linux on Arm

    corners = _ENLARGEMENT * np.ascontiguousarray(triangles.reshape(-1, 3), np.float64)
    faces = np.arange(len(corners), dtype=np.int64).reshape(-1, 3)
    tree = igl.AABB()
    tree.init(corners, faces)

    def intersect(origins: Rays, directions: Rays) -> Hits:
        face, distance, weights = tree.intersect_ray_first(
            corners, faces, _ENLARGEMENT * origins.astype(np.float64), directions.astype(np.float64)
        )
        distance[face < 0] = weights[face < 0] = 0  # libigl leaves these uninitialised.
        u, v = weights.astype(np.float32).T
        return Hits(face, (distance / _ENLARGEMENT).astype(np.float32), u, v)

    return intersect
