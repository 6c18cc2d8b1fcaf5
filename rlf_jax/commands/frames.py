"""What `rlf synthesize` writes, and where."""

import dataclasses
import math
import os
import pathlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from absl import flags
from PIL import Image

from rlf_jax import limits, terminal
from rlf_jax.commands import common
from rlf_jax.data import images
from rlf_jax.data.sequence import Sequence
from rlf_jax.errors import UserError
from rlf_jax.spins import writing

VIEW, FOLDER = "view", "folder"
_SMALLEST_VIDEO = 256  # Video blurs colour over two pixels, and players refuse tiny frames.
_GLANCE = 64  # Pixels.
_LEAST_CUT_OUT = 0.1  # Of a picture. Less may be the corners that straightening it left empty.


class Output(NamedTuple):
    """`kind` is `VIEW`, `FOLDER`, or the suffix of an animation or a page."""

    kind: str
    path: pathlib.Path


def checked(values: flags.FlagValues, inputs: Iterable[str]) -> Output:
    """From `--out` and the flags that ask for one view, before any work is done."""
    if values.angle is not None and values.azimuth is not None:
        raise UserError("give --angle or --azimuth, not both")
    if values.out.endswith(("/", os.sep)) or not pathlib.Path(values.out).suffix:
        kind, path = FOLDER, _empty_folder(values.out, inputs)
    else:
        suffixes = dict.fromkeys([*common.STILL_SUFFIXES, *writing.BY_SUFFIX])
        path = common.output_path(values.out, suffixes, inputs)
        kind = path.suffix.lower()
    if values.autoplay and kind != ".html":
        raise UserError("--autoplay is for a page, so it needs --out=NAME.html")
    if values.angle is not None or values.azimuth is not None:
        if kind not in common.STILL_SUFFIXES:
            raise UserError("one view needs --out=NAME.png; a turn takes no --angle or --azimuth")
        return Output(VIEW, path)
    if kind == FOLDER or (kind in writing.BY_SUFFIX and not _is_raised_view(values, kind)):
        return Output(kind, path)
    if values.elevation is None:
        raise UserError(
            "a turn needs a .gif, .webp, .mp4, .html or folder as --out; for one view give --angle"
        )
    return Output(VIEW, path)


def _is_raised_view(values: flags.FlagValues, kind: str) -> bool:
    """A WebP may be a view or a turn, and `--elevation` alone asks for a view."""
    return kind == ".webp" and values.elevation is not None and not values.frames


def _empty_folder(out: str, inputs: Iterable[str]) -> pathlib.Path:
    """Older frames in it would pass for part of the new series."""
    folder = common.output_path(os.path.join(out, "000.png"), (".png",), inputs).parent
    real = pathlib.Path(os.path.realpath(folder))
    if real.is_dir() and any(real.iterdir()):
        raise UserError(f"--out={out} is not empty; name a new folder for the frames")
    return folder


def require_one_backdrop(photographs: Sequence) -> None:
    """A photograph that was missed in cutting out would publish what the others hide."""
    if len(photographs.files) < len(photographs.poses):
        return  # The frames of a video or a mesh are all alike.
    alphas = (each.convert("RGBA").getchannel("A") for each in photographs.pictures(_GLANCE))
    hidden = np.array([np.mean(np.asarray(alpha) < 128) for alpha in alphas])
    if hidden.max() > _LEAST_CUT_OUT and not hidden.all():
        numbers = ", ".join(map(str, np.flatnonzero(hidden == 0) + 1))
        raise UserError(
            f"some pictures of {photographs.name} are cut out, and these, counted from 1, would "
            f"show their background: {numbers}; give each a mask or an alpha, or remove it"
        )


def enlarged_size(
    values: flags.FlagValues, output: Output, size: tuple[int, int], count: int
) -> tuple[int, int]:
    """What `--scale` makes of frames of this size. It refuses more than the output can hold."""
    is_video = output.kind == ".mp4"
    scale = values.scale or (math.ceil(_SMALLEST_VIDEO / max(size)) if is_video else 1)
    width, height = (scale * side for side in size)
    limits.check(width * height, limits.IMAGE_PIXELS, "with this --scale, a frame's pixel count")
    if output.kind == ".gif":
        what = "with this --frames, --size and --scale, the number of pixels"
        limits.check(count * width * height, limits.GIF_PIXELS, what)
    if output.kind in writing.BY_SUFFIX:
        what = "with this --size and --scale, the longer side in pixels"
        limits.check(max(width, height), limits.MP4_SIDE, what)
    return width, height


def write(
    values: flags.FlagValues, output: Output, film: writing.Film, size: tuple[int, int]
) -> None:
    resampling = Image.Resampling.BICUBIC if values.smooth else Image.Resampling.NEAREST
    frames = (frame.resize(size, resampling) for frame in film.frames)
    if output.kind == VIEW:
        view = next(frames)
        is_jpeg = output.path.suffix.lower() in (".jpg", ".jpeg")
        common.save_image(images.flattened(view, 1) if is_jpeg else view, output.path)
        print(f"Wrote {output.path}")
        return
    if output.kind != FOLDER:
        output.path.parent.mkdir(parents=True, exist_ok=True)
    with terminal.progress_bar(
        "frames", "frame", iterable=frames, total=film.count, delay=2
    ) as bar:
        writer = writing.BY_SUFFIX.get(output.kind, writing.folder)
        writer(dataclasses.replace(film, frames=bar, autoplay=values.autoplay), output.path)
    print(f"Wrote {film.count} frames to {output.path}")
