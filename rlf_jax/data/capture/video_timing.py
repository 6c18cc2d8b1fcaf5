"""When a video's table starts, stops and comes round, from how alike its frames are."""

import dataclasses
import itertools

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image
from scipy import ndimage, signal

Frames = Float[np.ndarray, "frames height width 3"]

_SIDE = 40
# Differences are mean squares, as shares of the usual one between any two frames.
_HAS_MOVED = 0.06
_RETURNS_BELOW = 0.12
_SURE_BELOW = 0.08
_PAUSE_SECONDS = 0.5


@dataclasses.dataclass(frozen=True)
class Timing:
    """What a video shows. Times are in seconds.

    Attributes:
        times: Of the frames worth taking: one from the middle of each run of equal frames.
        moments: When each of those frames shows the table, which is the middle of its run.
        start: When the table starts to turn.
        stop: When it stops.
        turn_start: When the steadiest whole turn begins.
        period: After which the pictures repeat; 0 if they never do.
        may_be_half: The period may be only a part of a turn, of an object that is symmetric.
        wobble: The degrees by which single frames return early or late.
        pauses: When the pictures stand still in between.
    """

    times: list[float]
    moments: list[float]
    start: float
    stop: float
    turn_start: float
    period: float
    may_be_half: bool
    wobble: float
    pauses: list[float]


def timing(
    times: np.ndarray, thumbnails: UInt8[np.ndarray, "n h w 3"], may_cut: bool = True
) -> Timing | None:
    """None if nothing moves. The table is taken to turn at a steady speed.

    With `may_cut`, ends that a hand, a shake or a fade spoils are left out if they hide the turn.
    """
    if (frames := _moving_region(thumbnails)) is None:
        return None
    shown = _steady_clock(times)[1]
    differences = _differences(frames[shown])
    whole = _timing(times, frames, differences)
    if not may_cut or not whole:
        return whole
    # Ends that merely match, as two fades to black do, are no proof of a turn.
    moving = whole.stop - whole.start
    if not whole.may_be_half and 0 < whole.period < 0.8 * moving:
        return whole
    if not (stretch := _repeating_stretch(differences)):
        return whole
    kept = slice(shown[stretch[0]], shown[stretch[1]] + 1)
    part = timing(times[kept], thumbnails[kept], may_cut=False)
    if not part or not part.period:
        return whole
    # A car matches itself briefly after half a turn, which leaves much of the movement over.
    is_likely = not whole.period and part.stop - part.start > 0.7 * moving
    return part if is_likely or not part.may_be_half else whole


