"""Search the coarse levels at all angles, then confirm each candidate on every level."""

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from rlf_jax.symmetry.levels import Level
from rlf_jax.symmetry.windows import Window, best_windows, chance_spread, exactness, trimmed

_CANDIDATES_A_LEVEL = 5
_ARBITRARY_ANGLES = np.radians([17, 53, 74, 113, 149])


class Cue(NamedTuple):
    """A level, how many directions are searched on it, and what it adds to an axis's evidence.

    `plain` weighs the level's own evidence, `sharp` the part of it that a slip would lose,
    and `cosine` the likeness of the two halves, whatever their size. A cue that `trims`
    also says where an axis ends.
    """

    level: Level
    directions: int
    plain: float = 0.0
    sharp: float = 0.0
    cosine: float = 0.0
    trims: bool = False

    def evidence(self, window: Window) -> float:
        """What this level adds for a window that was found on it."""
        cosine, lost = exactness(self.level, window) if self.sharp or self.cosine else (0, 0)
        return (self.plain + self.sharp * lost) * window.evidence + self.cosine * cosine


def strongest(cues: Sequence[Cue], width: int, height: int, count: int) -> list[Window]:
    """The best windows on distinct axes. The cues go from coarse to fine."""
    found: list[Window] = []
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for index, (level, directions, *_) in enumerate(cues):
            search = functools.partial(_proposed, level, width, height)
            proposed = pool.map(search, np.linspace(0, np.pi, directions, endpoint=False))
            best = _distinct(
                [w for some in proposed for w in some], max(_CANDIDATES_A_LEVEL, count)
            )
            found += pool.map(functools.partial(_confirmed, cues, index), best)
    found = _distinct(found, count)
    for level in (cue.level for cue in cues if cue.trims):
        found = [trimmed(level, window) for window in found]
    return found


def calibrated(level: Level, width: int, height: int) -> Level:
    """The level, with what arbitrary axes of the same picture get as its unit of evidence."""
    spreads = [chance_spread(level, _whole(width, height, angle)) for angle in _ARBITRARY_ANGLES]
    return level._replace(chance=max(float(np.median(spreads)), 1.0))


def _proposed(level: Level, width: int, height: int, angle: float) -> list[Window]:
    whole = _whole(width, height, angle)
    return best_windows(level, whole, whole.half_width, count=3)


def _whole(width: int, height: int, angle: float) -> Window:
    cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
    extent = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return Window(complex(width - 1, height - 1) / 2, angle, *extent)


def _confirmed(cues: Sequence[Cue], found_on: int, window: Window) -> Window:
    """The window adjusted from its own level to the finest, with the evidence of all levels."""
    winners: dict[int, Window] = {}
    best = window._replace(evidence=0)
    for index in [*range(found_on, len(cues)), *range(found_on)]:
        cue = cues[index]
        if found := _adjusted(cue.level, best, index > found_on, turning=index >= found_on):
            winners[index] = found._replace(evidence=cue.evidence(found))
            best = max(best, winners[index], key=lambda w: w.evidence)
    return _joined([winners[index] for index in sorted(winners)] or [best])


def _adjusted(level: Level, window: Window, finer: bool, turning: bool) -> Window | None:
    """The strongest window on this level whose axis is within a cell of the given one."""
    margin = level.tuning.block * level.spacing
    region = window._replace(
        half_length=(1.2 if finer else 1.6) * window.half_length + margin,
        half_width=1.2 * window.half_width + margin,
    )
    step = 0.7 * level.spacing / max(window.half_length, window.half_width)
    tried = [
        found
        for turn in ((-step, 0, step) if turning else (0,))
        for found in best_windows(
            level, region._replace(angle=window.angle + turn), level.spacing, 1
        )
    ]
    return max(tried, key=lambda w: w.evidence, default=None)


def _joined(windows: list[Window]) -> Window:
    """Fine detail fixes the line, but the coarse levels see how far the symmetry reaches."""
    line = windows[-1]
    ends = [line.local(w.centre).real + side * w.half_length for w in windows for side in (-1, 1)]
    return Window(
        centre=line.centre + line.along * (min(ends) + max(ends)) / 2,
        angle=line.angle,
        half_length=(max(ends) - min(ends)) / 2,
        half_width=max(windows, key=lambda w: w.evidence).half_width,
        evidence=sum(w.evidence for w in windows),
    )


def _distinct(windows: list[Window], count: int) -> list[Window]:
    """The strongest windows, without those that lie on the axis of a stronger one."""
    kept: list[Window] = []
    for window in sorted(windows, key=lambda w: -w.evidence):
        if len(kept) < count and not any(_same_axis(other, window) for other in kept):
            kept.append(window)
    return kept


def _same_axis(strong: Window, weak: Window) -> bool:
    place = strong.local(weak.centre)
    return (
        abs(np.sin(strong.angle - weak.angle)) < np.sin(np.radians(14))
        and abs(place.imag) < 0.25 * max(strong.half_width, weak.half_width)
        and abs(place.real) < strong.half_length + weak.half_length
    )
