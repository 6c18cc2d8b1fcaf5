"""The objects of one dataset, which were mostly shot on one rig and so vouch for each other."""

import collections
import functools
import pathlib
from collections.abc import Mapping, Sequence

import numpy as np

from rlf_jax.data import memo
from rlf_jax.data.capture import turn_estimate, turntable
from rlf_jax.data.capture.turn_estimate import TurnEstimate
from rlf_jax.data.pictures import Pictures

_ALL_MEASURED_UP_TO = 12  # Objects with one number of frames.
_SAMPLED = 6


class Rig:
    """Measures an object when it is asked for, or only glances at it if it is one of many."""

    def __init__(self, objects: Mapping[str, Pictures], cache_folder: pathlib.Path | None) -> None:
        self._objects, self._cache_folder = objects, cache_folder
        self._by_count = collections.defaultdict(list)
        for name, pictures in objects.items():
            self._by_count[pictures.count].append(name)
        self.measured = functools.cache(self._measure)

    def seen(self, name: str) -> TurnEstimate:
        """Many objects take their sample's turn, unless a few of their pictures say otherwise."""
        peers = self._by_count[self._objects[name].count]
        if len(peers) <= _ALL_MEASURED_UP_TO or name in _spread(peers):
            return self.measured(name)
        usual = _agreed([self.measured(peer) for peer in _spread(peers)])
        return usual if usual and self._looks_like(name, usual) else self.measured(name)

    def sample(self) -> list[TurnEstimate]:
        return [self.measured(name) for name in _spread(list(self._objects))]

    def _measure(self, name: str) -> TurnEstimate:
        def look() -> TurnEstimate:
            return turn_estimate.estimate(
                self._frames(name, range(self._objects[name].count), turntable.SIDE)
            )

        return TurnEstimate(
            *memo.kept(self._cache_folder, ("turn", self._objects[name].inputs), look)
        )

    def _looks_like(self, name: str, usual: TurnEstimate) -> bool:
        count = self._objects[name].count
        if count < 3:
            return True

        def glance() -> tuple[bool, float]:
            frames = self._frames(
                name, [0, 1, count // 3, count // 3 + 1, count - 1], turn_estimate.GLANCED_SIDE
            )
            return turn_estimate.ends_as_it_began(frames), turn_estimate.leftward(
                [frames[:2], frames[2:4]]
            )

        repeats, leftward = memo.kept(
            self._cache_folder, ("glance", self._objects[name].inputs), glance
        )
        return repeats == (usual.degrees[-1] == 360) and leftward * usual.direction >= 0

    def _frames(self, name: str, indices: Sequence[int], side: int) -> turn_estimate.Frames:
        return turn_estimate.as_frames(self._objects[name].whole(np.array(indices), side))


def _spread(names: list[str]) -> list[str]:
    return names[:: -(-len(names) // _SAMPLED)]


def _agreed(sample: list[TurnEstimate]) -> TurnEstimate | None:
    """The turn that most of them show, if none goes the other way."""
    directions = {each.direction for each in sample} - {0}
    degrees, votes = collections.Counter(tuple(each.degrees) for each in sample).most_common(1)[0]
    usual = next(each for each in sample if tuple(each.degrees) == degrees)
    if len(directions) > 1 or 2 * votes <= len(sample):
        return None
    return usual._replace(direction=sum(directions))
