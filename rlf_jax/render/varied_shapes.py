"""Objects of many kinds, with legs, handles and hollows. Z is up, and most are symmetric in y."""

# ruff: noqa: RUF005 - a list is added to an array here as a vector

from collections.abc import Iterator
from typing import SupportsInt

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation

from rlf_jax.render.surfaces import Grid, lathed, superquadric, tube

# Each part comes with the number of its material.
Parts = Iterator[tuple[Grid, SupportsInt]]
MATERIALS = 3


def draw(rng: Generator) -> list[tuple[Grid, int]]:
    kinds = (_fruit, _vessel, _vessel, _creature, _creature, _vehicle, _furniture, _assembly)
    return [(grid, int(material)) for grid, material in kinds[rng.integers(len(kinds))](rng)]


def _fruit(rng: Generator) -> Parts:
    latitude = np.linspace(-np.pi / 2, np.pi / 2, 17)
    rise, taper = rng.uniform(0.65, 1.45), max(0, rng.uniform(-0.4, 0.5))
    radii = np.cos(latitude) ** rng.uniform(0.7, 1.05) * (1 - taper * np.sin(latitude))
    heights = rise * np.sin(latitude) * (1 - rng.uniform(0, 0.25) * np.exp(-8 * radii**2))
    body = lathed(radii, heights) * [1, rng.uniform(0.85, 1), 1]
    body[..., 0] += rng.normal(0, 0.06) * body[..., 2]
    yield body, 0
    top = body[-1, 0]
    if rng.random() < 0.6:
        yield tube([top, top + [*rng.normal(0, 0.1, 2), rng.uniform(0.15, 0.5)]], 0.05, 0.04), 1
    if rng.random() < 0.3:
        yield superquadric([*rng.uniform(0.2, 0.45, 2), 0.12]) + top, 1


def _vessel(rng: Generator) -> Parts:
    rise, is_open = rng.uniform(0.5, 2.0), rng.random() < 0.55
    knots = 1 + np.cumsum(rng.normal(0.04 * is_open, rng.uniform(0, 0.2), 5))
    if not is_open and rng.random() < 0.6:
        knots[-rng.integers(1, 3) :] *= rng.uniform(0.25, 0.6)
    profile = PchipInterpolator(np.linspace(-rise, rise, 5), np.maximum(knots, 0.15))
    heights = rise * np.array([-1, -0.99, *np.linspace(-0.9, 0.9, 10), 0.99, 1])
    radii, level = profile(heights), 1.0 if is_open or rng.random() < 0.6 else rng.uniform(0.15, 1)
    squeeze = [1, 1 if level == 1 else rng.uniform(0.4, 1), 1]
    yield lathed([0, *radii], [-rise, *heights], level) * squeeze, 0
    if is_open:
        inside = [radii[-1], *(0.92 * radii[:1:-1]), 0], [rise, *heights[:1:-1], heights[2]]
        yield lathed(*inside), rng.integers(2)
    else:
        lid = [1.05 * radii[-1], 1.05 * radii[-1], rng.uniform(0.05, 0.4)]
        yield superquadric(lid, rng.uniform(0.1, 1), level) * squeeze + [0, 0, rise], 1
    if level == 1 and rng.random() < 0.3 + 0.4 * is_open:
        arc = np.linspace(-np.pi / 2, np.pi / 2, 9)
        z = rise * (rng.uniform(0, 0.2) + rng.uniform(0.4, 0.7) * np.sin(arc))
        x = 0.95 * profile(z) + rng.uniform(0.4, 0.9) * np.cos(arc)
        yield tube(np.column_stack([x, 0 * x, z]), *2 * [rng.uniform(0.06, 0.13)]), 0


