import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.capture import spin_scene
from rlf_jax.data.capture.turntable import motion
from rlf_jax.spins import Spin
from rlf_jax.spins.timeline import Moment, Timeline

SIZE, STEP = (160, 100), 24
MOMENTS = [Moment(0, 0.5), Moment(4, 0.25), Moment(14, 0.5)]


def photograph(degrees):
    """A small object before a large backdrop, under a watermark."""
    view = spin_scene.view(degrees, 20, SIZE, 0.5)
    picture = spin_scene.before(view, spin_scene.wall(SIZE))
    picture[48:51, 60:100] = 255
    return picture


@pytest.fixture(scope="module")
def given():
    return [photograph(degrees) for degrees in range(0, 360, STEP)]


@pytest.mark.parametrize("stated", [STEP, -STEP])
def test_it_beats_optical_flow_and_leaves_still_what_is_still(given, stated):
    spin = Spin(given, np.full(len(given), stated))
    assert spin.direction == 1
    for (index, t), frame in zip(MOMENTS, spin.frames(given, MOMENTS), strict=True):
        a, b, truth = given[index], given[(index + 1) % 15], photograph(STEP * (index + t))
        flow = motion.interpolated(a, b, motion.flow(a, b), motion.flow(b, a), t)
        assert cv2.PSNR(frame, truth) > cv2.PSNR(flow, truth) + 1
        assert_array_equal(frame[:, :30], truth[:, :30])
        assert np.median(frame[48, 60:100]) == 255


def test_frames_approach_the_photographs_without_a_jump(given):
    moments = [Moment(2, 0.01), Moment(2, 0.99)]
    after, before = Spin(given, np.full(15, STEP)).frames(given, moments)
    assert min(cv2.PSNR(after, given[2]), cv2.PSNR(before, given[3])) > 40


def test_where_nothing_turns_the_check_falls_back_on_a_cross_fade():
    rng = np.random.default_rng(0)
    ends = [cv2.blur(rng.uniform(0, 255, (40, 40, 3)), (3, 3)) for _ in range(2)]
    fading = [np.uint8(ends[0] + t * (ends[1] - ends[0])) for t in np.linspace(0, 1, 5)]
    spin = Spin(fading, np.full(4, 10))
    check = spin.checked()
    assert check.spin >= check.cross_fade and spin.share < 0.5
    (frame,) = spin.frames(fading, [Moment(1, 0.5)])
    assert np.abs(frame - (fading[1] / 2 + fading[2] / 2)).mean() < 1


def test_the_model_improves_wide_gaps():
    given = [spin_scene.before(spin_scene.view(a, size=(64, 56))) for a in range(0, 360, 72)]
    spin, moments = Spin(given, np.full(5, 72)), [Moment(i, 0.5) for i in range(5)]
    truth = np.vstack(
        [spin_scene.before(spin_scene.view(a, size=(64, 56))) for a in range(36, 360, 72)]
    )
    helped = cv2.PSNR(np.vstack(list(spin.frames(given, moments))), truth)
    spin._guess = None
    assert helped > cv2.PSNR(np.vstack(list(spin.frames(given, moments))), truth) + 0.2


@pytest.mark.parametrize("seed", range(5))
def test_frames_fall_at_a_steady_speed_or_on_every_photograph(seed):
    rng = np.random.default_rng(seed)
    way, along = rng.choice([-1, 1]), np.arange(0, 360, 30) + np.r_[0, rng.uniform(-9, 9, 11)]
    timeline = Timeline.of(50 + way * along)
    assert timeline.closed and timeline.order.tolist() == list(range(12))

    def degrees(moments):
        return np.interp([i + t for i, t in moments], range(13), [*along, 360])

    assert_allclose(timeline.degrees(timeline.moments(72)), degrees(timeline.moments(72)))
    assert_allclose(degrees(timeline.moments(50)), np.arange(50) * 7.2, atol=0.01)
    assert [i for i, t in timeline.moments(72) if not t] == list(range(12))
    assert np.diff(degrees(timeline.moments(72))).max() < 6.3
    assert_allclose(degrees([timeline.seen_from(way * 100)]), 100, atol=0.01)


def test_a_sweep_across_zero_has_both_of_its_ends():
    timeline = Timeline.of(np.array([0.0, 20, 340, 320, 0]))
    assert timeline.order.tolist() in ([3, 2, 0, 1], [1, 0, 2, 3]) and not timeline.closed
    assert timeline.moments(7)[::6] == [(0, 0), (3, 0)]
    assert timeline.order[timeline.seen_from(-20).photograph] == 2
    assert timeline.seen_from(90) is None
