import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from benchmarks import spin_scene
from rlf_jax.data.capture import turntable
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
    assert (turn.direction, turn.closed, turn.even, turn.repeats) == (way, True, True, ())
    assert turn.camera.elevation == pytest.approx(elevation, abs=2)
    assert turn.camera.axis == pytest.approx(6 / 48, abs=0.02)


def test_steps_by_hand_are_measured():
    degrees = EVEN + np.r_[0, np.random.default_rng(0).integers(-5, 6, 17)]
    assert_allclose(turntable.measure(pictures(degrees)).degrees, degrees, atol=3)


def test_a_missing_frame_a_doubled_one_and_a_noisy_closing_one():
    degrees = [*EVEN[:4], *EVEN[3:9], *EVEN[10:], 360]
    *frames, last = pictures(degrees)
    last = np.clip(last + np.random.default_rng(0).integers(-3, 4, last.shape), 0, 255)
    turn = turntable.measure([*frames, last.astype(np.uint8)])
    assert_allclose(turn.degrees, degrees)
    assert (turn.repeats, turn.gaps) == ((4, 18), (10,))


def test_half_a_turn_is_not_stretched_to_a_whole():
    turn = turntable.measure(pictures(EVEN[:10]))
    assert not turn.closed and abs(turn.degrees[-1] - 180) < 2 * turn.error < 30


def test_a_turn_that_goes_on_repeats_and_one_from_higher_up_is_a_row():
    again = turntable.measure(pictures(range(0, 500, 20)))
    assert_allclose(again.degrees, range(0, 500, 20))
    assert (again.rows, again.repeats) == ((0,), tuple(range(18, 25)))
    rows = turntable.measure(pictures(EVEN, 0) + pictures(EVEN, 20))
    assert_allclose(rows.degrees, range(0, 720, 20))
    assert (rows.rows, rows.repeats) == ((0, 18), ())


def test_stated_angles_are_confirmed_or_contradicted_in_any_order():
    degrees = np.random.default_rng(0).permutation(EVEN[:9])
    found = [turntable.measure_stated(pictures(degrees), way * degrees) for way in (1, -1)]
    assert [turn.direction for turn in found] == [1, -1]


@pytest.mark.parametrize("shape", [(1, 1, 3), (8, 8, 3), (32, 32, 3), (5, 70, 4), (40, 30)])
def test_noise_and_stillness_show_no_turn(shape):
    frames = [noise(seed, shape) for seed in range(6)]
    assert turntable.measure(frames) is None and turntable.measure(frames[:1] * 6) is None
    assert turntable.flow(*frames[:2]).shape == (*shape[:2], 2)


def test_repeats_are_found_without_a_turn():
    assert turntable.repeats([noise(seed, (16, 16, 3)) for seed in (0, 1, 1, 2, 3, 0)]) == (2, 5)


def test_matches_are_exact_to_a_fraction_of_a_pixel():
    moved = ndimage.shift(picture(0, 20), (-1.3, 6.4, 0), output=float, mode="nearest")
    found = turntable.matches(picture(0, 20), moved.clip(0, 255).astype(np.uint8))
    assert len(found) > 20
    assert_allclose(np.median(found[:, 1] - found[:, 0], axis=0), [6.4, -1.3], atol=0.05)
