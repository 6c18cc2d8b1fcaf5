import dataclasses
import sys

import av
import numpy as np
import pytest
from PIL import Image
from scipy import linalg

from benchmarks.capture import filming
from rlf_jax import data
from rlf_jax.data import images
from rlf_jax.data.capture import footage, video_timing
from rlf_jax.data.settings import Framing
from tests.data.samples import globe, settled
from tests.support import assert_same_views, noise, save

STEP = 4


@pytest.fixture(scope="module")
def orbit():
    square = [globe(angle, size=48) for angle in range(0, 360, STEP)]
    return np.pad(square, [(0, 0), (0, 0), (8, 8), (0, 0)], "edge")


def film(file, orbit, turns, step=1.0, **options):
    """With still ends. `step` is in pictures of the orbit for each frame."""
    moving = np.rint(np.arange(0, turns * len(orbit), abs(step)) * np.sign(step)).astype(int)
    shown = np.concatenate([[moving[0]] * 20, moving, [moving[-1]] * 9])
    return filming.write_video(file, orbit[shown % len(orbit)], **options)


def worst_error(views, orbit):
    """In degrees, apart from an offset for each video. Likeness gives the true angles."""
    small = [images.framed(Image.fromarray(picture), Framing(32), 3) for picture in orbit]
    squares = np.square(views.images[:, None] - np.float32(small)[None])
    errors = STEP * squares.sum(axis=(2, 3, 4)).argmin(axis=1) - np.degrees(views.poses)
    by_object = (errors[views.objects == n] for n in range(len(views.object_names)))
    return max(np.ptp((each - each[0] + 180) % 360) / 2 for each in by_object)


@pytest.mark.parametrize(
    ("name", "turns", "step"),
    [("a.mp4", 1.1, 1), ("b.MOV", 3, -1), ("c.mkv", 1.5, -0.37), ("d.avi", 1.3, 1)],
)
def test_the_turn_and_its_direction_are_found(name, turns, step, orbit, tmp_path):
    views = data.read_views(film(tmp_path / name, orbit, turns, step, bf="3"), 32)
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
    with pytest.raises(ValueError, match=r"format='turntable'.*format='video'"):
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
    found = video_timing.timing(np.arange(180.0), frames.clip(0, 255).astype(np.uint8))
    assert (found.start, found.period) == pytest.approx((60, 90), abs=1)


@pytest.mark.parametrize("fault", ["hand", "fade"])
def test_spoilt_ends_are_left_out(fault, orbit):
    frames = orbit[np.r_[[0] * 15, :90, :35, [35] * 15]].copy()
    for n in (*range(20), *range(-20, 0)):
        if fault == "hand":
            frames[n, 10:, : 2 * (22 - abs(n))] = (200, 150, 120)
        else:
            frames[n] = frames[n] * (abs(n) / 20) ** 2
    found = video_timing.timing(np.arange(155.0), frames)
    assert found.period == pytest.approx(90, abs=0.3)
    assert 15 <= found.turn_start <= 50


