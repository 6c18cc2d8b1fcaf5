"""The pictures that `rlf synthesize` starts from: single files, or all of one object's."""

import logging
from typing import NamedTuple

import numpy as np
from absl import flags
from jaxtyping import UInt8

from rlf_jax import data, limits
from rlf_jax.data import arrays, images
from rlf_jax.data.settings import Framing, PaddedFraming
from rlf_jax.errors import UserError
from rlf_jax.evaluation import novelty
from rlf_jax.model import Model

_MOST_NAMED_OBJECTS, _MOST_JUDGED = 8, 8

_log = logging.getLogger(__name__)


class Sources(NamedTuple):
    """`poses` are the dataset's. Single files have theirs in the flags."""

    pictures: UInt8[np.ndarray, "sources size size colours"]
    names: list[str]
    poses: np.ndarray | None = None


def check_flags(values: flags.FlagValues) -> None:
    if bool(values.image) == bool(values.data):
        raise UserError("give a picture with --image, or a folder of them with --data, not both")
    if values.data:
        if values.source_azimuth or len(values.source_elevation) > 1:
            raise UserError("--data takes no --source_azimuth, and one --source_elevation at most")
        return
    if values.object:
        raise UserError("--object names one of the objects in --data")
    count, azimuths = len(values.image), len(values.source_azimuth) or 1
    if azimuths != count or len(values.source_elevation) not in (0, 1, count):
        raise UserError(
            "give one --source_azimuth for each --image, and --source_elevation once or for each"
        )


def read(values: flags.FlagValues, framing: Framing, colours: int) -> Sources:
    if values.image:
        singles = [images.read_image(path, framing, colours) for path in values.image]
        return Sources(np.stack(singles), values.image)
    views = data.read_views(
        values.data,
        framing.size,
        crop=framing.crop,
        background=framing.background,
        pad=isinstance(framing, PaddedFraming),
        turntable=data.Turntable(values.sweep, values.clockwise),
    )
    number = _object_number(views, values.object, values.data)
    if views.in_plane:
        raise UserError(f"{values.data} has one picture of each object; give one with --image")
    # Pictures in another light would flicker.
    members = np.flatnonzero(views.orbits == views.orbits[views.objects == number][0])
    pixels = len(members) * framing.size**2
    limits.check(pixels, limits.GIF_PIXELS, "at this --size, the number of the object's pixels")
    pictures = arrays.fitted(views, (framing.size, framing.size, colours)).images[members]
    names = [f"view {index} of {views.object_names[number]}" for index in range(len(members))]
    return Sources(np.asarray(pictures), names, views.poses[members])


def warn_of_foreign(model: Model, sources: Sources, least: float | None) -> None:
    """Of a dataset, a few pictures are judged, and the middle one speaks for all."""
    if least is None:
        return
    rows = np.arange(len(sources.names))
    rows = rows if sources.poses is None else rows[:: -(-len(rows) // _MOST_JUDGED)]
    psnrs = novelty.reconstruction_psnr(model, sources.pictures[rows] / np.float32(255)).tolist()
    judged = list(zip(psnrs, rows.tolist(), strict=True))
    for psnr, row in judged if sources.poses is None else [sorted(judged)[len(judged) // 2]]:
        if psnr < least:
            _log.warning(
                "%s is unlike the pictures that this model knows, so expect a poor result: it is "
                "reconstructed at %.1f dB, and those at over %.1f dB",
                *(sources.names[row], psnr, least),
            )


def _object_number(views: data.Views, name: str | None, path: str) -> int:
    names = views.object_names
    if name in names:
        return names.index(name)
    if name is None and len(names) == 1:
        return 0
    listed = ", ".join(names[:_MOST_NAMED_OBJECTS]) + ", …" * (len(names) > _MOST_NAMED_OBJECTS)
    fault = f"holds {len(names)} objects" if name is None else f"has no object {name!r}"
    raise UserError(f"{path} {fault}; choose with --object from {listed}")
