import numpy as np
import pytest
from PIL import ExifTags, Image

from rlf_jax import data
from rlf_jax.data.images import read_image
from rlf_jax.data.settings import Framing
from tests.support import noise, save


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_sixteen_bits_are_scaled(suffix, tmp_path):
    file = save(tmp_path / f"a{suffix}", np.array([[0, 256], [32768, 65535]], np.uint16))
    for channels in (1, 3):
        assert read_image(file, Framing(2), channels)[..., 0].tolist() == [[0, 1], [128, 255]]


@pytest.mark.parametrize("background", [0.0, 1.0])
def test_a_transparent_pixel_is_the_background(background, tmp_path):
    file = save(tmp_path / "a.png", np.tile(np.uint8([255, 0, 0, 0]), (4, 4, 1)))
    assert np.all(read_image(file, Framing(2, background=background), 3) == 255 * background)


def test_a_phone_picture_is_upright_and_not_stretched(tmp_path):
    upright = np.zeros((48, 32), np.uint8)
    upright[8:24, :16] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = save(tmp_path / "a.jpg", np.rot90(upright), exif=exif, quality=95)
    np.testing.assert_allclose(read_image(file, Framing(2), 1)[..., 0], [[255, 0], [0, 0]], atol=3)


def test_mixed_modes_and_sizes_follow_one_rule(tmp_path):
    save(tmp_path / "a" / "0.png", noise(0, (8, 8)))
    save(tmp_path / "a" / "1.png", noise(1, (16, 24, 3)))
    views = data.read_views(tmp_path, 8)
    np.testing.assert_array_equal(views.images[0], np.stack([noise(0, (8, 8))] * 3, -1))
    assert [note.split(";")[0] for note in views.notes] == [
        "1 of 2 images are grey",
        "the images come in 2 sizes",
        "1 images are not square",
    ]


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("kept", [0, 0.7])
def test_a_truncated_image_is_named(suffix, kept, tmp_path):
    files = [save(tmp_path / f"{n}{suffix}", noise(n, (64, 64, 3))) for n in range(3)]
    content = files[1].read_bytes()
    files[1].write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match=f"cannot read the image .*1{suffix}"):
        data.read_views(tmp_path)
