"""The scene of a glTF 2 file. Its colour is factor x texture x vertex colour, in linear light."""

from collections.abc import Iterator

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rlf_jax import limits
from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.gltf_file import Document, Json, compressed
from rlf_jax.render.meshes.source import Source
from rlf_jax.render.textures import Texture

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_WRAPS = {33071: "clamp", 33648: "mirror"}
_DRACO = "KHR_draco_mesh_compression"
_OLD_MATERIAL = "KHR_materials_pbrSpecularGlossiness"
_APPLIED_EXTENSIONS = {
    _OLD_MATERIAL,
    "EXT_texture_webp",
    "KHR_materials_transmission",
    "KHR_mesh_quantization",
    "KHR_texture_transform",
}
# Clear glass still shows a little, as its reflections would.
_GLASS_OPACITY = 0.1

Textures = dict[tuple[int, bool], Texture | None]


def read(source: Source) -> list[parts.Part]:
    source.up = "y"
    document = Document(source)
    for extension in sorted(set(document.json.get("extensionsUsed", [])) - _APPLIED_EXTENSIONS):
        source.not_applied(extension)
    found, faces = [], 0
    textures: Textures = {}
    for node, placement in _placed_nodes(document.json):
        if "mesh" not in node:
            continue
        if "skin" in node:
            source.not_applied("skinning")
        mesh = document.json["meshes"][node["mesh"]]
        morph = node.get("weights", mesh.get("weights", []))
        for primitive in mesh["primitives"]:
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                source.not_applied("points and lines")
                continue
            found.append(_part(document, primitive, placement, morph, textures))
            faces += len(found[-1].triangles)
            limits.check(faces, limits.MESH_ELEMENTS, "the number of faces in its scene")
    return found


def _placed_nodes(json: Json) -> Iterator[tuple[Json, Float[np.ndarray, "4 4"]]]:
    nodes = json.get("nodes", [])
    if json.get("scenes"):
        roots = json["scenes"][json.get("scene", 0)].get("nodes", [])
    else:
        children = {child for node in nodes for child in node.get("children", [])}
        roots = [index for index in range(len(nodes)) if index not in children]
    waiting, seen = [(index, np.eye(4)) for index in roots], set()
    while waiting:
        index, parent = waiting.pop()
        if index in seen:
            raise ValueError(f"its nodes do not form a tree: node {index} is reached twice")
        seen.add(index)
        node, local = nodes[index], np.eye(4)
        rotation = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix()
        local[:3, :3], local[:3, 3] = rotation * node.get("scale", 1), node.get("translation", 0)
        placement = parent @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T @ local
        yield node, placement
        waiting += [(child, placement) for child in node.get("children", [])]


def _part(
    document: Document,
    primitive: Json,
    placement: Float[np.ndarray, "4 4"],
    morph: list[float],
    textures: Textures,
) -> parts.Part:
    attributes = primitive["attributes"]
    stored = "bufferView" in document.json["accessors"][attributes["POSITION"]]
    if _DRACO in primitive.get("extensions", {}) and not stored:
        raise compressed(_DRACO)
    positions = document.accessor(attributes["POSITION"]).astype(float)
    for weight, target in zip(morph, primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            positions += weight * document.accessor(target["POSITION"])
    faces = _faces(document, primitive, len(positions))
    triangles = parts.looked_up(positions @ placement[:3, :3].T + placement[:3, 3], faces, "vertex")
    if "material" not in primitive and "COLOR_0" not in attributes:
        return parts.Part(triangles)

    material = document.json["materials"][primitive["material"]] if "material" in primitive else {}
    _name_what_is_left_out(document.source, material)
    extensions, surface = material.get("extensions", {}), material.get("pbrMetallicRoughness", {})
    factor, reference = surface.get("baseColorFactor"), surface.get("baseColorTexture")
    if (old := extensions.get(_OLD_MATERIAL)) is not None:
        factor, reference = old.get("diffuseFactor"), old.get("diffuseTexture")
    colours = np.array([*(factor or [1, 1, 1]), 1][:4], float)
    if "COLOR_0" in attributes:
        given = document.accessor(attributes["COLOR_0"])
        given = given if given.dtype.kind == "f" else given / np.iinfo(given.dtype).max
        colours = colours * np.column_stack([given, np.ones(len(given))])[faces, :4]
    mode = material.get("alphaMode", "OPAQUE")
    if mode == "OPAQUE":
        colours[..., 3] = 1
    clear = extensions.get("KHR_materials_transmission", {}).get("transmissionFactor", 0)
    colours[..., 3] *= 1 - clear * (1 - _GLASS_OPACITY)
    cutoff = material.get("alphaCutoff", 0.5) if mode == "MASK" else None
    if reference is None:
        return parts.Part(triangles, colours, cutoff=cutoff)

    if (key := (reference["index"], mode == "OPAQUE")) not in textures:
        textures[key] = _texture(document, *key)
    if textures[key] is None or (uv := _coordinates(document, attributes, reference)) is None:
        return parts.Part(triangles, colours * parts.PLAIN, cutoff=cutoff)
    return parts.Part(triangles, colours, textures[key], uv[faces], cutoff)


def _faces(document: Document, primitive: Json, vertex_count: int) -> np.ndarray:
    indices = np.arange(vertex_count)
    if "indices" in primitive:
        indices = document.accessor(primitive["indices"]).ravel().astype(int)
    if (mode := primitive.get("mode", _TRIANGLES)) == _TRIANGLES:
        return indices.reshape(-1, 3)
    first = indices[:-2] if mode == _STRIP else np.full_like(indices[:-2], indices[0])
    return np.column_stack([first, indices[1:-1], indices[2:]])


def _texture(document: Document, index: int, opaque: bool) -> Texture | None:
    texture = document.json["textures"][index]
    # WebP and other formats name their image in an extension.
    places = [texture, *texture.get("extensions", {}).values()]
    image = document.image(next(place["source"] for place in places if "source" in place))
    if image is None:
        return None
    sampler = document.json["samplers"][texture["sampler"]] if "sampler" in texture else {}
    across, down = (_WRAPS.get(sampler.get(axis, 0), "repeat") for axis in ("wrapS", "wrapT"))
    return Texture(image.convert("RGB") if opaque else image, (across, down))


def _coordinates(document: Document, attributes: Json, reference: Json) -> np.ndarray | None:
    transform = reference.get("extensions", {}).get("KHR_texture_transform", {})
    name = f"TEXCOORD_{transform.get('texCoord', reference.get('texCoord', 0))}"
    if name not in attributes:
        document.source.note("textures without texture coordinates", name)
        return None
    cos, sin = np.cos(transform.get("rotation", 0)), np.sin(transform.get("rotation", 0))
    scaled = document.accessor(attributes[name]).astype(float) * transform.get("scale", 1)
    return scaled @ np.array([[cos, -sin], [sin, cos]]) + transform.get("offset", 0)


def _name_what_is_left_out(source: Source, material: Json) -> None:
    given = material | material.get("pbrMetallicRoughness", {})
    for key, value in given.items():
        is_map = key.endswith("Texture") and key != "baseColorTexture"
        if is_map or (key in ("emissiveFactor", "metallicFactor") and np.any(value)):
            source.not_applied(key)
