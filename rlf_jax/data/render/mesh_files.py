"""Users' mesh files as solids."""

import pathlib
import re

import numpy as np
import trimesh

from rlf_jax import limits
from rlf_jax.data.render.solid import Solid
from rlf_jax.errors import UserError

SUFFIXES = (".off", ".obj", ".ply", ".stl", ".gltf", ".glb")
_Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_CLAIMS = {
    ".off": rb"(?m)^C?OFF\s*(\d+)\s+(\d+)",
    ".ply": rb"(?m)^element\s+\w+\s+(\d+)",
    **dict.fromkeys((".gltf", ".glb"), rb'"count"\s*:\s*(\d+)'),
}
_HEADER_BYTES = 4096
_PLAIN_ALBEDO = 0.55
_METALLIC, _ROUGHNESS = 0.0, 0.6


def read_solid(file: pathlib.Path, up: str) -> Solid:
    """The mesh centred in the unit sphere, Z up and flat shaded, with one colour a face."""
    limits.check_file(file, limits.MESH_BYTES)
    try:
        limits.check(_largest_claim(file), limits.MESH_ELEMENTS, "a count in its header")
        parts = trimesh.load_scene(file, process=False).dump()
        meshes = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        solids = [_solid(mesh) for mesh in meshes]
    except Exception as error:  # trimesh's parsers raise whatever their input provokes.
        raise UserError(f"cannot read the mesh {file}: {error}") from error
    if not solids:
        raise UserError(f"the mesh {file} has no faces")
    solid = Solid.joined(solids)
    if not np.isfinite(solid.triangles).all() or not solid.normals.any():
        raise UserError(f"the mesh {file} has NaN vertices, or no area")
    if up == "y" or (up == "auto" and file.suffix.lower() in (".gltf", ".glb")):
        solid = solid.turned(_Y_UP_TO_Z_UP)
    return solid.in_unit_sphere()


def _largest_claim(file: pathlib.Path) -> int:
    """The most vertices, faces or indices that the file announces. trimesh would believe it."""
    suffix = file.suffix.lower()
    with file.open("rb") as stream:
        if suffix in (".gltf", ".glb"):
            # In a .glb, the length of the JSON is the fourth of five words before it.
            length = int.from_bytes(stream.read(20)[12:16], "little") if suffix == ".glb" else -1
            text = stream.read(min(length, limits.MESH_BYTES))
        else:
            text = stream.read(_HEADER_BYTES)
    if suffix not in _CLAIMS:
        return 0
    claims = re.finditer(_CLAIMS[suffix], text)
    return max((int(count) for claim in claims for count in claim.groups()), default=0)


def _solid(mesh: trimesh.Trimesh) -> Solid:
    triangles = np.array(mesh.triangles)
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-300)
    materials = np.tile([*[_PLAIN_ALBEDO] * 3, _METALLIC, _ROUGHNESS], (len(triangles), 1))
    if (colours := _face_colours(mesh)) is not None:
        materials[:, :3] = (colours[..., :3] / 255) ** 2.2
    return Solid(triangles, np.repeat(normals[:, None], 3, axis=1), materials)


def _face_colours(mesh: trimesh.Trimesh) -> np.ndarray | None:
    visual = mesh.visual
    if isinstance(visual, trimesh.visual.TextureVisuals):
        # Sampled at the centres of faces: their corners often lie on a texture's seams.
        centres = None if visual.uv is None else visual.uv[mesh.faces].mean(axis=1)
        sampled = None if centres is None else visual.material.to_color(centres)
        return np.asarray(visual.material.main_color if sampled is None else sampled)
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        return np.asarray(visual.face_colors)
    return None
