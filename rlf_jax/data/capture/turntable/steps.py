"""From measured steps to the angles of a lap: even where the measurement cannot tell otherwise."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable.adjustment import Fit

_LEAST_SUPPORT = 5  # Corners, for a step to count as measured.
_SCALE_ERROR = 0.04  # What is usual for the sum of the steps, beyond its formal error.
_BY_HAND = 0.07  # The share by which many steps are off, if no motor made them.


class Lap(NamedTuple):
    """Steps from each frame to the next, and from the last to the first if the lap is `closed`."""

    steps: Float[np.ndarray, " links"]
    closed: bool
    error: float


def settled(fit: Fit, looks_closed: bool) -> Lap:
    """`looks_closed` says that the last picture is as like the first as neighbours are."""
    steps, is_measured = _regular(fit)
    usual, total = np.median(steps), steps.sum()
    error = float(np.hypot(np.sqrt(fit.covariance[:-1, :-1].sum()), _SCALE_ERROR * total))
    share = fit.support / max(np.median(fit.support), 1)
    is_sound = np.median(fit.support) > 3 * _LEAST_SUPPORT and np.median(_agreeing(fit)) > 0.37
    is_off = abs(total - 360) > max(2.5 * error, 1.5 * usual)
    # A missing frame leaves two pictures with far less in common than the pairs on either side.
    beside = np.minimum(np.roll(fit.support, 1), np.roll(fit.support, -1))
    weakest = int((fit.support / np.maximum(beside, 1) + is_measured).argmin())
    is_broken = not is_measured[weakest] and 4 * (fit.support[weakest] + 1) < beside[weakest]
    is_closed = share[-1] > 0.3 or 360 - total < 1.7 * usual
    if is_sound and is_broken and is_closed and 360 - total > 0.6 * usual:
        steps[weakest] += usual * round((360 - total) / usual)
        return Lap(steps * 360 / steps.sum(), True, error)
    # A box looks the same after half a turn, and only the sum of its steps tells.
    if is_sound and is_off and (share[-1] < 0.4 or abs(total - 180) < 2 * error):
        return Lap(steps, False, error)
    if not (is_measured[-1] or looks_closed or abs(total - 360) < error):
        return Lap(steps, False, error if is_sound else np.inf)
    if abs(total - 360) > 3 * error:  # Highlights and outlines have misled the fit.
        return Lap(np.full(len(steps), 360 / len(steps)), True, np.inf)
    return Lap(steps * 360 / total, True, float(np.sqrt(np.diag(fit.covariance).mean())))


def _agreeing(fit: Fit) -> Float[np.ndarray, " links"]:
    return fit.support / np.maximum(fit.found, 1)


def _regular(fit: Fit) -> tuple[Float[np.ndarray, " links"], np.ndarray]:
    """The steps, as multiples of the usual one where they may be, and which were measured."""
    steps, count = fit.steps, len(fit.steps)
    is_measured = (fit.support >= _LEAST_SUPPORT) & (fit.support > 0.15 * np.median(fit.support))
    usual = np.median(steps[is_measured] if is_measured.any() else steps)
    centring = np.eye(count) - 1 / count
    errors = np.sqrt(np.diag(centring @ fit.covariance @ centring))
    multiples = np.maximum(np.rint(steps / usual), 1)
    off = np.abs(steps - multiples * usual)
    is_sure = is_measured & (_agreeing(fit) > 0.4)
    is_irregular = is_sure & (off > np.maximum(_BY_HAND * usual, 3 * errors))
    if is_sure.mean() > 0.6 and is_irregular.mean() > 0.3:
        return np.maximum(steps, 0), is_measured
    # Outlines and highlights lag behind the surface, so a short step needs more evidence.
    is_long = is_measured & (steps > 1.25 * usual + 3 * errors)
    is_short = is_sure & (fit.support >= 3 * _LEAST_SUPPORT) & (steps < 0.8 * usual - 3 * errors)
    multiples[steps < 0.15 * usual] = 0
    odd = np.where((off < 0.2 * multiples * usual) | (multiples == 0), multiples * usual, steps)
    return np.where(is_long | is_short, odd, usual), is_measured
