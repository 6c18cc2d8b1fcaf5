"""Users' mesh files, in any format, as the ray caster takes them."""

import dataclasses
import pathlib

import numpy as np

from rlf_jax import limits
from rlf_jax.errors import UserError
from rlf_jax.render.mesh import Mesh
from rlf_jax.render.meshes import gltf, obj, off, ply, stl
from rlf_jax.render.meshes.parts import Part
from rlf_jax.render.meshes.source import Source
from rlf_jax.render.textures import AlbedoMap

Y_UP_TO_Z_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
_FORMATS = {".off": off, ".obj": obj, ".ply": ply, ".stl": stl, ".gltf": gltf, ".glb": gltf}
_METALLIC, _ROUGHNESS = 0.0, 0.6
_SIDES_APART = 1e-4


def read_mesh(file: pathlib.Path, up: str, root: pathlib.Path | None = None) -> Mesh:
    """The mesh centred in the unit sphere, Z up and flat shaded."""
    return read(Source(file, root or file.parent), up)


def read(source: Source, up: str, unstated: str = "z") -> Mesh:
    """As `read_mesh`, and `source` gathers the remarks and the files that were read.

    With `up="auto"`, the vertical is the one that the file states, or else `unstated`.
    """
    file = source.file
    limits.check_file(file, limits.MESH_BYTES)
    try:
        with np.errstate(all="ignore"):  # NaN and infinity are refused below.
            parts = [p for p in _FORMATS[file.suffix.lower()].read(source) if len(p.triangles)]
    except (ValueError, OSError) as error:
        raise UserError(f"cannot read the mesh {file}: {error}") from error
    except Exception as error:  # A damaged file provokes almost anything.
        raise UserError(f"cannot read the mesh {file}: it is damaged ({error!r})") from error
    if not parts:
        raise UserError(f"the mesh {file} has no faces; a point cloud cannot be rendered")
    arrays = (array for part in parts for array in (part.triangles, part.colours, part.uv))
    if not all(array is None or np.isfinite(array).all() for array in arrays):
        raise UserError(f"the mesh {file} has NaN or infinite vertices, colours or coordinates")
    if not any(part.colours[..., 3].any() for part in parts):
        source.note("no opacity anywhere, so they are drawn opaque")
        opaque = [0, 0, 0, 1]
        parts = [dataclasses.replace(p, colours=np.maximum(p.colours, opaque)) for p in parts]
    mesh = Mesh.joined([_mesh(part) for part in parts])
    if not mesh.normals.any():
        raise UserError(f"the mesh {file} has no area")
    if ((source.up or unstated) if up == "auto" else up) == "y":
        mesh = mesh.turned(Y_UP_TO_Z_UP)
    mesh = mesh.in_unit_sphere()
    return _with_sides_apart(mesh) if len(parts) > 1 else mesh


def _mesh(part: Part) -> Mesh:
    triangles = part.triangles
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    normals /= np.maximum(np.linalg.norm(normals, axis=-1, keepdims=True), 1e-300)
    colours = np.broadcast_to(np.clip(part.colours, 0, 1), (len(triangles), 3, 4))
    finish = np.tile([_METALLIC, _ROUGHNESS], (len(triangles), 1))
    is_even = (colours == colours[:, :1]).all() and colours[..., 3].min() == 1
    albedo = AlbedoMap(0, colours, part.texture, part.uv, part.cutoff, part.transmission)
    return Mesh(
        triangles,
        np.repeat(normals[:, None], 3, axis=1),
        np.column_stack([colours[:, 0, :3], finish]),
        () if is_even and not (part.texture or part.transmission) else (albedo,),
    )


def _with_sides_apart(mesh: Mesh) -> Mesh:
    """SketchUp and ShapeNet give a face twice, with a material a side. Each moves to its side."""
    corners = np.sort(mesh.triangles, axis=1).reshape(-1, 9) + 0.0
    _, first, twin = np.unique(corners.view("V72")[:, 0], return_index=True, return_inverse=True)
    looks = mesh.materials.copy()
    for number, albedo in enumerate(mesh.albedo_maps):
        looks[slice(*albedo.span)] = -1 - number
    opposed = np.einsum("fk,fk->f", mesh.normals[:, 0], mesh.normals[first[twin], 0]) < -0.99
    two_sided = np.isin(twin, twin[opposed & (looks != looks[first[twin]]).any(axis=1)])
    shift = _SIDES_APART * two_sided[:, None, None] * mesh.normals
    return dataclasses.replace(mesh, triangles=mesh.triangles + shift)
