"""Mesh files look as their formats say."""

import base64
import io
import json
import struct
import subprocess
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from rlf_jax import data
from rlf_jax.data import poses
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError
from rlf_jax.render import mesh_files, raycast, shapes
from tests.support import save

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
    cameras = poses.from_camera_degrees(np.zeros(1), 0.0)
    shots = raycast.Shots(cameras, cameras[:, 2], cameras[:, 1])
    return raycast.render(mesh_files.read_solid(file, "z", root), shots, Framing(16))[0].astype(int)


def hue(pixel):
    return "-" if np.ptp(pixel) < 30 else "rgb"[np.argmax(pixel)]


def quarters(picture):
    return "".join(hue(picture[row, column]) for row in (5, 10) for column in (5, 10))


def area(file):
    """As a share of the bounding box of a flat mesh."""
    triangles = mesh_files.read_solid(file, "z").triangles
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
            shape = {"count": 4, "type": f"VEC{array.shape[1]}", "normalized": kind != 5126}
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


@pytest.fixture(params=["embree", "libigl"])
def either_caster(request, monkeypatch):
    if request.param == "libigl":
        monkeypatch.setitem(sys.modules, "embreex", None)


@pytest.mark.usefixtures("either_caster")
def test_a_texture_is_sampled_at_each_hit_and_the_right_way_up(tmp_path):
    save(tmp_path / "skin.png", QUARTERS)
    header = "ply\nformat ascii 1.0\ncomment TextureFile skin.png\nelement vertex 4\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz") + "element face 1\n"
    header += "property list uchar int vertex_indices\nproperty list uchar float texcoord\n"
    ply = write(tmp_path / "m.ply", f"{header}end_header\n{CORNERS}4 0 1 2 3 8 0 0 1 0 1 1 0 1\n")
    ours = gltf(tmp_path / "m.gltf", [(0, pbr(texture={}), {})], QUARTERS)
    trimesh.load_scene(textured_obj(tmp_path, "Kd 1 1 1\nmap_Kd skin.png")).export(
        tmp_path / "m.glb"
    )
    for file in (tmp_path / "m.obj", ply, ours, tmp_path / "m.glb"):
        assert quarters(front(file)) == "rgb-", file


def test_a_fine_texture_is_averaged_and_does_not_alias(tmp_path):
    save(tmp_path / "skin.png", np.uint8(255 * (np.indices((512, 512, 3))[:2].sum(axis=0) % 2)))
    fine = front(textured_obj(tmp_path))
    assert_allclose(fine, front(textured_obj(tmp_path, "Kd 0.5 0.5 0.5")), atol=2)


@pytest.mark.parametrize(
    ("statements", "stored"),
    [
        ("map_Kd ../images/skin.png", "images/skin.png"),
        ("map_Kd ..\\Images\\SKIN.PNG", "images/skin.png"),
        ("map_Kd C:\\Users\\me\\skin.png", "models/textures/skin.png"),
        ("Kd 0 0 0\r\n\tmap_Kd -bm 1 -s 1 1 1 -clamp on 1 é skin.tga ", "models/1 é skin.tga"),
    ],
)
@pytest.mark.parametrize("use", ["usemtl skin\n", ""])
def test_a_texture_is_found_wherever_the_dataset_keeps_it(statements, stored, use, tmp_path):
    save(tmp_path / stored, QUARTERS[:1, :1])
    textured_obj(tmp_path / "models", statements, use, "f -4/-4 -3/-3 -2/-2 -1/-1\n")
    views = read(tmp_path, up="z")
    assert (hue(views.images[0, 8, 8]), views.notes) == ("r", ())


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("Kd 1 0 0\nmap_Kd skin.png", "r--r"),
        ("map_Kd -o 0.5 0 skin.png", "gr-b"),
        ("map_Kd -clamp on -o 0.5 0 skin.png", "gg--"),
        ("map_Kd skin.png\nmap_d mask.png", "r-b-"),
    ],
)
def test_the_options_of_an_obj_material(statements, expected, tmp_path):
    save(tmp_path / "skin.png", QUARTERS)
    save(tmp_path / "mask.png", np.uint8([[[255] * 3, [0] * 3]] * 2))
    assert quarters(front(textured_obj(tmp_path, statements))) == expected


