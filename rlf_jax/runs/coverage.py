"""The viewpoints that training covered, which a run keeps so that its orbits can stay there."""

import math
from typing import Any, NamedTuple

from rlf_jax.data import poses
from rlf_jax.data.capture import cameras
from rlf_jax.data.splits import Split
from rlf_jax.data.sweeps import Span, arc
from rlf_jax.errors import UserError

_LEVEL = 0.05  # How far the x axis of a level camera may rise.
_POLAR = 80.0  # Beyond this elevation, an azimuth is little more than a roll.


class Coverage(NamedTuple):
    """None stands for all the way round, or for a run that kept no record."""

    azimuths: Span | None
    elevations: Span | None


def of_training(split: Split) -> Coverage:
    views = split.views
    if views.group_name != "so3":
        return Coverage(views.sweep_degrees, None)
    return of_cameras(levelled(views.poses[split.members("train")]))


def levelled(rotations: poses.Rotations) -> poses.Rotations:
    """The vertical of an orbit is the one that the cameras were held level about."""
    rotations = rotations.astype(float)
    is_level = abs(rotations[:, 0, 2]).mean() <= _LEVEL
    return rotations if is_level else rotations @ cameras.levelling(rotations).T


def of_cameras(level: poses.Rotations) -> Coverage:
    azimuths, elevations = poses.camera_degrees(level)
    elevations = elevations.round(3)
    span = Span(elevations.min(), elevations.max())
    return Coverage(arc(azimuths[abs(elevations) < _POLAR]), span)


def stored(azimuths: Any, elevations: Any, source: object) -> Coverage:
    """From the JSON of a workdir or an export."""
    for span in (azimuths, elevations):
        match span:
            case None:
                pass
            case [int() | float() as a, int() | float() as b] if -math.inf < a <= b < math.inf:
                pass
            case _:
                raise UserError(f"{source} is damaged: {span!r:.40} is no range of degrees")
    return Coverage(azimuths and Span(*azimuths), elevations and Span(*elevations))
