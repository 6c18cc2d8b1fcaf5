"""Writes frames, as they are made, to a folder, an animation or a web page."""

import base64
import dataclasses
import fractions
import importlib.resources
import io
import itertools
import pathlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from rlf_jax import files
from rlf_jax.data import images

_LOOP_MILLISECONDS = 2880
_SHORTEST_FRAME_MILLISECONDS = 20  # Browsers slow down a GIF that asks for less.
_BT709 = 1  # As ITU-T H.273 numbers it.
_WEBP_QUALITY = 88
_CLEAR = 255  # The palette's entry for what is transparent.


@dataclasses.dataclass(frozen=True)
class Film:
    """`count` frames of one size, which can be read once.

    Attributes:
        closed: The last leads back to the first. Otherwise an animation plays there and back.
        direction: 1 if the camera goes counter-clockwise, so that the near side moves left.
    """

    frames: Iterable[Image.Image]
    count: int
    name: str
    closed: bool = True
    direction: int = 1

    @property
    def loop(self) -> list[int]:
        """The frames' numbers in one period of an animation."""
        return [*range(self.count), *([] if self.closed else range(self.count - 2, 0, -1))]

    @property
    def milliseconds(self) -> int:
        return max(_SHORTEST_FRAME_MILLISECONDS, _LOOP_MILLISECONDS // len(self.loop))


def folder(film: Film, path: pathlib.Path) -> None:
    with files.filling(path) as partial:
        for number, frame in enumerate(film.frames):
            frame.save(partial / f"{number:03d}.png", compress_level=1)


def gif(film: Film, path: pathlib.Path) -> None:
    """With one palette and no dither, so that what stands still does not flicker."""
    with tempfile.TemporaryDirectory() as spool:
        kept = [_kept(frame, spool, number) for number, frame in enumerate(film.frames)]
        sample = (images.flattened(_taken(file), 1) for file in kept[:: -(-len(kept) // 8)])
        strips = [np.asarray(each.convert("RGB").resize((256, 256), 0)) for each in sample]
        palette = Image.fromarray(np.vstack(strips)).quantize(_CLEAR, kmeans=2)

        def indexed(frame: Image.Image) -> Image.Image:
            opaque = images.flattened(frame, 1).convert("RGB")
            result = opaque.quantize(palette=palette, dither=Image.Dither.NONE)
            result.putpalette([*(palette.getpalette() or []), *[0] * 768][:768])
            if frame.mode == "RGBA":
                result.paste(_CLEAR, mask=frame.getchannel("A").point(lambda a: 255 * (a < 128)))
            return result

        frames = (indexed(_taken(kept[number])) for number in film.loop)
        options = {"duration": film.milliseconds, "loop": 0, "optimize": False}
        if _taken(kept[0]).mode == "RGBA":
            options |= {"transparency": _CLEAR, "disposal": 2}
        with files.replacing(path) as output:
            next(frames).save(output, "GIF", save_all=True, append_images=frames, **options)


def mp4(film: Film, path: pathlib.Path) -> None:
    """H.264 in 4:2:0, which every player takes. That needs even sides, and has no transparency."""

    def even(frame: Image.Image) -> np.ndarray:
        pixels = np.asarray(images.flattened(frame, 1).convert("RGB"))
        return np.pad(pixels, [(0, frame.height % 2), (0, frame.width % 2), (0, 0)], "edge")

    _encode(map(even, _looped(film)), film.milliseconds, path)


def webp(film: Film, path: pathlib.Path) -> None:
    _encode((np.asarray(each.convert("RGBA")) for each in _looped(film)), film.milliseconds, path)


def page(film: Film, path: pathlib.Path) -> None:
    """One file that asks for no other."""
    import jinja2  # noqa: PLC0415 - slow to import

    def address(frame: Image.Image) -> str:
        frame.save(content := io.BytesIO(), "WEBP", quality=_WEBP_QUALITY)
        return "data:image/webp;base64," + base64.b64encode(content.getvalue()).decode()

    source = importlib.resources.files(__package__).joinpath("page.html.jinja").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    with files.replacing(path) as output:
        for part in template.generate(film=film, addresses=map(address, film.frames)):
            output.write(part.encode(errors="replace"))


BY_SUFFIX = {".gif": gif, ".mp4": mp4, ".webp": webp, ".html": page}


def _encode(frames: Iterator[np.ndarray], milliseconds: int, path: pathlib.Path) -> None:
    """RGB frames as an MP4, or RGBA frames as a WebP."""
    import av  # noqa: PLC0415 - slow to import

    first = next(frames)
    height, width, channels = first.shape
    rate, is_video = fractions.Fraction(1000, milliseconds), channels == 3
    codec, quality, layout = (
        ("h264", {"crf": "16"}, {"movflags": "faststart"})
        if is_video
        else ("libwebp_anim", {"quality": str(_WEBP_QUALITY)}, {"loop": "0"})
    )
    with tempfile.TemporaryDirectory() as spool:
        # FFmpeg opens the file again by name, to move its index to the front.
        draft = pathlib.Path(spool, "draft.mp4" if is_video else "draft.webp")
        with av.open(str(draft), "w", options=layout) as container:
            stream = container.add_stream(codec, rate, quality, width=width, height=height)
            assert isinstance(stream, av.VideoStream)
            context = stream.codec_context
            context.pix_fmt = "yuv420p" if is_video else "bgra"
            # Without these, a player guesses the colours from the size.
            context.colorspace = context.color_primaries = _BT709
            for pixels in itertools.chain([first], frames):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24" if is_video else "rgba")
                frame = frame.reformat(format=context.pix_fmt, dst_colorspace="itu709")
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        with draft.open("rb") as content, files.replacing(path) as output:
            shutil.copyfileobj(content, output)


def _looped(film: Film) -> Iterator[Image.Image]:
    if film.closed:
        yield from film.frames
        return
    with tempfile.TemporaryDirectory() as spool:
        kept = [_kept(frame, spool, number) for number, frame in enumerate(film.frames)]
        yield from (_taken(kept[number]) for number in film.loop)


def _kept(frame: Image.Image, spool: str, number: int) -> pathlib.Path:
    """On disk, so that memory does not grow with the frames."""
    np.save(file := pathlib.Path(spool, f"{number}.npy"), np.asarray(frame))
    return file


def _taken(file: pathlib.Path) -> Image.Image:
    return Image.fromarray(np.load(file))