def _creature(rng: Generator) -> Parts:
    length, girth, legs = rng.uniform(0.4, 1.1), rng.uniform(0.3, 0.5), rng.uniform(0.3, 1.1)
    width, stands = girth * rng.uniform(0.65, 1), length > 0.6
    yield superquadric([length, width, girth], *rng.uniform(0.6, 1, 2)), 0
    slope, reach = rng.uniform(0.1, 1.3), rng.uniform(0.4, 0.9)
    shoulder = np.array([0.65 * length, 0, 0.2 * girth])
    head = shoulder + reach * np.array([np.cos(slope), rng.normal(0, 0.1), np.sin(slope)])
    skull = rng.uniform(0.15, 0.25 if stands else 0.45)
    yield tube([shoulder, head], 0.8 * width, min(skull, 0.2)), 0
    yield superquadric([1.2 * skull, 0.9 * skull, skull]) + head, rng.choice([0, 0, 1])
    snout = head + [skull + rng.uniform(0.1, 0.25), 0, -rng.uniform(0, 0.3)]
    yield tube([head, snout], 0.7 * skull, 0.08), rng.choice([0, 0, 1])
    tail = [-0.9 * length, 0, 0.4 * girth] + np.cumsum(
        [
            [0, 0, 0],
            [-0.2, 0, rng.normal(0, 0.1)],
            [-rng.uniform(0, 0.4), 0, rng.normal(-0.3, 0.3)],
        ],
        axis=0,
    )
    yield tube(tail, *rng.uniform(0.03, 0.11, 2)), rng.integers(2)
    thigh, ankle, material = rng.uniform(0.13, 0.22), rng.uniform(0.04, 0.1), rng.choice([0, 0, 2])
    for side in (-1, 1):
        ear = head + [0, 0.6 * side * skull, 0.6 * skull]
        yield tube([ear, ear + [0, 0.08 * side, 0.2]], 0.07, 0.02), rng.choice([0, 1])
        for x in (-0.68 * length, 0.62 * length) if stands else (0,):
            hip, stride = np.array([x, 0.55 * side * width, 0]), rng.normal(0, 0.1, 2)
            knee = hip + [stride[0], 0, -girth - 0.3 * legs]
            yield tube([hip, knee], thigh, 1.2 * ankle), 0
            yield tube([knee, hip + [stride.sum(), 0, -girth - legs]], 1.2 * ankle, ankle), material


def _vehicle(rng: Generator) -> Parts:
    width, height, wheel = rng.uniform(0.33, 0.5), rng.uniform(0.12, 0.25), rng.uniform(0.13, 0.22)
    yield superquadric([1, width, height], *rng.uniform(0.2, 0.6, 2)), 0
    cabin = np.array([rng.uniform(0.35, 0.7), 0.88 * width, rng.uniform(0.12, 0.3)])
    centre = np.array([rng.uniform(-0.3, 0.1), 0, height])
    yield superquadric(cabin, *rng.uniform(0.3, 0.9, 2)) + centre, rng.choice([0, 1, 1])
    if rng.random() < 0.7:
        yield superquadric(cabin * [0.65, 0.8, 0.2], 0.5, 0.3) + centre + [0, 0, 0.9 * cabin[2]], 0
    tyre = superquadric([wheel, wheel, 0.07], 0.3)[..., [0, 2, 1]]
    for x in (-0.6, 0.6):
        for side in (-1, 1):
            yield tyre + [x, side * (width - 0.05), -0.7 * height], 2


def _furniture(rng: Generator) -> Parts:
    top, drop = np.array([*rng.uniform(0.5, 1, 2), rng.uniform(0.04, 0.3)]), rng.uniform(0.4, 1.4)
    thickness, has_back = rng.uniform(0.04, 0.12), rng.random() < 0.5
    if rng.random() < 0.4:  # A plain box.
        yield superquadric([1, *rng.uniform(0.3, 1.2, 2)], *rng.uniform(0.05, 0.2, 2)), 0
        return
    yield superquadric(top, 0.15, 0.15 if has_back else rng.uniform(0.1, 1)), 0
    for corner in 0.7 * top * [[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]]:
        yield tube([corner, 1.15 * corner - [0, 0, drop]], thickness, thickness), 1
    if has_back:
        rise = rng.uniform(0.3, 0.8)
        yield superquadric([thickness, top[1], rise], 0.2, 0.2) + [-0.9 * top[0], 0, rise], 0


def _assembly(rng: Generator) -> Parts:
    body = rng.uniform(0.35, 1, 3)
    yield superquadric(body, *rng.uniform(0.1, 1.3, 2)), 0
    for _ in range(rng.integers(1, 5)):
        direction, material = Rotation.random(rng=rng).apply([0, 0, 1]), rng.integers(MATERIALS)
        direction[2] = abs(direction[2])
        if rng.random() < 0.35:
            part = tube([0 * body, rng.uniform(1, 1.5) * direction], *rng.uniform(0.03, 0.2, 2))
        else:
            part = superquadric(rng.uniform(0.15, 0.55, 3), *rng.uniform(0.1, 1.5, 2))
            part = part @ Rotation.from_rotvec(rng.normal(0, 0.4, 3)).as_matrix() + body * direction
        yield part, material
        if rng.random() < 0.5:
            yield part * [1, -1, 1], material
