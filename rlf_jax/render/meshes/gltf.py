"""The scene of a glTF 2 file: its nodes, skins and faces. Their colours are in `gltf_materials`."""

import numpy as np
from jaxtyping import Float
from scipy.spatial.transform import Rotation

from rlf_jax import limits
from rlf_jax.render.meshes import gltf_materials, parts
from rlf_jax.render.meshes.gltf_file import Document, Json, compressed
from rlf_jax.render.meshes.source import Source

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
_DRACO, _INSTANCING = "KHR_draco_mesh_compression", "EXT_mesh_gpu_instancing"
_APPLIED_EXTENSIONS = {*gltf_materials.EXTENSIONS, "KHR_mesh_quantization"}

Transforms = dict[int, Float[np.ndarray, "4 4"]]
Positions = Float[np.ndarray, "vertices 3"]


def read(source: Source) -> list[parts.Part]:
    source.up = "y"
    document = Document(source)
    json, materials = document.json, gltf_materials.Materials(document)
    for extension in sorted(set(json.get("extensionsUsed", [])) - _APPLIED_EXTENSIONS):
        (source.unsupported if extension == _INSTANCING else source.not_applied)(extension)
    nodes = json.get("nodes", [])
    children = {child for node in nodes for child in node.get("children", [])}
    world = _placed(nodes, [index for index in range(len(nodes)) if index not in children])
    shown = world
    if json.get("scenes"):
        shown = _placed(nodes, json["scenes"][json.get("scene", 0)].get("nodes", []))
    instances = {
        index: json["meshes"][nodes[index]["mesh"]] for index in shown if "mesh" in nodes[index]
    }
    _check_size(json, [nodes[index]["mesh"] for index in instances])

    found = []
    for index, mesh in instances.items():
        node = nodes[index]
        for primitive in mesh["primitives"]:
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                source.not_applied("points and lines")
                continue
            positions = _morphed(document, primitive, node.get("weights", mesh.get("weights", [])))
            if "skin" in node:  # The joints alone place it, and the node's transform is ignored.
                skin = json["skins"][node["skin"]]
                positions = _skinned(document, primitive["attributes"], positions, skin, world)
            else:
                positions = _transformed(shown[index], positions)
            faces = _faces(document, primitive, len(positions))
            found.append(
                materials.part(primitive, parts.looked_up(positions, faces, "vertex"), faces)
            )
    return found


def _placed(nodes: list[Json], roots: list[int]) -> Transforms:
    """From each node below the roots to the world."""
    waiting = [(index, np.eye(4)) for index in roots]
    placed: Transforms = {}
    while waiting:
        index, parent = waiting.pop()
        if index in placed:
            raise ValueError(f"its nodes do not form a tree: node {index} is reached twice")
        node, local = nodes[index], np.eye(4)
        rotation = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix()
        local[:3, :3], local[:3, 3] = rotation * node.get("scale", 1), node.get("translation", 0)
        placed[index] = parent @ np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T @ local
        waiting += [(child, placed[index]) for child in node.get("children", [])]
    return placed


def _check_size(json: Json, instances: list[int]) -> None:
    """A small file can show one mesh any number of times, so its size is added up first."""

    def faces(primitive: Json) -> int:
        vertices = primitive["attributes"]["POSITION"]
        corners = json["accessors"][primitive.get("indices", vertices)]["count"]
        is_list = primitive.get("mode", _TRIANGLES) == _TRIANGLES
        return max(corners // 3 if is_list else corners, 1)

    sizes = {index: sum(map(faces, json["meshes"][index]["primitives"])) for index in {*instances}}
    total = sum(sizes[index] for index in instances)
    limits.check(total, limits.MESH_FACES, "the number of faces in its scene")


def _morphed(document: Document, primitive: Json, weights: list[float]) -> Positions:
    index = primitive["attributes"]["POSITION"]
    stored = "bufferView" in document.json["accessors"][index]
    if _DRACO in primitive.get("extensions", {}) and not stored:
        raise compressed(_DRACO)
    positions = document.accessor(index).astype(float)
    for weight, target in zip(weights, primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            positions += weight * document.accessor(target["POSITION"])
    return positions


def _skinned(
    document: Document, attributes: Json, positions: Positions, skin: Json, world: Transforms
) -> Positions:
    """Σ weight · joint's transform · its inverse bind matrix · vertex, in the nodes' own pose."""
    joints = np.stack([world[joint] for joint in skin["joints"]])
    if "inverseBindMatrices" in skin:
        inverses = document.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        joints = joints @ inverses[: len(joints)]
    moved, total = np.zeros_like(positions), np.zeros((len(positions), 1))
    for name in (name for name in attributes if name.startswith("JOINTS_")):
        weights = document.accessor(attributes[name.replace("JOINTS", "WEIGHTS")])
        for joint, weight in zip(document.accessor(attributes[name]).T, weights.T, strict=True):
            moved += weight[:, None] * _transformed(joints[joint], positions)
            total += weight[:, None]
    return np.divide(moved, total, out=positions, where=total > 0)


def _transformed(matrices: Float[np.ndarray, "*vertices 4 4"], positions: Positions) -> Positions:
    if matrices.ndim == 2:
        return positions @ matrices[:3, :3].T + matrices[:3, 3]
    return np.einsum("vij,vj->vi", matrices[:, :3, :3], positions) + matrices[:, :3, 3]


def _faces(document: Document, primitive: Json, vertex_count: int) -> np.ndarray:
    indices = np.arange(vertex_count)
    if "indices" in primitive:
        indices = document.accessor(primitive["indices"]).ravel().astype(int)
    if (mode := primitive.get("mode", _TRIANGLES)) == _TRIANGLES:
        return indices.reshape(-1, 3)
    first = indices[:-2] if mode == _STRIP else np.full_like(indices[:-2], indices[0])
    return np.column_stack([first, indices[1:-1], indices[2:]])
