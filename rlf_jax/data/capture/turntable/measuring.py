"""The direction, the angles and the camera of a series of pictures of a turntable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlf_jax.data.capture.turntable import adjustment, likeness, motion, steps, unrolling
from rlf_jax.data.capture.turntable.adjustment import Fit
from rlf_jax.data.capture.turntable.likeness import Differences
from rlf_jax.data.capture.turntable.tracks import Tracker

FEWEST = 8  # Across the wider steps of fewer pictures, a pattern can mimic the opposite turn.
_FEWEST_FRAMES, _FEWEST_PIXELS = 3, 24  # For following corners.
_LEAST_SUPPORT = 3  # Corners that a usual step rests on.
_STEEPEST = 75.0  # Degrees of elevation. From higher up, a turn is one in the picture's plane.
# Shares of the difference between neighbours.
_SAME_FILE, _SAME_PICTURE, _SAME_LAP, _NEIGHBOURLY = 0.05, 0.2, 0.5, 1.2
_CLEAR_VOTE = 0.8
_STATED_FRAMES, _STATED_STEP, _LONGEST_STEP = 36, 8.0, 62.0


class Turn(NamedTuple):
    """What a series of pictures shows, in values that the cache can keep. Angles are in degrees.

    Attributes:
        degrees: How far each picture has come from the first. They are exactly even where the
            measurement cannot tell them from that. A repeated picture takes no step, and those
            past a whole turn have 360.
        error: About how far the degrees may be off. None if they are only spread evenly.
        closed: The pictures come round, so the degrees are scaled to a whole turn.
        direction: 1 if the camera goes counter-clockwise, seen from above; -1 if clockwise; 0 if
            that is unclear.
        span: From the first picture to the last, if corners show it even roughly.
        gap: The picture after which one may be missing.
        second_row: The picture that begins another turn, which does not repeat the first.
    """

    degrees: list[float]
    error: float | None
    closed: bool
    direction: int
    span: float | None = None
    gap: int | None = None
    second_row: int | None = None


def measure(pictures: Sequence[motion.Picture]) -> Turn:
    """The turn in whole RGB pictures of one shape, in order."""
    count, tracker = len(pictures), Tracker(pictures)
    if count < _FEWEST_FRAMES:
        return Turn([360 * n / count for n in range(count)], None, closed=True, direction=0)
    differences = likeness.of_pixels(tracker.frames)
    kept, fit = _distinct(differences, count), None
    end, last = count, kept[-1]
    if max(pictures[0].shape[:2]) >= _FEWEST_PIXELS:
        kept, fit = _first_lap(tracker, differences, kept)
        end = kept[-1] + 1 if kept[-1] < last else count
    apart = differences[kept, np.roll(kept, -1)]

    whole, direction, span = None, 0, None
    if fit := _credible(fit, np.arange(len(kept)) < len(kept) - 1):
        whole = adjustment.adjust(tracker.ring(kept), closed=True) or fit
        meets = apart[-1] < _NEIGHBOURLY * max(*apart[:2], *apart[-3:-1])
        lap = steps.settled(fit, whole, meets)
        span = float(lap.steps[:-1].sum()) if lap.error or not (lap.closed or meets) else None
        if np.median(lap.steps) <= 360 / FEWEST:
            direction = _direction(whole if lap.closed and lap.error else fit)
    else:
        meets = len(kept) <= _FEWEST_FRAMES or apart[-1] <= _NEIGHBOURLY * apart[:-1].max()
        lap = steps.Lap(apart, bool(meets), None)
    if lap.error is None:
        # With no steps to go by, only a picture that plainly repeats another takes none.
        plainly = _distinct(differences, end, _SAME_FILE)
        whole, kept = (whole if plainly == kept else None), plainly
        lap = lap._replace(steps=np.full(len(kept), 360 / len(kept)))

    shown, gap = [pictures[each] for each in kept], None
    if not direction and len(kept) >= FEWEST:
        lean = unrolling.lean(shown, (span or 360) / (len(kept) - bool(span)))
        direction = int(lean > 1) - int(lean < -1)
    if lap.closed and len(kept) >= FEWEST - 1:
        changes = likeness.between(likeness.of_edges(likeness.thumbnails(shown)), 0, 1)
        gap = None if (link := steps.doubtful(lap, whole, changes)) is None else kept[link]
    reached = np.cumsum([0, *lap.steps[:-1]]).round(9)
    degrees = [*reached[np.searchsorted(kept, range(end), "right") - 1].tolist()]
    second_row = None if _repeat_the_lap(differences, end, float(np.median(apart))) else end
    degrees += [360.0] * (count - end)
    return Turn(degrees, lap.error, lap.closed, direction, span, gap, second_row)


def stated_direction(pictures: Sequence[motion.Picture], degrees: np.ndarray) -> int:
    """1 if the pictures plainly turn as these angles say, -1 if the other way, and otherwise 0."""
    wrapped = np.asarray(degrees, float) % 360
    order: list[int] = []
    least = min(_STATED_STEP, np.ptp(wrapped) / 12)
    for frame in np.argsort(wrapped, kind="stable").tolist():
        if not order or wrapped[frame] - wrapped[order[-1]] > least:
            order.append(frame)
    order = order[:_STATED_FRAMES]
    stated = np.diff(wrapped[order], append=wrapped[order[0]] + 360)
    fit = fit_stated([pictures[frame] for frame in order], stated)
    return _direction(fit) if fit else 0


def fit_stated(pictures: Sequence[motion.Picture], stated: np.ndarray) -> Fit | None:
    """For the signed degrees from each picture to the next, which the last may lack.

    If the pictures plainly turn the other way, so do the fit's steps.
    """
    if len(pictures) < _FEWEST_FRAMES or max(pictures[0].shape[:2]) < _FEWEST_PIXELS:
        return None
    padded = np.pad(np.asarray(stated, float), (0, len(pictures) - len(stated)))
    is_near = (padded != 0) & (abs(padded) < _LONGEST_STEP)
    tracks = Tracker(pictures).ring(range(len(pictures)), np.flatnonzero(~is_near).tolist())
    if not (fit := _credible(adjustment.adjust(tracks, padded), is_near)):
        return None
    return fit.reversed() if _vote(fit) < -_CLEAR_VOTE else fit


def _distinct(differences: Differences, end: int, share: float = _SAME_PICTURE) -> list[int]:
    """The frames before `end`, without those that repeat the one before, or end with the first."""
    usual, kept = np.quantile(np.diagonal(differences, 1), 0.6), [0]
    for frame in range(1, end):
        # A side that changes little does so in the steps before and after, too.
        around = differences[kept[-1], [kept[max(len(kept) - 2, 0)], min(frame + 1, end - 1)]]
        if not usual or differences[kept[-1], frame] > share * min(usual, around.max()):
            kept.append(frame)
    if len(kept) < _FEWEST_FRAMES:
        return kept
    closing, step = differences[kept[-1], [kept[0], kept[-2]]]
    return kept[:-1] if closing < _SAME_PICTURE * min(usual, step) else kept


def _first_lap(
    tracker: Tracker, differences: Differences, frames: list[int]
) -> tuple[list[int], Fit | None]:
    """The frames up to where the table has come round, and their fit."""
    if len(frames) < _FEWEST_FRAMES or not (fit := adjustment.adjust(tracker.ring(frames))):
        return frames, None
    usual = np.median(fit.steps)
    reached = np.concatenate([[0], np.cumsum(np.clip(fit.steps[:-1], 0, 3 * usual))])
    # Rows at several elevations fit no one camera, so the pace of the first frames is asked too.
    opening = frames[: len(frames) // 3]
    if len(opening) > 5 and (early := adjustment.adjust(tracker.ring(opening, cut=[-1]))):
        pace = np.median(early.steps[:-1])
        if pace * len(frames) > 540 and _credible(
            early, np.arange(len(opening)) < len(opening) - 1
        ):
            usual, reached = pace, pace * np.arange(len(frames))
    from_first = np.where(abs(reached - 360) < 70, differences[frames[0], frames], np.inf)
    end = int(from_first.argmin()) + 1
    is_unlike = from_first.min() > 1.5 * differences[frames[:2], frames[1:3]].max()
    meets = fit.support[-1] > 0.5 * np.median(fit.support) and fit.steps[-1] > 0.5 * usual
    if is_unlike or reached[-1] < (400 if meets else 330):
        return frames, fit
    for count in (end, end - 1):
        lap = frames[:count]
        fit = fit if count == len(frames) else adjustment.adjust(tracker.ring(lap))
        if fit is None:
            break
        # The frame most like the first may be past it, or may begin another row.
        is_held = fit.support[-2:] > 0.2 * np.median(fit.support)
        is_past = is_held[1] and fit.steps[-1] < 0.25 * usual
        if not is_past and (is_held[0] or end == len(frames)):
            break
    return lap, fit


def _repeat_the_lap(differences: Differences, end: int, usual: float) -> bool:
    """A few shots too many may fall between the first ones, but a whole lap must be the same."""
    nearest = differences[end:, :end].min(axis=1)
    is_few = len(nearest) <= end / 3
    return not len(nearest) or np.median(nearest) < usual * (_NEIGHBOURLY if is_few else _SAME_LAP)


def _credible(fit: Fit | None, links: np.ndarray) -> Fit | None:
    if fit is None or not links.any() or abs(fit.camera.elevation) > _STEEPEST:
        return None
    support, found = fit.support[links], fit.found[links]
    holds = np.median(support) >= _LEAST_SUPPORT and support.sum() > 0.2 * found.sum()
    # Under a tiny turn, any motion is explained by depths far beyond the object.
    return fit if holds and np.median(abs(fit.depths)) < 3 * fit.reach else None


def _direction(fit: Fit) -> int:
    vote = _vote(fit)
    return int(np.sign(vote * np.median(fit.steps)) * (abs(vote) > _CLEAR_VOTE))


def _vote(fit: Fit) -> float:
    """Positive for the fit, and negative for its reverse, which moves the pictures alike.

    What is seen of an object is mostly before its axis, cameras look down more often than up,
    and what is nearer looks larger.
    """
    depth = fit.depths.mean() / (0.5 * fit.depths.std() + 1e-9)
    cues = [depth, fit.camera.elevation / 15, fit.camera.perspective / 0.15]
    return float(np.clip(cues, -1, 1) @ [1.0, 0.7, 0.6])
