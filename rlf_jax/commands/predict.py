"""`rlf synthesize` with a model: from single files, or from all of one object's pictures."""

import dataclasses
import itertools
import pathlib
from collections.abc import Iterator
from concurrent import futures
from typing import NamedTuple

import jax
import numpy as np
from absl import flags
from jaxtyping import UInt8
from PIL import Image

from rlf_jax import devices, limits
from rlf_jax.commands import frames, stored, viewpoints
from rlf_jax.data import images
from rlf_jax.data.sequence import Sequence
from rlf_jax.errors import UserError
from rlf_jax.evaluation import novelty
from rlf_jax.model import Model
from rlf_jax.runs import coverage, loading
from rlf_jax.spins.writing import Film

_FRAMES_AT_ONCE, _PIXELS_AT_ONCE = 36, 12 * 256**2
_USUAL_SIDE = 256
_MOST_JUDGED = 8


class Sources(NamedTuple):
    """`poses` are the dataset's. Single files have theirs in the flags."""

    pictures: UInt8[np.ndarray, "sources size size colours"]
    names: list[str]
    poses: np.ndarray | None = None


def run(values: flags.FlagValues, photographs: Sequence | None, output: frames.Output) -> None:
    path = stored.model_path(values)
    frames.checked(values, stored.model_inputs(path))
    trained = loading.read(path, values.method)
    covered = coverage.stored(trained.sweep, trained.elevations, path)
    model = loading.rebuilt(trained, path, stored.own_parts(values))
    if values.sample is not None and model.generative is None:
        raise UserError(
            f"--sample needs a generative decoder, and {trained.method} has none; train one with "
            "--config.generative.steps=1000"
        )
    given = _sources(values, photographs, model)
    # The pretrained model does not know the object, so it cannot draw a side that it was not shown.
    stays_near = path == str(loading.PRETRAINED_FILE) and not (photographs or values.full_turn)
    is_turn = output.kind != frames.VIEW
    g, degrees, closed = viewpoints.elements(
        values, model.group, covered, is_turn, given.poses, stays_near
    )
    side = given.pictures.shape[1]
    size = frames.enlarged_size(values, output, (side, side), len(g))

    with futures.ThreadPoolExecutor() as pool:  # The two compile side by side.
        least = None if values.allow_foreign else trained.foreign_below
        judged = pool.submit(_refuse_foreign, model, given, least)
        views = _predicted(model, given, g, values.sample)
        views = itertools.chain([next(views)], views)
        judged.result()
    name = photographs.name if photographs else pathlib.Path(values.image[0]).stem
    frames.write(values, output, Film(views, degrees, name, closed), size)


def _sources(values: flags.FlagValues, photographs: Sequence | None, model: Model) -> Sources:
    if values.size and model.detail is None:
        raise UserError("--size needs a model with a detail stage; enlarge this one with --scale")
    usual = model.framing.size if model.detail is None else max(_USUAL_SIDE, model.framing.size)
    framing = dataclasses.replace(model.framing, size=values.size or usual)
    limits.check(framing.size, limits.IMAGE_SIZE, "for a model, --size")
    colours = model.image_shape[2]
    if photographs is None:
        singles = [images.read_image(file, framing, colours) for file in values.image]
        return Sources(np.stack(singles), values.image)
    count = len(photographs.poses)
    pixels = count * framing.size**2
    limits.check(pixels, limits.GIF_PIXELS, "at this --size, the number of the object's pixels")
    poses = photographs.poses.astype(np.float32)
    return Sources(photographs.framed(framing, colours), [photographs.name] * count, poses)


def _refuse_foreign(model: Model, sources: Sources, least: float | None) -> None:
    """Of a dataset, a few pictures are judged, and the middle one speaks for all."""
    if least is None:
        return
    rows = np.arange(len(sources.names))
    rows = rows if sources.poses is None else rows[:: -(-len(rows) // _MOST_JUDGED)]
    psnrs = novelty.reconstruction_psnr(model, sources.pictures[rows] / np.float32(255)).tolist()
    ranked = sorted(zip(psnrs, rows.tolist(), strict=True))
    psnr, row = ranked[0 if sources.poses is None else len(ranked) // 2]
    if psnr < least:
        raise UserError(
            f"{sources.names[row]} is unlike the pictures that this model knows: it is "
            f"reconstructed at {psnr:.1f} dB, and those at over {least:.1f} dB. Its views would be "
            "poor; to have them all the same, give --allow_foreign"
        )


def _predicted(
    model: Model, given: Sources, g: np.ndarray, sample: int | None
) -> Iterator[Image.Image]:
    """From all of the single files, or from each frame's nearest views of a dataset."""
    pictures, key = given.pictures, None if sample is None else jax.random.key(sample)
    # Under vmap, every frame starts from the same noise, so that a turn does not flicker.
    each = jax.vmap(Model.predict_fused, (None, None if given.poses is None else 0, 0, None))
    predict = jax.jit(Model.predict_fused if key is None else each)
    size = int(np.clip(_PIXELS_AT_ONCE // pictures.shape[1] ** 2, 1, min(len(g), _FRAMES_AT_ONCE)))
    for rows in devices.padded_chunks(len(g), size):
        if given.poses is None:
            views = predict(model, pictures, g[rows], key)
        else:
            angles = np.asarray(jax.jit(model.group.angle)(g[rows]))
            nearest = angles.argsort()[:, : max(2, model.most_sources)]
            views = predict(model, pictures[nearest], g[rows[:, None], nearest], key)
        yield from map(images.to_pillow, np.asarray(views)[: len(g) - rows[0]])
