"""Writes frames, as they are made, to a folder, an animation or a web page."""

import contextlib
import dataclasses
import fractions
import io
import itertools
import pathlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any

import av
import numpy as np
from jaxtyping import Float, UInt8
from PIL import GifImagePlugin, Image

from rlf_jax import files
from rlf_jax.data import images
from rlf_jax.report import layout, sheets
from rlf_jax.spins.palette import CLEAR, Palette

Pixels = UInt8[np.ndarray, "height width 4"]

_LOOP_MILLISECONDS = 2880
_SHORTEST_FRAME_MILLISECONDS = 20  # Browsers slow down a GIF that asks for less.
_WEBP_QUALITY, _PREVIEW_QUALITY = 88, 60
_PREVIEWS, _PREVIEW_SIDE = 18, 320  # Small frames, which a page sends before the others.
_PALETTE_SAMPLE = 2**18  # Pixels.
_GIF_OPAQUE = 128  # The alpha from which a GIF shows a pixel.
_KEEP, _ERASE = 1, 2  # What becomes of a GIF's frame before the next is drawn over it.
# Without these, a player guesses the colours from the size.
_SRGB_TAGS = {
    "color_primaries": "bt709",
    "color_trc": "iec61966-2-1",
    "colorspace": "bt709",
    "color_range": "tv",
}


@dataclasses.dataclass(frozen=True)
class Film:
    """Frames of one size, which can be read once.

    Attributes:
        degrees: Of each frame's camera, counter-clockwise from the first.
        closed: The last leads back to the first. Otherwise an animation plays there and back.
        autoplay: A page turns by itself until it is touched.
    """

    frames: Iterable[Image.Image]
    degrees: Float[np.ndarray, " frames"]
    name: str
    closed: bool = True
    autoplay: bool = False

    @property
    def count(self) -> int:
        return len(self.degrees)

    @property
    def loop(self) -> list[int]:
        """The frames' numbers in one period of an animation."""
        return [*range(self.count), *([] if self.closed else range(self.count - 2, 0, -1))]

    @property
    def milliseconds(self) -> int:
        """Of each frame. A GIF counts in hundredths of a second, so every format does."""
        return max(
            _SHORTEST_FRAME_MILLISECONDS, int(round(_LOOP_MILLISECONDS / len(self.loop), -1))
        )


def folder(film: Film, path: pathlib.Path) -> None:
    with files.filling(path) as partial:
        for number, frame in enumerate(film.frames):
            frame.save(partial / f"{number:03d}.png", compress_level=1)


def gif(film: Film, path: pathlib.Path) -> None:
    """With one palette and no dither, so that what stands still does not flicker."""
    with _spooled(film.frames) as kept, files.replacing(path) as output:
        rng, count = np.random.default_rng(0), _PALETTE_SAMPLE // len(kept)
        sample, is_opaque = [], True
        for pixels in map(np.load, kept):
            sample.append(rng.choice(pixels.reshape(-1, 1, 4), count))
            is_opaque &= pixels[..., 3].min() >= _GIF_OPAQUE
        palette = Palette(_on_white(np.vstack(sample))[:, 0])
        blank = Image.new("P", pixels.shape[1::-1])
        blank.putpalette(palette.colours.tobytes().ljust(3 * 256, b"\0"))
        # Pillow's `save` would hold every frame until the last.
        output.writelines(GifImagePlugin.getheader(blank, info={"loop": 0})[0])
        options = {"duration": film.milliseconds, "disposal": _KEEP if is_opaque else _ERASE}
        before: UInt8[np.ndarray, "height width"] | int = CLEAR
        for pixels in (np.load(kept[number]) for number in film.loop):
            entries = palette.indexed(_on_white(pixels))
            is_clear = entries == before if is_opaque else pixels[..., 3] < _GIF_OPAQUE
            frame, before = Image.fromarray(np.where(is_clear, CLEAR, entries)), entries
            blocks = GifImagePlugin.getdata(frame, (0, 0), transparency=CLEAR, **options)
            output.writelines(blocks)
            blocks.clear()  # Its class holds on to them until the next garbage collection.
        output.write(b";")


