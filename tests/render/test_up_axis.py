import re

import numpy as np
import pytest
import trimesh
from numpy.testing import assert_array_equal

from rlf_jax.errors import UserError
from rlf_jax.render import mesh_files
from tests.render.samples import read, write
from tests.support import refusal, rlf


def box(*bounds):
    return trimesh.creation.box(bounds=np.reshape(bounds, (2, 3)))


CONE = trimesh.creation.cone(1, 3)
TABLE = box(-2, -1, 2, 2, 1, 2.2) + box(-2, -1, 0, -1.8, 1, 2) + box(1.8, -1, 0, 2, 1, 2)
CHAIR = box(0, 0, 0, 2, 2, 1) + box(0, 0, 1, 2, 0.5, 3)
POST = box(0, 0, 0, 1, 1, 5)


def saved(file, mesh, up):
    file.parent.mkdir(exist_ok=True, parents=True)
    vertices = mesh.vertices @ mesh_files.Y_UP_TO_Z_UP if up == "y" else mesh.vertices
    trimesh.Trimesh(vertices, mesh.faces).export(file)
    return file


@pytest.mark.parametrize("up", "yz")
@pytest.mark.parametrize(
    ("suffix", "mesh"), [(".obj", CONE), (".ply", TABLE), (".stl", CONE), (".off", TABLE)]
)
def test_a_shape_with_a_base_and_a_top_is_stood_up(mesh, up, suffix, tmp_path):
    views = read(file := saved(tmp_path / f"a{suffix}", mesh, up))
    assert_array_equal(views.images, read(file, up=up).images)
    assert mesh is TABLE or views.notes == ()


def test_a_close_call_is_named_with_the_field_that_settles_it(tmp_path):
    (note,) = read(file := saved(tmp_path / "brick.ply", box(0, 0, 0, 3, 2, 1), "y")).notes
    assert re.search(r"Z is taken .* brick\.ply.*data\.render\.up=y", note)
    assert read(file, up="y").notes == ()


def test_among_many_only_those_that_lean_the_other_way_are_named(tmp_path):
    for n in range(10):
        saved(tmp_path / f"cone{n}.stl", CONE, "z" if n else "y")
    (note,) = read(tmp_path).notes
    assert re.findall(r"cone\d", note) == ["cone0"]


def test_files_of_one_format_share_their_vertical_unless_they_contradict_each_other(tmp_path):
    for name, mesh in {"cone": CONE, "chair": CHAIR}.items():
        saved(tmp_path / f"{name}.obj", mesh, "y")
    assert_array_equal(read(tmp_path).images, read(tmp_path, up="y").images)
    assert read(tmp_path).fingerprint != read(tmp_path, find_up=False).fingerprint
    saved(tmp_path / "table.obj", TABLE, "z")
    with pytest.raises(UserError, match=r"chair\.obj and 2 more \.obj files"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "mesh", "up"),
    [
        ("post.obj", POST, "y"),
        ("chair.stl", CHAIR, "y"),
        ("chair.off", CHAIR, "z"),
        ("chair.ply", CHAIR, "z"),
        ("cabinet.obj", box(0, 0, 0, 3, 2, 2.5) + box(1, 2, 2, 2, 2.03, 2.1), "y"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_vertical_in_doubt_is_refused_where_the_cameras_need_one(name, mesh, up, tmp_path):
    with pytest.raises(UserError, match=f"vertical of {name}.*up='y'"):
        read(file := saved(tmp_path / name, mesh, up))
    assert read(file, layout="uniform").notes == ()


@pytest.mark.parametrize(
    ("name", "mesh"),
    [
        ("chair/test/chair_0001.off", CHAIR),
        ("post.obj", POST),
        ("a.ply", box(0, 0, 0, 3, 2, 1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_z_is_taken_in_modelnet_and_where_the_shape_has_no_top(name, mesh, tmp_path):
    file = saved(tmp_path / name, mesh, "z")
    assert_array_equal(read(file).images, read(file, up="z").images)


@pytest.mark.parametrize("line", ["# Blender 4.2.0", "mtllib model_normalized.mtl"])
def test_an_obj_from_a_tool_that_writes_y_up_stands_upright(line, tmp_path):
    file = saved(tmp_path / "chair.obj", CHAIR, "y")
    write(file, f"{line}\n{file.read_text()}")
    assert_array_equal(read(file).images, read(file, up="y").images)


def test_each_flag_that_a_refusal_names_settles_it(tmp_path):
    file = saved(tmp_path / "data" / "chair.obj", CHAIR, "y")
    write(file, f"mtllib lost.mtl\nusemtl wood\n{file.read_text()}")
    command = ["inspect", f"--data={file}", f"--out={tmp_path / 'sheet.png'}"]
    command += ["--config.data.render.views=2"]

    def remedies():
        return re.findall(r"--config\.[\w.=]+", refusal(*command))

    command += remedies()
    flags = remedies()
    assert len(flags) == 3
    for flag in flags:
        rlf(*command, flag)
