"""From measured steps to the angles of a lap: even where the measurement cannot tell otherwise.

The steps are fitted twice. Left free, their sum shows whether the pictures come round. Held to a
whole turn, they are far more exact, and a missing frame shows as a step of twice the usual length.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rlf_jax.data.capture.turntable.adjustment import Fit

Steps = Float[np.ndarray, " links"]

_LEAST_SUPPORT, _AMPLE_SUPPORT = 5, 8  # Corners, for a step to count as measured, and as certain.
_CLEAN = 0.65  # The share of the corners that fit, if few are on outlines or highlights.
_SCALE_ERROR = 0.04  # What is usual for the sum of the steps, beyond its formal error.
_FOLLOWED, _WIDEST = 25.0, 45.0  # Degrees, across which many corners are followed, and few.
_MOST_OFF = 120.0  # Degrees, for a whole turn's free sum, as outlines lag behind the surface.
# Shares of the usual step.
_BY_HAND, _PLAINLY_BY_HAND = 0.07, 0.22  # By which many steps are off, if no motor made them.
_MISLED = 0.1  # More scatter than this, on few corners, comes from highlights.
_LONG, _GAP = 1.2, 1.33
_ROUGH = 5.0  # Degrees. The steps of a whole turn with a larger error count as unmeasured.
_USUAL_COUNTS = (8, 12, 16, 18, 20, 24, 30, 32, 36, 40, 48, 60, 72)
_PLAIN_GAP, _GAP_IN_A_DOZEN = 1.2, 1.8  # Of the evidence for a missing picture.


class Lap(NamedTuple):
    """Steps from each frame to the next, and from the last to the first if the lap is `closed`."""

    steps: Steps
    closed: bool
    error: float | None  # None if the steps are only a rough measure, or are spread evenly.


def settled(free: Fit, whole: Fit, looks_closed: bool) -> Lap:
    """`looks_closed` says that the last picture is as like the first as neighbours are."""
    if not _comes_round(free, whole, looks_closed):
        is_held = np.median(free.support) > _AMPLE_SUPPORT and np.median(_agreeing(free)) > 0.3
        return Lap(_regular(free), False, _sum_error(free) if is_held else None)
    is_trusted = _is_sound(free) or _is_sound(whole) or _sure(whole).mean() > 0.6
    is_misled = _scatter(whole) > _MISLED and not is_trusted
    # The steps' scale is loose, so a large stretch needs ends that plainly meet.
    most_off = _MOST_OFF if looks_closed and _measured(whole)[-1] else 3 * _sum_error(free)
    if is_misled or abs(_regular(free).sum() - 360) > most_off:
        return Lap(np.full_like(free.steps, 360 / len(free.steps)), True, None)
    steps, error = _regular(whole), float(np.sqrt(np.diag(free.covariance).mean()))
    return Lap(steps * 360 / steps.sum(), True, error if error < _ROUGH else None)


def doubtful(lap: Lap, whole: Fit | None, changes: Steps) -> int | None:
    """The step of a closed lap that may hide a missing picture, if there is one.

    Few corners cross a gap, so its length may go unmeasured. It then shows as a step across which
    the picture `changes` more, and fewer corners are followed, than across those beside it.
    """
    changes = changes + np.median(changes) + 1e-9
    evidence = 2 * np.log(changes / _beside(changes).mean(axis=0))
    is_long = lap.steps > _LONG * _beside(lap.steps).mean(axis=0)
    is_shown = is_long.copy()
    if whole:
        support, shares = whole.support + 2, whole.steps / np.median(whole.steps)
        evidence += np.log(np.clip(shares, 1, 2) / np.sqrt(support / _beside(support).min(axis=0)))
        is_shown |= (whole.support >= _AMPLE_SUPPORT) & (shares < _GAP)
    evidence[is_shown] = -np.inf
    evidence[lap.steps > 2 * _WIDEST] = np.inf  # Corners that cross so wide a step are look-alikes.
    # People shoot in round steps, so 11, 17 or 23 pictures must show that none is missing.
    is_one_short = len(changes) + 1 in _USUAL_COUNTS and not is_long.any()
    least = _GAP_IN_A_DOZEN if len(changes) == 12 else _PLAIN_GAP
    return int(evidence.argmax()) if evidence.max() > (-np.inf if is_one_short else least) else None


def _beside(values: Steps) -> Float[np.ndarray, "2 links"]:
    return np.stack([np.roll(values, 1), np.roll(values, -1)])


def _comes_round(free: Fit, whole: Fit, looks_closed: bool) -> bool:
    """A part of a turn is stretched to a whole one only by a wide last step, or by a poor fit."""
    is_wide = whole.steps[-1] > max(2.5 * np.median(whole.steps), _WIDEST)
    if is_wide or whole.support.sum() < 0.75 * free.support.sum():
        return False
    steps, error, meets = _regular(free), _sum_error(free), _measured(free)[-1]
    short = abs(steps.sum() - 360)
    if not _is_sound(free) or short < max(2.5 * error, 1.5 * np.median(steps)):
        # Ends with nothing in common can only be a step apart that is too wide to follow.
        return bool(meets or looks_closed or (short < error and whole.steps[-1] > _FOLLOWED))
    # A box looks the same after half a turn, and only the sum of its steps tells.
    is_held = free.support[-1] >= 0.4 * np.median(free.support) or (meets and looks_closed)
    return bool(is_held and abs(steps.sum() - 180) > 2 * error)


def _regular(fit: Fit) -> Steps:
    """The steps, as multiples of the usual one unless many are irregular."""
    count, is_measured = len(fit.steps), _measured(fit)
    usual = np.median(fit.steps[is_measured] if is_measured.any() else fit.steps)
    centring = np.eye(count) - 1 / count
    shares = fit.steps / usual
    errors = np.sqrt(np.diag(centring @ fit.covariance @ centring)) / usual
    if _is_irregular(fit, shares, errors):
        return np.maximum(fit.steps, 0)
    is_odd = _sure(fit) & (fit.support >= 3 * _LEAST_SUPPORT) & (abs(shares - 1) > 0.2 + 3 * errors)
    multiples = np.rint(shares)
    odd = np.where(abs(shares - multiples) < np.maximum(0.2 * multiples, 0.15), multiples, shares)
    # The few corners that cross a gap make it too short, so the other steps must leave no doubt.
    is_gap = ~is_odd & (shares > _GAP)
    noise = np.abs(shares - 1)[~is_gap & ~is_odd].max(initial=0)
    is_gap &= (shares[is_gap] > 1 + 4 * noise).all()
    return usual * np.select([is_odd, is_gap], [odd, np.maximum(multiples, 2)], 1)


def _is_irregular(fit: Fit, shares: Steps, errors: Steps) -> bool:
    """Corners on outlines make a steady table seem to speed up and slow down, but never to jerk."""
    trend, is_sure = np.median([np.roll(shares, n) for n in (-2, -1, 1, 2)], axis=0), _sure(fit)
    is_clean = np.median(_agreeing(fit)) > _CLEAN
    least = np.maximum(_BY_HAND if is_clean else 2 * _BY_HAND, 3 * errors)
    jerks = is_sure & (np.abs(shares - trend) > least)
    drifts = is_clean and np.median(np.abs(trend - 1)) > _BY_HAND
    is_shown = is_sure.mean() > 0.6 and (drifts or jerks.mean() > 0.3)
    return bool(is_shown or _scatter(fit) > _PLAINLY_BY_HAND)


def _scatter(fit: Fit) -> float:
    return float(np.median(np.abs(fit.steps / np.median(fit.steps) - 1)))


def _sum_error(fit: Fit) -> float:
    formal = np.sqrt(fit.covariance[:-1, :-1].sum())
    return float(np.hypot(formal, _SCALE_ERROR * fit.steps.sum()))


def _is_sound(fit: Fit) -> bool:
    return bool(np.median(fit.support) > 3 * _LEAST_SUPPORT and np.median(_agreeing(fit)) > 0.37)


def _measured(fit: Fit) -> Bool[np.ndarray, " links"]:
    return (fit.support >= _LEAST_SUPPORT) & (fit.support > 0.15 * np.median(fit.support))


def _sure(fit: Fit) -> Bool[np.ndarray, " links"]:
    return _measured(fit) & (_agreeing(fit) > 0.4)


def _agreeing(fit: Fit) -> Float[np.ndarray, " links"]:
    return fit.support / np.maximum(fit.found, 1)
