"""Multi-view data: `read_views` finds the format, and every format becomes a `Views`."""

import dataclasses
import os

from rlf_jax.data import doubts
from rlf_jax.data.arrays import from_arrays
from rlf_jax.data.cache import Cache
from rlf_jax.data.settings import ReadOptions, Rendering, Turntable, checked_framing
from rlf_jax.data.views import Views

__all__ = ["Cache", "Rendering", "Turntable", "Views", "from_arrays", "read_views", "render_views"]


def read_views(
    path: str | os.PathLike[str],
    image_size: int = 32,
    *,
    crop: float = 1.0,
    background: float = 1.0,
    pad: bool = False,
    format: str = "auto",
    masks: bool = True,
    warp: bool = True,
    check_poses: bool = True,
    turntable: Turntable = Turntable(),
    rendering: Rendering = Rendering(),
    cache: Cache = Cache(),
) -> Views:
    """Reads a dataset in any of the formats of docs/reference/data.md, or `tfds:<name>`.

    Every image is decoded once before this returns, so a damaged one is found now. Whatever
    was skipped or converted is logged, and kept in `Views.notes`.

    Args:
        path: A folder, a table, a `transforms*.json`, a video or a mesh.
        image_size: Pixels along each side; the central square is kept.
        crop: The share of the shorter side that this square covers.
        background: The grey level, from 0 to 1, behind transparent pixels and meshes.
        pad: Take the longer side for the square, and fill it with the background.
        format: The reader to use where several fit; docs/reference/data.md names them.
        masks: Put the background wherever mask files mark it.
        warp: Turn handheld cameras to face one point from one apparent distance.
        check_poses: Refuse stated poses that the pictures contradict, or that look like radians.
        turntable: What is known of the turn in turntable folders and videos.
        rendering: How meshes are pictured.
        cache: Where decoded images and measured turns are kept.

    Raises:
        ValueError: With one line that names the file or row at fault, or the argument that
            settles a doubt.
    """
    framing = checked_framing(image_size, crop, background, pad)
    options = ReadOptions(framing, turntable, rendering, format, masks, warp, check_poses)
    try:
        return read(path, options, cache)
    except doubts.Doubt as doubt:
        raise doubt.spelled(doubts.as_keywords) from None


def read(path: str | os.PathLike[str], options: ReadOptions, cache: Cache) -> Views:
    """`read_views` for a caller with a config, whose fields its refusals name."""
    # Here, so that a program that only runs a model loads no reader.
    from rlf_jax.data import formats  # noqa: PLC0415
    from rlf_jax.data.capture import pose_check  # noqa: PLC0415

    listing = formats.find_listing(path, dataclasses.replace(options, cache_folder=cache.root))
    views = listing.to_views(options.framing, cache)
    if options.check_poses and formats.has_stated_poses(listing):
        pose_check.require_fit(views, cache.root)
    return views


def render_views(
    rendering: Rendering,
    image_size: int = 32,
    *,
    crop: float = 1.0,
    background: float = 1.0,
    cache: Cache = Cache(),
) -> Views:
    """Renders `rendering.objects` procedural objects: glossy ones, or those of `varied`."""
    from rlf_jax.data.formats import rendered  # noqa: PLC0415

    framing = checked_framing(image_size, crop, background)
    return rendered.generated(rendering).to_views(framing, cache)
