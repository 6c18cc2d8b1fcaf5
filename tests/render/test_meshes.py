"""Mesh files look as their formats say."""

import json
import os
import struct
import sys

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax.camera_angles import from_camera_degrees
from rlf_jax.errors import UserError
from rlf_jax.render import mesh_files, raycast, shapes
from tests.render.samples import (
    BLUE,
    CORNERS,
    FACE,
    QUARTERS,
    RED,
    U_SHAPE,
    WALL,
    WALL_OBJ,
    area,
    binary_ply,
    embedded,
    front,
    gltf,
    hue,
    pbr,
    quarters,
    read,
    textured_obj,
    write,
)
from tests.support import refusal, rlf, save

TEXT_PLY = "ply\nformat ascii 1.0\nelement vertex 4\n"
TEXT_PLY += "".join(f"property float {axis}\n" for axis in "xyz")
TEXT_PLY += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
TEXT_STL = "solid a\nfacet normal 1 0 0\nouter loop\n"
TEXT_STL += "".join(f"vertex {line}\n" for line in CORNERS.splitlines()[:3])
TEXT_STL += "endloop\nendfacet\nendsolid a\n"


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
        ("map_Kd /maps/skin.png", "models/maps/skin.png"),
        ("map_Kd file:///D:/work/maps/old/skin.png", "models/maps/old/skin.png"),
        ("map_Kd \u00c9.png", "models/e\u0301.png"),
        ("# from C:\\maps\\\nmap_Kd \\\n skin.png", "models/skin.png"),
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
    ("statements", "face", "named", "is_refused"),
    [
        ("map_Kd lost.png", FACE, "missing, or outside the data's folder: lost.png", True),
        ("map_Kd ../outside.png", FACE, "outside the data's folder: ../outside.png", True),
        ("map_Kd m.mtl", FACE, "damaged or in an unknown format: m.mtl", True),
        ("", f"mtllib lost.mtl\nusemtl other\n{FACE}", "lost.mtl", True),
        ("", f"usemtl skim\n{FACE}", "no .mtl file defines: skim", True),
        ("", f"{FACE}surf 0 1 0 1 1 2 3 4\n", "not read: free-form surfaces", True),
        ("map_Kd skin.png", "f 1 2 3 4\n", "without texture coordinates: skin.png", False),
        ("map_Bump skin.png", FACE, "does not apply: map_bump", False),
        ("", f"{FACE}l 1 3\nl 2 4\n", "does not apply: points and lines", False),
        ("", f"{FACE}usemtl other\n{FACE}", "no .mtl file defines: other", False),
        ("", f"mtllib lost.mtl\n{FACE}", "lost.mtl", False),
    ],
)
def test_what_would_change_the_look_is_refused_and_the_rest_is_noted(
    statements, face, named, is_refused, tmp_path
):
    save(tmp_path / "outside.png", QUARTERS)
    save(tmp_path / "data" / "skin.png", QUARTERS)
    textured_obj(tmp_path / "data", statements, face=face).rename(tmp_path / "data" / "a.obj")
    views = read(tmp_path / "data", up="z", strict=not is_refused)
    assert [note.endswith(f"{named} (a.obj)") for note in views.notes] == [True]
    assert views.images.shape[-1] == 1
    if is_refused:  # Even now that the pictures are in the cache.
        with pytest.raises(UserError, match=f"{named}.*strict=False"):
            read(tmp_path / "data", up="z")


@pytest.mark.parametrize(
    "encodings", [("cp1252", "utf-8"), ("utf-8-sig", "cp1252"), ("utf-16", "cp1252")]
)
def test_names_match_across_encodings_and_letter_case(encodings, tmp_path):
    save(tmp_path / "café.png", QUARTERS)
    materials = "newmtl other\nKd 0 0 1\nnewmtl Grün\nmap_Kd café.png\n"
    write(tmp_path / "m.mtl", materials.encode(encodings[1]))
    obj = f"mtllib m.mtl\n{WALL_OBJ}usemtl grün\n{FACE}".replace("\n", "\r\n")
    assert quarters(front(file := write(tmp_path / "m.obj", obj.encode(encodings[0])))) == "rgb-"
    if sys.platform == "linux":
        os.rename(tmp_path / "café.png", os.fsencode(tmp_path) + "/café.png".encode("cp1252"))
        assert quarters(front(file)) == "rgb-"


