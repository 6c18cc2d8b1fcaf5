"""Names give the order of a folder's frames, and the pictures give their angles."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax import data
from rlf_jax.data import sequence
from rlf_jax.data.capture import turntable
from rlf_jax.data.poses import from_camera_degrees
from rlf_jax.data.settings import ReadOptions
from rlf_jax.data.views import NO_SPLIT, SPLITS
from rlf_jax.render import raycast, shapes
from tests.data.formats.test_folder_formats import degrees, read, write
from tests.data.samples import globe, settled
from tests.support import TINY, noise, refusal, rlf, save

TWELVE = range(0, 360, 30)


def shoot(folder, angles, names=None, **options):
    for name, angle in zip(names or range(len(angles)), angles, strict=True):
        save(folder / f"{name}.png", globe(angle, **options))
    return folder


@pytest.mark.parametrize(
    "stems",
    [
        [f"IMG_20260301_{t}" for t in ("115940", "115958", "120020", "120020_1")],
        [f"PXL_2026030{t}" for t in ("1_235958123", "1_235959500", "2_000004000", "2_000020000")],
        [f"2026-03-01 12.0{t}" for t in ("0.20", "0.45", "1.10", "1.32")],
        ["IMG_4103", "IMG_4104", "IMG_4106", "IMG_4107"],
        ["DSC_9998", "DSC_9999", "DSC_0001", "DSC_0002"],
        ["photo", "photo (2)", "photo (3)", "photo (10)"],
        [f"angle_{n}" for n in range(1, 5)],
        [f"mug_360deg_{n:02d}" for n in range(4)],
        ["a", "b", "c", "d"],
        ["front", "right", "back", "left"],
    ],
)
def test_names_give_the_order(stems, tmp_path):
    views = read(write(tmp_path, [f"{stem}.png" for stem in stems]), 8)
    assert_array_equal(views.images, [noise(n) for n in range(4)])
    assert (degrees(views), views.notes) == ([0, 90, 180, 270], ())


@pytest.mark.parametrize(
    ("stems", "expected"),
    [
        (["az300", "az330", "az000", "az030"], [-60, -30, 0, 30]),
        (["mug_-45deg", "mug_0deg", "mug_22.5deg"], [-45, 0, 22.5]),
        (["car_Left", "car_front-left", "car_Front", "car_right"], [-90, -45, 0, 90]),
        (["000", "090", "180", "270", "360"], [0, 90, 180, 270]),
    ],
)
def test_degrees_in_names_stand_where_no_picture_contradicts_them(stems, expected, tmp_path):
    assert degrees(read(write(tmp_path, [f"{s}.png" for s in stems]))) == expected


def test_numbers_in_names_are_degrees_only_if_the_pictures_agree(tmp_path):
    part = range(0, 181, 20)
    assert degrees(data.read_views(shoot(tmp_path / "a", part, part))) == list(part)
    names = [f"deg{5 * n}" for n in range(12)]
    assert degrees(data.read_views(shoot(tmp_path / "b", TWELVE, names))) == list(TWELVE)
    unclear = write(tmp_path / "c", ["0.png", "10.png", "20.png"])
    assert list(map(degrees, settled(unclear, "whole turn", clockwise=False))) == [
        [0, 10, 20],
        [0, 120, 240],
    ]


@pytest.mark.parametrize(
    ("stems", "message"), [(["mug.png", "pot.png"], "no order"), (["1.png", "1.jpg"], "twin")]
)
def test_names_without_an_order_are_refused(stems, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(write(tmp_path, stems))


def test_a_cover_and_a_preview_are_no_frames(tmp_path):
    write(tmp_path, ["1.png", "2.png", "3.png", "cover.jpg"])
    save(tmp_path / "turn.gif", noise(1), append_images=[data.images.to_pillow(noise(2))])
    views = read(tmp_path)
    assert degrees(views) == [0, 120, 240] and views.notes[0].endswith(": cover.jpg, turn.gif")


@pytest.mark.parametrize(
    ("taken", "kept"),
    [
        ([-angle for angle in TWELVE], 12),
        ([angle for angle in range(0, 360, 15) if angle != 105], 23),
        ([*TWELVE, 360], 12),
        (range(0, 720, 20), 18),
    ],
    ids=["clockwise", "a deleted shot", "a closing frame", "two turns"],
)
def test_the_pictures_give_the_angles(taken, kept, tmp_path):
    views = data.read_views(shoot(tmp_path, taken, grain=3, size=96))
    assert_allclose(degrees(views), taken[:kept], atol=2)


@pytest.mark.parametrize("step", [30, -30])
def test_tiny_pictures_show_their_direction(step, tmp_path):
    taken = step * np.arange(12)
    assert_allclose(degrees(data.read_views(shoot(tmp_path, taken, size=20))), taken)


@pytest.mark.parametrize(("step", "size"), [(60, 64), (-60, 64), (90, 64), (-72, 20), (-30, 4)])
def test_wide_steps_and_icons_need_their_direction(step, size, tmp_path):
    taken = step * np.arange(360 // abs(step))
    left, right = settled(shoot(tmp_path, taken, size=size), "which way it turns")
    assert_allclose(degrees(left if step > 0 else right), taken)


def test_three_photographs_cannot_show_it_unless_they_are_named_as_sides(tmp_path):
    left, right = settled(shoot(tmp_path / "a", [0, 120, 240]), "which way it turns")
    assert (degrees(left)[1], degrees(right)[1]) == (120, -120)
    shoot(tmp_path / "b", [0, 90, 180], ["front", "right", "back"])
    assert degrees(data.read_views(tmp_path / "b")) == [0, 90, 180]


def test_rows_in_one_folder_are_refused(tmp_path):
    around = 3 * list(range(0, 360, 15))
    cameras = from_camera_degrees(np.array(around), np.repeat([10, 30, 50], 24))
    shots = raycast.Shots(cameras, cameras[:, 2], cameras[:, 1])
    mesh = shapes.procedural_mesh(np.random.default_rng(1))
    for number, picture in enumerate(raycast.render(mesh, shots, 64), start=1):
        save(tmp_path / f"{number:03d}.png", picture)
    with pytest.raises(ValueError, match=r"again from about 025\.png.*each row a folder"):
        data.read_views(tmp_path)


def test_a_partial_sweep_must_be_stated_and_fit_the_pictures(tmp_path):
    shoot(tmp_path, range(0, 181, 20))
    with pytest.raises(ValueError, match=r"do not show a whole turn.*sweep=1\d\d"):
        data.read_views(tmp_path)
    views = data.read_views(tmp_path, turntable=data.Turntable(180))
    assert degrees(views) == list(range(0, 181, 20))
    shoot(tmp_path, range(0, 360, 20))
    (forced,) = settled(tmp_path, "about 340°, and not the stated 170°", sweep=170)
    assert degrees(forced)[-1] == 170


def test_a_stated_direction_is_held_against_the_pictures(tmp_path):
    followed, forced = settled(shoot(tmp_path, TWELVE), "counter-clockwise", clockwise=True)
    assert (degrees(followed)[1], degrees(forced)[1]) == (30, -30)


def lit_ball(folder):
    """It changes from frame to frame, and no point on it can be followed."""
    row, column = np.indices((48, 48)) - 23.5
    for n in range(12):
        shade = 120 + 2 * np.cos(n * np.pi / 6) * row + 2 * np.sin(n * np.pi / 6) * column
        save(folder / f"{n}.png", np.uint8(np.where(np.hypot(row, column) < 18, shade, 255)))
    return folder


def test_an_unclear_direction_is_refused_or_follows_the_other_objects(tmp_path):
    left, right = settled(lit_ball(tmp_path / "ball"), "which way it turns")
    assert (degrees(left)[1], degrees(right)[1]) == (30, -30)
    shoot(tmp_path / "globe", [-angle for angle in TWELVE])
    assert degrees(data.read_views(tmp_path))[1::12] == [-30, -30]
    assert np.degrees(sequence.read_object(tmp_path, "ball", ReadOptions()).poses[1]) < 0


@pytest.mark.parametrize("command", ["inspect", "synthesize"])
def test_a_remedy_works_in_the_command_that_names_it(command, tmp_path):
    out = tmp_path / ("out.png" if command == "inspect" else "out.gif")
    folder = lit_ball(tmp_path / "ball")
    (folder / "cameras.xml").touch()
    arguments = [command, f"--data={folder}", f"--out={out}"]
    for problem in ("seems to hold poses", "which way it turns"):
        message = refusal(*arguments)
        assert problem in message
        arguments += message.rpartition(", give ")[2].split()
    rlf(*arguments)
    assert out.exists()


@pytest.mark.parametrize("command", ["train", "evaluate"])
def test_a_remedy_works_in_the_commands_of_a_run(command, so2_copy, tmp_path):
    folder = lit_ball(tmp_path / "ball")
    (folder / "cameras.xml").touch()
    arguments = {
        "train": [*TINY, f"--config.data.path={folder}", f"--workdir={tmp_path / 'w'}"],
        "evaluate": ["evaluate", f"--workdir={so2_copy}", f"--data={folder}"],
    }[command]
    for problem in ("seems to hold poses", "which way it turns"):
        message = refusal(*arguments)
        assert problem in message
        arguments += message.rpartition(", give ")[2].split()
    assert "copy_source" in rlf(*arguments).stdout


def test_every_object_is_measured_once(tmp_path, monkeypatch):
    uneven = np.add(range(0, 360, 20), [0, 6, -5, 4, -6, 0] * 3)
    for n in range(13):
        shoot(tmp_path / f"globe{n}", uneven if n == 4 else range(0, 360, 20), size=48)
    calls, turns = [], {}

    def counted(pictures, measure=turntable.measure):
        calls.append(key := np.asarray(pictures).tobytes())
        if key not in turns:  # Twelve are alike.
            turns[key] = measure(pictures)
        return turns[key]

    monkeypatch.setattr(turntable, "measure", counted)
    for _ in range(2):
        assert_allclose(degrees(data.read_views(tmp_path))[72:90], uneven, atol=3)
    assert len(calls) == 13
    shoot(tmp_path / "globe5", range(0, 180, 10), size=48)
    with pytest.raises(ValueError, match="globe5 do not show a whole turn"):
        data.read_views(tmp_path)


def test_one_object_is_read_whole_and_without_the_others(tmp_path):
    write(tmp_path, [f"{name}/{n}.png" for name in ("mug", "pot") for n in range(3)])
    wide = [save(tmp_path / "mug" / f"{n}.png", noise(n, (6, 10, 3))) for n in range(3)]
    (tmp_path / "pot" / "0.png").write_bytes(b"damaged")
    read_object = functools.partial(sequence.read_object, tmp_path)
    one = read_object("mug", ReadOptions(turntable=data.Turntable(clockwise=False)))
    assert_array_equal(list(one.pictures()), [noise(n, (6, 10, 3)) for n in range(3)])
    assert one.files == list(map(str, wide))
    with pytest.raises(ValueError, match="no object 'mugg'; choose with --object from mug, pot"):
        read_object("mugg", ReadOptions())


def test_train_and_test_folders_are_splits_or_are_refused(tmp_path):
    write(tmp_path / "a", [f"{o}/{n}.png" for o in ("train/mug", "test/pot") for n in range(2)])
    views = data.read_views(tmp_path / "a")
    assert views.object_names == ("test/pot", "train/mug")
    assert views.declared_splits[::2].tolist() == [SPLITS.index("ood"), NO_SPLIT]
    write(tmp_path / "a", ["test/mug/0.png", "test/mug/1.png"])
    write(tmp_path / "b", [f"{split}/{n}.png" for split in ("Train", "val") for n in range(2)])
    for root in "ab":
        with pytest.raises(ValueError, match="named as splits"):
            data.read_views(tmp_path / root)


def test_real_spins_turn_the_other_way_when_they_are_reversed(real_data, tmp_path):
    frames = sorted((real_data / "spins" / "drone").iterdir())[::2]
    for n, frame in enumerate(frames):
        for name, number in (("forth", n), ("back", len(frames) - n)):
            (tmp_path / name).mkdir(exist_ok=True)
            (tmp_path / name / f"{number}{frame.suffix}").symlink_to(frame)
    assert degrees(data.read_views(tmp_path))[1::18] == [-20, 20]
