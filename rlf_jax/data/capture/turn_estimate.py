"""What a series of pictures shows of a turn: its geometry, or else what their likeness tells."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image, ImageOps

from rlf_jax.data import images
from rlf_jax.data.capture import turntable, unrolling

Frames = Sequence[UInt8[np.ndarray, "height width 3"]]

# Pixels. Icons follow the convention, and thumbnails do unless they lean against it.
_ICON, _THUMBNAIL = 16, 48
_FEWEST = 8  # Pictures, whose steps are then at most 45°.
# A closing picture and a doubled one differ by less than these shares of a usual step.
_SAME_PICTURE, _SAME_FRAME = 0.3, 0.05
_ROUGH = 5  # Degrees. The steps of a whole turn with a larger error are taken as even.
_JUMP = 1.2  # Of the changes before and after it.


class TurnEstimate(NamedTuple):
    """What a series of pictures shows, in values that the cache can keep.

    Attributes:
        degrees: How far each picture has come from the first.
        error: About how far those may be off. None if they are only spread evenly.
        closed: The pictures come round to the first again.
        direction: 1 for a camera that goes counter-clockwise, -1 for clockwise, 0 if unclear.
        rows: The first picture of each row, where rows are at different elevations.
        is_telling: These are pictures of one thing, whose direction must not be guessed.
    """

    degrees: list[float]
    error: float | None
    closed: bool
    direction: int
    rows: list[int]
    is_telling: bool


def as_frames(pictures: Iterable[Image.Image]) -> Frames:
    """Opaque, and all in the first one's shape. Others are centred in it, and not stretched."""
    frames: list[np.ndarray] = []
    for picture in pictures:
        opaque = images.flattened(picture, 0.5)
        if frames and opaque.size != (size := frames[0].shape[1::-1]):
            opaque = ImageOps.pad(opaque, size, color=tuple(frames[0][0, 0].tolist()))
        frames.append(np.asarray(opaque))
    return frames


def estimate(frames: Frames) -> TurnEstimate:
    """Of the pictures of one object, in order."""
    if found := _in_rows(frames):
        return found
    found = one_row(frames)
    # A row's first picture is much like a closing one of the row before, so equal rows win a tie.
    length, left_over = divmod(len(frames), len(found.rows))
    is_one_off = np.abs(found.rows - length * np.arange(len(found.rows))).max() == 1
    return (_rows_of(frames, length) or found) if is_one_off and not left_over else found


def glance(frames: Frames) -> TurnEstimate:
    """What likeness alone shows: the direction, the repeats, and whether the ends meet."""
    small = _thumbnails(frames)
    changes, side = _changes(small), max(frames[0].shape[:2])
    # Pictures of one object have more in common than noise has, and differ where flat ones do not.
    contrast = np.abs(small - np.roll(small, small.shape[1] // 3, axis=1)).mean()
    has_backdrop = np.quantile(small.std(axis=0), 0.1) < 0.1 * contrast
    is_alike = has_backdrop or np.median(changes) < 0.85 * contrast
    is_related = is_alike and np.median(changes) > 0 and len(frames) > 2 and side >= _ICON
    # With no steps to go by, only a picture that plainly repeats another takes none.
    is_step = changes >= _SAME_FRAME * np.median(changes)
    is_step[-1] &= len(frames) < 3 or changes[-1] >= _SAME_PICTURE * changes[0]
    even = 360 * np.cumsum([0, *is_step[:-1]]) / is_step.sum()
    lean = unrolling.lean(list(itertools.compress(frames, is_step))) if is_related else 0.0
    # Across wide steps a pattern can mimic the opposite turn, so there it only confirms the custom.
    direction = int(lean > 1) - int(lean < -1 and len(frames) >= _FEWEST)
    is_telling = bool(is_related and (side >= _THUMBNAIL or direction or lean < -0.4))
    *within, ends = _changes(_equally_exposed(small))
    closed = not is_telling or len(frames) < 4 or ends < 1.2 * max(within)
    return TurnEstimate(even.tolist(), None, bool(closed), direction, [0], is_telling)


def one_row(frames: Frames) -> TurnEstimate:
    """As `estimate`, without first trying each split into rows of one length."""
    rough = glance(frames)
    if (turn := turntable.measure(frames)) is None:
        return rough
    # Ends that are far apart close a turn only across a gap.
    *within, ends = _changes(_equally_exposed(_thumbnails(frames)))
    is_gap = 360 - turn.degrees[-1] % 360 > 1.5 * np.median(np.diff(turn.degrees))
    closed = turn.closed and (is_gap or len(turn.rows) > 1 or ends < 2 * max(within))
    rough = rough._replace(closed=bool(closed), direction=int(turn.direction) or rough.direction)
    if turn.closed == closed and turn.error < (_ROUGH if closed else np.inf):
        rows = [int(row) for row in turn.rows]
        return rough._replace(degrees=turn.degrees.tolist(), error=float(turn.error), rows=rows)
    return rough._replace(degrees=turn.degrees.tolist()) if turn.degrees[-1] > 400 else rough


def _in_rows(frames: Frames) -> TurnEstimate | None:
    """Turns of one length at several elevations, which end with a jump back to the first."""
    count, small = len(frames), _equally_exposed(_thumbnails(frames))
    changes = _changes(small)
    jumps = changes / (np.maximum(np.roll(changes, 1), np.roll(changes, -1)) + 1e-6)

    def comes_round(length: int) -> bool:
        early, at, late = (np.abs(small[n:] - small[:-n]).mean() for n in length + np.r_[-2, 0, 2])
        return at < min(early, late)

    lengths = [n for n in range(_FEWEST, count // 2 + 1) if count % n == 0]
    if jumps[-1] < _JUMP or not (lengths := list(filter(comes_round, lengths))):
        return None
    length = max(lengths, key=lambda n: (jumps[n - 1 : -1 : n].min() > _JUMP, n))
    return _rows_of(frames, length, is_marked=jumps[length - 1 : -1 : length].max() > _JUMP)


def _rows_of(frames: Frames, length: int, is_marked: bool = False) -> TurnEstimate | None:
    """If each comes round. Unless a jump marks their ends, each must be measured too."""
    starts = list(range(0, len(frames), length))
    rows = [one_row(frames[start : start + length]) for start in starts]
    errors = [row.error for row in rows if row.error is not None]
    if not all(row.closed for row in rows) or not (is_marked or len(errors) == len(rows)):
        return None
    degrees = [360 * n + each for n, row in enumerate(rows) for each in row.degrees]
    direction = int(np.sign(sum(row.direction for row in rows)))
    return TurnEstimate(
        degrees, max(errors, default=None), True, direction, starts, rows[0].is_telling
    )


def _equally_exposed(small: np.ndarray) -> np.ndarray:
    """Exposure that drifts would otherwise jump back between the last picture and the first."""
    return small / (small.mean(axis=(1, 2, 3), keepdims=True) + 1)


def _changes(small: np.ndarray) -> Float[np.ndarray, " frames"]:
    """From each picture to the next, and from the last to the first."""
    return np.abs(small - np.roll(small, -1, axis=0)).mean(axis=(1, 2, 3))


def _thumbnails(frames: Frames) -> Float[np.ndarray, "frames 24 24 3"]:
    small = [Image.fromarray(frame).resize((24, 24), Image.Resampling.BOX) for frame in frames]
    return np.array(small, np.float32)
