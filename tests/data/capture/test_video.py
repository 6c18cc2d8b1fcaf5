import dataclasses
import sys

import numpy as np
import pytest
from PIL import Image

from benchmarks import filming
from rlf_jax import data
from rlf_jax.data import images, poses
from rlf_jax.data.capture import footage, video_turn
from rlf_jax.data.settings import Framing
from tests.support import assert_same_views, noise, save

STEP = 4


@pytest.fixture(scope="module")
def orbit():
    rotations = poses.from_camera_degrees(np.arange(0.0, 360, STEP), 25)
    return np.array([filming.picture(pose, 1.6 * pose[2], (48, 32)) for pose in rotations])


def film(file, orbit, turns, step=1.0, **options):
    """With still ends. `step` is in pictures of the orbit for each frame."""
    moving = np.rint(np.arange(0, turns * len(orbit), abs(step)) * np.sign(step)).astype(int)
    shown = np.concatenate([[moving[0]] * 20, moving, [moving[-1]] * 9])
    return filming.write_video(file, orbit[shown % len(orbit)], **options)


def worst_error(views, orbit):
    """In degrees, apart from an offset for each video. Likeness gives the true angles."""
    squares = np.square(views.images[:, None] - orbit[None, :, :, 8:40].astype(np.float32))
    errors = STEP * squares.sum(axis=(2, 3, 4)).argmin(axis=1) - np.degrees(views.poses)
    by_object = (errors[views.objects == n] for n in range(len(views.object_names)))
    return max(np.ptp((each - each[0] + 180) % 360) / 2 for each in by_object)


@pytest.mark.parametrize(
    ("name", "turns", "step"), [("a.mp4", 1.1, 1), ("b.MOV", 3, -1), ("c.mkv", 1.5, -0.37)]
)
def test_the_turn_and_its_direction_are_found(name, turns, step, orbit, tmp_path):
    views = data.read_views(film(tmp_path / name, orbit, turns, step), 32)
    assert (len(views), views.sweep_degrees, views.notes) == (72, None, ())
    assert worst_error(views, orbit) < 3


def test_a_folder_of_videos_with_a_rotation_tag(orbit, tmp_path):
    film(tmp_path / "mug.mp4", orbit, 1.2)
    film(tmp_path / "pot.mov", np.rot90(orbit, axes=(1, 2)), 1.2, -1, rotation=-90)
    views = data.read_views(tmp_path, 32, turntable=data.Turntable(frames=12))
    assert (views.object_names, len(views)) == (("mug", "pot"), 24)
    assert worst_error(views, orbit) < 1.5
    for n in range(3):
        save(tmp_path / "frames" / f"{n}.png", noise(n))
    with pytest.raises(ValueError, match="format=turntable or video"):
        data.read_views(tmp_path)


def test_a_gif_of_one_turn_with_transparency(orbit, tmp_path):
    alpha = np.uint8(255) * (orbit.min(axis=-1, keepdims=True) < 250)
    first, *rest = map(Image.fromarray, np.concatenate([orbit, alpha], axis=-1)[::2])
    first.save(file := tmp_path / "a.gif", append_images=rest, duration=50, disposal=2)
    views = data.read_views(file, 32)
    assert len(views) == 45 and worst_error(views, orbit) < 1.5
    assert not data.read_views(file, 32, background=0).images[:, 0, 0].any()


def test_a_keyframe_in_a_still_end_is_no_movement(orbit):
    frames = orbit[np.r_[[0] * 60, :90, :30]].astype(float)
    frames[:25] += np.random.default_rng(0).normal(0, 14, orbit.shape[1:])
    found = video_turn.analyse(np.arange(180.0), frames.clip(0, 255).astype(np.uint8))
    assert (found.start, found.period) == pytest.approx((60, 90), abs=1)


@pytest.mark.parametrize("fault", ["hand", "fade"])
def test_spoilt_ends_are_left_out(fault, orbit):
    frames = orbit[np.r_[[0] * 15, :90, :35, [35] * 15]].copy()
    for n in (*range(20), *range(-20, 0)):
        if fault == "hand":
            frames[n, 10:, : 2 * (22 - abs(n))] = (200, 150, 120)
        else:
            frames[n] = frames[n] * (abs(n) / 20) ** 2
    found = video_turn.analyse(np.arange(155.0), frames)
    assert (found.period, found.direction) == (pytest.approx(90, abs=0.3), 1)
    assert 15 <= found.turn_start <= 50


