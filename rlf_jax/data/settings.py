"""The choices that reading a dataset, and augmenting it, involve."""

import dataclasses
import math
import pathlib

from rlf_jax import limits
from rlf_jax.errors import UserError

# "auto" refuses a folder that has two readings, and "first" takes the earlier one of this list.
FORMATS = (
    *("auto", "first", "table", "nerf", "mnist", "smallnorb", "modelnet_so3", "abo", "colmap"),
    *("srn", "coil", "kubric", "meshes", "turntable", "video"),
)
LAYOUTS = ("orbit", "hemisphere", "uniform", "day_to_night", "turn_and_sun", "varied")


@dataclasses.dataclass(frozen=True)
class Framing:
    """How any picture becomes a network's input.

    Attributes:
        size: Pixels along each side of the square.
        crop: The share of the shorter side that the central square keeps.
        background: The grey level behind transparent pixels, from 0 to 1.
    """

    size: int = 32
    crop: float = 1.0
    background: float = 1.0

    def side(self, width: float, height: float) -> float:
        """The side of the square that is kept of a picture."""
        return min(width, height) * self.crop


@dataclasses.dataclass(frozen=True)
class PaddedFraming(Framing):
    """`crop` is a share of the longer side, and the background fills the rest of the square."""

    def side(self, width: float, height: float) -> float:
        return max(width, height) * self.crop


def checked_framing(
    size: int, crop: float = 1.0, background: float = 1.0, pad: bool = False
) -> Framing:
    """The framing that a caller's arguments describe, if they are in range."""
    limits.check(size, limits.IMAGE_SIZE, "image_size")
    if not (size >= 1 and 0 < crop <= 1 and 0 <= background <= 1):
        raise UserError(
            "image_size must be 1 or more, crop above 0 and at most 1, and background from 0 to "
            f"1; got {size}, {crop} and {background}"
        )
    return (PaddedFraming if pad else Framing)(size, crop, background)


@dataclasses.dataclass(frozen=True)
class Turntable:
    """What is known of the turn in a folder or a video. The rest is measured in its pictures.

    Attributes:
        sweep: 360 for a full turn; otherwise the degrees from the first frame to the last.
            0 measures it.
        clockwise: The camera moves clockwise around the object, seen from above, as it does
            when the table turns counter-clockwise. None measures it.
        frames: How many frames to take from each video, at most.
        period: The seconds that one turn takes in the videos; 0 measures them.
        find_direction: False takes `clockwise` at its word, whatever the pictures show.
    """

    sweep: float = 0.0
    clockwise: bool | None = None
    frames: int = 72
    period: float = 0.0
    find_direction: bool = True

    def check(self) -> None:
        limits.check(self.frames, limits.VIDEO_FRAMES, "the turntable's number of frames")
        if not (0 <= self.sweep < math.inf and 0 <= self.period < math.inf and self.frames >= 2):
            raise UserError(f"{self} needs a sweep and a period of 0 or more, and 2 or more frames")


@dataclasses.dataclass(frozen=True)
class Rendering:
    """How meshes and procedural objects are pictured.

    Attributes:
        layout: `orbit`, `hemisphere`, `uniform`, `day_to_night` or `turn_and_sun`. `varied`
            brings its own objects, cameras, lights and backdrops, and takes no meshes.
        views: Pictures of each object.
        objects: How many procedural objects to make, where no meshes are given.
        seed: Draws the procedural objects and the uniform poses.
        up: The meshes' vertical axis: `y`, `z`, or `auto` (by the format, the exporter or the
            shape).
        find_up: With `auto`, the shapes decide where a file states no vertical. Otherwise it is Z.
        strict: Refuse a mesh that cannot be drawn as its file says, such as one that lacks a
            texture.
    """

    layout: str = "orbit"
    views: int = 24
    objects: int = 0
    seed: int = 0
    up: str = "auto"
    # Left out of the repr, from which the fingerprints of procedural objects are made.
    find_up: bool = dataclasses.field(default=True, repr=False)
    strict: bool = dataclasses.field(default=True, repr=False)


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Everything that a reader may need beside the path.

    With `only`, a reader may leave out every object but that one, and "" means the only one.
    """

    framing: Framing = Framing()
    turntable: Turntable = Turntable()
    rendering: Rendering = Rendering()
    format: str = "auto"
    masks: bool = True
    warp: bool = True
    check_poses: bool = True
    only: str | None = None
    cache_folder: pathlib.Path | None = None


@dataclasses.dataclass(frozen=True)
class Augmentation:
    """Changes that turn a true pair into a true pair of another object.

    Attributes:
        mirror: Flip both views left to right in half of the pairs, and mirror g with them.
        zoom: Enlarge or shrink both views alike, by up to this share.
        tint: Mix the colours of both views alike, by about this share. The corners keep theirs.
    """

    mirror: bool = False
    zoom: float = 0.0
    tint: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.mirror or self.zoom or self.tint)
