"""Writes the README's animation: new renders, each turned by the pretrained model."""

import pathlib

import jax
import numpy as np

import rlf_jax
from rlf_jax.data import images, poses
from rlf_jax.render import varied, varied_cameras

PAGE = pathlib.Path(__file__).with_name("turn.webp")
SEEDS = (4, 1, 30, 10, 7)  # Chosen by eye from 40. Training never draws these scenes.
SOURCES, FRAMES, SIZE, ELEVATION = 12, 60, 160, 20


def main() -> None:
    model, predict = rlf_jax.pretrained(), jax.jit(rlf_jax.Model.predict_fused)
    given, wanted = (
        poses.from_camera_degrees(np.linspace(0, 360, count, endpoint=False), ELEVATION)
        for count in (SOURCES, FRAMES)
    )
    route = varied_cameras.Route(given, is_turntable=True)
    sources = np.stack([varied.scene(np.random.default_rng(s), route, SIZE) for s in SEEDS])
    sheets = []
    for pose in wanted:
        nearest = sources[:, poses.nearest_first(given, pose)[0]] / 255
        turned = predict(model, sources, model.group.relative(given, pose[None]))
        sheets.append(
            images.to_pillow(np.vstack([np.hstack(list(row)) for row in (nearest, turned)]))
        )
    sheets[0].save(PAGE, save_all=True, append_images=sheets[1:], duration=70, quality=85)


if __name__ == "__main__":
    main()
