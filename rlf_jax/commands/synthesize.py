"""Shows the object in a picture from other sides: a GIF of a turn, or one view.

    rlf synthesize --workdir=w --image=mug.jpg --out=mug.gif
    rlf synthesize --workdir=w --image=mug.jpg --angle=90 --out=side.png
    rlf synthesize --workdir=w3 --image=car.jpg --source_elevation=20 \\
        --azimuth=45 --elevation=60 --out=above.png
    rlf synthesize --workdir=w --image=front.jpg --source_azimuth=0 \\
        --image=back.jpg --source_azimuth=180 --out=fused.gif

All angles are in degrees. Several pictures are fused, and --angle counts from the first.
"""

import logging

import jax
import numpy as np
from absl import flags

from rlf_jax import limits
from rlf_jax.commands import common, stored
from rlf_jax.data import images, poses
from rlf_jax.errors import UserError
from rlf_jax.groups import SO3
from rlf_jax.model import Model
from rlf_jax.report import sheets
from rlf_jax.runs import loading

_SO3_FLAGS = ("azimuth", "elevation", "source_elevation")
_TURN_MILLISECONDS = 2880
_FRAMES_AT_ONCE = 36
_USUAL_ELEVATION = 30.0

_log = logging.getLogger(__name__)


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values)
    flags.DEFINE_multi_string(
        "image", None, "A source picture; it may be repeated.", values, required=True
    )
    flags.DEFINE_string(
        "out", None, "A .gif for a turn; a .png for one view.", values, required=True
    )
    common.define_number(values, "angle", None, "One view, this far round from the source.")
    common.define_number(values, "azimuth", None, "SO(3): one view, from this azimuth.")
    common.define_number(values, "elevation", None, "SO(3): the elevation of the view or orbit.")
    common.define_numbers(
        values, "source_azimuth", "Where each source stands on its orbit or sweep."
    )
    common.define_numbers(values, "source_elevation", "SO(3): of each source, or of all. [30]")
    flags.DEFINE_integer("frames", 36, "Frames in a turn.", 2, 720, values)
    flags.DEFINE_integer("scale", 1, "Enlarges the output this many times.", 1, 16, values)


def run(values: flags.FlagValues) -> None:
    if values.angle is not None and values.azimuth is not None:
        raise UserError("give --angle or --azimuth, not both")
    wants_gif = values.out.lower().endswith(".gif")
    posed = (values.angle, values.azimuth, None if wants_gif else values.elevation)
    is_turn = all(value is None for value in posed)
    if is_turn and not wants_gif:
        raise UserError("a turn needs --out=NAME.gif; for one view give --angle")
    inputs = [*values.image, *stored.model_inputs(values.workdir)]
    out = common.output_path(values.out, common.STILL_SUFFIXES, inputs)
    count, azimuths = len(values.image), np.array(values.source_azimuth or [0.0])
    if len(azimuths) != count or len(values.source_elevation) not in (0, 1, count):
        raise UserError(
            "give one --source_azimuth for each --image, and --source_elevation once or for each"
        )

    trained = loading.read(values.workdir, values.method)
    model = loading.rebuilt(trained, values.workdir, stored.own_parts(values))
    sources = np.stack([model.read_image(path) for path in values.image])
    first_azimuth = azimuths[0]
    targets = (
        _turn(values.frames, trained.sweep, first_azimuth)
        if is_turn
        else _one_azimuth(values, first_azimuth)
    )
    pixels = len(targets) * (model.framing.size * values.scale) ** 2
    limits.check(pixels, limits.GIF_PIXELS, "with this --frames and --scale, the number of pixels")
    g = _rotations(values, model, azimuths, targets)
    predict = jax.jit(Model.predict_fused)
    parts = [
        predict(model, sources, g[i : i + _FRAMES_AT_ONCE])
        for i in range(0, len(g), _FRAMES_AT_ONCE)
    ]
    first, *rest = (
        sheets.enlarged(images.to_pillow(v), values.scale) for v in np.concatenate(parts)
    )
    duration = max(20, _TURN_MILLISECONDS // len(g))
    options = {"save_all": True, "append_images": rest, "duration": duration, "loop": 0}
    common.save_image(first, out, **(options if is_turn else {}))
    print(f"Wrote {out}")


def _one_azimuth(values: flags.FlagValues, source: float) -> np.ndarray:
    return np.array([source + (values.angle or 0) if values.azimuth is None else values.azimuth])


def _turn(frames: int, sweep: list[float] | None, source: float) -> np.ndarray:
    if sweep is None:
        return source + np.linspace(0, 360, frames, endpoint=False)
    message = "The data covers only %g° to %g°, so the GIF does too, from --source_azimuth=%g"
    _log.info(message, *sweep, source)
    return np.linspace(sweep[0], sweep[1], frames)


def _rotations(
    values: flags.FlagValues, model: Model, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """g for each target and each source, from their azimuths in degrees."""
    group = model.group
    if not isinstance(group, SO3):
        if given := [name for name in _SO3_FLAGS if values[name].present]:
            raise UserError(f"--{given[0]} needs an SO(3) model; with this one, use --angle")
        try:
            return np.asarray(group.turn(group.identity(), np.radians(targets[:, None] - sources)))
        except NotImplementedError as error:
            raise UserError(f"{error}; call Model.predict with its elements") from error
    if not values.source_elevation:
        _log.info("Taking the source at %g° elevation (--source_elevation)", _USUAL_ELEVATION)
    elevations = np.array(values.source_elevation or [_USUAL_ELEVATION])
    elevation = elevations[0] if values.elevation is None else values.elevation
    target_poses = poses.from_camera_degrees(targets, elevation)[:, None]
    return np.asarray(group.relative(poses.from_camera_degrees(sources, elevations), target_poses))
