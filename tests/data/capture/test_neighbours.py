"""A photograph that does not belong where it stands is refused, and any that is left out named."""

import functools
import re
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from benchmarks.capture import spin_scene, spins
from rlf_jax import data
from rlf_jax.data.capture import neighbours, turntable
from tests.data.samples import globe
from tests.support import refusal, rlf, save

TURN = list(range(0, 360, 20))


@functools.cache
def shot(degrees):
    return spin_scene.before(spin_scene.view(degrees, size=(80, 80)))


def shoot(folder, degrees=TURN, stated=None):
    for n, each in enumerate(degrees):
        save(folder / "toy" / f"{n:02d}.png", shot(each % 360))
    if stated is not None:
        rows = "".join(f"{n:02d}.png,toy,{each}\n" for n, each in enumerate(stated))
        (folder / "toy" / "views.csv").write_text(f"path,object,angle\n{rows}")
    return folder / "toy"


def spin(folder, *flags):
    return "synthesize", f"--data={folder}", "--frames=2", f"--out={folder}_spin/", *flags


def refused(folder, *flags):
    message = refusal(*spin(folder, *flags))
    assert not folder.with_name("toy_spin").exists()
    return message


def files_in(text):
    return re.findall(r"(\d\d)[\w ()-]*\.png", text)


@pytest.mark.parametrize(
    ("order", "culprits"),
    [
        ([*range(5), 6, 5, *range(7, 18)], ["05", "06"]),
        ([*range(16), 17, 16], ["16", "17"]),
        ([0, 1, 2, *range(4, 10), 3, *range(10, 18)], ["09"]),
        ([0, 1, 11, *range(3, 11), 2, *range(12, 18)], ["02", "11"]),
        ([0, 1, 2, 3, 8, 7, 6, 5, 4, *range(9, 18)], ["04", "08"]),
    ],
    ids=["swapped", "swapped at the end", "moved", "exchanged", "reversed"],
)
def test_pictures_out_of_order_are_named(order, culprits, tmp_path):
    named = files_in(refused(shoot(tmp_path, np.take(TURN, order).tolist())))
    assert set(culprits) <= set(named) and len(named) <= 6


def test_a_mistyped_angle_is_named(tmp_path):
    assert "06" in files_in(refused(shoot(tmp_path, stated=[*TURN[:6], 210, *TURN[7:]])))


@pytest.mark.parametrize("flags", [(), ("--clockwise",), ("--noclockwise", "--sweep=360")])
def test_shuffled_names_are_refused_for_their_order_whatever_the_flags(flags, tmp_path):
    message = refused(shoot(tmp_path, np.random.default_rng(0).permutation(TURN).tolist()), *flags)
    assert "not in the order of a turn" in message and "--" not in message


