"""The direction, the angles and the camera of a series of pictures of a turntable."""

import dataclasses
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable import adjustment, motion, steps
from rlf_jax.data.capture.turntable.adjustment import Fit
from rlf_jax.data.capture.turntable.camera import Camera
from rlf_jax.data.capture.turntable.tracks import Tracker

_FEWEST_FRAMES, _FEWEST_PIXELS = 3, 24
_LEAST_SUPPORT = 3  # Corners that a usual step rests on.
_STEEPEST = 75.0  # Degrees of elevation. From higher up, a turn is one in the picture's plane.
_ROWS_DIFFER_BY = 5.0  # Degrees of elevation.
_SAME_PICTURE = 0.2  # Of the difference between neighbours.
_CLEAR_VOTE = 0.8
_STATED_FRAMES, _STATED_STEP, _LONGEST_STEP = 36, 8.0, 62.0


@dataclasses.dataclass(frozen=True, eq=False)
class Turn:
    """What the pictures show. Angles are in degrees.

    Attributes:
        degrees: How far each frame has come from the first. They are not wrapped, and they are
            exactly even where the measurement cannot tell them from that.
        direction: 1 if the camera goes counter-clockwise, seen from above; -1 if clockwise; 0 if
            that is unclear.
        closed: The pictures come round, so the degrees are scaled to whole turns.
        error: About how far the degrees may be off; infinite if they could not be measured.
        rows: The first frame of each row, where rows are at different elevations.
        camera: Of the first row.
    """

    degrees: Float[np.ndarray, " frames"]
    direction: int
    closed: bool
    error: float
    rows: tuple[int, ...]
    camera: Camera


def measure(pictures: Sequence[motion.Picture]) -> Turn | None:
    """The turn in whole pictures of one shape, in order. None if they show no turntable."""
    if not (tracker := _tracker(pictures)):
        return None
    turn = _measured(tracker, _differences(tracker.frames), list(range(len(pictures))))
    return turn if turn and (turn.direction or np.isfinite(turn.error)) else None


def measure_stated(pictures: Sequence[motion.Picture], degrees: np.ndarray) -> Turn | None:
    """The camera for given angles. A `direction` of -1 says that the pictures contradict them."""
    wrapped = np.asarray(degrees, float) % 360
    order: list[int] = []
    least = min(_STATED_STEP, np.ptp(wrapped) / 12)
    for frame in np.argsort(wrapped, kind="stable").tolist():
        if not order or wrapped[frame] - wrapped[order[-1]] > least:
            order.append(frame)
    order = order[:_STATED_FRAMES]
    stated = np.diff(wrapped[order], append=wrapped[order[0]] + 360)
    if not (fit := fit_stated([pictures[frame] for frame in order], stated)):
        return None
    (direction, camera), closed = _direction(fit), bool(stated.max() < _LONGEST_STEP)
    return Turn(np.asarray(degrees), direction, closed, 0.0, (0,), camera)


def fit_stated(pictures: Sequence[motion.Picture], stated: np.ndarray) -> Fit | None:
    """For the signed degrees from each picture to the next, which the last may lack.

    If the pictures plainly turn the other way, so do the fit's steps.
    """
    if not (tracker := _tracker(pictures)):
        return None
    padded = np.pad(np.asarray(stated, float), (0, len(pictures) - len(stated)))
    is_near = (padded != 0) & (abs(padded) < _LONGEST_STEP)
    tracks = tracker.ring(range(len(pictures)), np.flatnonzero(~is_near).tolist())
    if not (fit := _credible(adjustment.adjust(tracks, padded), is_near)):
        return None
    return fit.reversed() if _vote(fit) < -_CLEAR_VOTE else fit


def _tracker(pictures: Sequence[motion.Picture]) -> Tracker | None:
    if len(pictures) < _FEWEST_FRAMES or max(pictures[0].shape[:2]) < _FEWEST_PIXELS:
        return None
    box = motion.moving_box(pictures)
    return Tracker(pictures, box) if box else None