TRIANGLE = f"{WALL_OBJ}f 1 2 3\n"
BINARY_STL = b"solid".ljust(80) + struct.pack("<I12fH", 1, 0, 0, 0, *WALL[:3].ravel(), 0)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.obj", f"# C:\\models\\\r\n{TRIANGLE}"),
        ("a.obj", TRIANGLE.replace("\n", " # \\\\\n")),
        ("a.obj", TRIANGLE.replace("f 1 2", "f 1 \\\n 2").upper()),
        ("a.off", f"OFF\n4 1 0\n# C:\\\n{CORNERS}3 0 1 2\n"),
        ("a.stl", BINARY_STL + b"\r\n"),
        ("a.stl", BINARY_STL + b"endsolid a\n"),
        ("a.stl", TEXT_STL.upper().encode("utf-16")),
        ("a.ply", f"{TEXT_PLY}{CORNERS}\n3 0 1 2".replace("\n", " \r")),
        ("a.ply", f"{TEXT_PLY}{CORNERS}3 0 1 2\n".encode("utf-16")),
        ("a.ply", f"{TEXT_PLY}{CORNERS}3 0 1 2\n".replace("1.0", "1.0\ncomment end_header")),
    ],
    ids=range(10),
)
def test_a_file_as_tools_and_people_save_it_gives_the_same_mesh(name, content, tmp_path):
    expected = mesh_files.read_mesh(write(tmp_path / "clean.obj", TRIANGLE), "z").triangles
    assert_array_equal(
        mesh_files.read_mesh(write(tmp_path / name, content), "z").triangles, expected
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.off", f"OFF\n4 1 0\n{CORNERS}3 0 1 2\n3 0 2 3\n"),
        ("a.ply", f"{TEXT_PLY}{CORNERS}3 0 1 2\n3 0 2 3\n"),
        ("a.ply", binary_ply(WALL, [(0, 1, 2), (0, 2, 3)]).replace(b"face 2", b"face 1")),
        ("a.stl", BINARY_STL + BINARY_STL[84:]),
    ],
    ids=range(4),
)
def test_faces_that_the_header_does_not_count_are_not_dropped_in_silence(name, content, tmp_path):
    with pytest.raises(UserError, match="more data than the header declares"):
        read(write(tmp_path / name, content))


def test_an_emptied_material_library_is_refused(tmp_path):
    file = textured_obj(tmp_path)
    write(tmp_path / "m.mtl", "")
    with pytest.raises(UserError, match="file defines: skin"):
        read(file)


def test_each_side_of_a_face_shows_its_own_material(tmp_path):
    sides = "f 1 2 3\nf 1 3 4\nusemtl back\nf 3 2 1\nf 4 3 1\n"
    views = read(textured_obj(tmp_path, "Kd 1 0 0\nnewmtl back\nKd 0 0 1", face=sides))
    assert [quarters(image.astype(int)) for image in views.images] == ["rrrr", "bbbb"]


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
        ("a.ply", TEXT_PLY + CORNERS.replace("\n", " 7\n") + "3 0 1 2\n", "vertex 1 has 4 values"),
        ("a.ply", f"{TEXT_PLY}{CORNERS}3 0 1 2 3\n", "face 1 has 5 values.* declares 4"),
        ("a.ply", f"{TEXT_PLY}{CORNERS}4 0 1 2\n", "face 1 has 4 values.* declares 5"),
        ("a.ply", TEXT_PLY.replace("vertex 4", "vertex -1") + CORNERS, "-1 as the count"),
        ("a.stl", TEXT_STL.replace("vertex 0 1 1", ""), "three vertices"),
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
    ours = mesh_files.read_mesh(file, "z").triangles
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


@pytest.mark.parametrize("mode", ["OPAQUE", "MASK", "BLEND"])
def test_glass_is_solid_where_its_texture_says_so(mode, tmp_path):
    def seen(**glass):
        outer = pbr((0, 0, 1, 1), alphaMode=mode, extensions={"KHR_materials_transmission": glass})
        walls = [(0.2, outer, {}), (0, pbr((1, 0, 0, 1)), {})]
        return front(gltf(tmp_path / "a.gltf", walls, [[RED, BLUE], [(128, 0, 0), BLUE]]))

    solid, clear = seen(), seen(transmissionFactor=1)
    mapped = seen(transmissionFactor=1, transmissionTexture={"index": 0})
    assert (hue(solid[5, 5]), hue(clear[5, 5])) == ("b", "r")
    assert_array_equal(mapped[:, 10], solid[:, 10])
    assert_array_equal(mapped[5, 5], clear[5, 5])
    assert_allclose(mapped[10, 5], (solid[10, 5] + clear[10, 5]) / 2, atol=1.5)  # No gamma.


