"""The choices that reading a dataset involves."""

import dataclasses
import pathlib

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


@dataclasses.dataclass(frozen=True)
class Turntable:
    """How the frames of a turntable folder or video map to angles.

    Attributes:
        sweep: 360 for a full turn; otherwise the degrees from the first frame to the last.
        clockwise: The camera moves clockwise around the object, seen from above.
        frames: How many frames to take from each video, at most.
        period: The seconds that one turn takes in the videos; 0 finds them from the pictures.
        find_direction: A video's pictures decide its direction where they can, not `clockwise`.
    """

    sweep: float = 360.0
    clockwise: bool = False
    frames: int = 72
    period: float = 0.0
    find_direction: bool = True


@dataclasses.dataclass(frozen=True)
class Rendering:
    """How meshes and procedural objects are pictured.

    Attributes:
        layout: `orbit`, `hemisphere`, `uniform`, `day_to_night` or `turn_and_sun`. `varied`
            brings its own objects, cameras, lights and backdrops, and takes no meshes.
        views: Pictures of each object.
        objects: How many procedural objects to make, where no meshes are given.
        seed: Draws the procedural objects and the uniform poses.
        up: The meshes' vertical axis: `y`, `z`, or `auto` (by the format and the exporter).
    """

    layout: str = "orbit"
    views: int = 24
    objects: int = 0
    seed: int = 0
    up: str = "auto"


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """Everything that a reader may need beside the path."""

    framing: Framing = Framing()
    turntable: Turntable = Turntable()
    rendering: Rendering = Rendering()
    format: str = "auto"
    masks: bool = True
    warp: bool = True
    cache_folder: pathlib.Path | None = None
