import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from benchmarks.capture import spin_scene, spins
from rlf_jax.data.capture import turntable
from rlf_jax.data.capture.turntable import patches, steps
from rlf_jax.data.capture.turntable.adjustment import Fit
from tests.support import noise

EVEN = np.arange(0, 360, 20)


@functools.cache
def picture(degrees, elevation):
    return spin_scene.before(spin_scene.view(degrees, elevation))


def pictures(degrees, elevation=20):
    return [picture(int(each) % 360, elevation) for each in degrees]


@pytest.mark.parametrize(("way", "elevation"), [(1, 20), (-1, 20), (-1, 0)])
def test_an_even_turn_is_exactly_even_and_has_its_direction_and_camera(way, elevation):
    shifted = [np.roll(each, 6, axis=1) for each in pictures(way * EVEN, elevation)]
    turn = turntable.measure(shifted)
    assert_array_equal(turn.degrees, EVEN)
    assert (turn.direction, turn.closed) == (way, True)
    camera = turntable.fit_stated(shifted, np.full(18, way * 20)).camera
    assert camera.elevation == pytest.approx(elevation, abs=2)
    assert camera.axis == pytest.approx(6 / 48, abs=0.02)


def test_steps_by_hand_are_measured():
    degrees = EVEN + np.r_[0, np.random.default_rng(0).integers(-5, 6, 17)]
    assert_allclose(turntable.measure(pictures(degrees)).degrees, degrees, atol=3)


def test_a_missing_frame_a_doubled_one_and_a_noisy_closing_one():
    degrees = [*EVEN[:4], *EVEN[3:9], *EVEN[10:], 360]
    *frames, last = pictures(degrees)
    last = np.clip(last + np.random.default_rng(0).integers(-3, 4, last.shape), 0, 255)
    turn = turntable.measure([*frames, last.astype(np.uint8)])
    assert_allclose(turn.degrees, [*degrees[:-1], degrees[-2]])  # The last takes no step.


@pytest.mark.parametrize(
    ("number", "degrees", "within"),
    [
        (20, np.delete(np.arange(0, 360, 30), 2), 1e-6),
        (14, np.delete(np.arange(0, 360, 15), 12), 1e-6),
        (17, np.arange(355, 0, -10), 1e-6),
        (8, np.cumsum([0, *[15, 25, 10, 20, 5, 30, 15] * 3][:-1]), 5),
    ],
    ids=["a shot of 12 deleted", "a shot of 24 deleted", "the last is not the likest", "by hand"],
)
def test_the_angles_of_photographs_with_few_corners(number, degrees, within, real_data):
    photographs = spins.read(real_data / "coil-20", 128, f"obj{number}__*")
    turn = turntable.measure([photographs[each // 5] for each in degrees])
    assert_allclose(turn.degrees, abs(degrees - degrees[0]), atol=within)


def test_three_quarters_of_a_turn_of_a_square_thing_are_not_a_whole(real_data):
    assert not turntable.measure(spins.read(real_data / "coil-20", 128, "obj14__*")[:54:3]).closed


def fitted(degrees, found, support):
    counts = (np.broadcast_to(each, 36) for each in (found, support))
    return Fit(
        turntable.camera.Camera(), degrees[:, None], 0.01 * np.eye(36), *counts, np.ones(1), 1
    )


def test_steps_that_happen_to_sum_to_a_turn_do_not_join_ends_with_nothing_in_common():
    fit = fitted(np.full(36, 10.0), 45, [*[40] * 35, 0])
    assert not steps.settled(fit, fit, False).closed


@pytest.mark.parametrize(("found", "is_believed"), [(45, True), (90, False)])
def test_a_slow_change_of_speed_is_believed_only_if_most_corners_fit(found, is_believed):
    measured = 10 + 1.8 * np.sin(np.radians(np.arange(0, 360, 10)))
    fit = fitted(measured, found, 40)
    assert_allclose(steps.settled(fit, fit, True).steps, measured if is_believed else 10)


def test_half_a_turn_is_not_stretched_to_a_whole():
    turn = turntable.measure(pictures(EVEN[:10]))
    assert not turn.closed and abs(turn.span - 180) < 2 * turn.error < 30


def test_a_turn_that_goes_on_repeats_and_one_from_higher_up_is_a_row():
    again = turntable.measure(pictures(range(0, 500, 20)))
    assert_allclose(again.degrees, np.minimum(range(0, 500, 20), 360))
    assert again.second_row is None
    assert turntable.measure(pictures(EVEN, 0) + pictures(EVEN, 20)).second_row == 18


def test_stated_angles_are_confirmed_or_contradicted_in_any_order():
    degrees = np.random.default_rng(0).permutation(EVEN[:9])
    found = [turntable.stated_direction(pictures(degrees), way * degrees) for way in (1, -1)]
    assert found == [1, -1]


@pytest.mark.parametrize("shape", [(1, 1, 3), (8, 8, 3), (32, 32, 3), (5, 70, 3)])
def test_noise_and_stillness_show_no_turn(shape):
    frames = [noise(seed, shape) for seed in range(8)]
    for turn in map(turntable.measure, (frames, frames[:1] * 8)):
        assert (turn.error, turn.direction) == (None, 0)
    assert turntable.motion.flow(*frames[:2]).shape == (*shape[:2], 2)


def test_matches_are_exact_to_a_fraction_of_a_pixel():
    moved = ndimage.shift(picture(0, 20), (-1.3, 6.4, 0), output=float, mode="nearest")
    one, two = (np.float32(each.mean(axis=-1)) for each in (picture(0, 20), moved))
    landed, is_found = patches.follow(one, points := patches.corners(one, [two], 150), two)
    assert is_found.sum() > 20
    assert_allclose(np.median((landed - points)[is_found], axis=0), [6.4, -1.3], atol=0.05)
