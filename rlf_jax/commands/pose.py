"""Finds the rotation between two pictures of one object, and prints it as JSON.

    rlf pose --workdir=w --image=a.jpg --target=b.jpg

It needs a run that has trained on such objects. `angle` is in degrees, `score` runs from -1 to 1,
and `symmetry` says whether the object looks alike from several sides.
"""

from __future__ import annotations

import json
import logging
from typing import TYPE_CHECKING, Any

import numpy as np
from absl import flags
from etils import epy

from rlf_jax.commands import stored
from rlf_jax.errors import UserError

with epy.lazy_imports():
    import jax
    from scipy.spatial import transform

    from rlf_jax import groups, pose
    from rlf_jax.evaluation import novelty, self_similarity
    from rlf_jax.runs import loading
    from rlf_jax.symmetry import rotational

if TYPE_CHECKING:
    from rlf_jax.model import Model

_CLOSE_SCORE = 0.05

_log = logging.getLogger(__name__)


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values, required=False)
    values["workdir"].help = "The folder of a run, or an exported file."
    flags.DEFINE_string("image", None, "The source picture.", values, required=True)
    flags.DEFINE_string("target", None, "The same object, turned.", values, required=True)
    flags.DEFINE_integer("runners_up", 3, "Further answers, at most.", 0, 15, values)
    flags.DEFINE_float("min_score", None, "Less is refused. [pose.LEAST_SCORE]", -1, 1, values)
    flags.DEFINE_bool("allow_foreign", False, "Take pictures unlike the run's own.", values)


def run(values: flags.FlagValues) -> None:
    path = stored.model_path(values)
    if path == str(loading.PRETRAINED_FILE):
        raise UserError(
            "rlf pose needs a run that has trained on such objects, since the pretrained model's "
            "poses are near chance; train one, and name its folder with --workdir"
        )
    trained = loading.read(path, values.method)
    model = loading.rebuilt(trained, path, stored.own_parts(values))
    files = values.image, values.target
    pictures = np.stack([model.read_image(file) for file in files])
    if trained.foreign_below is not None and not values.allow_foreign:
        _require_familiar(model, files, pictures, trained.foreign_below)

    least = pose.LEAST_SCORE if values.min_score is None else values.min_score
    best, *others = _answers(model, pictures, max(2, values.runners_up + 1), least)
    order = self_similarity.order(model, pictures[0])
    is_ambiguous = bool(others) and best["score"] - others[0]["score"] < _CLOSE_SCORE
    if order != 1:
        sides = "from all round" if order == rotational.ROUND else f"every {360 // order}°"
        _log.warning("the object looks alike %s, so the answer rests on small differences", sides)
    if is_ambiguous:
        _log.warning("the runner-up fits nearly as well as the answer")
    symmetry = {rotational.ROUND: "round", 1: None}.get(order, f"{order}-fold")
    doubts = {"symmetry": symmetry, "ambiguous": is_ambiguous}
    print(json.dumps(best | doubts | {"runners_up": others[: values.runners_up]}))


def _require_familiar(
    model: Model, files: tuple[str, str], pictures: np.ndarray, least: float
) -> None:
    for file, psnr in zip(files, novelty.reconstruction_psnr(model, pictures), strict=True):
        if psnr < least:
            raise UserError(
                f"{file} is unlike the pictures that this run knows: it is reconstructed at "
                f"{psnr:.1f} dB, and those at over {least:.1f}; --allow_foreign takes it anyway"
            )


def _answers(model: Model, pictures: np.ndarray, count: int, least: float) -> list[dict[str, Any]]:
    source, target = jax.jit(type(model).encode)(model, pictures)
    found = jax.device_get(pose.estimate(model.group, source, target, count))
    if not np.isfinite(found.score[0]):
        raise UserError("the latents of these pictures single out no rotation")
    if found.score[0] < least:
        raise UserError(
            f"no rotation fits these pictures: the best scores {found.score[0]:.2f}, as for two "
            "objects or one that the run does not know; --min_score=-1 prints it anyway"
        )
    peaks = zip(*found, strict=True)
    return [_described(model.group, g, score) for g, score in peaks if np.isfinite(score)]


def _described(group: groups.Group, g: np.ndarray, score: float) -> dict[str, Any]:
    if isinstance(group, groups.SO2):
        fields = {"angle": (np.degrees(g) + 180) % 360 - 180}
    elif isinstance(group, groups.SO3):
        vector = transform.Rotation.from_matrix(g).as_rotvec(degrees=True)
        angle = np.linalg.norm(vector)
        fields = {"angle": angle, "axis": vector / angle if angle else [0, 0, 1], "matrix": g}
    else:
        return {"element": g.tolist(), "score": round(float(score), 6)}
    return {k: np.array(v, float).round(6).tolist() for k, v in (fields | {"score": score}).items()}