@pytest.mark.parametrize(
    ("statements", "face", "named"),
    [
        ("map_Kd lost.png", FACE, "missing, or outside the data's folder: lost.png"),
        ("map_Kd ../outside.png", FACE, "outside the data's folder: ../outside.png"),
        ("map_Kd m.mtl", FACE, "damaged or in an unknown format: m.mtl"),
        ("map_Kd skin.png", "f 1 2 3 4\n", "without texture coordinates: skin.png"),
        ("map_Bump skin.png", FACE, "does not apply: map_bump"),
        ("", f"{FACE}l 1 3\nl 2 4\n", "does not apply: points and lines"),
        ("", f"usemtl other\n{FACE}", "no .mtl file defines: other"),
        ("", f"mtllib lost.mtl\n{FACE}", "lost.mtl"),
    ],
)
def test_what_cannot_be_applied_is_named(statements, face, named, tmp_path):
    save(tmp_path / "outside.png", QUARTERS)
    save(tmp_path / "data" / "skin.png", QUARTERS)
    textured_obj(tmp_path / "data", statements, face=face).rename(tmp_path / "data" / "a.obj")
    views = read(tmp_path / "data", up="z")
    assert [note.endswith(f"{named} (a.obj)") for note in views.notes] == [True]
    assert views.images.shape[-1] == 1


def test_each_side_of_a_face_shows_its_own_material(tmp_path):
    sides = "f 1 2 3\nf 1 3 4\nusemtl back\nf 3 2 1\nf 4 3 1\n"
    views = read(textured_obj(tmp_path, "Kd 1 0 0\nnewmtl back\nKd 0 0 1", face=sides))
    assert [quarters(image.astype(int)) for image in views.images] == ["rrrr", "bbbb"]


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".stl", ".off"])
def test_a_post_along_y_gets_a_note_until_the_vertical_is_given(suffix, tmp_path):
    trimesh.creation.box([1, 5, 1]).export(file := tmp_path / f"post{suffix}")
    assert "data.render.up=y" in read(file).notes[0]
    assert read(file, up="y").notes == ()
    assert np.ptp(mesh_files.read_solid(file, "y").triangles, axis=(0, 1)).argmax() == 2


@pytest.mark.parametrize("line", ["# Blender 4.2.0", "mtllib model_normalized.mtl"])
def test_an_obj_from_a_tool_that_writes_y_up_stands_upright(line, tmp_path):
    text = trimesh.creation.box([1, 5, 1]).export(file_type="obj")
    solid = mesh_files.read_solid(write(tmp_path / "post.obj", f"{line}\n{text}"), "auto")
    assert np.ptp(solid.triangles, axis=(0, 1)).argmax() == 2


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


@pytest.mark.parametrize("start", range(8))
def test_a_concave_face_is_not_filled_in(start, tmp_path):
    points = [(0, y, z) for y, z in np.roll(U_SHAPE, start, axis=0)]
    lines = [f"{x} {y} {z}\n" for x, y, z in points]
    files = {
        "u.obj": "".join(f"v {line}" for line in lines) + "f 1 2 3 4 5 6 7 8\n",
        "u.off": f"OFF\n8 1 0\n{''.join(lines)}8 7 6 5 4 3 2 1 0\n",
        "u.ply": binary_ply(points, [range(8)]),
    }
    for name, content in files.items():
        assert area(write(tmp_path / name, content)) == pytest.approx(7 / 9)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("faces", [[(0, 1, 2, 3), (3, 2, 4)], [(3, 2, 4), (0, 1, 2, 3)]])
