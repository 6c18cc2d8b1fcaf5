"""The choices that reading a dataset involves."""

import dataclasses

LAYOUTS = ("orbit", "hemisphere", "uniform", "day_to_night", "turn_and_sun")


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


@dataclasses.dataclass(frozen=True)
class Turntable:
    """How the numbered frames of a turntable folder map to angles.

    Attributes:
        sweep: 360 for a full turn; otherwise the degrees from the first frame to the last.
        clockwise: The camera moves clockwise around the object, seen from above.
    """

    sweep: float = 360.0
    clockwise: bool = False


@dataclasses.dataclass(frozen=True)
class Rendering:
    """How meshes and procedural objects are pictured.

    Attributes:
        layout: `orbit`, `hemisphere`, `uniform`, `day_to_night` or `turn_and_sun`.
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
class Settings:
    """Everything that a reader may need beside the path."""

    framing: Framing = Framing()
    turntable: Turntable = Turntable()
    rendering: Rendering = Rendering()
