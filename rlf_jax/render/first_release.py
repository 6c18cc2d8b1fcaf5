"""Whether a mesh looks as it did in version 0.1, so that the runs trained on it may go on.

That version identified a mesh by its bytes, and drew what trimesh gave with one colour a face.
"""

import hashlib
import pathlib
import re
from collections.abc import Iterable, Sequence

import numpy as np
import trimesh
from scipy.spatial import KDTree

from rlf_jax.data import images
from rlf_jax.render.mesh import Solid
from rlf_jax.render.mesh_files import Y_UP_TO_Z_UP
from rlf_jax.render.meshes.parts import PLAIN
from rlf_jax.render.textures import GAMMA

_BESIDE = re.compile(r"\.(mtl|bin|png|jpe?g|bmp|gif|tiff?|webp|p[pg]m)", re.IGNORECASE)
_TOLERANCE = 1e-5
_PROBES = 2**16


def digest(
    meshes: Sequence[pathlib.Path], references: Iterable[pathlib.Path], up: str
) -> str | None:
    """That version's digest, or None if it would overlook a file that the meshes refer to."""
    homes = {file.parent for file in meshes if file.suffix.lower() in (".obj", ".gltf")}
    below = (file for home in homes for file in home.rglob("*") if _BESIDE.fullmatch(file.suffix))
    beside = sorted(file for file in below if file.is_file() and not images.is_contact_sheet(file))
    if not {file.resolve() for file in references} <= {file.resolve() for file in beside}:
        return None
    content = hashlib.sha256(up.encode())
    for file in (*meshes, *beside):
        content.update(file.read_bytes())
    return content.hexdigest()


def drew_alike(file: pathlib.Path, up: str, solid: Solid) -> bool:
    """Whether it had the faces of `solid`, in any order, and in the same colours."""
    if not _has_one_colour_a_face(solid):
        return False
    try:
        parts = trimesh.load_scene(file, process=False).dump()
        meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        triangles = np.concatenate([mesh.triangles for mesh in meshes])
        colours = np.concatenate([_face_colours(mesh) for mesh in meshes])
    except Exception:  # It could not read the file at all.
        return False
    if triangles.shape != solid.triangles.shape or not np.isfinite(triangles).all():
        return False
    if up == "y" or (up == "auto" and file.suffix.lower() in (".gltf", ".glb")):
        triangles = triangles @ Y_UP_TO_Z_UP.T
    triangles = Solid(triangles, triangles, colours).in_unit_sphere().triangles
    then = np.column_stack([triangles.mean(axis=1), colours])
    now = np.column_stack([solid.triangles.mean(axis=1), _colours(solid, np.ones(3) / 3)[:, :3]])
    return np.allclose(then, now, rtol=0, atol=_TOLERANCE) or all(
        KDTree(one).query(other)[0].max() < _TOLERANCE for one, other in ((then, now), (now, then))
    )


def _has_one_colour_a_face(solid: Solid) -> bool:
    if not solid.coats:
        return True
    probes = np.clip(_PROBES // len(solid.triangles), 4, 256)
    centres = _colours(solid, np.ones(3) / 3)
    return centres[:, 3].min() > 1 - _TOLERANCE and all(
        np.allclose(_colours(solid, weights), centres, rtol=0, atol=_TOLERANCE)
        for weights in np.random.default_rng(0).dirichlet(np.ones(3), probes)
    )


def _colours(solid: Solid, weights: np.ndarray) -> np.ndarray:
    if not solid.coats:
        return solid.materials
    faces = np.arange(len(solid.triangles))
    return solid.colours_at(faces, np.tile(weights, (len(faces), 1)), np.zeros(len(faces)))


def _face_colours(mesh: trimesh.Trimesh) -> np.ndarray:
    visual, levels = mesh.visual, None
    if isinstance(visual, trimesh.visual.TextureVisuals):
        if visual.uv is not None:
            levels = visual.material.to_color(visual.uv[mesh.faces].mean(axis=1))
        levels = visual.material.main_color if levels is None else levels
    elif isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        levels = visual.face_colors
    colours = PLAIN[:3] if levels is None else (np.asarray(levels)[..., :3] / 255) ** GAMMA
    return np.broadcast_to(colours, (len(mesh.faces), 3))
