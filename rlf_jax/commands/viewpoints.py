"""Where the cameras of `rlf synthesize` stand, from its flags and what training covered."""

import logging
from typing import NamedTuple

import numpy as np
from absl import flags
from jaxtyping import Float

from rlf_jax.data import poses, sweeps
from rlf_jax.data.sweeps import Span
from rlf_jax.errors import UserError
from rlf_jax.groups import SO2, SO3, Group, names
from rlf_jax.runs import coverage
from rlf_jax.runs.coverage import Coverage

_SO3_FLAGS = ("azimuth", "elevation", "source_elevation")
_USUAL_AZIMUTH, _USUAL_ELEVATION = 0.0, 30.0
_SLACK = 5.0  # Degrees beyond the training views that still count as covered.
_USUAL_FRAMES = 36
_SHARP_WITHIN = 15.0  # Degrees from a source, for the pretrained model.
_BRIDGED = 60.0  # Degrees between two sources.

_log = logging.getLogger(__name__)


class _Angles(NamedTuple):
    sources: Float[np.ndarray, " sources"]
    targets: Float[np.ndarray, " targets"]


def elements(
    values: flags.FlagValues,
    group: Group,
    covered: Coverage,
    is_turn: bool,
    photographed: np.ndarray | None,
    stays_near: bool,
) -> tuple[Float[np.ndarray, "targets sources ..."], Float[np.ndarray, " targets"], bool]:
    """g for each target and source, each target's degrees from the first, and whether they close.

    A dataset's poses take the place of the source flags. A turn that `stays_near` keeps close to
    its sources.
    """
    azimuths, elevations, cameras = values.source_azimuth, values.source_elevation, None
    if photographed is not None:
        azimuths, cameras, arc = _placed(photographed, group, values)
        covered = covered._replace(azimuths=arc or covered.azimuths)
    elif is_turn and stays_near and (arc := _near(azimuths or [_USUAL_AZIMUTH])):
        message = "Turning from %s only, as views farther from a picture blur (--full_turn)"
        _log.info(message, arc)
        azimuths, covered = azimuths or [_USUAL_AZIMUTH], covered._replace(azimuths=None)
    else:
        arc = None
    around = _azimuths(values, azimuths, covered.azimuths, is_turn, arc)
    degrees, closed = around.targets - around.targets[0], not (arc or covered.azimuths)
    if isinstance(group, SO3):
        if cameras is not None:
            elevations = [np.median(poses.camera_degrees(cameras)[1])]
        above = _elevations(values, elevations, covered.elevations)
        sources, targets = map(poses.from_camera_degrees, around, above)
        g = group.relative(sources if cameras is None else cameras, targets[:, None])
        return np.asarray(g), degrees, closed
    if given := [name for name in _SO3_FLAGS if values[name].present]:
        raise UserError(f"--{given[0]} needs an SO(3) model; with this one, use --angle")
    try:
        g = group.turn(group.identity(), np.radians(around.targets[:, None] - around.sources))
    except NotImplementedError as error:
        raise UserError(f"{error}; call Model.predict with its elements") from error
    return np.asarray(g), degrees, closed


def _near(azimuths: list[float]) -> Span | None:
    """As far each way from the first source as others follow closely. None if all the way."""
    ends = []
    for way in (-1, 1):
        reached = np.sort([*(way * (np.array(azimuths) - azimuths[0]) % 360), 360])
        if not (is_wide := np.diff(reached) > _BRIDGED).any():
            return None
        ends.append(azimuths[0] + way * (reached[is_wide.argmax()] + _SHARP_WITHIN))
    return Span(*ends)


def _placed(
    photographed: np.ndarray, group: Group, values: flags.FlagValues
) -> tuple[list[float], poses.Rotations | None, Span | None]:
    """A dataset's azimuths, its cameras if it has any, and its arc if it has a gap."""
    kind = names.for_shape(photographed.shape[1:])
    if kind == "so2" and isinstance(group, SO2 | SO3):
        azimuths = np.degrees(photographed.astype(float))
        return azimuths.tolist(), None, sweeps.arc(azimuths)
    if kind != "so3" or not isinstance(group, SO3):
        raise UserError(f"{values.data} has {kind} poses, which a model of {group} cannot take")
    if values.source_elevation:
        raise UserError(f"{values.data} has its own elevations, so give no --source_elevation")
    cameras = coverage.levelled(photographed)
    return poses.camera_degrees(cameras)[0].tolist(), cameras, coverage.of_cameras(cameras).azimuths


def _azimuths(
    values: flags.FlagValues,
    given: list[float],
    covered: Span | None,
    is_turn: bool,
    arc: Span | None,
) -> _Angles:
    sources = np.array(given or [_usual(_USUAL_AZIMUTH, covered)])
    if covered and not given:
        _log.info("Taking the source at %.4g° azimuth (--source_azimuth)", sources[0])
    if not is_turn:
        target = sources[0] + (values.angle or 0) if values.azimuth is None else values.azimuth
        _refuse_outside(values, covered, "azimuth", *sources, target)
        return _Angles(sources, np.array([target]))
    _refuse_outside(values, covered, "azimuth", *sources)
    count = values.frames or _USUAL_FRAMES
    if covered:
        _log.info("The data covers only %s, so the turn does too", covered)
    if span := covered or arc:
        return _Angles(sources, np.linspace(span.first, span.last, count))
    return _Angles(sources, sources[0] + np.linspace(0, 360, count, endpoint=False))


def _elevations(values: flags.FlagValues, given: list[float], covered: Span | None) -> _Angles:
    sources = np.array(given or [_usual(_USUAL_ELEVATION, covered)])
    if not given:
        _log.info("Taking the source at %.4g° elevation (--source_elevation)", sources[0])
    target = sources[0] if values.elevation is None else values.elevation
    _refuse_outside(values, covered, "elevation", *sources, target)
    return _Angles(sources, np.array([target]))


def _usual(degrees: float, covered: Span | None) -> float:
    return degrees if covered is None or covered.holds(degrees) else sum(covered) / 2


def _refuse_outside(
    values: flags.FlagValues, covered: Span | None, name: str, *angles: float
) -> None:
    outside = [angle for angle in angles if covered and not covered.holds(angle, _SLACK)]
    if outside and not values.extrapolate:
        raise UserError(
            f"the data covered {name}s of {covered} and not {outside[0]:g}°, so the picture would "
            "be poor; to have it all the same, give --extrapolate"
        )
