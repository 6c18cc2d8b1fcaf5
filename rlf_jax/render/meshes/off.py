"""OFF and its variants, with colours on vertices or faces."""

import re

import numpy as np

from rlf_jax import limits, text
from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.source import Source

_IN_MODELNET = re.compile(r"/(\w+)/(train|test)/\1_\d{4}\.off$")


def read(source: Source) -> list[parts.Part]:
    if _IN_MODELNET.search(source.file.resolve().as_posix()):
        source.up = "z"
    content = text.decoded(source.file.read_bytes(), "it")
    lines = [line for raw in content.split("\n") if (line := raw.partition("#")[0].strip())]
    # ModelNet glues the counts to the keyword in some files.
    header = re.match(r"(?:ST)?(C?N?|NC)OFF\s*(\d+)\s+(\d+)", "\n".join(lines[:2]).upper())
    if not header:
        raise ValueError("it does not begin with OFF and two counts, as a text OFF file does")
    kind, vertex_count, face_count = header[1], int(header[2]), int(header[3])
    limits.check(max(vertex_count, face_count), limits.MESH_ELEMENTS, "a count in its header")
    body = lines[1 + header[0].count("\n") :]
    if len(body) < vertex_count + face_count:
        raise ValueError(
            f"it is truncated: it declares {vertex_count} vertices and {face_count} faces, "
            f"and has {len(body)} lines for them"
        )
    if len(body) > vertex_count + face_count:
        source.fault("more data than the header declares")
    if not vertex_count or not face_count:
        return []
    columns = None if "C" in kind else range(3)
    vertices = np.loadtxt(body[:vertex_count], usecols=columns, ndmin=2)
    faces = [line.split() for line in body[vertex_count : vertex_count + face_count]]
    sizes = [int(face[0]) for face in faces]
    rows = list(zip(faces, sizes, strict=True))
    indices = np.array([index for face, size in rows for index in face[1 : size + 1]], int)
    if len(indices) != sum(sizes):
        raise ValueError("a face has fewer corners than it declares")
    corners = parts.looked_up(vertices[:, :3], indices, "vertex")
    triangles, polygon = parts.triangulate(corners, np.array(sizes))

    colours = np.broadcast_to(parts.PLAIN, (len(triangles), 3, 4))
    if (given := vertices[:, 6 if "N" in kind else 3 :]).shape[1] >= 3:
        colours = parts.from_srgb(given[:, :4])[indices[triangles]]
    tails = {row: face[size + 1 :] for row, (face, size) in enumerate(rows) if len(face) > size + 1}
    if painted := {row: [*tail, "nan"][:4] for row, tail in tails.items() if len(tail) >= 3}:
        given = np.array(list(painted.values()), float)
        given[:, 3] = np.nan_to_num(given[:, 3], nan=255 if (given[:, 3] > 1.5).any() else 1)
        by_face = np.full((face_count, 1, 4), np.nan)
        by_face[list(painted), 0] = parts.from_srgb(given)
        colours = np.where(np.isnan(by_face[polygon]), colours, by_face[polygon])
    if len(painted) < len(tails):
        source.note("face colours that are indices into a colour map that is not in the file")
    return [parts.Part(corners[triangles], colours)]
