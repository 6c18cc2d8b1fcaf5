"""A mirror axis, as the detector reports it."""

import math
from typing import NamedTuple, Self


class _Segment(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float
    score: float


class Axis(_Segment):
    """A segment in the picture's pixels: x right, y down, (0, 0) the centre of the first.

    It unpacks as `x1, y1, x2, y2, score`. The attribute `width` is the extent of the symmetric
    region across the axis, both sides together.
    """

    width: float = math.nan

    def __new__(
        cls, x1: float, y1: float, x2: float, y2: float, score: float, width: float = math.nan
    ) -> Self:
        axis = super().__new__(cls, x1, y1, x2, y2, score)
        axis.width = width
        return axis

    def _replace(self, /, **changes: float) -> Self:  # type: ignore[override]
        return type(self)(**{**self._asdict(), "width": self.width, **changes})

    def __repr__(self) -> str:
        return f"{super().__repr__()[:-1]}, width={self.width!r})"