def test_a_turn_that_closes_while_a_cups_handle_is_hidden(real_data):
    files = [real_data / f"coil-20/coil-20-proc/obj18__{(47 + n) % 72}.png" for n in range(79)]
    frames = np.array([images.read_image(file, Framing(32), 3) for file in files])
    frames = frames[np.r_[[0] * 12, np.arange(158) // 2, [78] * 12]]
    assert video_timing.timing(np.arange(182) / 30, frames).period == pytest.approx(
        144 / 30, abs=0.05
    )


@pytest.mark.parametrize(
    ("tail", "period"), [([0.3, 0.2, 0.1], 39), ([0.079, 0.079, 0.079, 0.078], 0)]
)
def test_ends_that_match_close_a_turn_only_if_they_are_drawing_together(tail, period):
    """On a bottle's blank side all frames match, however far apart they are."""
    by_lag = [*np.linspace(0, 1, 11), *np.linspace(1, tail[0], 25), *tail]
    assert video_timing._period(linalg.toeplitz(by_lag))[0] == period


def test_less_than_a_turn_needs_its_sweep(orbit, tmp_path):
    file = film(tmp_path / "a.mp4", orbit, 0.7)
    with pytest.raises(ValueError, match=r"do not show a whole turn.*sweep=2"):
        data.read_views(file)
    views = data.read_views(file, 32, turntable=data.Turntable(sweep=248))
    assert worst_error(views, orbit) < 3
    assert views.sweep_degrees == pytest.approx((0, 248), abs=0.1)
    forced = data.Turntable(sweep=248, clockwise=True, find_direction=False)
    assert data.read_views(file, turntable=forced).poses[0] == pytest.approx(np.radians(248))


def test_an_outline_that_widens_once_is_no_whole_turn():
    """As a cube's does in a quarter of a turn, while perspective swings it to the side."""

    def frames(cycles):
        turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)[:, None]
        inside = abs(np.arange(80) - 40 - 6 * np.sin(turn)) < 20 + 3 * np.cos(cycles * turn)
        return 255.0 * np.tile(inside[:, None, :, None], (1, 4, 1, 3))

    assert [video_timing._outline_goes_round(frames(n)) for n in (1, 2)] == [False, True]


def test_half_a_turn_of_a_box_is_refused_with_the_period_that_mends_it(tmp_path):
    (tmp_path / "box.obj").write_text(
        "".join(f"v {x} {y} {z}\n" for x in (-2, 2) for y in (-1, 1) for z in (-1, 1))
        + "f 1 2 4 3\nf 5 6 8 7\nf 1 2 6 5\nf 3 4 8 7\nf 1 3 7 5\nf 2 4 8 6\n"
    )
    box = data.read_views(tmp_path / "box.obj", rendering=data.Rendering(views=90, up="z")).images
    file = film(tmp_path / "box.mp4", np.array(box), 1.3)
    _, views = settled(file, r"repeats after 1\.50 s.*period=3\.0")
    assert np.unique(np.diff(np.sort(np.degrees(views.poses))).round()).tolist() == [4, 8]


@pytest.mark.parametrize(
    "shown",
    [
        [*range(30), *[30] * 40, *range(31, 150)],
        [*range(30), *[30] * 40, *range(31, 111)],
        np.cumsum(1.2 + 0.4 * np.sin(np.arange(110) * 2 * np.pi / 75)).astype(int),
    ],
    ids=["a halt to avoid", "a halt in the only turn", "a varying speed"],
)
def test_an_unsteady_table_is_measured(shown, orbit, tmp_path):
    file = filming.write_video(tmp_path / "a.mp4", orbit[np.mod(shown, 90)])
    assert worst_error(data.read_views(file, 32), orbit) < 9  # By time alone it would be 19.


@pytest.mark.parametrize(("suffix", "sweep"), [("gif", 0), ("mp4", 0), ("mp4", 360)])
def test_exactly_one_turn_of_24_frames(suffix, sweep, tmp_path):
    frames, file = [globe(-15 * n) for n in range(24)], tmp_path / f"a.{suffix}"
    if suffix == "gif":
        save(file, frames[0], append_images=list(map(Image.fromarray, frames[1:])), duration=80)
    else:
        filming.write_video(file, frames)
    views = data.read_views(tmp_path, turntable=data.Turntable(sweep))
    np.testing.assert_allclose(np.degrees(views.poses), -15 * np.arange(24) % 360, atol=1e-3)


def first_frame(file, frame, codec="libx264", turned=None, **tags):
    """What is read of one frame, in a video with these tags."""
    with av.open(str(file), "w") as container:
        shape = {"width": frame.width, "height": frame.height, "pix_fmt": frame.format.name}
        stream = container.add_stream(codec, 30, {"crf": "4"}, **shape)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        if turned:
            stream.set_display_rotation(turned[0], hflip=turned[1])
        container.mux([*stream.encode(frame), *stream.encode()])
    (picture,) = footage.VideoPictures({file: [0.0]}).whole(np.array([0]))
    return np.asarray(picture, int)


@pytest.mark.parametrize("turned", [(0, True), (90, False), (90, True), (180, True), (-90, True)])
def test_the_display_matrix_turns_and_mirrors(turned, orbit, tmp_path):
    frame = av.VideoFrame.from_ndarray(orbit[0]).reformat(format="yuv444p")
    expected = np.rot90(orbit[0], turned[0] // 90)[:, :: -1 if turned[1] else 1]
    assert np.abs(first_frame(tmp_path / "a.mp4", frame, turned=turned) - expected).mean() < 2


def test_webm_keeps_its_alpha(tmp_path):
    pixels = np.dstack([noise(0, (16, 16, 3)), np.uint8(255) * np.tri(16, dtype=np.uint8)])
    frame = av.VideoFrame.from_ndarray(pixels, "rgba").reformat(format="yuva420p")
    found = first_frame(tmp_path / "a.webm", frame, "libvpx-vp9")
    np.testing.assert_array_equal(found[..., 3] > 127, np.tri(16))


COLOURS = np.array([[200, 40, 40], [40, 160, 60], [50, 70, 200], [128] * 3, [230, 180, 140]])


TO_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])


