import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rlf_jax import data
from tests.support import noise

IMAGES, POSES, OBJECTS = noise(0, (4, 8, 8, 3)), np.arange(4.0), [7, 7, 3, 3]


@pytest.mark.parametrize("images", [IMAGES / 255, IMAGES * np.uint16(257), list(IMAGES)])
def test_every_kind_of_pixel_gives_the_same_views(images):
    views = data.from_arrays(images, POSES, OBJECTS)
    assert_array_equal(views.images, IMAGES)
    assert views.fingerprint == data.from_arrays(IMAGES, POSES, OBJECTS).fingerprint
    assert (views.object_names, views.objects.tolist()) == (("7", "3"), [0, 0, 1, 1])


def test_oblong_transparent_and_grey_images_are_framed_as_files_are():
    wide = np.pad(IMAGES, ((0, 0), (0, 0), (2, 2), (0, 0)))
    assert_array_equal(data.from_arrays(wide, POSES, OBJECTS).images, IMAGES)
    clear = np.pad(IMAGES, ((0, 0), (0, 0), (0, 0), (0, 1)))
    assert (data.from_arrays(clear, POSES, OBJECTS).images == 255).all()
    assert data.from_arrays(IMAGES[..., 0], POSES, OBJECTS, image_size=4).images.shape == (
        4,
        4,
        4,
        1,
    )


def test_degrees_need_their_unit():
    typed = [0, 90, 180, 270]
    with pytest.raises(ValueError, match=r"reach 270.*unit='degrees', or unit='radians'"):
        data.from_arrays(IMAGES, typed, OBJECTS)
    for unit, expected in (("degrees", np.radians(typed)), ("radians", typed)):
        views = data.from_arrays(IMAGES, typed, OBJECTS, unit=unit)
        np.testing.assert_allclose(views.poses, expected, rtol=1e-6)
    assert data.from_arrays(IMAGES, [0, 1, 14, 15], OBJECTS).poses.tolist() == [0, 1, 14, 15]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": IMAGES.transpose(0, 3, 1, 2)}, "channels last"),
        ({"images": IMAGES.astype(float)}, "run from 0 to 255"),
        ({"images": IMAGES.astype(int)}, "no known range"),
        ({"images": IMAGES * np.nan}, "run from nan"),
        ({"poses": POSES[:3]}, "a row for each of 4"),
        ({"poses": [0, 1, np.nan, 2]}, r"poses\[2\] holds NaN"),
        ({"poses": [np.eye(3), -np.eye(3)] * 2}, r"poses\[1\] is no rotation"),
        ({"unit": "turns"}, "unit must be"),
        ({"image_size": 5000}, "limit is 1,024"),
        ({"objects": [1]}, "one label for each"),
        ({"splits": ["dev"] * 4}, "holds 'dev'"),
    ],
)
def test_a_mistake_is_named(changes, message):
    with pytest.raises(ValueError, match=message):
        data.from_arrays(**{"images": IMAGES, "poses": POSES, "objects": OBJECTS} | changes)
