"""The flags that say how to read a dataset, for a command that has no config."""

from __future__ import annotations

from absl import flags
from etils import epy

from rlf_jax.data import doubts
from rlf_jax.data.settings import FORMATS, Framing, ReadOptions, Rendering, Turntable

with epy.lazy_imports():
    from rlf_jax.data import sequence


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_enum("format", "auto", FORMATS, "How to read --data, if several ways fit.", values)
    flags.DEFINE_float(
        "sweep", 0, "Degrees that a folder or video covers; 0 measures them.", 0, 360, values
    )
    flags.DEFINE_float("period", 0, "Seconds of a video's turn; 0 measures them.", 0, None, values)
    flags.DEFINE_enum("up", "auto", ("auto", "y", "z"), "The vertical axis of a mesh.", values)
    for name, default, text in (
        ("clockwise", None, "The camera goes clockwise, seen from above. Unset, it is measured."),
        ("find_direction", True, "Ask the pictures for the direction."),
        ("masks", True, "Use the masks in --data."),
        ("warp", True, "Warp handheld cameras to face the object."),
        ("check_poses", True, "Refuse stated poses that the pictures contradict."),
        ("find_up", True, "Ask a mesh's shape for its vertical."),
        ("strict", True, "Refuse a mesh that cannot be drawn as its file says."),
    ):
        flags.DEFINE_bool(name, default, text, values)


def read_object(
    path: str, name: str | None, values: flags.FlagValues, framing: Framing
) -> sequence.Sequence:
    turntable = Turntable(
        values.sweep, values.clockwise, period=values.period, find_direction=values.find_direction
    )
    rendering = Rendering(up=values.up, find_up=values.find_up, strict=values.strict)
    chosen = values.format, values.masks, values.warp, values.check_poses
    try:
        return sequence.read_object(path, name, ReadOptions(framing, turntable, rendering, *chosen))
    except doubts.Doubt as doubt:
        raise doubt.spelled(doubts.as_flags) from None
