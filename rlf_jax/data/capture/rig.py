"""The objects of one dataset, which were mostly shot on one rig and so vouch for each other."""

import collections
import functools
import pathlib
from collections.abc import Callable, Mapping

import numpy as np

from rlf_jax.data import cache
from rlf_jax.data.capture import turn_estimate, turntable
from rlf_jax.data.capture.turn_estimate import TurnEstimate
from rlf_jax.data.pictures import Pictures

_ALL_MEASURED_UP_TO = 12  # Objects with one number of frames.
_SAMPLED, _GLANCED_SIDE = 6, 96


class Rig:
    """Measures an object when it is asked for, or only glances at it if it is one of many."""

    def __init__(self, objects: Mapping[str, Pictures], cache_folder: pathlib.Path | None) -> None:
        self._objects, self._cache_folder = objects, cache_folder
        self._by_count = collections.defaultdict(list)
        for name, pictures in objects.items():
            self._by_count[pictures.count].append(name)
        look = functools.cache(self._look)
        self.measured = functools.partial(look, turn_estimate.estimate, turntable.SIDE)
        self._glanced = functools.partial(look, turn_estimate.glance, _GLANCED_SIDE)

    def seen(self, name: str) -> TurnEstimate:
        """Many objects take their sample's turn, unless a glance shows that they differ from it."""
        peers = self._by_count[self._objects[name].count]
        if len(peers) <= _ALL_MEASURED_UP_TO or name in (sample := _spread(peers)):
            return self.measured(name)
        if usual := _agreed([self.measured(peer) for peer in sample]):
            model = next(peer for peer in sample if self.measured(peer).degrees == usual.degrees)
            if self._glanced(name) == self._glanced(model)._replace(direction=usual.direction):
                return usual
        return self.measured(name)

    def sample(self) -> list[TurnEstimate]:
        return [self.measured(name) for name in _spread(list(self._objects))]

    def _look(
        self, how: Callable[[turn_estimate.Frames], TurnEstimate], side: int, name: str
    ) -> TurnEstimate:
        pictures = self._objects[name]

        def look() -> TurnEstimate:
            return how(turn_estimate.as_frames(pictures.whole(np.arange(pictures.count), side)))

        return TurnEstimate(
            *cache.measured(self._cache_folder, (how.__name__, pictures.inputs), look)
        )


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