def linear(colours):
    return ((colours + 0.055) / 1.055) ** 2.4


def in_p3(colours):
    """Display P3 has sRGB's curve."""
    to_p3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
    return 1.055 * (linear(colours) @ to_p3.T) ** (1 / 2.4) - 0.055


def in_pq(colours):
    """By SMPTE ST 2084, with white at 203 nits."""
    y = (0.0203 * linear(colours) @ TO_2020.T) ** (2610 / 16384)
    return ((3424 + 77216 * y) / (4096 + 76544 * y)) ** (2523 / 32)


def in_hlg(colours):
    """By ITU-R BT.2100, with white at the 203 nits of BT.2408 on a display of 1000."""
    shown = 0.203 * linear(colours) @ TO_2020.T
    scene = shown * (shown @ [[0.2627], [0.678], [0.0593]]) ** (-0.2 / 1.2)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


@pytest.mark.parametrize(
    ("encoded", "tags"),
    [
        (np.array, {}),
        (in_hlg, {"colorspace": 1, "color_trc": 18, "color_primaries": 9}),
        (in_pq, {"colorspace": 1, "color_trc": 16, "color_primaries": 9}),
        (in_p3, {"colorspace": 1, "color_trc": 13, "color_primaries": 12}),
    ],
    ids=["untagged HD", "HLG", "PQ", "Display P3"],
)
def test_colours_come_out_as_srgb(encoded, tags, tmp_path):
    bars = np.uint16(65535 * encoded(COLOURS / 255))[None].repeat(720, 0).repeat(256, 1)
    stored = av.VideoFrame.from_ndarray(bars, "rgb48le").reformat(
        format="yuv420p10le", dst_colorspace="ITU709", dst_color_range="MPEG"
    )
    stored.colorspace = tags.get("colorspace", 2)
    found = first_frame(tmp_path / "a.mp4", stored, **tags)
    within = (
        12 if encoded is in_pq else 7
    )  # PQ's steps are coarse in a vivid colour's dark channel.
    np.testing.assert_allclose(found[360, 128::256, :3], COLOURS, atol=within)


def test_a_video_is_watched_once_and_can_be_streamed(orbit, tmp_path, monkeypatch):
    file, turntable = film(tmp_path / "a.mp4", orbit, 2.5, g="25"), data.Turntable(frames=8)
    cache = data.Cache(tmp_path / "cache")
    first = data.read_views(file, 8, turntable=turntable, cache=cache)
    monkeypatch.delattr(footage, "thumbnails")
    cache = dataclasses.replace(data.Cache(tmp_path / "other"), budget_gb=0)
    (tmp_path / "other").mkdir()
    (tmp_path / "cache" / "measured").rename(tmp_path / "other" / "measured")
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
