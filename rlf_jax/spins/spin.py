"""The frames between the photographs of one turn."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture import turntable
from rlf_jax.data.capture.turntable import motion
from rlf_jax.spins import depth, layers
from rlf_jax.spins.backdrop import Backdrop
from rlf_jax.spins.layers import Layer, Picture
from rlf_jax.spins.projection import Link, Projection
from rlf_jax.spins.timeline import Moment

# Pixels along the longer side of what moves: for matching, and for the layers.
_MATCHING_SIDE, _LAYER_SIDE = 192, 384
_CHECKED = 3
_MOST_FLOW, _MOST_GUESSED = 0.6, 0.6  # Shares of a pixel whose layers disagree.
_AGREED = 6.0  # Levels of disagreement that are mere noise.
_WIDE_STEP = 38.0  # Degrees from which the pretrained model helps.
_GUESSED_FROM, _USUAL_ELEVATION, _SURE_SUPPORT = 7, 20.0, 15
_BEND = 0.45  # A cubic has 0.25, but such a crop's path has corners.


class Check(NamedTuple):
    """The mean PSNR of a few photographs, each predicted from its neighbours, in two ways."""

    photographs: int
    spin: float
    cross_fade: float


class Spin:
    """A turn that has been measured on small copies of its photographs.

    Args:
        previews: Whole uint8 RGB or RGBA pictures in the order of the turn, all of one shape.
            `Spin.SIDE` pixels on the longer side are enough.
        steps: The degrees that the camera moves after each, counter-clockwise seen from above.
            If the last is missing, the turn does not come round.

    Attributes:
        projection: None if the pictures show no turntable, which leaves optical flow.
        share: How much of each frame is warped. The rest is a cross-fade.
    """

    SIDE = 640

    def __init__(self, previews: Sequence[Picture], steps: Float[np.ndarray, " steps"]) -> None:
        self._count, self._closed = len(previews), len(steps) == len(previews)
        self._previews = [_premultiplied(picture) for picture in previews]
        opaque = [_on_grey(picture) for picture in self._previews]
        shape = opaque[0].shape
        self._box = motion.moving_box(opaque)
        self._small, self._medium = (
            [motion.resized(p[self._box], min(side, max(p[self._box].shape))) for p in opaque]
            for side in (_MATCHING_SIDE, _LAYER_SIDE)
        )
        self._backdrop = Backdrop.of(np.stack(self._small))
        self._links = np.pad(np.asarray(steps, float)[:, None], [(0, 0), (0, 3)])
        self.projection, self.share = None, 1.0
        if fit := turntable.fit_stated(opaque, steps):
            self.projection, self._links = (
                Projection(fit.camera, shape, self._box),
                fit.links[: len(steps)],
            )
        self._guess = None
        if np.median(np.abs(steps)) > _WIDE_STEP and previews[0].shape[2] == 3 and len(steps) > 2:
            from rlf_jax.spins import learnt  # noqa: PLC0415 - JAX takes seconds to load

            sure = fit if fit and np.median(fit.support) > _SURE_SUPPORT else None
            self._guess = learnt.Guesser(sure.camera.elevation if sure else _USUAL_ELEVATION)
        self._azimuths = np.cumsum([0, *steps])
        self._depth = functools.lru_cache(4)(self._depth_from)
        self._flows = functools.lru_cache(1)(self._flows_between)

    @property
    def direction(self) -> int:
        """1 if the camera goes counter-clockwise, and otherwise -1."""
        return 1 if self._links[:, 0].sum() > 0 else -1

    def checked(self) -> Check | None:
        """Lowers `share` until the spin predicts photographs as well as a cross-fade, or better.

        The gaps that this bridges are twice the real ones, so it understates the spin.
        """
        inner = range(self._count) if self._closed else range(1, self._count - 1)
        if self._count < 3:
            return None
        trials = []
        for left_out in sorted({inner[(2 * i + 1) * len(inner) // 7] for i in range(_CHECKED)}):
            first, last = left_out - 1, left_out + 1
            t = float(self._link(first, left_out)[0] / self._link(first, last)[0])
            pair = [self._previews[i % self._count] for i in (first, last)]
            ways = self._frame(pair, first, last, t), _faded(pair, t)
            trials.append([way - self._previews[left_out].astype(np.float32) for way in ways])
        for share in (1.0, 0.75, 0.5, 0.25, 0.0):
            score = np.mean([_psnr(share * ours + (1 - share) * fade) for ours, fade in trials])
            if score >= (faded := np.mean([_psnr(fade) for _, fade in trials])):
                break
        self.share = share
        return Check(len(trials), float(score), float(faded))

    def frames(
        self, photographs: Iterable[Picture], moments: Iterable[Moment]
    ) -> Iterator[Picture]:
        """For moments in rising order. The photographs have any one size, and are read in turn."""
        held: dict[int, Picture] = {}
        waiting = enumerate(photographs)
        for first, t in moments:
            second = (first + 1) % self._count if t else first
            while not {first, second} <= held.keys():
                held = {i: picture for i, picture in held.items() if i in (0, first)}
                held.update([next(waiting)])
            if not t:
                yield held[first]
                continue
            pair = [_premultiplied(held[i]) for i in (first, second)]
            yield _straight(self._frame(pair, first, first + 1, t))

    def _frame(self, pair: Sequence[Picture], first: int, last: int, t: float) -> Picture:
        """Outside the box nothing moves. Indices may run past the ends of a closed turn."""
        scales = np.divide(pair[0].shape[:2], self._previews[0].shape[:2])
        box = tuple(
            slice(round(span.start * scale), max(round(span.stop * scale), 1))
            for span, scale in zip(self._box, scales, strict=True)
        )
        frame, sources = _faded(pair, t), [each[box] for each in pair]
        found = self._layers(first, last, t)
        if self._guess:
            guess, share = self._guessed(first, last, t, found)
            sources.append(cv2.resize(guess, sources[0].shape[1::-1], None, 0, 0, cv2.INTER_CUBIC))
            found = layers.mixed(found, [Layer(2, np.ones_like(share))], share)
        if self.share < 1:
            found = layers.mixed(layers.cross_fade(found[0].weights.shape, t), found, self.share)
        frame[box] = layers.composed(sources, found)
        return frame

    def _guessed(
        self, first: int, last: int, t: float, found: list[Layer]
    ) -> tuple[Picture, np.ndarray]:
        """The model's view, and its share: none at a photograph, or where the layers agree."""
        assert self._guess
        here = self._azimuths[first % self._count]
        here += t * abs(self._link(first, last)[0]) * np.sign(self._azimuths[1])
        azimuths = (self._azimuths[: self._count] - here + 180) % 360 - 180
        others = np.setdiff1d(range(self._count), np.arange(first + 1, last) % self._count)
        nearest = others[np.abs(azimuths[others]).argsort()][: min(_GUESSED_FROM, self._count - 1)]
        guess = self._guess(np.stack([self._small[i] for i in nearest]), azimuths[nearest])
        doubt = layers.variance([self._medium[i % self._count] for i in (first, last)], found)
        return guess, _MOST_GUESSED * (4 * t * (1 - t)) ** 0.5 * doubt / (doubt + _AGREED**2)

    def _layers(self, first: int, last: int, t: float) -> list[Layer]:
        pair = [self._medium[i % self._count] for i in (first, last)]
        found = layers.along_chords(*self._flows(first, last), t)
        marks = self._enlarged(self._backdrop.marks)
        if self.projection:
            depths = self._depth(first, first - 1, last), self._depth(last, first, last + 1)
            hidden = [self._backdrop.hidden_in(picture) for picture in pair]
            arcs = layers.along_arcs(self.projection, depths, hidden, self._ways(first, last, t), t)
            # Flow follows highlights and round outlines, which have no depth that fits.
            doubt, rival = (layers.variance(pair, each) for each in (arcs, found))
            flow = _MOST_FLOW * doubt / (doubt + rival + _AGREED**2)
            found = layers.mixed(arcs, found, flow)
            marks *= depths[0].moves & depths[1].moves
        return layers.mixed(found, layers.cross_fade(marks.shape, t), marks)

    def _link(self, start: int, end: int) -> Link:
        crossed = np.arange(min(start, end), max(start, end)) % self._count
        return np.sign(end - start) * self._links[crossed].sum(axis=0)

    def _has(self, index: int) -> bool:
        return self._closed or 0 <= index < self._count

    def _ways(self, first: int, last: int, t: float) -> tuple[Link, Link]:
        """The links from two photographs to the frame between them."""
        link, bend = self._link(first, last), np.zeros(4)
        if self._has(first - 1) and self._has(last + 1):
            # A crop that follows the object shifts and zooms along a curve.
            change = self._link(first - 1, first) - self._link(last, last + 1)
            bend[1:] = _BEND * t * (1 - t) * change[1:]
        return t * link + bend, (t - 1) * link + bend

    def _depth_from(self, index: int, *others: int) -> depth.Depth:
        assert self.projection
        neighbours = [
            (self._small[i % self._count], self._link(index, i)) for i in others if self._has(i)
        ]
        found = depth.estimate(
            self.projection, self._backdrop, self._small[index % self._count], neighbours
        )
        size, nearest = self._medium[0].shape[1::-1], cv2.INTER_NEAREST_EXACT
        values = cv2.bilateralFilter(
            cv2.resize(found.values, size, interpolation=nearest), 5, 0.03, 2
        )
        moves = cv2.resize(found.moves.astype(np.uint8), size, interpolation=nearest)
        return depth.Depth(values, moves > 0)

    def _flows_between(self, first: int, last: int) -> tuple[motion.Flow, motion.Flow]:
        one, two = (self._small[i % self._count] for i in (first, last))
        scale = np.divide(self._medium[0].shape[1::-1], one.shape[1::-1], dtype=np.float32)
        return self._enlarged(scale * motion.flow(one, two)), self._enlarged(
            scale * motion.flow(two, one)
        )

    def _enlarged(self, field: np.ndarray) -> np.ndarray:
        return cv2.resize(field.astype(np.float32), self._medium[0].shape[1::-1])


def _faded(pair: Sequence[Picture], t: float) -> Picture:
    return cv2.addWeighted(pair[0], 1 - t, pair[1], t, 0)


def _psnr(errors: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / max(np.square(errors).mean(), 255**2 * 1e-10)))


def _premultiplied(picture: Picture) -> Picture:
    """So that the colours hidden under transparent pixels never mix in."""
    return cv2.cvtColor(picture, cv2.COLOR_RGBA2mRGBA) if picture.shape[2] == 4 else picture


def _straight(picture: Picture) -> Picture:
    if picture.shape[2] == 3:
        return picture
    return cv2.cvtColor(np.minimum(picture, picture[..., 3:]), cv2.COLOR_mRGBA2RGBA)


def _on_grey(premultiplied: Picture) -> Picture:
    if premultiplied.shape[2] == 3:
        return premultiplied
    return premultiplied[..., :3] + (255 - premultiplied[..., 3:]) // 2
