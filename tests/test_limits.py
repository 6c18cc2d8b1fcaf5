"""Absurd input is refused before the memory is taken."""

import gzip
import json
import re
import shutil
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from PIL import Image

from rlf_jax import config, data, limits
from rlf_jax.config import fields
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.data.splits import draw_split
from rlf_jax.errors import UserError
from rlf_jax.groups import SO2
from tests.data import samples as formats
from tests.data.formats.test_modelnet_so3 import write_modelnet_so3
from tests.support import ROOT, noise, refusal, save

IDX = "train-images-idx3-ubyte"
NORB = "smallnorb-a-training-dat.mat"
# Gzip members follow one another, so this is 4 GiB of zeros in 4 MB.
ZEROS = gzip.compress(bytes(2**20)) * 4096
PLY = b"ply\nformat binary_little_endian 1.0\nelement vertex 100000000000\nproperty float x\n"
GLTF = b'{"accessors": [{"componentType": 5126, "type": "VEC3", "count": 100000000000}]}'


def png(width, height):
    chunks = [b"IHDR" + struct.pack(">2I5B", width, height, 8, 0, 0, 0, 0), b"IDAT"]
    framed = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def idx(*shape):
    return struct.pack(">4I", 0x803, *shape)


def stated(limit):
    return f"the limit is {limit:,}"


FILES = {
    "deep json": ("transforms.json", b"[" * 2000 + b"]" * 2000, stated(limits.JSON_DEPTH)),
    "idx claim": (IDX, idx(10**7, 100, 100), stated(limits.ARRAY_BYTES)),
    "idx of dots": (IDX, idx(10**9, 1, 1), stated(limits.IMAGES)),
    "idx of nothing": (IDX, idx(10**9, 0, 0), "is damaged"),
    "large gzip": (
        f"{IDX}.gz",
        gzip.compress(idx(2**12, 2**10, 2**10)) + ZEROS,
        stated(limits.ARRAY_BYTES),
    ),
    "gzip with a tail": (f"{IDX}.gz", gzip.compress(idx(2, 8, 8)) + ZEROS, "allows for 128 bytes"),
    "gzip of zeros": (f"{IDX}.gz", ZEROS, "not an IDX file"),
    "norb claim": (
        NORB,
        struct.pack("<6I", 0x1E3D4C55, 4, 10**7, 2, 96, 96),
        stated(limits.ARRAY_BYTES),
    ),
    "norb rank": (NORB, struct.pack("<6I", 0x1E3D4C55, 10**9, 1, 1, 1, 1), "not a smallNORB"),
    "png": ("0.png", png(10**6, 10**5), stated(limits.IMAGE_PIXELS)),
    "off": ("a.off", b"OFF\n3 100000000000 0\n", stated(limits.MESH_ELEMENTS)),
    "ply": ("a.ply", PLY + b"end_header\n", stated(limits.MESH_ELEMENTS)),
    "gltf": ("a.gltf", GLTF, stated(limits.MESH_ELEMENTS)),
    "glb": (
        "a.glb",
        struct.pack("<4s3I4s", b"glTF", 2, 0, len(GLTF), b"JSON") + GLTF,
        stated(limits.MESH_ELEMENTS),
    ),
    "stl": ("a.stl", bytes(80) + struct.pack("<I", 4 * 10**9), "a.stl"),
}


def refused_cheaply(message, function, *arguments):
    def refuse():
        with pytest.raises(UserError, match=re.escape(message)):
            function(*arguments)

    refuse()  # A reader imports its libraries when first used, and their memory must not count.
    tracemalloc.start()
    try:
        refuse()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_the_table_lists_the_constants():
    units = {"": 1, "MiB": 2**20, "GiB": 2**30}
    rows = re.findall(
        r"\| ([\d,]+) ?(\w*) \| `(\w+)`", (ROOT / "docs/reference/limits.md").read_text()
    )
    listed = {name: int(number.replace(",", "")) * units[unit] for number, unit, name in rows}
    assert listed == {name: value for name, value in vars(limits).items() if name.isupper()}
    assert limits.IMAGE_PIXELS == 2 * Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("case", FILES)
