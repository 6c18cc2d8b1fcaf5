import matplotlib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from rlf_jax.data.capture import masks
from tests.data import samples as formats
from tests.data.formats.test_folder_formats import read
from tests.support import noise, save


def shape(n):
    mask = np.zeros((8, 8), bool)
    mask[1 : 5 + n, 2:7] = True
    return mask


def masked(n):
    return np.where(shape(n)[..., None], noise(n), 255)


def write(root, frame, mask, style=lambda mask: np.uint8(255) * mask):
    for n in range(3):
        save(root / frame.format(n), noise(n))
        save(root / mask.format(n), style(shape(n)))
    return root


@pytest.mark.parametrize(
    ("frame", "mask"),
    [
        ("{}.png", "masks/{}.png"),
        ("images/{}.png", "masks/{}.png"),
        ("images/{}.bmp", "Masks/{}.bmp.png"),
        ("image/{:06d}.png", "mask/{:03d}.png"),
        ("mug/{}.png", "masks/{}.png"),
        ("mug/{}.png", "mug/masks/{}_mask.png"),
        ("mug/images/{}.png", "mug/masks/{}.png"),
        ("images/mug/{}.png", "masks/mug/{}.png"),
        ("shot{}.png", "shot{}_mask.png"),
        ("mug/{}.png", "mug_masks/{}.png"),
        ("mug/{}.png", "alpha/{}.png"),
    ],
)
def test_masks_are_found_and_are_no_object(frame, mask, tmp_path):
    views = read(write(tmp_path, frame, mask), 8)
    assert_array_equal(views.images, [masked(n) for n in range(3)])
    assert (len(views.object_names), views.notes) == (1, ())
    assert_array_equal(read(tmp_path, 8, masks=False).images[1], noise(1))


STYLES = {
    "one bit": lambda mask: mask,
    "labels": lambda mask: np.uint8(mask * np.arange(1, 9)),
    "16 bits": lambda mask: np.uint16(65535) * mask,
    "red": lambda mask: np.uint8(mask[..., None] * [128, 0, 0]),
    "alpha": lambda mask: np.uint8(mask[..., None] * [0, 0, 0, 255]),
    "inverted": lambda mask: ~mask,
    "plt.imsave": lambda mask: matplotlib.colormaps["viridis"](1.0 * mask, bytes=True),
    "plt.imsave, inverted": lambda mask: matplotlib.colormaps["viridis"](1.0 * ~mask, bytes=True),
}


@pytest.mark.parametrize("style", STYLES)
def test_kinds_of_mask(style, tmp_path):
    write(tmp_path, "{}.png", "masks/{}.png", STYLES[style])
    assert_array_equal(read(tmp_path, 8).images[0], masked(0))


@pytest.mark.parametrize("mask", ["masks/mask{:04d}.png", "masks/{:02d}.png", "mask_{}.png"])
def test_masks_may_count_from_1_where_frames_count_from_0(mask, tmp_path):
    for n in range(3):
        save(tmp_path / f"{n:02d}.png", noise(n))
        last = save(tmp_path / mask.format(n + 1), shape(n))
    assert_array_equal(read(tmp_path, 8).images, [masked(n) for n in range(3)])
    if "mask" in last.name:
        last.unlink()
        (views,) = formats.settled(
            tmp_path, "2 masks .* not numbered as the 3 images", clockwise=False
        )
        assert_array_equal(views.images[1], noise(1))


def test_masks_of_both_polarities_are_refused(tmp_path):
    write(tmp_path, "{}.png", "masks/{}.png")
    save(tmp_path / "masks" / "1.png", ~shape(1))
    assert len(formats.settled(tmp_path, r"1\.png is dark on the object", clockwise=False)[0]) == 3


@pytest.mark.parametrize("pattern", ["{}/{}.png", "{}_{}.png"])
@pytest.mark.parametrize("names", [("alpha", "beta"), ("alpha", "beta", "gamma")])
def test_an_object_called_alpha_masks_nothing(pattern, names, tmp_path):
    for index, (name, n) in enumerate((name, n) for name in names for n in range(3)):
        save(tmp_path / pattern.format(name, n), noise(index))
    views = read(tmp_path, 8)
    assert views.object_names == names
    assert_array_equal(views.images, [noise(index) for index in range(len(views))])


@pytest.mark.parametrize("pattern", ["{}/{}.png", "{}/{}.jpg", "{}_{}.png"])
@pytest.mark.parametrize("names", [("pole", "ski", "ski_mask"), ("hat", "mask"), ("a", "a_matte")])
def test_photographs_are_no_masks_whatever_they_are_called(pattern, names, tmp_path):
    for index, (name, n) in enumerate((name, n) for name in names for n in range(3)):
        save(tmp_path / pattern.format(name, n), formats.globe(120 * n + index, size=32))
    views = read(tmp_path, 8)
    assert views.object_names == names
    assert_array_equal(views.images, read(tmp_path, 8, masks=False).images)


def test_a_dark_thin_object_before_a_plain_backdrop_is_no_mask(real_data):
    assert not masks.is_mask(real_data / "spins/drone/00001.png", [])


def test_a_transparent_picture_is_a_mask_only_of_the_picture_that_it_was_cut_from(tmp_path):
    for n in range(3):
        save(tmp_path / "ski" / f"{n}.png", noise(n))
        save(tmp_path / "ski_mask" / f"{n}.png", np.dstack([noise(n), np.uint8(255) * shape(n)]))
    assert_array_equal(read(tmp_path, 8).images, [masked(n) for n in range(3)])
    for n in range(3):
        save(tmp_path / "ski" / f"{n}.png", noise(n + 3))
    assert read(tmp_path, 8).object_names == ("ski", "ski_mask")


def test_missing_and_misshapen_masks_are_named(tmp_path):
    write(tmp_path, "{}.png", "masks/{}.png")
    (tmp_path / "masks" / "2.png").unlink()
    assert read(tmp_path, 8).notes[0].startswith("1 images have no mask")
    save(tmp_path / "masks" / "2.png", shape(0)[:4])
    with pytest.raises(ValueError, match=r"mask .*2\.png has another shape"):
        read(tmp_path, 8)


def test_a_table_takes_masks_from_a_column_or_a_folder(tmp_path):
    names = [save(tmp_path / "a" / f"cut{n}.png", shape(n)).name for n in range(2)]
    formats.write_table(tmp_path / "a", [noise(0), noise(1)], {"angle": [0, 90], "mask": names})
    write(tmp_path / "b", "pictures/{}.png", "masks/{}.png")
    formats.write_table(tmp_path / "b", [noise(0), noise(1)], {"angle": [0, 90]})
    for root in "ab":
        assert_array_equal(read(tmp_path / root, 8).images, [masked(0), masked(1)])


@pytest.mark.parametrize("drawn_on_stored", [False, True])
def test_a_mask_turns_with_its_phone_picture(drawn_on_stored, tmp_path):
    mask = np.zeros((48, 32), bool)
    mask[8:24, :16] = True
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save(tmp_path / "0.jpg", np.zeros((32, 48), np.uint8), exif=exif)
    save(tmp_path / "masks" / "0.png", np.rot90(mask, int(drawn_on_stored)))
    assert_allclose(read(tmp_path, 2).images[0, ..., 0], [[0, 255], [255, 255]], atol=2)