def test_a_binary_ply_of_triangles_and_quads(order, faces, tmp_path):
    file = write(tmp_path / "house.ply", binary_ply([*WALL, (0, 0, 2)], faces, order))
    assert (area(file), hue(front(file)[8, 8])) == (pytest.approx(5 / 6), "r")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.off", f"OFF\n4 4 0\n{CORNERS}3 0 1 2\n", "truncated.*4 faces"),
        ("a.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2\n", "fewer corners"),
        ("a.off", f"OFF\n4 1 0\n{CORNERS}3 0 1 -1\n", "vertex that is not among"),
        ("a.obj", f"{WALL_OBJ}f 0 1 2\n", "vertex that is not among"),
        ("a.obj", WALL_OBJ, "point cloud"),
        ("a.ply", binary_ply(WALL, [(0, 1, 2), (0, 2, 3)])[:-5], "truncated"),
        ("a.stl", trimesh.creation.box().export(file_type="stl")[:-50], "truncated"),
        ("a.stl", trimesh.creation.box().export(file_type="stl_ascii")[:-200], "truncated"),
        ("a.glb", trimesh.creation.box().export(file_type="glb")[:-40], "truncated"),
        ("a.fbx", "", "not read; export it as glTF"),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_mesh_that_cannot_be_drawn_whole_is_refused(name, content, cause, tmp_path):
    with pytest.raises(UserError, match=f"{name}.*{cause}"):
        read(write(tmp_path / name, content))


def test_red_is_red_however_a_format_stores_it(tmp_path):
    def with_each(tail, head=""):
        return "".join(f"{head}{line} {tail}\n" for line in CORNERS.splitlines())

    def stl(header, spare):
        rows = (np.float32([[0] * 3, *WALL[face]]).tobytes() for face in ([0, 1, 2], [0, 2, 3]))
        rows = b"".join(row + struct.pack("<H", spare) for row in rows)
        return header.ljust(80) + struct.pack("<I", 2) + rows

    files = {
        "bytes.off": f"COFF\n4 1 0\n{with_each('255 0 0 255')}4 0 1 2 3\n",
        "floats.off": f"\ufeffCOFF\r\n4 1 0\r\n{with_each('1.0 0 0 1.0')}4 0 1 2 3\n",
        "normals.off": f"CNOFF 4 1 0\n{with_each('0 1 0 255 0 0')}4 0 1 2 3\n",
        "no_opacity.off": f"COFF\n4 1 0\n{with_each('255 0 0 0')}4 0 1 2 3\n",
        "face.off": f"OFF\n4 1 0\n{CORNERS}4 0 1 2 3 255 0 0\n",
        "vertices.obj": with_each("1 0 0", "v\t") + "f 1 2 3 4 # a comment\n",
        "face.ply": binary_ply(WALL, [range(4)]),
        "viscam.stl": stl(b"", 0xFC00),
        "magics.stl": stl(b"COLOR=\0\0\xff\xff", 31),
    }
    expected = front(textured_obj(tmp_path, "Kd 1 0 0"))
    assert quarters(expected) == "rrrr"
    for name, content in files.items():
        assert_array_equal(front(write(tmp_path / name, content)), expected, name)


@pytest.mark.parametrize(
    ("material", "attributes", "texel"),
    [
        (pbr(), {"COLOR_0": np.float32([[0.216, 0, 0]] * 4)}, None),
        (None, {"COLOR_0": np.uint16([[14156, 0, 0, 0]] * 4)}, None),
        (pbr((0.216, 0, 0, 1)), {}, None),
        (pbr((0.216, 0, 0, 1), {}), {}, (255, 255, 255)),
        (pbr(texture={}), {}, (128, 0, 0, 0)),
        (pbr((0.5, 1, 0, 1), {}), {"COLOR_0": np.uint8([[110, 0, 255, 255]] * 4)}, (255,) * 3),
        (
            {
                "extensions": {
                    "KHR_materials_pbrSpecularGlossiness": {"diffuseFactor": [0.216, 0, 0]}
                }
            },
            {},
            None,
        ),
    ],
)
def test_gltf_multiplies_its_colours_in_linear_light(material, attributes, texel, tmp_path):
    file = gltf(tmp_path / "a.gltf", [(0, material, attributes)], texel and [[texel]])
    assert_allclose(front(file), front(textured_obj(tmp_path, "Kd 0.502 0 0")), atol=1)


