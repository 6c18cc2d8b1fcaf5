"""Finds the rotation between two pictures of one object, and prints it as JSON.

    rlf pose --image=a.jpg --target=b.jpg
    rlf pose --workdir=w --image=a.jpg --target=b.jpg

`angle` is in degrees, and `score` runs from -1 to 1. A runner-up that scores nearly as high as
the answer means that the object looks alike from both sides.
"""

import json
import logging
from typing import Any

import jax
import numpy as np
from absl import flags
from scipy.spatial.transform import Rotation

from rlf_jax import pose
from rlf_jax.commands import stored
from rlf_jax.errors import UserError
from rlf_jax.groups import SO2, SO3
from rlf_jax.model import Model
from rlf_jax.runs import loading

_CLOSE_SCORE = 0.05


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values, required=False)
    flags.DEFINE_string("image", None, "The source picture.", values, required=True)
    flags.DEFINE_string("target", None, "The same object, turned.", values, required=True)
    flags.DEFINE_integer("runners_up", 3, "Further answers, at most.", 0, 15, values)


def run(values: flags.FlagValues) -> None:
    path = stored.model_path(values)
    model = loading.load(path, values.method, **stored.own_parts(values))
    if path == str(loading.PRETRAINED_FILE):
        logging.getLogger(__name__).warning(
            "the pretrained model's poses are near chance for photographs from far apart; "
            "for answers to rely on, train on your own objects and give --workdir"
        )
    if not isinstance(model.group, SO2 | SO3):
        raise UserError(f"rlf pose searches SO(2) and SO(3), and this model has {model.group}")
    pictures = np.stack([model.read_image(path) for path in (values.image, values.target)])
    source, target = jax.jit(Model.encode)(model, pictures)
    found = jax.device_get(pose.estimate(model.group, source, target, values.runners_up + 1))
    answers = [_described(g, score) for g, score in zip(*found, strict=True) if np.isfinite(score)]
    if not answers:
        raise UserError("the latents of these pictures single out no rotation")
    best, *others = answers
    if others and best["score"] - others[0]["score"] < _CLOSE_SCORE:
        logging.getLogger(__name__).warning("the runner-up fits nearly as well as the answer")
    print(json.dumps(best | {"runners_up": others}))


def _described(g: np.ndarray, score: float) -> dict[str, Any]:
    if g.ndim == 0:
        fields = {"angle": (np.degrees(g) + 180) % 360 - 180}
    else:
        vector = Rotation.from_matrix(g).as_rotvec(degrees=True)
        angle = np.linalg.norm(vector)
        fields = {"angle": angle, "axis": vector / angle if angle else [0, 0, 1], "matrix": g}
    return {k: np.array(v, float).round(6).tolist() for k, v in (fields | {"score": score}).items()}
