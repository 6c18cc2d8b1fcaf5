"""STL, with the two customs of keeping a colour in the spare bits of a binary file's faces."""

import re

import numpy as np

from rlf_jax import text
from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.source import Source

_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_HEADER_BYTES = 84
_VERTEX = re.compile(r"\bvertex\s+([-+.\d]\S*|nan|inf)\s+(\S+)\s+(\S+)")


def read(source: Source) -> list[parts.Part]:
    content = source.file.read_bytes()
    header = content[:_HEADER_BYTES]
    count = int.from_bytes(header[-4:], "little")
    # Many binary files begin with "solid" too. Text, read as a count, is far too large.
    if (surplus := len(content) - _HEADER_BYTES - count * _FACE.itemsize) < 0:
        return [_from_text(text.decoded(content, "it").lower())]
    if surplus >= _FACE.itemsize:
        source.fault("more data than the header declares")
    faces = np.frombuffer(content, _FACE, count, _HEADER_BYTES)
    spare = faces["spare"][:, None]
    levels, flag = (spare >> np.array([0, 5, 10]) & 31) / 31, spare >> 15 == 1
    if len(default := header[:-4].partition(b"COLOR=")[2][:3]) == 3:  # Materialise Magics
        colours = parts.from_srgb(np.where(flag, np.array(list(default)) / 255, levels))
    else:  # VisCAM and SolidView
        colours = np.where(flag, parts.from_srgb(levels[:, ::-1]), parts.PLAIN)
    return [parts.Part(faces["corners"].astype(float), colours[:, None])]


def _from_text(content: str) -> parts.Part:
    if content.rfind("endsolid") <= content.rfind("endloop"):
        raise ValueError("it is truncated, or is not an STL file")
    vertices = _VERTEX.findall(content)
    if len(vertices) != 3 * content.count("endloop"):
        raise ValueError("a facet does not have three vertices")
    return parts.Part(np.array(vertices, float).reshape(-1, 3, 3))
