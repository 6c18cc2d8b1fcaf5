"""Writes the README's animation: a few pictures of our own renders above, and their spins below."""

import pathlib

import numpy as np
from PIL import Image

from rlf_jax.data import poses
from rlf_jax.render import varied, varied_cameras
from rlf_jax.spins import Spin
from rlf_jax.spins.timeline import Timeline

PAGE = pathlib.Path(__file__).with_name("turn.webp")
SEEDS = (4, 1, 30)  # Chosen by eye from 40.
SOURCES, FRAMES, SIZE, ELEVATION = 16, 64, 160, 20


def main() -> None:
    degrees = np.linspace(0, 360, SOURCES, endpoint=False)
    route = varied_cameras.Route(poses.from_camera_degrees(degrees, ELEVATION), is_turntable=True)
    timeline, columns = Timeline.of(degrees), []
    moments = timeline.moments(FRAMES)
    for seed in SEEDS:
        given = varied.scene(np.random.default_rng(seed), route, SIZE)
        nearest = given[[round(index + t) % SOURCES for index, t in moments]]
        made = list(Spin(list(given), timeline.steps).frames(given, moments))
        columns.append(np.concatenate([nearest, made], axis=1))
    first, *others = map(Image.fromarray, np.concatenate(columns, axis=2))
    first.save(PAGE, save_all=True, append_images=others, duration=70, quality=85)


if __name__ == "__main__":
    main()
