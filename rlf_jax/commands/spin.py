"""`rlf synthesize` from the photographs of a turntable, which needs no model."""

import logging
import statistics

import numpy as np
from absl import flags
from PIL import Image, ImageOps

from rlf_jax.commands import frames
from rlf_jax.data.sequence import Sequence
from rlf_jax.errors import UserError
from rlf_jax.spins import Spin, writing
from rlf_jax.spins.timeline import Moment, Timeline

_WEB_SIDE = 1920
_ADVISED_STEP = 15.0  # Degrees.

_log = logging.getLogger(__name__)


def run(values: flags.FlagValues, photographs: Sequence, output: frames.Output) -> None:
    timeline = Timeline.of(np.degrees(photographs.poses.astype(float)))
    if len(timeline.order) < 2:
        raise UserError(f"{values.data} shows one view alone; give that picture with --image")
    moments = _moments(values, timeline, output)
    photographs = photographs.take(timeline.order)
    size = _size(values, photographs.size(), output)
    enlarged = frames.enlarged_size(values, output, size, len(moments))

    small = list(photographs.pictures(min(Spin.SIDE, max(size))))
    mode = "RGBA" if any(_is_transparent(each) for each in small) else "RGB"
    usual = statistics.mode(sorted((each.size for each in small), key=min, reverse=True))
    spin = Spin([_fitted(each, usual, mode) for each in small], timeline.steps)
    _report(spin, timeline)

    whole = (_fitted(each, size, mode) for each in photographs.pictures(max(size)))
    made = map(Image.fromarray, spin.frames(whole, moments))
    degrees = spin.direction * timeline.degrees(moments)
    film = writing.Film(made, degrees, photographs.name, timeline.closed)
    frames.write(values, output, film, enlarged)


def _moments(values: flags.FlagValues, timeline: Timeline, output: frames.Output) -> list[Moment]:
    if output.kind != frames.VIEW:
        return timeline.moments(values.frames)
    if (moment := timeline.seen_from(values.angle)) is None:
        raise UserError(
            f"the photographs cover {abs(timeline.steps.sum()):.0f}°, and --angle={values.angle:g} "
            "lies outside that; a model can guess such a view, with --workdir=pretrained "
            "--extrapolate"
        )
    return [moment]


def _size(values: flags.FlagValues, own: tuple[int, int], output: frames.Output) -> tuple[int, int]:
    side = values.size or max(own)
    if not values.size and output.kind in writing.BY_SUFFIX and side > _WEB_SIDE:
        side = _WEB_SIDE
        _log.info("Making frames of %d pixels, for the web (--size)", side)
    width, height = (max(round(length * side / max(own)), 1) for length in own)
    return width, height


def _is_transparent(picture: Image.Image) -> bool:
    return picture.mode == "RGBA" and picture.getchannel("A").getextrema() != (255, 255)


def _fitted(picture: Image.Image, size: tuple[int, int], mode: str) -> np.ndarray:
    """A photograph of another shape than the rest is cropped about its centre."""
    return np.asarray(
        (picture if picture.size == size else ImageOps.fit(picture, size)).convert(mode)
    )


def _report(spin: Spin, timeline: Timeline) -> None:
    count, step = len(timeline.order), float(np.median(np.abs(timeline.steps)))
    seen = f"{count} photographs, about {step:.0f}° apart"
    if spin.projection:
        height = round(spin.projection.camera.elevation)
        print(f"{seen}, from {abs(height)}° {'below' if height < 0 else 'above'} the table")
    else:
        print(f"{seen}. Too little in them shows the table's axis, so optical flow is used alone.")
    if check := spin.checked():
        print(
            f"Self-check on {check.photographs} photographs, each from its neighbours: "
            f"{check.spin:.1f} dB, where a cross-fade has {check.cross_fade:.1f} dB"
        )
    if spin.share < 1:
        print(f"To score that, {1 - spin.share:.0%} of each frame is a cross-fade")
    if step > 1.05 * _ADVISED_STEP:
        wanted = round(abs(timeline.steps.sum()) / _ADVISED_STEP) + (not timeline.closed)
        print(f"For a cleaner spin, take {wanted} photographs")