def test_colours_at_the_corners_blend_across_a_face(tmp_path):
    colours = {"COLOR_0": np.uint8([RED, BLUE, BLUE, RED])}
    assert quarters(front(gltf(tmp_path / "a.gltf", [(0, None, colours)]))) == "rbrb"


@pytest.mark.parametrize(
    ("transform", "wrap", "expected"),
    [
        ({"offset": [1, 0]}, 33648, "gr-b"),
        ({"offset": [1, 0]}, 33071, "gg--"),
        ({"scale": [1, 0.5]}, 10497, "rgrg"),
        ({"rotation": np.pi / 2}, 10497, "br-g"),
        ({"texCoord": 1}, 10497, "rrrr"),
    ],
)
def test_gltf_places_and_wraps_its_textures(transform, wrap, expected, tmp_path):
    material = pbr(texture={"extensions": {"KHR_texture_transform": transform}})
    wall = (0, material, {"TEXCOORD_1": np.zeros((4, 2), np.float32)})
    sampled = {"textures": [{"source": 0, "sampler": 0}], "samplers": [{"wrapS": wrap}]}
    assert quarters(front(gltf(tmp_path / "a.gltf", [wall], QUARTERS, **sampled))) == expected


def test_gltf_nodes_are_placed_as_trimesh_places_them(tmp_path):
    turn = {"rotation": [0.1, 0.7, 0.1, 0.7], "scale": [1, 2, 3], "translation": [4, 0, 1]}
    matrix = trimesh.transformations.euler_matrix(1, 2, 3) + np.eye(4, k=3)
    nodes = [{"mesh": 0, "children": [1]} | turn, {"mesh": 0, "matrix": matrix.T.ravel().tolist()}]
    file = gltf(tmp_path / "a.gltf", [(0, None, {})], nodes=nodes)
    ours = mesh_files.read_solid(file, "z").triangles
    write(file, file.read_text().replace('"mode": 6', '"mode": 5'))  # trimesh reads no fans.
    theirs = trimesh.load_scene(file, process=False).to_mesh()
    theirs = theirs.vertices - theirs.bounds.mean(axis=0)
    theirs /= np.linalg.norm(theirs, axis=1).max()
    assert_allclose(*(np.unique(v.round(6), axis=0) for v in (ours.reshape(-1, 3), theirs)))


@pytest.mark.usefixtures("either_caster")
@pytest.mark.parametrize(
    ("shell", "opacity"),
    [
        (pbr((0, 0, 1, 0.05), alphaMode="BLEND"), 0.05),
        (pbr((0, 0, 1, 0.4), alphaMode="MASK"), 0),
        (pbr((0, 0, 1, 0.4), alphaMode="MASK", alphaCutoff=0.3), 1),
        (pbr((0, 0, 1, 0.05)), 1),
        (
            pbr((0, 0, 1, 1), extensions={"KHR_materials_transmission": {"transmissionFactor": 1}}),
            0.1,
        ),
    ],
)
def test_what_lies_behind_a_clear_surface_shows(shell, opacity, tmp_path):
    def centre(outer, inner=(1, 0, 0, 1)):
        return front(gltf(tmp_path / "a.gltf", [(0.2, outer, {}), (0, pbr(inner), {})]))[8, 8]

    red, blue = centre(pbr((1, 0, 0, 1))), centre(pbr((0, 0, 1, 1)))
    assert_allclose(centre(shell), opacity * blue + (1 - opacity) * red, atol=1.5)


def test_a_clear_surface_casts_a_faint_shadow(tmp_path):
    def ground(opacity):
        file = gltf(tmp_path / "a.gltf", [(0, pbr((0, 0, 0, opacity), alphaMode="BLEND"), {})])
        solid = shapes.on_ground(mesh_files.read_solid(file, "z"))
        above = poses.from_camera_degrees(np.zeros(1), 90.0)
        shots = raycast.Shots(above, np.array([[0.8, 0, 0.6]]), above[:, 2], shadows=True)
        return int(raycast.render(solid, shots, Framing(16))[0, 5, 8, 0])

    assert ground(1) + 20 < ground(0.5) < ground(0.01) - 20


