import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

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


def png(file, depth, kind, row, transparent):
    """One row of two pixels, twice. Pillow cannot write these depths itself."""
    header = struct.pack(">2I5B", 2, 2, depth, kind, 0, 0, 0)
    chunks = {b"IHDR": header, b"tRNS": transparent, b"IDAT": zlib.compress(2 * (b"\0" + row))}
    content = b"\x89PNG\r\n\x1a\n"
    for name, body in (chunks | {b"IEND": b""}).items():
        content += struct.pack(f">I4s{len(body)}sI", len(body), name, body, zlib.crc32(name + body))
    file.write_bytes(content)
    return file


@pytest.mark.parametrize(
    ("depth", "kind", "row", "key"),
    [
        (16, 0, struct.pack(">2H", 1000, 0), [1000]),
        (16, 2, struct.pack(">6H", 1000, 2000, 3000, 0, 0, 0), [1000, 2000, 3000]),
        (4, 0, b"\x30", [3]),
    ],
)
def test_a_transparent_level_is_the_background(depth, kind, row, key, tmp_path):
    file = png(tmp_path / "a.png", depth, kind, row, struct.pack(f">{len(key)}H", *key))
    assert read_image(file, Framing(2), 1)[0, :, 0].tolist() == [255, 0]


def test_wide_pictures_with_few_bits_are_scaled_or_refused(tmp_path):
    levels = np.array([[0, 100], [200, 255]])
    file = save(tmp_path / "a.tif", levels.astype(np.int32))
    assert read_image(file, Framing(2), 1)[..., 0].tolist() == levels.tolist()
    save(tmp_path / "b" / "0.png", levels.astype(np.uint16))
    with pytest.raises(ValueError, match="almost black"):
        data.read_views(tmp_path / "b")


@pytest.mark.parametrize(
    ("suffix", "mode"), [(".png", "RGB"), (".png", "RGBA"), (".png", "P"), (".tif", "RGB")]
)
def test_a_colour_profile_is_applied(suffix, mode, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # With the tags of two primaries swapped, the first channel is blue and the last is red.
    swapped = srgb.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    image, file = Image.fromarray(noise(0)).convert(mode), tmp_path / f"a{suffix}"
    stored = np.asarray(image.convert("RGB"), int)
    for profile, expected in ((srgb, stored), (b"damaged", stored), (swapped, stored[..., ::-1])):
        image.save(file, icc_profile=profile)
        tolerance = int(profile is swapped)
        np.testing.assert_allclose(read_image(file, Framing(8), 3), expected, atol=tolerance)


@pytest.mark.parametrize("suffix", [".HEIC", ".avif"])
def test_phone_formats_are_read_upright(suffix, tmp_path):
    if suffix == ".HEIC":
        pytest.importorskip("pillow_heif").register_heif_opener()
    upright = np.zeros((96, 64, 3), np.uint8)
    upright[16:48, :32] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    for n in range(2):
        save(tmp_path / f"IMG_{n}{suffix}", np.rot90(upright), exif=exif.tobytes())
        (tmp_path / f"IMG_{n}.MOV").touch()  # A Live Photo's clip.
    found = data.read_views(tmp_path, 2).images[..., 0]
    np.testing.assert_allclose(found, [[[255, 0], [0, 0]]] * 2, atol=6)


@pytest.mark.parametrize("layer", ["", "ViewLayer.Combined."])
def test_exr_is_linear_and_premultiplied(layer, tmp_path):
    library = pytest.importorskip("OpenEXR")
    light, alpha = np.float32([[0.2159, 9], [0.108, 0]]), np.float32([[1, 1], [0.5, 0]])
    planes = {layer + name: alpha if name == "A" else light for name in "RGBA"}
    library.File({}, planes).write(str(file := tmp_path / "0.exr"))
    found = data.read_views(tmp_path, 2, background=0).images[0, ..., 1]
    assert found.tolist() == [[128, 255], [64, 0]]
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"cannot read the image .*0\.exr"):
        data.read_views(tmp_path)


def test_padding_keeps_the_whole_picture(tmp_path):
    save(tmp_path / "0.png", noise(0, (4, 8, 3)))
    padded = data.read_views(tmp_path, 8, pad=True, background=0).images[0]
    np.testing.assert_array_equal(padded, np.pad(noise(0, (4, 8, 3)), [(2, 2), (0, 0), (0, 0)]))
    assert data.read_views(tmp_path, 8, background=0).images[0, 0].any()
