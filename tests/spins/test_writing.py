import struct

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageSequence

from rlf_jax.spins import writing

COLOURS = [(200, 30, 40), (20, 220, 60), (255, 255, 255), (90, 90, 90)]


def film(closed=True, repeats=1):
    """Plain frames of an odd size, with a transparent band."""
    frames = [Image.new("RGBA", (301, 45), colour) for colour in COLOURS * repeats]
    for frame in frames:
        frame.paste((0, 0, 255, 0), (2, 0, 100, 45))
    return writing.Film(iter(frames), np.arange(len(frames)), "a", closed)


@pytest.mark.parametrize(("closed", "order"), [(True, [0, 1, 2, 3]), (False, [0, 1, 2, 3, 2, 1])])
@pytest.mark.parametrize("suffix", [".gif", ".webp", ".mp4"])
def test_an_animation_loops_without_a_seam_in_its_own_colours(suffix, closed, order, tmp_path):
    writing.BY_SUFFIX[suffix](film(closed), file := tmp_path / f"a{suffix}")
    if suffix == ".mp4":
        with av.open(str(file)) as video:
            assert video.duration / av.time_base == pytest.approx(2.88)
            frames = np.stack([each.to_ndarray(format="rgb24") for each in video.decode(video=0)])
        assert frames.shape[1:3] == (46, 302) and frames[:, :, 16:90].min() > 250
    else:
        with Image.open(file) as animation:
            assert (animation.info["loop"], animation.size) == (0, (301, 45))
            frames, durations = zip(
                *(
                    (e.convert("RGBA"), e.info["duration"])
                    for e in ImageSequence.Iterator(animation)
                ),
                strict=True,
            )
        frames = np.stack(frames)
        assert_allclose(durations, 2880 / len(order), atol=10)
        assert (frames[:, :, 2:100, 3] == 0).all() and (frames[:, :, 100:, 3] == 255).all()
    assert_allclose(frames[:, 20, 200, :3], np.array(COLOURS)[order], atol=5)


def seconds(file):
    if file.suffix == ".mp4":
        with av.open(str(file)) as video:
            return video.duration / av.time_base
    with Image.open(file) as animation:
        frames = ImageSequence.Iterator(animation)
        return sum(frame.copy().info["duration"] for frame in frames) / 1000


@pytest.mark.parametrize(("repeats", "expected"), [(25, 3.0), (40, 3.2)])
def test_every_format_lasts_as_long(repeats, expected, tmp_path):
    for suffix in (".gif", ".webp", ".mp4"):
        writing.BY_SUFFIX[suffix](film(repeats=repeats), file := tmp_path / f"a{suffix}")
        assert seconds(file) == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("backdrop", [(255, 255, 255), (0, 0, 0), (241, 238, 229)])
def test_a_gif_keeps_a_backdrop_exactly_among_colours_near_it(backdrop, tmp_path):
    frames = np.clip(np.random.default_rng(0).normal(backdrop, 9, (3, 60, 60, 3)), 0, 255)
    frames[:, :3] = backdrop
    frames = frames.astype(np.uint8)
    writing.gif(writing.Film(map(Image.fromarray, frames), np.arange(3), "a"), tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        found = np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])
    assert (found[:, :3] == backdrop).all()
    assert np.abs(found - frames.astype(int)).mean() < 2


def test_a_gif_is_transparent_where_the_object_stood_before(tmp_path):
    frames = np.zeros((4, 8, 40, 4), np.uint8)
    for number, frame in enumerate(frames):
        frame[2:6, 8 * number : 8 * number + 12] = 255
    frames[2] = 255
    writing.gif(writing.Film(map(Image.fromarray, frames), np.arange(4), "a"), tmp_path / "a.gif")
    with Image.open(tmp_path / "a.gif") as gif:
        found = np.stack([frame.convert("RGBA") for frame in ImageSequence.Iterator(gif)])
    assert (found[..., 3] == frames[..., 3]).all()


def test_an_mp4_says_that_it_is_srgb(tmp_path):
    writing.mp4(film(), file := tmp_path / "a.mp4")
    # The primaries, the transfer and the matrix as ITU-T H.273 numbers them, and a limited range.
    assert b"colrnclx" + struct.pack(">3HB", 1, 13, 1, 0) in file.read_bytes()
    with av.open(str(file)) as video:
        assert next(video.decode(video=0)).color_trc == 13


@pytest.mark.parametrize("name", ["frames", "a.gif", "a.mp4", "a.webp", "a.html"])
def test_an_interruption_leaves_nothing(name, tmp_path):
    def frames():
        yield from film().frames
        raise KeyboardInterrupt

    writer = writing.BY_SUFFIX.get((tmp_path / name).suffix, writing.folder)
    with pytest.raises(KeyboardInterrupt):
        writer(writing.Film(frames(), np.arange(9), "a"), tmp_path / name)
    assert not list(tmp_path.iterdir())