def mp4(film: Film, path: pathlib.Path) -> None:
    """H.264 in 4:2:0, which every player takes. That needs even sides, and has no transparency."""

    def converted(pixels: Pixels) -> av.VideoFrame:
        margins = [(0, side % 2) for side in pixels.shape[:2]]
        frame = av.VideoFrame.from_ndarray(np.pad(_on_white(pixels), [*margins, (0, 0)], "edge"))
        return frame.reformat(format="yuv420p", dst_colorspace="itu709")

    frames, options = map(converted, _looped(film)), {"crf": "16"} | _SRGB_TAGS
    _encode(frames, film, path, "h264", options, {"movflags": "faststart+write_colr"})


def webp(film: Film, path: pathlib.Path) -> None:
    frames = (av.VideoFrame.from_ndarray(x, "rgba").reformat(format="bgra") for x in _looped(film))
    _encode(frames, film, path, "libwebp_anim", {"quality": str(_WEBP_QUALITY)}, {"loop": "0"})


def page(film: Film, path: pathlib.Path) -> None:
    """One file that asks for no other, and turns long before all of it has arrived."""
    # Each frame in this order lies as far as it can from those before it.
    order = sorted(range(film.count), key=lambda number: f"{number:016b}"[::-1])
    previewed, addresses, previews = order[:_PREVIEWS], [], {}
    for number, frame in enumerate(film.frames):
        addresses.append(_address(frame, _WEBP_QUALITY))
        if number in previewed and (factor := round(max(frame.size) / _PREVIEW_SIDE)) > 1:
            previews[number] = _address(frame.reduce(factor), _PREVIEW_QUALITY)

    # The page's slider counts the object's turn to the right, which is the camera's to the left.
    turned = -np.round(film.degrees, 1)
    turned = (turned % 360 if film.closed else turned - turned.min()).round(1)
    places = turned.argsort(kind="stable").argsort().tolist()
    arrivals = [(places[n], previews[n]) for n in order if n in previews]
    arrivals += [(places[n], addresses[n]) for n in order]
    spin = {"width": frame.width, "height": frame.height, "degrees": sorted(turned.tolist())}
    spin |= {"start": places[0], "closed": film.closed, "autoplay": film.autoplay}
    values = {"name": film.name, "spin": spin, "arrivals": arrivals, "still": addresses[0]}
    files.write_text(path, layout.render("spins/page.html.jinja", **values))


BY_SUFFIX = {".gif": gif, ".mp4": mp4, ".webp": webp, ".html": page}


def _address(frame: Image.Image, quality: int) -> str:
    frame.save(content := io.BytesIO(), "WEBP", quality=quality)
    return sheets.data_url(content.getvalue(), "image/webp")


def _encode(
    frames: Iterator[av.VideoFrame],
    film: Film,
    path: pathlib.Path,
    codec: str,
    codec_options: dict[str, str],
    container_options: dict[str, str],
) -> None:
    first, rate = next(frames), fractions.Fraction(1000, film.milliseconds)
    shape: dict[str, Any] = {
        "width": first.width,
        "height": first.height,
        "pix_fmt": first.format.name,
    }
    with tempfile.TemporaryDirectory() as spool:
        # FFmpeg opens an MP4 again by name, to move its index to the front.
        draft = pathlib.Path(spool, "draft" + path.suffix)
        with av.open(str(draft), "w", options=container_options) as container:
            stream = container.add_stream(codec, rate, codec_options, **shape)
            assert isinstance(stream, av.VideoStream)
            for frame in itertools.chain([first], frames, [None]):
                container.mux(stream.encode(frame))
        with draft.open("rb") as content, files.replacing(path) as output:
            shutil.copyfileobj(content, output)


def _looped(film: Film) -> Iterator[Pixels]:
    if film.closed:
        yield from (np.asarray(frame.convert("RGBA")) for frame in film.frames)
        return
    with _spooled(film.frames) as kept:
        yield from (np.load(kept[number]) for number in film.loop)


@contextlib.contextmanager
def _spooled(frames: Iterable[Image.Image]) -> Iterator[list[pathlib.Path]]:
    """A file of pixels for each frame, so that memory does not grow with their number."""
    with tempfile.TemporaryDirectory() as spool:
        kept = []
        for number, frame in enumerate(frames):
            kept.append(pathlib.Path(spool, f"{number}.npy"))
            np.save(kept[-1], np.asarray(frame.convert("RGBA")))
        yield kept


def _on_white(pixels: Pixels) -> UInt8[np.ndarray, "height width 3"]:
    return np.asarray(images.flattened(Image.fromarray(pixels), 1))