@pytest.mark.parametrize(
    ("extension", "name"),
    [("KHR_draco_mesh_compression", "Draco"), ("EXT_meshopt_compression", "meshopt")],
)
def test_a_compressed_gltf_is_refused_by_name(extension, name, tmp_path):
    with pytest.raises(UserError, match=f"a.gltf.*compressed with {name}"):
        read(gltf(tmp_path / "a.gltf", [(0, None, {})], extensionsRequired=[extension]))


def test_what_a_gltf_asks_for_in_vain_is_named(tmp_path):
    wall = (0, pbr(texture={}, normalTexture={"index": 0}), {})
    lost = {"images": [{"uri": "my%20skin.png"}], "extensionsUsed": ["KHR_materials_sheen"]}
    notes = " ".join(read(gltf(tmp_path / "a.gltf", [wall], QUARTERS, **lost)).notes)
    assert all(name in notes for name in ("my skin.png", "normalTexture", "KHR_materials_sheen"))


def released_cases(root):
    """Meshes that version 0.1 drew rightly, and meshes that it did not."""
    save(root / "flat" / "skin.png", QUARTERS[:1, :1])
    save(root / "textured" / "skin.png", QUARTERS)
    textured_obj(root / "flat"), textured_obj(root / "textured")
    textured_obj(root / "red", "Kd 0.9 0.1 0.1")
    write(root / "plain" / "a.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2 3\n")
    write(root / "coloured" / "a.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2 3 255 0 0\n")
    write(root / "faces" / "a.ply", binary_ply(WALL, [(0, 1, 2), (0, 2, 3)]))
    write(root / "signed" / "a.obj", f"# Blender\n{WALL_OBJ}f 1 2 3\n")
    write(
        root / "concave" / "a.obj",
        "".join(f"v 0 {y} {z}\n" for y, z in U_SHAPE) + "f 1 2 3 4 5 6 7 8\n",
    )


# From version 0.1 itself.
RELEASED = {
    "coloured": "bb3823cdc7092171e23a136dddb89c69",
    "concave": "725847e7831aaa3c0f4c2942f445d0b8",
    "faces": "f755a7fbac3fb3ddf15ee5c53d10b0e4",
    "flat": "af6a8f89652cdd9246c515d4958ab43f",
    "plain": "94d83846476b6baf3a5ca59c7cecb0d0",
    "red": "1f4ac7eca8fd52f0c1d725a35cff3276",
    "signed": "f19844c6c8168c4b77f24769bc1032ef",
    "textured": "0d571dae43d7fe39db1e52757bca08e8",
}


def test_only_meshes_that_look_as_they_did_keep_their_released_fingerprints(tmp_path):
    released_cases(tmp_path)
    kept = {name for name, then in RELEASED.items() if read(tmp_path / name).fingerprint == then}
    assert kept == {"plain", "faces", "red", "flat"}


@pytest.mark.parametrize("named", ["", "models/m.obj"])
def test_a_changed_texture_changes_the_pictures_and_the_fingerprint(named, tmp_path):
    folder = "models" if named else "images"
    textured_obj(tmp_path / "models", f"map_Kd ../{folder}/skin.png")
    found = []
    for texture in (QUARTERS, QUARTERS[::-1]):
        save(tmp_path / folder / "skin.png", texture)
        found.append(read(tmp_path / named))
    assert found[0].fingerprint != found[1].fingerprint
    assert not np.array_equal(found[0].images, found[1].images)


@pytest.mark.parametrize("name", ["skin.png", "skin.tga", "../images/skin.png"])
def test_a_changed_texture_of_one_colour_a_face_changes_the_fingerprint(name, tmp_path):
    textured_obj(tmp_path / "models", f"Kd 1 1 1\nmap_Kd {name}")
    found = set()
    for colour in (RED, BLUE):
        save(tmp_path / "models" / name, np.uint8([[colour]]))
        found.add(read(tmp_path).fingerprint)
    assert len(found) == 2


def test_the_readers_load_their_libraries_only_to_read():
    program = "import sys, rlf_jax.data.formats.meshes, rlf_jax.data.formats.modelnet_so3\n"
    program += "assert not {'lmdb', 'rlf_jax.data.render.mesh_files'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
