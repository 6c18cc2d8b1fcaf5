"""PLY, as text or binary, with polygons of any sizes, colours and textures."""

import dataclasses
import math
import re
import struct

import numpy as np

from rlf_jax import limits, text
from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.source import Source
from rlf_jax.render.textures import Texture

_TYPES = {
    **{"char": "b", "uchar": "B", "short": "h", "ushort": "H", "int": "i", "uint": "I"},
    **{"int8": "b", "uint8": "B", "int16": "h", "uint16": "H", "int32": "i", "uint32": "I"},
    **{"int64": "q", "uint64": "Q", "float": "f", "float32": "f", "double": "d", "float64": "d"},
}
_COLOUR_NAMES = (
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
)
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"), ("texture_s", "texture_t"))
_END_OF_HEADER = re.compile(rb"(?<=[\r\n])[ \t]*end_header[ \t]*(?:\r\n|\r|\n|$)", re.IGNORECASE)
_PADDING_BYTES = 12  # Less than a face takes.
_TRUNCATED = "it is truncated: it holds less than its header declares"


@dataclasses.dataclass
class _Element:
    """A table. A list property's values are joined end to end, and `lengths` parts them."""

    count: int
    # For each property, the type of its length if it is a list, and then the type of its values.
    types: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    values: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    lengths: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    def columns(self, *choices: tuple[str, ...]) -> np.ndarray | None:
        names = next((names for names in choices if set(names) <= self.values.keys()), None)
        return None if names is None else np.column_stack([self.values[name] for name in names])

    def colours(self) -> np.ndarray | None:
        values = self.columns(*((*names, "alpha") for names in _COLOUR_NAMES), *_COLOUR_NAMES)
        if values is None:
            return None
        return parts.from_srgb(values, 65535 if values.max(initial=0) > 255 else 255)


def read(source: Source) -> list[parts.Part]:
    elements, texture_names = _parse(source)
    vertex, face = elements.get("vertex", _Element(0)), elements.get("face", _Element(0))
    key = next((name for name in ("vertex_indices", "vertex_index") if name in face.lengths), None)
    if key is None or (positions := vertex.columns(("x", "y", "z"))) is None:
        return []
    indices = face.values[key].astype(int)
    corners = parts.looked_up(positions, indices, "vertex")
    triangles, polygon = parts.triangulate(corners, face.lengths[key])

    colours = np.broadcast_to(parts.PLAIN, (len(triangles), 3, 4))
    by_vertex, by_face = vertex.colours(), face.colours()
    # A file with both has filled one of them with a default.
    if by_vertex is not None and (by_face is None or not np.ptp(by_face, axis=0).any()):
        colours = by_vertex[indices[triangles]]
    elif by_face is not None:
        colours = by_face[polygon, None]

    uv = None if (given := vertex.columns(*_UV_NAMES)) is None else given[indices]
    if np.array_equal(face.lengths.get("texcoord", []), 2 * face.lengths[key]):
        uv = face.values["texcoord"].reshape(-1, 2)
    if texture_names and uv is None:
        source.note("textures without texture coordinates", texture_names[0])
    if not texture_names or uv is None:
        return [parts.Part(corners[triangles], colours)]
    found = []
    numbers = face.values.get("texnumber", np.zeros(face.count))[polygon].astype(int)
    for number in np.unique(numbers).tolist():
        chosen = triangles[numbers == number]
        if 0 <= number < len(texture_names) and (image := source.picture(texture_names[number])):
            texture = Texture(image.convert("RGB"))
            found += [
                parts.Part(corners[chosen], np.ones(4), texture, parts.from_bottom(uv[chosen]))
            ]
        else:
            found += [parts.Part(corners[chosen], colours[numbers == number])]
    return found


def _parse(source: Source) -> tuple[dict[str, _Element], list[str]]:
    content = source.file.read_bytes()
    if b"\0" in content[:4]:  # Saved as UTF-16, so it is text throughout.
        content = text.decoded(content, "it").encode()
    header, *rest = _END_OF_HEADER.split(content, maxsplit=1)
    if not rest or b"ply" not in header[:16].lower():
        raise ValueError("it has no PLY header")
    form, elements, textures = _header(text.decoded(header, "its header"))
    if form == "ascii":
        has_more = _fill_from_text(elements, rest[0]) > 0
    else:
        at = 0
        for element in elements.values():
            at = _fill(element, element.types, rest[0], at, ">" if "big" in form else "<")
        has_more = len(rest[0]) - at > _PADDING_BYTES
    if has_more:
        source.fault("more data than the header declares")
    return elements, textures


