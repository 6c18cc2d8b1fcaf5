import json

import huggingface_hub.constants
import numpy as np
import pytest
import safetensors.numpy
from PIL import ExifTags, Image

from rlf_jax import symmetry
from rlf_jax.commands import common
from rlf_jax.symmetry import Axis, pretrained
from tests.support import called, refusal, rlf, save
from tests.symmetry.discs import (
    CENTRE,
    RADIUS,
    assert_is_the_disc,
    assert_on_axis,
    with_mirrored_disc,
)

DISC = np.uint8(255 * with_mirrored_disc(28))


@pytest.fixture
def offline(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(pretrained, "weights", pretrained.weights.__wrapped__)


def test_offline_it_offers_the_filters_which_answer_in_a_large_photographs_pixels(
    offline, tmp_path
):
    exif = Image.Exif()
    exif[0x0112] = 6
    large = np.rot90(Image.fromarray(DISC).resize((2160, 1440)))
    image = save(tmp_path / "phone.jpg", large, exif=exif)
    command = "symmetry", f"--image={image}", f"--out={tmp_path / 'axes.png'}"
    line = refusal(*command)
    assert "cannot download timm/resnet18.a1_in1k" in line
    result = rlf(*command, *(word for word in line.split() if word.startswith("--")))
    axis = Axis(**json.loads(result.stdout)["axes"][0])
    assert_on_axis(axis, 9 * CENTRE + 4 + 4j, 28, pixels=12)
    assert 0.7 < axis.width / (18 * RADIUS) < 1.3
    middle = round((axis.x1 + axis.x2) / 2), round((axis.y1 + axis.y2) / 2)
    assert Image.open(tmp_path / "axes.png").getpixel(middle) == (255, 45, 45)


@pytest.mark.parametrize("suffix", common.STILL_SUFFIXES)
def test_the_drawing_holds_nothing_of_the_photograph_but_its_pixels(suffix, tmp_path, monkeypatch):
    monkeypatch.setattr(symmetry, "detect_axes", lambda *_, **__: [])
    exif, secret = Image.Exif(), b"at home"
    exif[ExifTags.Base.Artist] = secret.decode()
    image = save(
        tmp_path / "a.jpg", DISC, exif=exif, comment=secret, xmp=secret, icc_profile=secret
    )
    rlf("symmetry", f"--image={image}", f"--out={(out := tmp_path / f'axes{suffix}')}")
    assert secret not in out.read_bytes()
    with Image.open(out) as drawn:
        assert not {"comment", "exif", "icc_profile", "xmp"} & drawn.info.keys()


def test_a_folder_gives_a_line_a_picture(resnet, tmp_path):
    save(tmp_path / "in" / "a.png", DISC)
    (tmp_path / "in" / "b.jpg").write_text("damaged")
    save(tmp_path / "in" / "c.PNG", DISC.T[60:])
    (tmp_path / "in" / "notes.txt").write_text("no picture")
    flags = f"--image={tmp_path / 'in'}", f"--out={tmp_path / 'out'}"
    result = called(("symmetry", *flags))
    a, b, c = map(json.loads, result.stdout.splitlines())
    assert a["image"] == str(tmp_path / "in" / "a.png")
    assert_is_the_disc([Axis(**axis) for axis in a["axes"]], 28)
    assert "damaged" in b["error"]
    assert_on_axis(Axis(**c["axes"][0]), 70 + 90j, 62)
    assert result.returncode == 1 and "1 of 3 pictures failed" in result.stderr
    assert sorted(x.name for x in (tmp_path / "out").iterdir()) == ["a.png.png", "c.PNG.png"]


def test_it_refuses_what_it_cannot_use(offline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "sliver.png", np.zeros((20, 900), np.uint8))
    for folder in ("a", "b"):
        save(tmp_path / folder / "disc.png", DISC)
    save(tmp_path / "drawn" / "disc.png.png", DISC)
    (tmp_path / "a" / "linked.png").symlink_to(tmp_path / "drawn" / "disc.png.png")
    (tmp_path / "other").mkdir()
    (tmp_path / "cut").write_bytes(b"cut short")
    safetensors.numpy.save_file({"embedding": np.zeros(1)}, "other/model.safetensors")
    for flags, reason in {
        "--image=sliver.png": "1/8 of the longer",
        "--image=sliver.png --out=sliver.png": "overwrite the input",
        "--image=none.png": "cannot read the image",
        "--image=a --image=none.png": "no such file",
        "--image=other": "no pictures",
        "--image=a --out=a": "write into the input",
        "--image=a --out=axes.png": "must be a folder",
        "--image=a --image=b --out=c": "have one name",
        "--image=a --out=drawn": "overwrite the input",
        "--image=a --features=b": "has no file model.safetensors",
        "--image=a --features=cut": "cannot read the weights",
        "--image=a --features=other": "is not a ResNet-18",
        "--image=a --features=./no/such/folder": "neither a folder nor",
        "--image=a --features=timm/resnet18.a1_in1k": "cannot download",
    }.items():
        assert reason in refusal("symmetry", *flags.split())
