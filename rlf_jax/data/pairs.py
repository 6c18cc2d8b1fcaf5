"""Choosing pairs of views: random ones to train on, and fixed ones to be judged on."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt32

from rlf_jax import limits
from rlf_jax.data import poses
from rlf_jax.data.splits import Split
from rlf_jax.data.views import SPLITS, Views
from rlf_jax.errors import UserError
from rlf_jax.groups import Group

_UNROTATED = 0.03  # The share of views that are their own source, so that the decoder meets those.


class Pairs(NamedTuple):
    """Indices of views, with the g that carries each source to its target.

    `turns` holds the two angles that an in-plane picture is turned by, and `keys` seeds
    whatever else is random about a row. With several sources, `source` and `g` have a second axis
    for them, and in training `offered` says which of a row's views each is predicted from.
    """

    source: Int[np.ndarray, "pairs ..."]
    target: Int[np.ndarray, " pairs"]
    g: Float[np.ndarray, "pairs ..."]
    turns: Float[np.ndarray, "pairs 2"] | None
    keys: UInt32[np.ndarray, "pairs 2"]
    offered: Bool[np.ndarray, "pairs targets sources"] | None = None

    @property
    def indices(self) -> Int[np.ndarray, "pairs views"]:
        """The sources, and then the target."""
        return np.column_stack([self.source, self.target])

    def take(self, rows: slice | np.ndarray) -> "Pairs":
        columns: list[Any] = [None if column is None else column[rows] for column in self]
        return Pairs(*columns)


def spaced_indices(count: int, most: int) -> Int[np.ndarray, " chosen"]:
    """At most `most` indices below `count`, with the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


class PairSampler:
    """Draws a source uniformly from the training views, and a target from the same orbit.

    The target may be the source, so that the decoder also meets unrotated latents.
    """

    def __init__(self, split: Split, group: Group) -> None:
        self._views, self._group = split.views, group
        self.members, self._orbit_start, self._orbit_size = _by_orbit(split, "train")

    def draw(self, rng: np.random.Generator, count: int) -> Pairs:
        source = rng.integers(len(self.members), size=count)
        target = self._orbit_start[source] + rng.integers(self._orbit_size[source])
        return _pairs(self._views, self._group, self.members[source], self.members[target], rng)


class SourcesSampler(PairSampler):
    """Draws `sources + 1` views of an orbit, and offers each of them some of the others.

    A share `near` of the rows are a view's nearest, and that share of the views is offered all
    the others. The rest get one to `sources` of them, with the logarithm of that number uniform.
    """

    def __init__(self, split: Split, group: Group, sources: int, near: float) -> None:
        if split.views.in_plane:
            raise UserError("pictures that are turned in the plane take no fusion.sources above 1")
        super().__init__(split, group)
        self._size, self._near = sources + 1, near

    def draw(self, rng: np.random.Generator, count: int) -> Pairs:
        rows = np.stack(
            [self._row(rng, first) for first in rng.integers(len(self.members), size=count)]
        )
        shape = count, self._size, 1
        counts = (self._size ** rng.random(shape)).astype(int)
        counts[rng.random(shape) < self._near] = self._size
        # A short orbit repeats its views, and a view's own copy is no source for it.
        is_itself = rows[:, :, None] == rows[:, None]
        ranks = (rng.random(is_itself.shape) + is_itself).argsort().argsort()
        offered = np.where(rng.random(shape) < _UNROTATED, is_itself, (ranks < counts) & ~is_itself)
        pairs = _pairs(self._views, self._group, rows[:, :-1], rows[:, -1], rng)
        return pairs._replace(offered=offered)

    def _row(self, rng: np.random.Generator, first: int) -> Int[np.ndarray, " views"]:
        start = self._orbit_start[first]
        orbit = rng.permutation(self.members[start : start + self._orbit_size[first]])
        if rng.random() < self._near:
            orbit = orbit[
                poses.nearest_first(self._views.poses[orbit], self._views.poses[orbit[0]])
            ]
        return np.resize(orbit, self._size)


def evaluation_pairs(split: Split, group: Group, name: str, limit: int, seed: int) -> Pairs:
    """At most `limit` distinct pairs of different views, shared evenly among the objects."""
    limits.check(limit, limits.PAIRS, "the number of pairs")
    views, rng = split.views, np.random.default_rng([seed, SPLITS.index(name)])
    members, orbit_start, orbit_size = _by_orbit(split, name)
    _, firsts, sizes = np.unique(views.objects[members], return_index=True, return_counts=True)
    chosen = np.sort(rng.permutation(len(firsts))[:limit])
    quota = limit // len(chosen)
    if views.in_plane:
        source = np.repeat(members[firsts[chosen]], quota)
        return _pairs(views, group, source, source, rng)

    sources, targets = [], []
    for first, size in zip(firsts[chosen], sizes[chosen], strict=True):
        # Number the object's ordered pairs, and draw numbers without replacement.
        ends = np.cumsum(orbit_size[first : first + size] - 1)
        numbers = rng.choice(ends[-1], min(quota, ends[-1]), replace=False)
        row = np.searchsorted(ends, numbers, side="right")
        source, shift = first + row, ends[row] - numbers
        start = orbit_start[source]
        sources.append(source)
        targets.append(start + (source - start + shift) % orbit_size[source])
    return _pairs(
        views, group, members[np.concatenate(sources)], members[np.concatenate(targets)], rng
    )


def fixed_source_pairs(split: Split, group: Group, name: str, sources: Sequence[int]) -> Pairs:
    """The same sources for each object, against all of its other views.

    `sources` counts an orbit's views in the dataset's order, from 0.
    """
    views = split.views
    members, orbit_start, orbit_size = _by_orbit(split, name)
    if views.in_plane:
        raise UserError("pictures that are turned in the plane have no fixed views to be sources")
    if not len(sources) or min(sources) < 0 or len(set(sources)) < len(sources):
        raise UserError(f"the sources must be different view numbers from 0 up, got {sources}")
    if len(short := members[orbit_size <= max(*sources, len(sources))]):
        raise UserError(
            f"object {views.object_names[views.objects[short[0]]]!r} has too few views for the "
            f"sources {list(sources)} and a target; views are counted from 0"
        )
    is_target = ~np.isin(np.arange(len(members)) - orbit_start, sources)
    source = members[orbit_start[is_target, None] + np.asarray(sources)]
    source = source[:, 0] if len(sources) == 1 else source
    return _pairs(views, group, source, members[is_target], np.random.default_rng(0))


def _by_orbit(split: Split, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A split's views sorted by orbit and, for each, where its orbit starts and how long it is."""
    members, orbits = split.members(name), split.views.orbits
    members = members[np.argsort(orbits[members], kind="stable")]
    _, starts, sizes = np.unique(orbits[members], return_index=True, return_counts=True)
    return members, np.repeat(starts, sizes), np.repeat(sizes, sizes)


def _pairs(
    views: Views, group: Group, source: np.ndarray, target: np.ndarray, rng: np.random.Generator
) -> Pairs:
    keys = rng.integers(2**32, size=(len(source), 2), dtype=np.uint32)
    if views.in_plane:
        turns = rng.uniform(0, 2 * np.pi, (len(source), 2)).astype(np.float32)
        return Pairs(source, target, turns[:, 1] - turns[:, 0], turns, keys)
    each = target if source.ndim == 1 else np.broadcast_to(target[:, None], source.shape)
    g = np.asarray(group.relative(views.poses[source], views.poses[each]))
    return Pairs(source, target, g, None, keys)
