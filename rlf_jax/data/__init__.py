"""Multi-view data: `read_views` finds the format, and every format becomes a `Views`."""

import os
import pathlib

from rlf_jax.data.arrays import from_arrays
from rlf_jax.data.cache import Cache
from rlf_jax.data.settings import Framing, PaddedFraming, ReadOptions, Rendering, Turntable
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
    turntable: Turntable = Turntable(),
    rendering: Rendering = Rendering(),
    cache: Cache = Cache(),
) -> Views:
    """Reads a dataset in any of the formats of docs/reference/data.md, or `tfds:<name>`.

    Every image is decoded once before this returns, so a damaged one is found now. Whatever
    was skipped or looks doubtful is logged as a warning and kept in `Views.notes`.

    Args:
        path: A folder, a table, a `transforms*.json`, a video or a mesh.
        image_size: Pixels along each side; the central square is kept.
        crop: The share of the shorter side that this square covers.
        background: The grey level, from 0 to 1, behind transparent pixels and meshes.
        pad: Take the longer side for the square, and fill it with the background.
        format: The reader to use where several fit; docs/reference/data.md names them.
        masks: Put the background wherever mask files are black.
        warp: Turn handheld cameras to face one point from one apparent distance.
        turntable: The sweep and direction of turntable folders and videos.
        rendering: How meshes are pictured.
        cache: Where decoded images are kept.

    Raises:
        ValueError: With one line that names the file or row at fault.
    """
    # Here, so that a program that only runs a model loads no reader.
    from rlf_jax.data import formats  # noqa: PLC0415
    from rlf_jax.data.formats import tfds  # noqa: PLC0415

    framing = (PaddedFraming if pad else Framing)(image_size, crop, background)
    settings = ReadOptions(framing, turntable, rendering, format, masks, warp, cache.root)
    if os.fspath(path).startswith(tfds.PREFIX):
        listing = tfds.read(os.fspath(path).removeprefix(tfds.PREFIX))
    else:
        listing = formats.find_listing(pathlib.Path(path).expanduser(), settings)
    return listing.to_views(settings.framing, cache)


def render_views(
    rendering: Rendering,
    image_size: int = 32,
    *,
    crop: float = 1.0,
    background: float = 1.0,
    cache: Cache = Cache(),
) -> Views:
    """Renders `rendering.objects` procedural objects: glossy ones, or those of `varied`."""
    from rlf_jax.render import studio, varied  # noqa: PLC0415

    framing = Framing(image_size, crop, background)
    listing = varied.listing if rendering.layout == "varied" else studio.procedural_listing
    return listing(rendering).to_views(framing, cache)
