import pickle

import jax
import numpy as np
import pytest
from PIL import Image

from benchmarks import photographs
from benchmarks import symmetry as benchmark
from rlf_jax.groups import Dihedral
from rlf_jax.networks import LiftingConv, resnet_features
from rlf_jax.symmetry import Axis, detect_axes, detection, filters, levels, lift
from rlf_jax.symmetry.windows import Window
from tests.symmetry.discs import (
    CENTRE,
    SHAPE,
    assert_on_axis,
    texture,
    with_mirrored_disc,
)


def test_even_shading_is_no_detail():
    picture = np.where(np.indices(SHAPE)[0] < 40, texture(0), np.indices(SHAPE)[1] / 240)
    ones = levels.Level(np.ones((16, 24, 1), np.complex64), np.zeros(1), np.full(2, 10))
    weights = levels.where_detailed(ones, picture[..., None]).fields.real
    assert weights[:4].min() > 0.8 and weights[9:].max() < 0.05


def test_the_filters_take_no_corner_for_an_axis():
    y, x = np.indices(SHAPE)
    corner = 0.2 * texture(0) + 0.7 * ((x > 90) & (y > 50))
    assert detect_axes(corner, features="filters") == []


def test_an_axis_ends_with_the_object_on_a_plain_ground(resnet):
    picture = np.full(SHAPE, 0.9)
    picture[30:80, 40:140] = np.hstack([texture(2)[:50, :50], texture(2)[:50, 49::-1]])
    axis = detect_axes(picture)[0]
    # The network's cells are 10 pixels wide here.
    assert (*axis[:4], axis.width / 2) == pytest.approx((89.5, 30, 89.5, 80, 50), abs=20)


def test_a_face_in_a_photograph(resnet):
    astronaut = pytest.importorskip("skimage.data").astronaut()
    assert_on_axis(detect_axes(astronaut)[0], 224 + 125j, 93, pixels=6, slack=5)


@pytest.mark.slow
def test_the_rates_on_the_tuning_photographs(real_data, resnet):
    detect = benchmark.METHODS["resnet"]
    turned = photographs.all_turned(real_data, "dev", filled=True)
    assert np.mean([benchmark.by_line(detect(x.picture)[0].ends, x) for x in turned]) > 0.85
    halves = photographs.halves(real_data, "dev")
    assert np.mean([detect(x.picture)[0].score >= 0.5 for x in halves]) < 0.15


def test_a_region_is_cut_to_the_picture():
    axis = detection._segment(Window(9.5 + 30j, np.pi / 2, 50, 40, 5.5), width=100, height=60)
    assert (*axis, axis.width) == pytest.approx((9.5, 0, 9.5, 59, 0.5, 20), abs=0.2)


def test_a_users_own_features_decide_and_not_the_picture():
    picture = with_mirrored_disc(62)[..., None]
    maps, _ = jax.jit(LiftingConv(Dihedral(8), 1, 7).init_with_output)(
        jax.random.key(0), picture - 0.5
    )
    assert_on_axis(detect_axes(np.zeros(SHAPE), features=jax.nn.relu(maps))[0], CENTRE, 62)


def test_a_users_function_may_use_jax():
    def own(picture):
        return filters.oriented(picture.at[..., 0].set(0))[..., :1]

    assert_on_axis(detect_axes(with_mirrored_disc(62), features=own)[0], CENTRE, 62)


def test_a_lifted_deep_network_as_own_features(resnet):
    def second_stage(copy):
        return resnet_features.stage_outputs(resnet, copy[None])[1][0]

    picture = np.dstack(3 * [with_mirrored_disc(62)])
    maps = lift(second_stage, Dihedral(8), picture, side=289)
    assert_on_axis(detect_axes(picture, features=maps)[0], CENTRE, 62, pixels=5, slack=5)


def test_an_axis_unpacks_as_five_numbers_and_keeps_its_width():
    axis = Axis(1, 2, 3, 4, 0.5, width=6)
    assert tuple(axis) == Axis(1, 2, 3, 4, 0.5) == (1, 2, 3, 4, 0.5)
    assert pickle.loads(pickle.dumps(axis)).width == axis._replace(score=1).width == 6


def test_the_benchmarks_rules():
    case = photographs.Case(Image.new("L", (300, 400)), np.array([100, 100 + 200j]))
    beside, short, tilted = case.ends + 20, np.array([100, 100 + 90j]), np.array([80, 120 + 200j])
    assert [benchmark.by_competition(x, case) for x in (beside, short, tilted)] == [1, 0, 0]
    assert [benchmark.by_line(x, case) for x in (beside, short, tilted)] == [0, 1, 0]
    found = [[(beside, 0.9), (case.ends, 0.8), (short, 0.7), (tilted, 0.6)], [(beside, 0.1)]]
    assert benchmark.precision_and_recall(found, [case, case], 0.5) == (1 / 3, 1 / 2)


@pytest.mark.parametrize("filled", [False, True])
def test_a_turned_pictures_label_turns_with_it(filled):
    pixels = np.zeros(SHAPE, np.uint8)
    pixels[:, 98:102] = 255
    case = photographs.Case(Image.fromarray(pixels).convert("RGB"), np.array([100, 100 + 160j]))
    picture, ends = photographs.turned(case, np.random.default_rng(0), filled)
    for point in np.linspace(*ends, 6)[1:-1]:
        assert picture.getpixel((int(point.real), int(point.imag)))[0] > 200


@pytest.mark.parametrize("levels", [np.float32([0, 255]), np.int64([0, 255]), np.float32([-1, 1])])
def test_a_picture_on_another_scale_is_refused(levels):
    with pytest.raises(ValueError, match=r"give uint8, or floats in \[0, 1\]"):
        detect_axes(np.resize(levels, (32, 32)), features="filters")
