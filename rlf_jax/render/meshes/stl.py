"""STL, with the two customs of keeping a colour in the spare bits of a binary file's faces."""

import numpy as np
import trimesh

from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.source import Source

_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_HEADER_BYTES = 84


def read(source: Source) -> list[parts.Part]:
    content = source.file.read_bytes()
    header = content[:_HEADER_BYTES]
    count = int.from_bytes(header[-4:], "little")
    if len(content) != _HEADER_BYTES + count * _FACE.itemsize:
        if b"endsolid" not in content.lower():
            raise ValueError("it is truncated, or is not an STL file")
        meshes = trimesh.load_scene(source.file, process=False).geometry.values()
        return [parts.Part(np.array(mesh.triangles)) for mesh in meshes]
    faces = np.frombuffer(content, _FACE, offset=_HEADER_BYTES)
    spare = faces["spare"][:, None]
    levels, flag = (spare >> np.array([0, 5, 10]) & 31) / 31, spare >> 15 == 1
    if len(default := header[:-4].partition(b"COLOR=")[2][:3]) == 3:  # Materialise Magics
        colours = parts.shown_colours(np.where(flag, np.array(list(default)) / 255, levels))
    else:  # VisCAM and SolidView
        colours = np.where(flag, parts.shown_colours(levels[:, ::-1]), parts.PLAIN)
    return [parts.Part(faces["corners"].astype(float), colours[:, None])]
