"""Which frames of a video make one turn, and at which angles.

Time gives the angles while the table is steady. The turntable's geometry gives the direction,
tells a whole turn from half of one, and gives the angles too if the speed varies.
"""

import dataclasses
import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlf_jax.data import cache
from rlf_jax.data.capture import angles, footage, turntable, video_timing
from rlf_jax.data.capture.angles import Degrees
from rlf_jax.data.capture.turntable import Turn
from rlf_jax.data.capture.video_timing import Timing
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.pictures import file_states
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_MEASURED_FRAMES = 36  # Of a turn.
_FEW_FRAMES = 60  # Up to this many are measured one by one, as photographs are.
_PART = 240  # Degrees. A period that measures less is no whole turn.
_STEADY_WITHIN = 3  # Degrees.
_EXACT_WITHIN = 1  # Degrees of a step. Half a turn of a plain box fits a whole one to about 2.


class Course(NamedTuple):
    """The chosen frames' seconds, how far each has come, and what the pictures showed."""

    times: list[float]
    degrees: Degrees
    seen: Turn
    is_sweep: bool = False

    def signed(self, direction: int) -> Degrees:
        """Both directions cover the same angles."""
        degrees = direction * self.degrees
        return degrees - degrees.min() if self.is_sweep else degrees % 360


def course(video: pathlib.Path, settings: ReadOptions) -> Course:
    stated = settings.turntable
    is_sweep = stated.sweep not in (0, 360)
    found = timing(video, not (is_sweep or stated.period), settings.cache_folder)
    if is_sweep or stated.period:
        period = (found.stop - found.start) * 360 / stated.sweep if is_sweep else stated.period
        # Smaller steps than a whole turn's leave the scale loose.
        count = int(np.clip((stated.sweep or 360) / 10, turntable.FEWEST, _MEASURED_FRAMES))
        seen = _sight(video, steady(found, period, count)[0], settings)
        if is_sweep and stated.sweep < 360 and settings.check_poses:
            angles.require_span(seen, stated.sweep, video)
        return Course(*steady(found, period, stated.frames), seen, 0 < stated.sweep < 360)
    if found.period and len(found.times) > _FEW_FRAMES:
        try:
            return _one_period(video, found, settings)
        except Doubt:
            if not stated.sweep:
                raise
    return _whole_length(video, found, settings)


def timing(video: pathlib.Path, may_cut: bool, cache_folder: pathlib.Path | None) -> Timing:
    def watch() -> dict[str, object]:
        times, thumbnails = footage.thumbnails(video)
        if (found := video_timing.timing(times, thumbnails, may_cut)) is None:
            raise UserError(f"nothing turns in {video}")
        if len(times) <= _FEW_FRAMES:  # Among so few, a side that changes little looks still.
            every = times.tolist()
            found = dataclasses.replace(found, times=every, moments=every)
        return dataclasses.asdict(found)

    return Timing(**cache.measured(cache_folder, ("timing", file_states([video]), may_cut), watch))


def steady(found: Timing, period: float, count: int) -> tuple[list[float], Degrees]:
    """The times of evenly spaced frames, and the degrees that a steady table has turned by then."""
    # Motors take a moment to start and to stop, so the turn in the middle is the steadiest.
    start = found.start + max(found.stop - found.start - period, 0) / 2
    span = min(period, found.stop - found.start)
    wanted = start + np.linspace(0, span, count, endpoint=span < 0.98 * period)
    moments = np.array(found.moments)
    chosen = _nearest(moments, wanted)
    return [found.times[i] for i in chosen], 360 * (moments[chosen] - moments[chosen[0]]) / period


def steadiest_turn(found: Timing) -> Timing:
    return dataclasses.replace(found, start=found.turn_start, stop=found.turn_start + found.period)


def _one_period(video: pathlib.Path, found: Timing, settings: ReadOptions) -> Course:
    """The pictures repeat, after a turn or, if the object is symmetric, after a part of one."""
    turn, count = steadiest_turn(found), settings.turntable.frames
    probed, by_time = _probes(turn)
    seen = _sight(video, probed, settings)
    is_exact = seen.closed and seen.error is not None and seen.error < _EXACT_WITHIN
    is_part = not seen.closed and seen.error is not None and seen.degrees[-1] < _PART
    is_steady = not found.pauses and found.wobble <= _STEADY_WITHIN
    is_even = np.ptp(np.diff(seen.degrees)) < 0.1
    differs = not is_steady or np.ptp(by_time - seen.degrees) > 4 * _STEADY_WITHIN
    if is_exact and (found.pauses or (differs and not is_even)):
        return _interpolated(found.times, probed, np.array(seen.degrees), seen, count)
    is_confirmed = is_exact and found.wobble <= 3 * _STEADY_WITHIN
    if is_confirmed or (is_steady and not is_part and not found.may_be_half):
        return Course(*steady(turn, found.period, count), seen)
    fault = "may be only a part of a turn" if is_steady else "it does not turn steadily through"
    periods = (round(parts * found.period, 2) for parts in (1, 2))
    raise Doubt(
        f"{video} repeats after {found.period:.2f} s, which {fault}",
        {f"if a steady turn takes {each} s": {"turntable.period": each} for each in periods},
    )


def _probes(turn: Timing) -> tuple[list[float], Degrees]:
    """As `steady`, but a fixed number of frames apart, so that a steady table takes even steps."""
    moments = np.array(turn.moments)
    first, end = (_nearest(moments, np.array([each]))[0] for each in (turn.start, turn.stop))
    stride = max(1, round((end - first) / _MEASURED_FRAMES))
    chosen = np.arange(first, end - stride // 2, stride)
    return [turn.times[i] for i in chosen], 360 * (moments[chosen] - moments[first]) / turn.period


def _whole_length(video: pathlib.Path, found: Timing, settings: ReadOptions) -> Course:
    """A video of few frames, or one that is said to be exactly one turn."""
    stated, times = settings.turntable, found.times
    probed = times[:: -(-len(times) // _FEW_FRAMES)]
    seen = _sight(video, probed, settings)
    repeats = 0 < found.period < 0.8 * np.ptp(times) and seen.degrees[-1] < 360
    is_sure = seen.closed and seen.gap is None and (seen.error is not None or not repeats)
    if not (stated.sweep or (probed == times and is_sure)):
        raise angles.unknown_sweep(seen, video)
    if probed != times:
        period = (found.stop - found.start) * len(times) / (len(times) - 1)
        return Course(*steady(found, period, stated.frames), seen)
    names = [f"{time:.2f} s" for time in times]
    degrees = angles.settled_degrees(seen, 360, settings.check_poses, video, names, None)
    return _interpolated(times, probed, degrees, seen, stated.frames)


def _interpolated(
    times: Sequence[float], probed: Sequence[float], degrees: Degrees, seen: Turn, count: int
) -> Course:
    """Frames at about even angles. Those between two that were measured share the step."""
    places = np.searchsorted(times, probed)
    between = np.arange(places[0], places[-1] + 1)
    reached = np.interp(between, places, degrees)
    reached, firsts = np.unique(reached[reached < 360 - 1e-6], return_index=True)
    chosen = _nearest(reached, np.linspace(0, 360, count, endpoint=False))
    return Course([times[i] for i in between[firsts[chosen]]], reached[chosen], seen)


def _nearest(rising: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    return np.unique(np.searchsorted((rising[1:] + rising[:-1]) / 2, wanted))


def _sight(video: pathlib.Path, times: Sequence[float], settings: ReadOptions) -> Turn:
    return angles.measured(footage.VideoPictures({video: times}), (), settings.cache_folder)
