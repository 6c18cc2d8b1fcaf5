"""Telling a partial sweep from a full turn, by the gaps between its angles."""

from typing import NamedTuple

import numpy as np

# A gap ends a sweep if it has these degrees and is this many times the next widest. One frame
# that is missing from a turn only doubles a gap.
_ENDING_GAPS = ((60.0, 2.9), (120.0, 1.5))


class Span(NamedTuple):
    """A range of degrees, with both ends."""

    first: float
    last: float

    def __str__(self) -> str:
        return f"{round(self.first)}° to {round(self.last)}°"

    def holds(self, degrees: float, slack: float = 0.0) -> bool:
        """Whole turns make no difference."""
        return (degrees - self.first + slack) % 360 <= self.last - self.first + 2 * slack


def arc(degrees: np.ndarray) -> Span | None:
    """What these angles cover, unless that is all the way round. It starts at one of them.

    >>> print(arc(np.array([-30, 0, 30])), arc(np.arange(0, 360, 30)))
    -30° to 30° None
    """
    given = np.sort(degrees.astype(float).round(3))
    angles, firsts = np.unique((given % 360).round(3) % 360, return_index=True)
    if not len(angles):
        return None
    gaps = np.diff(angles, prepend=angles[-1] - 360)
    *_, second, widest = 0, *np.sort(gaps).round(3)
    if not any(widest >= max(least, ratio * second) for least, ratio in _ENDING_GAPS):
        return None
    first = float(given[firsts[gaps.argmax()]])
    return Span(first, round(first + 360 - float(widest), 3))


def unwrapped(degrees: np.ndarray) -> np.ndarray:
    """A partial sweep in one piece. A full turn stays as it is, even if it lacks a view or two.

    >>> unwrapped(np.array([300, 330, 0, 30])).tolist()
    [-60, -30, 0, 30]
    """
    span = arc(degrees)
    if span is None or span.first - degrees.min() < 1e-3 or np.ptp(degrees) > 360:
        return degrees
    return degrees - 360 * (degrees > span.first - 1e-3) + 360 * (degrees.min() < 0)
