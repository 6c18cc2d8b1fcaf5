"""Shows the object in a picture from other sides: a GIF of a turn, or one view.

    rlf synthesize --workdir=w --image=mug.jpg --out=mug.gif
    rlf synthesize --workdir=w --image=mug.jpg --angle=90 --out=side.png
    rlf synthesize --workdir=w3 --image=car.jpg --source_elevation=20 \\
        --azimuth=45 --elevation=60 --out=above.png

All angles are in degrees.
"""

import logging

import jax
import numpy as np
from absl import flags

from rlf_jax import loading
from rlf_jax.commands import common
from rlf_jax.data import images, poses
from rlf_jax.errors import UserError
from rlf_jax.evaluation import sheets
from rlf_jax.groups import SO2
from rlf_jax.model import Model
from rlf_jax.workdir import Workdir

_STILL_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".gif")
_SO3_FLAGS = ("azimuth", "elevation", "source_elevation")
_TURN_MILLISECONDS = 2880
_FRAMES_AT_ONCE = 36

_log = logging.getLogger(__name__)


def define(values: flags.FlagValues) -> None:
    common.define_model_flags(values)
    flags.DEFINE_string("image", None, "The source picture.", values, required=True)
    flags.DEFINE_string(
        "out", None, "A .gif for a turn; a .png for one view.", values, required=True
    )
    common.define_number(values, "angle", None, "One view, this far round from the source.")
    common.define_number(values, "azimuth", None, "SO(3): one view, from this azimuth.")
    common.define_number(values, "elevation", None, "SO(3): the elevation of the view or orbit.")
    common.define_number(
        values, "source_azimuth", 0, "Where the source stands on its orbit or sweep."
    )
    common.define_number(values, "source_elevation", 30, "SO(3): the source camera's elevation.")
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
    out = common.output_path(values.out, _STILL_SUFFIXES, [values.image])

    model = loading.load(values.workdir, values.method)
    source = model.read_image(values.image)
    g = _rotations(values, model, _turn(values) if is_turn else _one_angle(values))
    predict = jax.jit(Model.predict)
    parts = [
        predict(model, source, g[i : i + _FRAMES_AT_ONCE])
        for i in range(0, len(g), _FRAMES_AT_ONCE)
    ]
    first, *rest = (
        sheets.enlarged(images.to_pillow(v), values.scale) for v in np.concatenate(parts)
    )
    duration = max(20, _TURN_MILLISECONDS // len(g))
    options = {"save_all": True, "append_images": rest, "duration": duration, "loop": 0}
    common.save_image(first, out, **(options if is_turn else {}))
    print(f"Wrote {out}")


def _one_angle(values: flags.FlagValues) -> np.ndarray:
    if values.azimuth is not None:
        return np.array([values.azimuth - values.source_azimuth])
    return np.array([values.angle or 0.0])


def _turn(values: flags.FlagValues) -> np.ndarray:
    sweep = Workdir(values.workdir).read_dataset().get("sweep_degrees")
    if sweep is None:
        return np.linspace(0, 360, values.frames, endpoint=False)
    message = "The data covers only %g° to %g°, so the GIF does too, from --source_azimuth=%g"
    _log.info(message, *sweep, values.source_azimuth)
    return np.linspace(sweep[0], sweep[1], values.frames) - values.source_azimuth


def _rotations(values: flags.FlagValues, model: Model, degrees: np.ndarray) -> np.ndarray:
    """g for views that many degrees of azimuth from the source."""
    if isinstance(model.group, SO2):
        if given := [name for name in _SO3_FLAGS if values[name].present]:
            raise UserError(f"--{given[0]} needs an SO(3) model; this one is SO(2), so use --angle")
        return np.radians(degrees)
    if not values["source_elevation"].present:
        _log.info(
            "Taking the source at %g° elevation (--source_elevation)", values.source_elevation
        )
    elevation = values.source_elevation if values.elevation is None else values.elevation
    source = poses.from_camera_degrees(np.zeros(1), values.source_elevation)
    return poses.relative(source, poses.from_camera_degrees(degrees, elevation))
