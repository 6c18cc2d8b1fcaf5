import json

import jax
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from rlf_jax.groups import Dihedral
from rlf_jax.networks import LiftingConv
from rlf_jax.symmetry import Axis, detect_axes
from tests.support import refusal, rlf, save

CENTRE, SHAPE = 150 + 70j, (160, 240)


def texture(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 2)
    return np.clip(0.5 + 0.15 * noise / noise.std(), 0, 1)


def with_mirrored_disc(degrees):
    y, x = np.indices(SHAPE)
    local = (x + 1j * y - CENTRE) * np.exp(-1j * np.radians(degrees))
    disc = ndimage.map_coordinates(texture(1), [80 + local.real, 80 + np.abs(local.imag)])
    return np.where(np.abs(local) < 45, disc, texture(0))


def assert_on_axis(axis, centre, degrees, pixels=2, slack=2):
    start, end = complex(axis.x1, axis.y1), complex(axis.x2, axis.y2)
    local = (centre - start) / (end - start)
    assert abs((np.angle(end - start, deg=True) - degrees + 90) % 180 - 90) < slack
    assert abs(local.imag * abs(end - start)) < pixels
    assert 0 < local.real < 1


@pytest.mark.parametrize("degrees", [28, 107])
def test_a_mirrored_disc_is_the_only_axis(degrees):
    (axis,) = detect_axes(with_mirrored_disc(degrees))
    assert_on_axis(axis, CENTRE, degrees)


@pytest.mark.parametrize("kind", ["texture", "blank", "ramp"])
def test_no_axis(kind):
    pictures = {"texture": texture(0), "blank": np.ones(SHAPE), "ramp": np.indices(SHAPE)[1] / 240}
    assert detect_axes(pictures[kind]) == []


def test_a_face_in_a_photograph():
    astronaut = pytest.importorskip("skimage.data").astronaut()
    assert_on_axis(detect_axes(astronaut)[0], 224 + 125j, 93, pixels=6, slack=5)


def test_a_users_own_features_decide_and_not_the_picture():
    picture = with_mirrored_disc(62)[..., None]
    maps, _ = LiftingConv(Dihedral(8), 2, 7).init_with_output(jax.random.key(0), picture - 0.5)
    assert_on_axis(detect_axes(np.zeros(SHAPE), features=jax.nn.relu(maps))[0], CENTRE, 62)


def test_the_command_answers_in_the_pixels_of_a_large_upright_picture(tmp_path):
    large = Image.fromarray(np.uint8(255 * with_mirrored_disc(28))).resize((2160, 1440))
    exif = Image.Exif()
    exif[0x0112] = 6
    image = save(tmp_path / "phone.jpg", np.rot90(large), exif=exif)
    printed = rlf("symmetry", f"--image={image}", f"--out={tmp_path / 'axes.png'}").stdout
    axis = Axis(**json.loads(printed)["axes"][0])
    assert_on_axis(axis, 9 * CENTRE + 4 + 4j, 28, pixels=12)
    middle = round((axis.x1 + axis.x2) / 2), round((axis.y1 + axis.y2) / 2)
    assert Image.open(tmp_path / "axes.png").getpixel(middle) == (255, 45, 45)


def test_the_command_refuses_what_it_cannot_use(tmp_path):
    sliver = save(tmp_path / "sliver.png", np.zeros((20, 900), np.uint8))
    assert "1/8 of the longer" in refusal("symmetry", f"--image={sliver}")
    assert "overwrite the input" in refusal("symmetry", f"--image={sliver}", f"--out={sliver}")
    assert "cannot read the image" in refusal("symmetry", f"--image={tmp_path / 'none.png'}")