def _measured(tracker: Tracker, differences: np.ndarray, frames: list[int]) -> Turn | None:
    """The first lap of these frames, and then whatever follows it."""
    distinct, fit = _first_lap(tracker, differences, _distinct(differences, frames))
    if not (fit := _credible(fit, np.arange(len(distinct)) < len(distinct) - 1)):
        return None
    apart = differences[distinct, np.roll(distinct, -1)]
    whole = adjustment.adjust(tracker.ring(distinct), closed=True) or fit
    lap = steps.settled(fit, whole, apart[-1] < 1.2 * max(*apart[:2], *apart[-3:-1]))
    reached = np.concatenate([[0], np.cumsum(lap.steps)[:-1]]).round(9)
    if not reached[-1]:
        return None
    direction, camera = _direction(whole if lap.closed and np.isfinite(lap.error) else fit)
    shown = np.searchsorted(distinct, frames, "right") - 1
    turn = Turn(reached[shown], direction, lap.closed, lap.error, (0,), camera)
    is_beyond = differences[distinct[-1], frames] > _SAME_PICTURE * np.median(apart)
    rest = np.flatnonzero(is_beyond & (np.array(frames) > distinct[-1]))
    if not len(rest):
        return turn
    start = int(rest[0])
    later = _measured(tracker, differences, frames[start:]) if len(rest) > 5 else None
    if later and abs(abs(later.camera.elevation) - abs(camera.elevation)) > _ROWS_DIFFER_BY:
        return _joined(turn, later, start)
    return _gone_on(turn, differences[np.ix_(frames, frames)], start)


def _distinct(differences: np.ndarray, frames: list[int]) -> list[int]:
    """Without frames that repeat the one before them, or end the series with its first."""
    usual, kept = np.quantile(differences[frames[:-1], frames[1:]], 0.6), frames[:1]
    for frame in frames[1:]:
        # A side that changes little does so in the steps before and after, too.
        around = differences[kept[-1], [kept[max(len(kept) - 2, 0)], min(frame + 1, frames[-1])]]
        if differences[kept[-1], frame] > _SAME_PICTURE * min(usual, around.max()):
            kept.append(frame)
    if len(kept) < _FEWEST_FRAMES:
        return kept
    closing, step = differences[kept[-1], [kept[0], kept[-2]]]
    return kept[:-1] if closing < _SAME_PICTURE * min(usual, step) else kept


def _first_lap(
    tracker: Tracker, differences: np.ndarray, frames: list[int]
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


def _joined(turn: Turn, row: Turn, start: int) -> Turn:
    """With another row from the frame `start`, which is taken to begin where the first did."""
    return dataclasses.replace(
        turn,
        degrees=np.concatenate([turn.degrees[:start], 360 + row.degrees]),
        error=max(turn.error, row.error),
        rows=(0, *(start + i for i in row.rows)),
    )


def _gone_on(turn: Turn, differences: np.ndarray, start: int) -> Turn:
    """From the frame `start`, each takes the angle of the likest one a little further on."""
    degrees, lap = turn.degrees.copy(), turn.degrees[:start]
    reach = 3 * np.median(np.diff(lap))
    for frame in range(start, len(degrees)):
        ahead = (lap - degrees[frame - 1]) % 360
        likest = np.where(ahead <= reach, differences[frame, :start], np.inf).argmin()
        degrees[frame] = degrees[frame - 1] + ahead[likest]
    return dataclasses.replace(turn, degrees=degrees.round(9))


def _credible(fit: Fit | None, links: np.ndarray) -> Fit | None:
    if fit is None or not links.any() or abs(fit.camera.elevation) > _STEEPEST:
        return None
    support, found = fit.support[links], fit.found[links]
    holds = np.median(support) >= _LEAST_SUPPORT and support.sum() > 0.2 * found.sum()
    # Under a tiny turn, any motion is explained by depths far beyond the object.
    return fit if holds and np.median(abs(fit.depths)) < 3 * fit.reach else None


def _direction(fit: Fit) -> tuple[int, Camera]:
    vote = _vote(fit)
    upright = fit if vote >= 0 else fit.reversed()
    return int(np.sign(np.median(upright.steps)) * (abs(vote) > _CLEAR_VOTE)), upright.camera


def _vote(fit: Fit) -> float:
    """Positive for the fit, and negative for its reverse, which moves the pictures alike.

    What is seen of an object is mostly before its axis, cameras look down more often than up,
    and what is nearer looks larger.
    """
    depth = fit.depths.mean() / (0.5 * fit.depths.std() + 1e-9)
    cues = [depth, fit.camera.elevation / 15, fit.camera.perspective / 0.15]
    return float(np.clip(cues, -1, 1) @ [1.0, 0.7, 0.6])


def _differences(frames: Sequence[np.ndarray]) -> Float[np.ndarray, "frames frames"]:
    """The root mean square between every two frames, blurred and equally exposed."""
    rows = np.stack([cv2.blur(motion.resized(frame, 40), (2, 2)).ravel() for frame in frames])
    rows = (rows + 16.0).astype(float)
    rows = rows / rows.mean(axis=1, keepdims=True)
    products = rows @ rows.T / rows.shape[1]
    return np.sqrt(np.maximum(np.add.outer(*[np.diag(products)] * 2) - 2 * products, 0))
