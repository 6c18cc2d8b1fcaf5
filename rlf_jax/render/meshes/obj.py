"""Wavefront OBJ. Its materials are in `mtl`."""

import collections
import re

import numpy as np

from rlf_jax.render.meshes import mtl, parts
from rlf_jax.render.meshes.source import Source, statements_of

# The format names no vertical. These tools write Y up unless told otherwise, and sign their files.
_Y_UP_EXPORTERS = re.compile(
    "Blender|Maya|uses centimeters as units|3ds Max|Cinema 4D|ZBrush|ModelIO"
    "|Open Asset Import Library|model_normalized",  # The last is ShapeNet's material file.
    re.IGNORECASE,
)
_SIGNED_WITHIN_LINES = 10


def read(source: Source) -> list[parts.Part]:
    lines = statements_of(source.file)
    opening = (line for line in lines[:_SIGNED_WITHIN_LINES] if line.startswith(("#", "mtllib")))
    if _Y_UP_EXPORTERS.search("\n".join(opening)):
        source.up = "y"
    vertices: list[list[str]] = []
    coordinates: list[list[str]] = []
    libraries, material = [], None
    # For each material: its faces' corners, and how many of each table came before the face.
    faces: dict[str | None, list[tuple[list[str], int, int]]] = collections.defaultdict(list)
    for line in lines:
        key, *words = line.partition("#")[0].split() or [""]
        key = key.lower()
        if key == "v":
            vertices.append(words)
        elif key == "vt":
            coordinates.append([*words, "0"][:2])
        elif key == "f":
            if len(words) < 3:
                source.note("faces of fewer than three corners, which are left out")
            faces[material].append((words, len(vertices), len(coordinates)))
        elif key == "usemtl":
            material = " ".join(line.split()[1:])
        elif key == "mtllib":
            libraries.append(line.strip()[len(key) :].strip())
        elif key in ("l", "p"):
            source.not_applied("points and lines")
        elif key == "surf":
            source.unsupported("free-form surfaces")
    if any(len(words) < 3 for words in vertices):
        raise ValueError("a vertex has fewer than three numbers")
    positions = np.array([words[:3] for words in vertices], float).reshape(-1, 3)
    uv = np.array(coordinates, float).reshape(-1, 2)
    painted = _vertex_colours(vertices)
    materials = mtl.read(source, libraries, list(faces))

    found = []
    for name, polygons in faces.items():
        sizes = np.array([len(words) for words, _, _ in polygons])
        fields = (f"{word}/".split("/") for words, _, _ in polygons for word in words)
        given = np.array([(int(f[0]), int(f[1] or 0)) for f in fields], int).reshape(-1, 2)
        before = np.repeat([polygon[1:] for polygon in polygons], sizes, axis=0)
        vertex, coordinate = np.where(given < 0, before + given, given - 1).T
        corners = parts.looked_up(positions, vertex, "vertex")
        triangles, _ = parts.triangulate(corners, sizes)
        look = materials[name]
        mapped = (given[triangles, 1] != 0).all(axis=1) & bool(look.texture and len(uv))
        if mapped.any():
            chosen = triangles[mapped]
            placed = parts.looked_up(uv, coordinate[chosen], "texture coordinate")
            placed = parts.from_bottom(placed * look.scale + look.offset)
            found.append(parts.Part(corners[chosen], look.tint, look.texture, placed))
        if len(chosen := triangles[~mapped]):
            if look.texture:
                source.note("textures without texture coordinates", look.texture_name)
            colours = look.colour
            if painted is not None:
                colours = painted[vertex[chosen]] * [1, 1, 1, look.colour[3]]
                colours = np.where(np.isnan(colours), look.colour, colours)
            found.append(parts.Part(corners[chosen], colours))
    return found


def _vertex_colours(vertices: list[list[str]]) -> np.ndarray | None:
    """The colours that follow the positions, and NaN for a vertex without one."""
    given = {row: words[3:6] for row, words in enumerate(vertices) if len(words) >= 6}
    if not given:
        return None
    colours = np.full((len(vertices), 4), np.nan)
    colours[list(given)] = parts.from_srgb(np.array(list(given.values()), float))
    return colours
