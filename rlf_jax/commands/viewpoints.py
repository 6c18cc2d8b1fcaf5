"""Where the cameras of `rlf synthesize` stand, from its flags and what training covered."""

import logging
from typing import NamedTuple

import numpy as np
from absl import flags
from jaxtyping import Float

from rlf_jax.data import poses
from rlf_jax.errors import UserError
from rlf_jax.groups import SO2, SO3, Group, names
from rlf_jax.runs import coverage
from rlf_jax.runs.coverage import Coverage, Span

_SO3_FLAGS = ("azimuth", "elevation", "source_elevation")
_USUAL_AZIMUTH, _USUAL_ELEVATION = 0.0, 30.0
_SLACK = 5.0  # Degrees beyond the training views that are worth no warning.

_log = logging.getLogger(__name__)


class _Angles(NamedTuple):
    sources: Float[np.ndarray, " sources"]
    targets: Float[np.ndarray, " targets"]


def elements(
    values: flags.FlagValues,
    group: Group,
    covered: Coverage,
    is_turn: bool,
    photographed: np.ndarray | None = None,
) -> Float[np.ndarray, "targets sources ..."]:
    """g for each target and each source. A dataset's poses take the place of the source flags."""
    azimuths, elevations, cameras = values.source_azimuth, values.source_elevation, None
    if photographed is not None:
        azimuths, cameras, arc = _placed(photographed, group, values)
        covered = covered._replace(azimuths=arc or covered.azimuths)
    if isinstance(group, SO3):
        if cameras is not None:
            elevations = [np.median(poses.camera_degrees(cameras)[1])]
        around = _azimuths(values, azimuths, covered.azimuths, is_turn)
        above = _elevations(values, elevations, covered.elevations, is_turn)
        sources, targets = map(poses.from_camera_degrees, around, above)
        return np.asarray(group.relative(sources if cameras is None else cameras, targets[:, None]))
    if given := [name for name in _SO3_FLAGS if values[name].present]:
        raise UserError(f"--{given[0]} needs an SO(3) model; with this one, use --angle")
    sources, targets = _azimuths(values, azimuths, covered.azimuths, is_turn)
    try:
        return np.asarray(group.turn(group.identity(), np.radians(targets[:, None] - sources)))
    except NotImplementedError as error:
        raise UserError(f"{error}; call Model.predict with its elements") from error


def _placed(
    photographed: np.ndarray, group: Group, values: flags.FlagValues
) -> tuple[list[float], poses.Rotations | None, Span | None]:
    """A dataset's azimuths, its cameras if it has any, and its arc if it has a gap."""
    kind = names.for_shape(photographed.shape[1:])
    if kind == "so2" and isinstance(group, SO2 | SO3):
        azimuths = np.degrees(photographed.astype(float))
        return azimuths.tolist(), None, coverage.arc(azimuths)
    if kind != "so3" or not isinstance(group, SO3):
        raise UserError(f"{values.data} has {kind} poses, which a model of {group} cannot take")
    if values.source_elevation:
        raise UserError(f"{values.data} has its own elevations, so give no --source_elevation")
    cameras = coverage.levelled(photographed)
    return poses.camera_degrees(cameras)[0].tolist(), cameras, coverage.of_cameras(cameras).azimuths


def _azimuths(
    values: flags.FlagValues, given: list[float], covered: Span | None, is_turn: bool
) -> _Angles:
    sources = np.array(given or [_usual(_USUAL_AZIMUTH, covered)])
    if covered and not given:
        _log.info("Taking the source at %.4g° azimuth (--source_azimuth)", sources[0])
    if not is_turn:
        target = sources[0] + (values.angle or 0) if values.azimuth is None else values.azimuth
        _warn_outside(covered, "azimuth", *sources, target)
        return _Angles(sources, np.array([target]))
    if covered is None:
        return _Angles(sources, sources[0] + np.linspace(0, 360, values.frames, endpoint=False))
    _log.info("The data covers only %s, so the turn does too", covered)
    _warn_outside(covered, "azimuth", *sources)
    return _Angles(sources, np.linspace(covered.first, covered.last, values.frames))


def _elevations(
    values: flags.FlagValues, given: list[float], covered: Span | None, is_turn: bool
) -> _Angles:
    sources = np.array(given or [_usual(_USUAL_ELEVATION, covered)])
    if not given:
        _log.info("Taking the source at %.4g° elevation (--source_elevation)", sources[0])
    target = sources[0] if values.elevation is None else values.elevation
    if is_turn and covered and not covered.holds(target):
        asked, target = target, np.clip(target, *covered)
        message = "training covered elevations of %s, so the orbit is at %.4g° and not at %g°"
        _log.warning(message, covered, target, asked)
    _warn_outside(covered, "elevation", *sources, target)
    return _Angles(sources, np.array([target]))


def _usual(degrees: float, covered: Span | None) -> float:
    return degrees if covered is None or covered.holds(degrees) else sum(covered) / 2


def _warn_outside(covered: Span | None, name: str, *angles: float) -> None:
    if outside := [angle for angle in angles if covered and not covered.holds(angle, _SLACK)]:
        message = "training covered %ss of %s and not %g°, so expect a poor picture"
        _log.warning(message, name, covered, outside[0])
