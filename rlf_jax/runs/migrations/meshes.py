"""The fingerprints that the releases gave meshes, so that the runs trained on them may go on.

The first release identified meshes by their bytes and those of the files beside them, and drew what
trimesh gave with one colour a face. The second kept that digest wherever it drew the same.
Neither measured the vertical, so `up="auto"` was Z in every file that states none.

This loads the renderer, so import it only once today's fingerprint has failed to match.
"""

import hashlib
import pathlib
import re

import numpy as np
import trimesh
from scipy.spatial import KDTree

from rlf_jax.data import images
from rlf_jax.data.formats.mesh_pictures import MeshPictures, MeshViews
from rlf_jax.data.views import Views, described
from rlf_jax.render import mesh_files
from rlf_jax.render.mesh import Mesh
from rlf_jax.render.meshes.parts import PLAIN
from rlf_jax.render.textures import GAMMA

_BESIDE = re.compile(r"\.(mtl|bin|png|jpe?g|bmp|gif|tiff?|webp|p[pg]m)", re.IGNORECASE)
_TOLERANCE = 1e-5
_PROBES = 2**16


def matches(fingerprint: str, views: Views) -> bool:
    """Whether the views are meshes that a release drew alike, and gave this fingerprint."""
    if not isinstance(views, MeshViews):
        return False
    listing, pictures = views.listing, views.listing.pictures
    assert isinstance(pictures, MeshPictures)
    indices = range(len(pictures.meshes))

    def is_of(content: str | None) -> bool:
        labels = listing.poses, listing.objects, listing.conditions, listing.splits
        recipe = pictures.recipe(content or "", views.framing)
        return described(views.images, recipe, *labels, "", ()).fingerprint == fingerprint

    def is_as_in_0_2(index: int, up: str) -> bool:
        then = mesh_files.read(pictures.source(index), up)
        return np.array_equal(then.triangles, pictures.mesh(index).triangles)

    for up in dict.fromkeys([pictures.rendering.up, "auto"]):
        if is_of(pictures.digest(up)):
            return all(is_as_in_0_2(index, up) for index in indices)
        if is_of(_digest_of_0_1(pictures, up)):
            return all(_is_as_in_0_1(pictures.meshes[i], up, pictures.mesh(i)) for i in indices)
    return False


def _digest_of_0_1(pictures: MeshPictures, up: str) -> str | None:
    """None if it would overlook a file that the meshes refer to."""
    homes = {file.parent for file in pictures.meshes if file.suffix.lower() in (".obj", ".gltf")}
    below = (file for home in homes for file in home.rglob("*") if _BESIDE.fullmatch(file.suffix))
    beside = sorted(file for file in below if file.is_file() and not images.is_contact_sheet(file))
    used = pictures.surveyed.references
    if not {file.resolve() for file in used} <= {file.resolve() for file in beside}:
        return None
    content = hashlib.sha256(up.encode())
    for file in (*pictures.meshes, *beside):
        content.update(file.read_bytes())
    return content.hexdigest()


def _is_as_in_0_1(file: pathlib.Path, up: str, mesh: Mesh) -> bool:
    """Whether it had the faces of `mesh`, in any order, and in the same colours."""
    if not _has_one_colour_a_face(mesh):
        return False
    try:
        parts = trimesh.load_scene(file, process=False).dump()
        surfaces = [part for part in parts if isinstance(part, trimesh.Trimesh) and len(part.faces)]
        triangles = np.concatenate([surface.triangles for surface in surfaces])
        colours = np.concatenate([_face_colours(surface) for surface in surfaces])
    except Exception:  # It could not read the file at all.
        return False
    if triangles.shape != mesh.triangles.shape or not np.isfinite(triangles).all():
        return False
    if up == "y" or (up == "auto" and file.suffix.lower() in (".gltf", ".glb")):
        triangles = triangles @ mesh_files.Y_UP_TO_Z_UP.T
    triangles = Mesh(triangles, triangles, colours).in_unit_sphere().triangles
    then = np.column_stack([triangles.mean(axis=1), colours])
    now = np.column_stack([mesh.triangles.mean(axis=1), _colours(mesh, np.ones(3) / 3)[:, :3]])
    return np.allclose(then, now, rtol=0, atol=_TOLERANCE) or all(
        KDTree(one).query(other)[0].max() < _TOLERANCE for one, other in ((then, now), (now, then))
    )


def _has_one_colour_a_face(mesh: Mesh) -> bool:
    if not mesh.albedo_maps:
        return True
    probes = np.clip(_PROBES // len(mesh.triangles), 4, 256)
    centres = _colours(mesh, np.ones(3) / 3)
    return centres[:, 3].min() > 1 - _TOLERANCE and all(
        np.allclose(_colours(mesh, weights), centres, rtol=0, atol=_TOLERANCE)
        for weights in np.random.default_rng(0).dirichlet(np.ones(3), probes)
    )


def _colours(mesh: Mesh, weights: np.ndarray) -> np.ndarray:
    if not mesh.albedo_maps:
        return mesh.materials
    faces = np.arange(len(mesh.triangles))
    return mesh.colours_at(faces, np.tile(weights, (len(faces), 1)), np.zeros(len(faces)))


def _face_colours(surface: trimesh.Trimesh) -> np.ndarray:
    visual, levels = surface.visual, None
    if isinstance(visual, trimesh.visual.TextureVisuals):
        if visual.uv is not None:
            levels = visual.material.to_color(visual.uv[surface.faces].mean(axis=1))
        levels = visual.material.main_color if levels is None else levels
    elif isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        levels = visual.face_colors
    colours = PLAIN[:3] if levels is None else (np.asarray(levels)[..., :3] / 255) ** GAMMA
    return np.broadcast_to(colours, (len(surface.faces), 3))