SPOILT = {
    "black": (np.zeros_like, "dark or blank"),
    "underexposed": (lambda picture: picture // 3, "dark or blank"),
    "empty": (lambda picture: np.full_like(picture, 255), "dark or blank"),
    "sideways": (np.rot90, "on its side"),
    "upside down": (lambda picture: np.rot90(picture, 2), "upside down"),
    "another object": (lambda _: 255 - globe(0, size=80), "unlike the pictures"),
}


@pytest.mark.parametrize("stated", [None, TURN], ids=["folder", "table"])
@pytest.mark.parametrize("fault", SPOILT)
def test_a_spoilt_shot_is_named(fault, stated, tmp_path):
    spoil, cause = SPOILT[fault]
    save((folder := shoot(tmp_path, stated=stated)) / "07.png", spoil(shot(140)))
    assert files_in(message := refused(folder)) == ["07"] and cause in message


def test_several_shots_in_portrait_are_named(tmp_path):
    for n, degrees in enumerate(TURN):
        save(tmp_path / f"{n:02d}.png", np.rot90(shot(degrees)[8:-8], n < 2))
    with pytest.raises(ValueError, match=r"00\.png is on its side \(as is 01\.png\)"):
        data.read_views(tmp_path)


def test_a_part_of_a_turn_is_told_its_measured_sweep_and_takes_no_other(tmp_path):
    folder = shoot(tmp_path, TURN[:16])
    (sweep,) = re.findall(r"--sweep=(\d+)", refused(folder))
    assert abs(int(sweep) - 300) < 20
    for wrong in (180, 360):
        assert f"cover about {sweep}°" in refused(folder, f"--sweep={wrong}")


def test_real_photographs_are_told_the_true_cause(real_data, tmp_path):
    shoe = spins.read(real_data / "spins/shoe", turntable.SIDE)[::2]
    faults = {
        "part": (shoe[:16], r"measured 2[89]\d°"),
        "shuffled": ([shoe[n] for n in np.random.default_rng(1).permutation(18)], "the order of a"),
        "upside down": ([*shoe[:4], np.rot90(shoe[4], 2), *shoe[5:]], r"^04\.bmp is on its side"),
    }
    for name, (pictures, cause) in faults.items():
        for n, picture in enumerate(pictures):
            save(tmp_path / name / f"{n:02d}.bmp", picture)
        with pytest.raises(ValueError, match=cause):
            data.read_views(tmp_path / name)


@pytest.mark.parametrize(("step", "cause"), [(1, "frame numbers"), (10, "cover about 340°")])
def test_angles_in_another_unit_are_refused(step, cause, tmp_path):
    assert cause in refused(shoot(tmp_path, stated=step * np.arange(18)))


def test_a_small_first_picture_takes_the_size_of_the_others(tmp_path):
    Image.fromarray(shot(0)).reduce(4).save((folder := shoot(tmp_path)) / "00.png")
    assert re.search(r"from (19|2[01])° above", rlf(*spin(folder)).stdout)
    assert {Image.open(file).size for file in (tmp_path / "toy_spin").iterdir()} == {(80, 80)}


@pytest.mark.parametrize(("elevation", "said"), [(-0.2, "0° above"), (-15, "15° below")])
def test_a_low_camera_has_no_negative_height(elevation, said, tmp_path):
    for n, degrees in enumerate(TURN):
        picture = spin_scene.view(degrees, elevation, (80, 80))
        save(tmp_path / "toy" / f"{n:02d}.png", spin_scene.before(picture))
    printed = rlf(*spin(tmp_path / "toy", "--noclockwise", "--nofind_direction")).stdout
    assert f"from {said} the table" in printed


@pytest.mark.parametrize(
    ("degrees", "stated", "dropped"),
    [
        ([*TURN[:4], *TURN[3:]], None, ["04"]),
        ([*TURN, 360, 380, 400], None, ["18", "19", "20"]),
        ([*TURN, 365, 385], None, ["18", "19"]),
        ([*TURN, 100, 0], [*TURN, 100, 360], ["18", "19"]),
    ],
    ids=["a duplicate", "past the turn", "past it and between", "repeated angles"],
)
def test_each_dropped_file_is_named(degrees, stated, dropped, tmp_path):
    result = rlf(*spin(shoot(tmp_path, degrees, stated)))
    assert files_in(result.stderr) == dropped and "18 photographs" in result.stdout


@pytest.mark.parametrize(
    "name", ["{} copy.png", "{} - Copy (2).png", "Copy of {}.png", "{} (1).png"]
)
def test_copies_are_named_and_are_no_object(name, tmp_path):
    folder = shoot(tmp_path)
    for stem in ("03", "11"):
        shutil.copy(folder / f"{stem}.png", folder / name.format(stem))
    views = data.read_views(folder)
    assert len(views) == 18
    assert views.notes == (
        f"left out as copies of other files: {name.format('03')}, {name.format('11')}",
    )


@pytest.mark.parametrize(("number", "step", "deleted"), [(2, 20, 4), (12, 30, 5), (16, 15, 9)])
def test_an_unmeasured_gap_is_refused(number, step, deleted, real_data, tmp_path):
    whole = np.arange(0, 360, step)
    for name, degrees in {"whole": whole, "short": np.delete(whole, deleted)}.items():
        for n, each in enumerate(degrees):
            (tmp_path / name).mkdir(exist_ok=True)
            source = real_data / f"coil-20/coil-20-proc/obj{number}__{each // 5}.png"
            shutil.copy(source, tmp_path / name / f"{n}.png")
    assert_allclose(np.degrees(data.read_views(tmp_path / "whole").poses), whole, atol=1e-3)
    with pytest.raises(ValueError, match="may be missing"):
        data.read_views(tmp_path / "short")


@pytest.mark.parametrize(
    "name", ["shoe", "boots", "car", "drone", "fish", "obj3", "obj9", "obj14", "obj17"]
)
def test_no_clean_spin_is_refused(name, real_data):
    is_coil = name.startswith("obj")
    folder = real_data / ("coil-20" if is_coil else f"spins/{name}")
    turn = spins.read(folder, 128, f"{name}__*" if is_coil else "*")
    for every in range(1, len(turn) // 4):
        names = list(map(str, range(len(pictures := turn[::every]))))
        neighbours.require_no_strays(pictures, names)
        neighbours.require_order(pictures, names, 360 / len(pictures), closed=True)