def _header(header: str) -> tuple[str, dict[str, _Element], list[str]]:
    """The format, the empty elements, and the textures' names."""
    form, elements, textures = "", {}, []
    element = _Element(0)
    for line in header.split("\n"):
        match line.lower().split():
            case ["format", form, *_]:
                pass
            case ["comment", "texturefile", _, *_]:
                textures.append(line.split(maxsplit=2)[2].strip())
            case ["element", name, count]:
                if not count.isdecimal():
                    raise ValueError(f"its header gives {count} as the count of {name}")
                limits.check(int(count), limits.MESH_ELEMENTS, "a count in its header")
                element = elements[name] = _Element(int(count))
            case ["property", *types, name]:
                if unknown := set(types) - {"list", *_TYPES}:
                    raise ValueError(f"its header has the unknown type {min(unknown)}")
                element.types[name] = [_TYPES[kind] for kind in types if kind != "list"]
    return form, elements, textures


def _fill_from_text(elements: dict[str, _Element], body: bytes) -> int:
    """Reads one row a line, as if binary with every value a double. Gives the lines left over."""
    widths = np.array([width for line in body.splitlines() if (width := len(line.split()))], int)
    numbers, row = np.array(body.split(), "<f8"), 0
    for name, element in elements.items():
        if not element.types:
            continue
        given, start = widths[row : row + element.count], widths[:row].sum()
        if len(given) < element.count:
            raise ValueError(_TRUNCATED)
        declared = np.zeros(element.count, int)
        firsts = start + np.cumsum(given) - given
        for types in element.types.values():
            if len(types) > 1:  # A list begins with its length.
                lengths = np.nan_to_num(numbers.take(firsts + declared, mode="clip"))
                declared += np.clip(lengths, 0, given).astype(int)
            declared += 1
        if len(wrong := np.flatnonzero(given != declared)):
            raise ValueError(
                f"{name} {wrong[0] + 1} has {given[wrong[0]]} values, "
                f"and the header declares {declared[wrong[0]]}"
            )
        doubles = {key: ["d"] * len(types) for key, types in element.types.items()}
        _fill(element, doubles, numbers[start : start + given.sum()].tobytes(), 0, "<")
        for key, values in element.values.items():
            if element.types[key][-1] == "f":  # So that text and binary give the same mesh.
                element.values[key] = values.astype(np.float32).astype(float)
        row += element.count
    return len(widths) - row


def _fill(element: _Element, types: dict[str, list[str]], body: bytes, at: int, order: str) -> int:
    """Reads the element's rows from `at`, and gives the offset that follows them."""
    if not element.count or not types:
        return at
    # Most files have rows that are all laid out as the first, and NumPy reads those at once.
    first, _ = _rows(types, body, at, order, 1)
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for name, (*length, kind) in types.items():
        fields += [(f"{name} length", order + length[0], ())] if length else []
        fields += [(name, order + kind, (len(first[name][0]),))]
    layout, lists = np.dtype(fields), [name for name in types if len(types[name]) > 1]
    if (end := at + layout.itemsize * element.count) <= len(body):
        table = np.frombuffer(body, layout, element.count, at)
        element.lengths = {name: table[f"{name} length"] for name in lists}
        if all((element.lengths[n] == math.prod(layout[n].shape)).all() for n in lists):
            element.lengths = {name: column.astype(int) for name, column in element.lengths.items()}
            element.values = {name: table[name].ravel().astype(float) for name in types}
            return end
    if not lists:
        raise ValueError(_TRUNCATED)
    rows, end = _rows(types, body, at, order, element.count)
    element.lengths = {name: np.array([len(row) for row in rows[name]]) for name in lists}
    element.values = {n: np.array([v for row in rows[n] for v in row], float) for n in types}
    return end


def _rows(
    types: dict[str, list[str]], body: bytes, at: int, order: str, count: int
) -> tuple[dict[str, list[tuple[float, ...]]], int]:
    rows: dict[str, list[tuple[float, ...]]] = {name: [] for name in types}
    try:
        for _ in range(count):
            for name, (*length, kind) in types.items():
                size = 1
                if length:
                    size = int(struct.unpack_from(order + length[0], body, at)[0])
                    at += struct.calcsize(order + length[0])
                rows[name].append(struct.unpack_from(f"{order}{size}{kind}", body, at))
                at += size * struct.calcsize(order + kind)
    except struct.error as error:
        raise ValueError(_TRUNCATED) from error
    return rows, at