def test_a_file_that_claims_too_much(case, tmp_path):
    name, content, message = FILES[case]
    (tmp_path / name).write_bytes(content)
    for old, new in (("train-", "t10k-"), ("-dat", "-cat"), ("-dat", "-info")):
        (tmp_path / name.replace(old, new)).touch()
    before = formats.snapshot(tmp_path)
    refused_cheaply(message, data.read_views, tmp_path)
    assert formats.snapshot(tmp_path) == before


@pytest.mark.parametrize(
    ("name", "constant"),
    [("views.csv", "TABLE_BYTES"), ("transforms.json", "JSON_BYTES"), ("a.obj", "MESH_BYTES")],
)
def test_a_file_that_is_too_large(name, constant, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, constant, 99)
    (tmp_path / name).write_bytes(bytes(100))
    refused_cheaply(f"{name} in bytes is 100, and the limit is 99", data.read_views, tmp_path)


def test_a_database_shorter_than_its_header_claims(tmp_path):
    write_modelnet_so3(tmp_path, noise(0, (4, 64, 64, 3)), np.tile(np.eye(3), (4, 1, 1)))
    file = next(tmp_path.glob("*/data.mdb"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    refused_cheaply("data.mdb is truncated", data.read_views, tmp_path)


def test_json_is_taken_up_to_its_depth():
    deepest = b"[" * limits.JSON_DEPTH + b"1" + b"]" * limits.JSON_DEPTH
    assert limits.parse_json(deepest, "a") == json.loads(deepest)
    refused_cheaply("nested too deeply", limits.parse_json, b'{"a": %s}' % deepest, "a")


@pytest.mark.parametrize(
    ("objects", "views", "limit"),
    [
        (10**9, 2, limits.RENDERED_OBJECTS),
        (2, 10**9, limits.RENDERED_VIEWS),
        (10**6, 10**3, limits.IMAGES),
    ],
)
def test_too_much_to_render(objects, views, limit):
    refused_cheaply(stated(limit), data.render_views, data.Rendering(objects=objects, views=views))


def changed(changes):
    settings = config.defaults()
    settings.update_from_flattened_dict(changes)
    return settings


@pytest.mark.parametrize(
    ("changes", "limit"),
    [
        ({"flow.batch_size": 10**9}, limits.BATCH_ROWS),
        ({"evaluation.batch_size": 60_000, "data.image_size": 1024}, limits.BATCH_PIXELS),
        ({"evaluation.pairs": 10**9}, limits.PAIRS),
        ({"flow.solver_steps": 10**9}, limits.SOLVER_STEPS),
        ({"latent.channels": 10**9}, limits.WIDTH),
        ({"network.unet.widths": (8, 10**9)}, limits.WIDTH),
        ({"velocity.mlp.depth": 10**9}, limits.DEPTH),
    ],
)
def test_a_config_that_asks_too_much(changes, limit):
    refused_cheaply(stated(limit), fields.resolved, changed(changes))


@pytest.mark.parametrize(
    "changes",
    [["velocity.mlp.width=60000"], ["data.image_size=1024", "network.patch_mlp.features=1024"]],
)
def test_too_many_weights_are_refused_before_the_data_is_read(changes, tmp_path):
    flags = [f"--config.{change}" for change in (*changes, "data.path=nowhere")]
    line = refusal("--config=so2_brdf:smoke", *flags, f"--workdir={tmp_path}")
    assert re.search(stated(limits.WEIGHTS), line)


def test_too_many_pairs_from_a_flag():
    split = draw_split(data.render_views(data.Rendering(objects=1, views=2), 8))
    refused_cheaply(stated(limits.PAIRS), evaluation_pairs, split, SO2(1), "train", 10**9, 0)


def test_too_large_a_gif(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "GIF_PIXELS", 999)
    run = shutil.copytree(ROOT / "tests/fixtures/format_1", tmp_path / "run")
    image, out = save(tmp_path / "a.png", noise()), tmp_path / "a.gif"
    assert stated(999) in refusal(
        "synthesize", f"--workdir={run}", f"--image={image}", f"--out={out}"
    )
    assert not out.exists()
