"""Writes a series of pictures as a GIF, an MP4 or a folder of numbered frames."""

import fractions
import io
import os
import pathlib
from collections.abc import Iterable, Iterator

from PIL import Image

from rlf_jax import files
from rlf_jax.commands import common
from rlf_jax.errors import UserError

_LOOP_MILLISECONDS = 2880
_SHORTEST_FRAME_MILLISECONDS = 20  # Browsers slow down a GIF that asks for less.
_BT709 = 1  # As ITU-T H.273 numbers it.


def names_a_folder(out: str) -> bool:
    return out.endswith(("/", os.sep)) or not pathlib.Path(out).suffix


def empty_folder(out: str, inputs: Iterable[str]) -> pathlib.Path:
    """Checks a folder as `--out`. Older frames in it would pass for part of the new series."""
    folder = common.output_path(os.path.join(out, "000.png"), (".png",), inputs).parent
    real = pathlib.Path(os.path.realpath(folder))
    if real.is_dir() and any(real.iterdir()):
        raise UserError(f"--out={out} is not empty; name a new folder for the frames")
    return folder


def write_folder(frames: Iterable[Image.Image], folder: pathlib.Path) -> None:
    for number, frame in enumerate(frames):
        common.save_image(frame, folder / f"{number:03d}.png")


def write_gif(frames: Iterator[Image.Image], count: int, path: pathlib.Path) -> None:
    options = {"save_all": True, "append_images": frames, "duration": _milliseconds(count)}
    common.save_image(next(frames), path, loop=0, **options)


def write_mp4(frames: Iterable[Image.Image], count: int, side: int, path: pathlib.Path) -> None:
    """H.264 in 4:2:0, which every player takes. That needs an even side."""
    import av  # noqa: PLC0415 - slow to import

    content, side = io.BytesIO(), side + side % 2
    with av.open(content, "w", format="mp4") as container:
        rate = fractions.Fraction(1000, _milliseconds(count))
        stream = container.add_stream("h264", rate, {"crf": "16"}, width=side, height=side)
        # Without these, a player guesses the colours from the size.
        stream.codec_context.colorspace = stream.codec_context.color_primaries = _BT709
        for frame in frames:
            rgb = av.VideoFrame.from_image(frame.convert("RGB").resize((side, side)))
            container.mux(stream.encode(rgb.reformat(format="yuv420p", dst_colorspace="itu709")))
        container.mux(stream.encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    with files.replacing(path) as output:
        output.write(content.getbuffer())


def _milliseconds(count: int) -> int:
    return max(_SHORTEST_FRAME_MILLISECONDS, _LOOP_MILLISECONDS // count)
