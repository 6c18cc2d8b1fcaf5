"""Small mesh files, and what they look like."""

import base64
import io
import json
import struct

import numpy as np
import trimesh
from PIL import Image

from rlf_jax import data
from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.render import mesh_files, raycast

# A square that faces the first camera of an orbit, from its bottom left corner anticlockwise.
WALL = np.array([[0, -1, -1], [0, 1, -1], [0, 1, 1], [0, -1, 1]])
CORNERS = "".join(f"{x} {y} {z}\n" for x, y, z in WALL)
WALL_OBJ = "".join(f"v {line}\n" for line in CORNERS.splitlines())
WALL_OBJ += "vt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\n"
FACE = "f 1/1 2/2 3/3 4/4\n"
RED, GREEN, BLUE, GREY = (255, 0, 0), (0, 255, 0), (0, 0, 255), (128, 128, 128)
QUARTERS = np.uint8([[RED, GREEN], [BLUE, GREY]])
U_SHAPE = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3)]


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def read(path, **rendering):
    return data.read_views(path, 16, rendering=data.Rendering(views=2, **rendering))


def front(file, root=None):
    cameras = from_camera_degrees(np.zeros(1), 0.0)
    shots = raycast.Shots(cameras, cameras[:, 2], cameras[:, 1])
    return raycast.render(mesh_files.read_mesh(file, "z", root), shots, 16)[0].astype(int)


def hue(pixel):
    return "-" if np.ptp(pixel) < 30 else "rgb"[np.argmax(pixel)]


def quarters(picture):
    return "".join(hue(picture[row, column]) for row in (5, 10) for column in (5, 10))


def area(file):
    """As a share of the bounding box of a flat mesh."""
    triangles = mesh_files.read_mesh(file, "z").triangles
    sides = np.sort(np.ptp(triangles, axis=(0, 1)))[1:]
    return trimesh.triangles.area(triangles).sum() / sides.prod()


def textured_obj(folder, statements="map_Kd skin.png", use="usemtl skin\n", face=FACE):
    write(folder / "m.mtl", f"newmtl skin\n{statements}\n")
    return write(folder / "m.obj", f"mtllib m.mtl\n{WALL_OBJ}{use}{face}")


def gltf(file, walls, texture=None, **top):
    """Each wall is (x, material or None, further attributes)."""
    document = {"asset": {"version": "2.0"}, "accessors": [], "bufferViews": [], "materials": []}
    blob, primitives = b"", []
    for x, material, extra in walls:
        uv = np.float32([[0, 1], [1, 1], [1, 0], [0, 0]])
        arrays = {"POSITION": np.float32(np.add(WALL, [x, 0, 0])), "TEXCOORD_0": uv} | extra
        primitives.append({"attributes": {}, "mode": 6})
        for name, array in arrays.items():
            index = primitives[-1]["attributes"][name] = len(document["accessors"])
            kind = {"float32": 5126, "uint8": 5121, "uint16": 5123}[array.dtype.name]
            shape = {"count": 4, "type": f"VEC{array.shape[1]}"}
            shape["normalized"] = kind != 5126 and name != "JOINTS_0"
            document["accessors"].append({"bufferView": index, "componentType": kind} | shape)
            view = {"buffer": 0, "byteOffset": len(blob), "byteLength": array.nbytes}
            document["bufferViews"].append(view)
            blob += array.tobytes()
        if material is not None:
            primitives[-1]["material"] = len(document["materials"])
            document["materials"].append(material)
    if texture is not None:
        Image.fromarray(np.uint8(texture)).save(png := io.BytesIO(), "PNG")
        document |= {"images": [{"uri": embedded(png.getvalue())}], "textures": [{"source": 0}]}
    document["buffers"] = [{"uri": embedded(blob), "byteLength": len(blob)}]
    document |= {"meshes": [{"primitives": primitives}], "nodes": [{"mesh": 0}]}
    return write(file, json.dumps(document | {"scenes": [{"nodes": [0]}]} | top))


def embedded(content):
    return f"data:application/octet-stream;base64,{base64.b64encode(content).decode()}"


def pbr(factor=(1, 1, 1, 1), texture=None, **rest):
    surface = {"baseColorFactor": factor}
    surface |= {} if texture is None else {"baseColorTexture": {"index": 0} | texture}
    return {"pbrMetallicRoughness": surface} | rest


def binary_ply(vertices, faces, order="<"):
    header = f"ply\nformat binary_{'little' if order == '<' else 'big'}_endian 1.0\n"
    header += f"element vertex {len(vertices)}\n" + "".join(f"property float {a}\n" for a in "xyz")
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    header += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    rows = (struct.pack(f"{order}B{len(face)}i3B", len(face), *face, *RED) for face in faces)
    return (
        f"{header}end_header\n".encode()
        + np.array(vertices, f"{order}f4").tobytes()
        + b"".join(rows)
    )
