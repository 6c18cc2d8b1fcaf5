"""The order of a turn's photographs, and where its frames fall between them."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from rlf_jax.data import sweeps

_SAME_ANGLE = 1e-3  # Degrees.
_USUAL_FRAMES = 72


class Moment(NamedTuple):
    """The share `t`, from 0 up to 1, of the way from a photograph to the next."""

    photograph: int
    t: float


class Timeline(NamedTuple):
    """`steps` are signed degrees from each photograph of `order` to the next, if it has a next."""

    order: Int[np.ndarray, " photographs"]
    steps: Float[np.ndarray, " steps"]
    start: float  # Degrees from the first view to the first of `order`.

    @classmethod
    def of(cls, degrees: Float[np.ndarray, " views"]) -> "Timeline":
        """It goes the way that the views mostly go, and starts at the first if it comes round."""
        way = -1 if np.sum(np.sign((np.diff(degrees) + 180) % 360 - 180)) < 0 else 1
        span = sweeps.arc(way * degrees)
        start = span.first if span else way * degrees[0]
        reached = (way * degrees - start + _SAME_ANGLE) % 360 - _SAME_ANGLE
        order = np.argsort(reached, kind="stable")
        order = order[np.diff(reached[order], prepend=-1) > 2 * _SAME_ANGLE]
        steps = way * np.diff([*reached[order], *([] if span else [360])])
        return cls(order, steps, way * start - degrees[0])

    @property
    def closed(self) -> bool:
        return len(self.steps) == len(self.order)

    def moments(self, count: int | None = None) -> list[Moment]:
        """Frames at a steady speed; by default about 72, with every photograph among them.

        If the count is a multiple of the gaps, the speed gives way so that none is skipped.
        """
        gaps, last = np.abs(self.steps), [] if self.closed else [Moment(len(self.steps), 0.0)]
        usual = len(gaps) * max(round(_USUAL_FRAMES / len(gaps)), 1)
        count = count - len(last) if count else usual
        if count % len(gaps):
            return [self._at(degrees) for degrees in np.arange(count) * gaps.sum() / count] + last
        # Doubling puts one frame into each gap. Beyond that, the widest get the most.
        shares = np.full(len(gaps), min(count // len(gaps), 2))
        for _ in range(count - shares.sum()):
            shares[(gaps / shares).argmax()] += 1
        return [Moment(i, j / n) for i, n in enumerate(shares.tolist()) for j in range(n)] + last

    def degrees(self, moments: list[Moment]) -> Float[np.ndarray, " moments"]:
        """How far along the turn each lies."""
        reached = np.cumsum([0, *np.abs(self.steps)])
        return np.interp([i + t for i, t in moments], range(len(reached)), reached)

    def seen_from(self, degrees: float) -> Moment | None:
        """That far counter-clockwise from the first view. None beyond the ends of a sweep."""
        along = (np.sign(self.steps[0]) * (degrees - self.start) + _SAME_ANGLE) % 360 - _SAME_ANGLE
        return self._at(along) if along < abs(self.steps.sum()) + _SAME_ANGLE else None

    def _at(self, degrees: float) -> Moment:
        """That far along the turn from its start."""
        reached = np.cumsum([0, *np.abs(self.steps)])
        place = round(float(np.interp(degrees, reached, range(len(reached)))), 4)
        return Moment(int(place) % len(self.order), round(place % 1, 4))