def _steady_clock(times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Even ticks and the frame nearest to each, because phones vary their frame rate."""
    count = min(round(np.ptp(times) / np.median(np.diff(times))) + 1, 2 * len(times))
    clock = np.linspace(times[0], times[-1], count)
    return clock, np.searchsorted((times[1:] + times[:-1]) / 2, clock)


def _timing(times: np.ndarray, frames: Frames, differences: np.ndarray) -> Timing | None:
    """`differences` are between the frames at the steady clock's ticks."""
    clock, shown = _steady_clock(times)
    frames, tick = frames[shown], clock[1] - clock[0]
    first, last = _start(differences), len(clock) - 1 - _start(differences[::-1, ::-1])
    if last - first < 2:
        return None

    runs = _runs(differences, first, last)
    brief = min(_PAUSE_SECONDS / tick, (last - first) / 25)
    longest = max(4 * np.median([b - a + 1 for a, b in runs]), brief)
    pauses = [(a, b) for a, b in runs[1:-1] if b - a > longest]
    edges = np.reshape([first, *itertools.chain(*pauses), last], (-1, 2))
    # A hand may be seen to start the table, or it may halt, so the longest stretch goes first.
    for a, b in (edges[np.argmax(np.diff(edges))], (first, last)):
        period, mismatch = _period(differences[a : b + 1, a : b + 1])
        if period:
            break
    steady = differences[a : b + 1, a : b + 1]
    if period:
        a += _closing(steady, round(period))
        b = min(a + round(period), b)
    return Timing(
        times=[float(times[shown[(i + j) // 2]]) for i, j in runs],
        moments=[float(times[shown[i]] + times[shown[j]]) / 2 for i, j in runs],
        start=float(times[shown[first]]),
        stop=float(times[shown[last]]),
        turn_start=float(clock[a]),
        # Rounded, so that the last bits of arithmetic do not reach the fingerprint.
        period=float(round(period, 2) * tick),
        may_be_half=mismatch > _SURE_BELOW or not _outline_goes_round(frames[a:b]),
        wobble=_wobble(steady, period) if period else 0.0,
        pauses=[float(clock[i]) for i, _ in pauses if a < i < b],
    )


def _moving_region(thumbnails: np.ndarray) -> Frames | None:
    """The part of the pictures that changes, at most `_SIDE` pixels long."""
    sample = thumbnails[:: -(-len(thumbnails) // 200)].astype(np.float32)
    # Exposure drifts and lamps flicker, and that is no movement.
    usual = np.median(sample, axis=0) + 16
    gains = np.median(((sample + 16) / usual).reshape(len(sample), -1), axis=1)
    change = ((sample + 16) / gains[:, None, None, None]).std(axis=0).max(axis=-1)
    change = ndimage.uniform_filter(change, 3)
    if change.max() < 2:
        return None
    rows, columns = np.nonzero(change > 0.2 * change.max())
    box = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    scale = min(1, _SIDE / max(box[2] - box[0], box[3] - box[1]))
    size = max(2, round(scale * (box[2] - box[0]))), max(2, round(scale * (box[3] - box[1])))
    resized = (Image.fromarray(each).resize(size, Image.Resampling.BOX, box) for each in thumbnails)
    return np.stack([np.asarray(each) for each in resized])


def _differences(frames: Frames) -> Float[np.ndarray, "frames frames"]:
    """Between every two frames, once each has the same brightness."""
    rows = frames.reshape(len(frames), -1) + 16.0
    rows /= rows.mean(axis=1, keepdims=True)
    rows -= rows.mean(axis=0)
    products = rows @ rows.T
    squares = np.maximum(np.add.outer(np.diag(products), np.diag(products)) - 2 * products, 0)
    # The still ends may be most of the video, so each frame counts by how far it is from them.
    weights = np.minimum(squares[0], squares[-1]) + 1e-12
    return squares / max(weights @ squares @ weights / weights.sum() ** 2, 1e-12)


def _start(differences: np.ndarray) -> int:
    """The last frame before the movement: the bend in the distance from the first frame."""
    noise = np.quantile(np.diagonal(differences, 1), 0.1)
    moved = int(np.argmax(differences[0] > _HAS_MOVED + 2 * noise))
    if moved < 2:
        return 0
    # Keyframes and exposure change a still picture too, so the bend is sought close to the move.
    pace = int(np.argmax(differences[moved, moved:] > _HAS_MOVED + 2 * noise)) or moved
    origin = max(moved - 5 * pace, 0)
    distance = np.sqrt(differences[origin, origin + 1 : moved + 1])
    ramps = np.maximum(np.arange(1.0, len(distance) + 1) - np.arange(len(distance))[:, None], 0)
    ramps -= ramps.mean(axis=1, keepdims=True)
    bend = int(np.argmax(ramps @ distance / np.linalg.norm(ramps, axis=1)))
    # A bend at the second frame looks like none, so its own distance decides.
    return origin + (0 if bend == 1 and distance[0] > 0.3 * distance[1] else bend)


def _runs(differences: np.ndarray, first: int, last: int) -> list[tuple[int, int]]:
    """The first and last of each run of frames that are equal, next to a usual step."""
    steps = np.sqrt(np.diagonal(differences, 1)[first:last])
    ordered = np.sort(steps)
    usual = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    starts = [first]
    for frame in range(first + 1, last + 1):
        if differences[starts[-1], frame] > (0.3 * usual) ** 2:
            starts.append(frame)
    return list(zip(starts, [*(start - 1 for start in starts[1:]), last], strict=True))


def _period(differences: np.ndarray) -> tuple[float, float]:
    """The shortest lag, in frames, at which the pictures repeat about as well as at any."""
    count = len(differences)
    if count < 8:
        return 0.0, 1.0
    profile = np.array([np.diagonal(differences, lag).mean() for lag in range(count)])
    # The video may end before the last valley's far side has risen much, so a wall stands in.
    valleys = signal.find_peaks(-np.append(profile, np.inf), prominence=0.15)[0]
    valleys = [v for v in valleys if np.ptp(profile[v:]) > min(profile[v] + profile[1], 0.15)]
    lags, depths = [], []
    for valley in valleys:
        before, at, after = profile[valley - 1 : valley + 2]
        shift = (before - after) / (2 * max(before - 2 * at + after, 1e-12))
        lags.append(valley + shift)
        # Landing between two frames costs something, even if the pictures repeat exactly.
        depths.append(max(at - abs(shift) * profile[1], 0))
    # Exactly one turn ends on the way down into its valley. A blank side makes a plain instead.
    falls = profile[-1] < min(profile[-2], 0.67 * profile[-3 - count // 24])
    if falls and profile[-1] <= 1.5 * profile[1] and profile.max() > 0.5:
        lags.append(count - 1 + round(np.sqrt(profile[-1] / max(profile[1], 1e-12))))
        depths.append(max(profile[-1] - 1.5 * profile[1], min(depths, default=0) / 4))
    if not depths or min(depths) > _RETURNS_BELOW:
        return 0.0, 1.0
    good_enough = 2 * min(depths) + 0.005 + profile[1] / 2
    return next((float(a), float(b)) for a, b in zip(lags, depths, strict=True) if b <= good_enough)


def _repeating_stretch(differences: np.ndarray) -> tuple[int, int] | None:
    """The first and last frame of the longest stretch in which a moving picture comes round."""
    sums, stretches = np.cumsum(differences, axis=1), []
    for lag in range(12, len(differences)):
        least = max(3, lag // 12)
        rows = np.arange(len(differences) - lag)
        again = differences[rows, rows + lag]
        between = (sums[rows, rows + lag] - sums[rows, rows]) / lag
        returns = (again < _RETURNS_BELOW * between) & (2 * again < differences[rows, rows + least])
        runs = np.flatnonzero(np.diff(returns, prepend=False, append=False)).reshape(-1, 2)
        stretches += [(int(a), int(b) - 1 + lag) for a, b in runs if b - a >= least]
    return max(stretches, key=lambda ends: ends[1] - ends[0], default=None)


def _closing(differences: np.ndarray, lag: int) -> int:
    """The middle one of the frames that come round again, as motors start and stop slowly."""
    if not len(returns := np.diagonal(differences, lag)):
        return 0
    close = np.flatnonzero(returns <= 2 * np.quantile(returns, 0.25) + 0.005)
    return int(close[len(close) // 2])


def _outline_goes_round(frames: Frames) -> bool:
    """Whether the outline shows these frames to be a whole turn.

    Half a turn mirrors the outline's left and right ends. So in a whole turn its width goes
    through two cycles and its middle through one, and in half a turn its width goes through one.
    """
    if len(frames) < 8:
        return False
    backdrop = np.median(frames[:, :, [0, -1]], axis=(0, 2))[:, None]
    contrast = np.abs(frames - backdrop).max(axis=(1, 3))
    covered = np.clip(contrast / max(0.4 * np.quantile(contrast, 0.75), 1) - 0.3, 0, 1)
    left = np.maximum.accumulate(covered, axis=1).sum(axis=1)
    right = np.maximum.accumulate(covered[:, ::-1], axis=1).sum(axis=1)
    width, middle = np.abs(np.fft.rfft([left + right, left - right])) / len(frames)
    whole, part, least = np.hypot(width[2], middle[1]), width[1], 0.005 * frames.shape[2]
    return bool(whole > 2.25 * part + least)


def _wobble(differences: np.ndarray, period: float) -> float:
    """In degrees, from the best lag of each sixth of a turn that comes round again."""
    lag, reach = round(period), max(1, round(period / 12))
    strays = [0.0]
    for start in range(0, len(differences) - lag - reach - lag // 6, max(1, lag // 6)):
        rows = np.arange(start, start + max(1, lag // 6))
        fits = [differences[rows, rows + lag + shift].mean() for shift in range(-reach, reach + 1)]
        if min(fits) < 0.5 * fits[reach]:
            strays.append(max(abs(lag - reach + np.argmin(fits) - period) - 1, 0))
    return float(max(strays) * 360 / period)