def test_gltf_may_write_its_integers_with_a_point(tmp_path):
    expected = front(file := gltf(tmp_path / "a.gltf", [(0, pbr(texture={}), {})], QUARTERS))
    write(file, json.dumps(json.loads(file.read_text(), parse_int=float)))
    assert_array_equal(front(file), expected)


def test_a_skin_is_placed_by_its_joints_and_not_by_its_node(tmp_path):
    # The top edge follows the second joint, which was bound at z = 1 and now stands at z = 4.
    joints = np.uint8([[0, 1, 0, 0]] * 4)
    weights = np.float32([[1, 0, 0, 0]] * 2 + [[0, 1, 0, 0]] * 2)
    nodes = [{"mesh": 0, "skin": 0, "rotation": [0, 0.5**0.5, 0, 0.5**0.5]}]
    nodes += [{"children": [2], "translation": [0, 0, 1]}, {"translation": [0, 0, 3]}]
    wall = (0, None, {"JOINTS_0": joints, "WEIGHTS_0": weights})
    document = json.loads(gltf(tmp_path / "a.gltf", [wall], nodes=nodes).read_text())
    inverses = np.float32([np.eye(4), np.eye(4) - np.diag([0, 0, 1], k=-1)])  # By columns.
    document["buffers"].append({"uri": embedded(inverses.tobytes()), "byteLength": 128})
    document["bufferViews"].append({"buffer": 1, "byteLength": 128})
    document["accessors"].append(
        {"bufferView": 4, "componentType": 5126, "count": 2, "type": "MAT4"}
    )
    document["skins"] = [{"joints": [1, 2], "inverseBindMatrices": 4}]
    mesh = mesh_files.read_mesh(write(tmp_path / "a.gltf", json.dumps(document)), "z")
    assert_allclose(np.ptp(mesh.triangles, axis=(0, 1)), np.array([0, 2, 4]) / 5**0.5, atol=1e-6)


@pytest.mark.parametrize(
    ("count", "instances", "limit"), [(9_999_999, 1, "65,536"), (60_000, 1001, "20,000,000")]
)
def test_a_small_gltf_that_claims_a_large_scene_is_refused(count, instances, limit, tmp_path):
    document = {
        "accessors": [{"count": count, "type": "VEC3", "componentType": 5126}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}}]}],
        "nodes": [{"mesh": 0}] * instances,
    }
    with pytest.raises(UserError, match=f"the limit is {limit}"):
        read(write(tmp_path / "a.gltf", json.dumps(document)))


def test_a_clear_surface_casts_a_faint_shadow(tmp_path):
    def ground(opacity):
        file = gltf(tmp_path / "a.gltf", [(0, pbr((0, 0, 0, opacity), alphaMode="BLEND"), {})])
        mesh = shapes.on_ground(mesh_files.read_mesh(file, "z"))
        above = from_camera_degrees(np.zeros(1), 90.0)
        shots = raycast.Shots(above, np.array([[0.8, 0, 0.6]]), above[:, 2], shadows=True)
        return int(raycast.render(mesh, shots, 16)[0, 5, 8, 0])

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
    notes = " ".join(read(gltf(tmp_path / "a.gltf", [wall], QUARTERS, **lost), strict=False).notes)
    assert all(name in notes for name in ("my skin.png", "normalTexture", "KHR_materials_sheen"))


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


def test_a_texture_is_never_written_over_even_when_the_cache_spares_reading_it(tmp_path):
    texture = save(tmp_path / "skin.png", QUARTERS)
    flags = "inspect", f"--data={textured_obj(tmp_path)}", "--config.data.render.views=2"
    before = texture.read_bytes()
    rlf(*flags, f"--out={tmp_path / 'sheet.png'}")
    assert "overwrite the input" in refusal(*flags, f"--out={texture}")
    assert texture.read_bytes() == before