def test_a_turn_that_closes_while_a_cups_handle_is_hidden(real_data):
    files = [real_data / f"coil-20/coil-20-proc/obj18__{(47 + n) % 72}.png" for n in range(79)]
    frames = np.array([images.read_image(file, Framing(32), 3) for file in files])
    frames = frames[np.r_[[0] * 12, np.arange(158) // 2, [78] * 12]]
    assert video_turn.analyse(np.arange(182) / 30, frames).period == pytest.approx(
        144 / 30, abs=0.05
    )


def test_less_than_a_turn_needs_its_sweep(orbit, tmp_path):
    file = film(tmp_path / "a.mp4", orbit, 0.7)
    with pytest.raises(ValueError, match=r"less than one turn.*sweep"):
        data.read_views(file)
    views = data.read_views(file, 32, turntable=data.Turntable(sweep=248))
    assert worst_error(views, orbit) < 3
    assert views.sweep_degrees == pytest.approx((0, 248), abs=0.1)
    forced = data.Turntable(sweep=248, clockwise=True, find_direction=False)
    assert data.read_views(file, turntable=forced).poses[0] == pytest.approx(np.radians(248))


def test_an_object_alike_after_half_a_turn_gets_a_warning_with_the_remedy(orbit, tmp_path):
    (tmp_path / "box.obj").write_text(
        "".join(f"v {x} {y} {z}\n" for x in (-2, 2) for y in (-1, 1) for z in (-1, 1))
        + "f 1 2 4 3\nf 5 6 8 7\nf 1 2 6 5\nf 3 4 8 7\nf 1 3 7 5\nf 2 4 8 6\n"
    )
    box = data.read_views(tmp_path / "box.obj", rendering=data.Rendering(views=90, up="z")).images
    file = film(tmp_path / "box.mp4", np.array(box), 1.3)
    (note,) = data.read_views(file).notes
    assert "half a turn" in note and note.endswith("period=3.00")
    views = data.read_views(file, turntable=data.Turntable(period=3, frames=30))
    assert np.diff(np.sort(np.degrees(views.poses))) == pytest.approx(12, abs=STEP + 0.1)


def test_a_halt_is_avoided_or_noted(orbit, tmp_path):
    avoided = [*range(30), *[30] * 40, *range(31, 150)]
    file = filming.write_video(tmp_path / "a.mp4", orbit[np.mod(avoided, 90)])
    assert worst_error(data.read_views(file, 32), orbit) < 1.5
    file = filming.write_video(tmp_path / "b.mp4", orbit[np.mod(avoided[:150], 90)])
    assert any("stands still" in note for note in data.read_views(file).notes)


def test_a_video_is_watched_once_and_can_be_streamed(orbit, tmp_path, monkeypatch):
    file, turntable = film(tmp_path / "a.mp4", orbit, 2.5, g="25"), data.Turntable(frames=8)
    cache = data.Cache(tmp_path / "cache")
    first = data.read_views(file, 8, turntable=turntable, cache=cache)
    monkeypatch.delattr(footage, "thumbnails")
    cache = dataclasses.replace(data.Cache(tmp_path / "other"), budget_gb=0)
    (tmp_path / "other").mkdir()
    (tmp_path / "cache" / "videos").rename(tmp_path / "other" / "videos")
    streamed = data.read_views(file, 8, turntable=turntable, cache=cache)
    assert_same_views(streamed, first)
    np.testing.assert_array_equal(streamed.images[np.array([7, 0, 7])], first.images[[7, 0, 7]])


def test_a_tag_that_is_not_utf8_does_no_harm(orbit, tmp_path):
    file = filming.write_video(tmp_path / "a.mp4", orbit[[0] * 20])
    content = file.read_bytes()
    assert b"Lavf" in content
    file.write_bytes(content.replace(b"Lavf", "Café".encode("latin-1")))
    with pytest.raises(ValueError, match="nothing turns"):
        data.read_views(file)


def test_still_and_damaged_videos_are_named(orbit, tmp_path):
    file = filming.write_video(tmp_path / "a.mp4", orbit[[0] * 20])
    with pytest.raises(ValueError, match=r"nothing turns in .*a\.mp4"):
        data.read_views(file)
    file.write_bytes(file.read_bytes()[:-300])
    with pytest.raises(ValueError, match=r"a\.mp4"):
        data.read_views(file)


@pytest.mark.parametrize(
    ("name", "module", "message"),
    [
        ("0.HEIC", "pillow_heif", r"HEIC.*\[heic\]"),
        ("0.exr", "OpenEXR", r"EXR.*\[exr\]"),
    ],
)
def test_a_missing_extra_is_named(name, module, message, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    (tmp_path / name).touch()
    with pytest.raises(ValueError, match=f"^reading {message}"):
        data.read_views(tmp_path)
