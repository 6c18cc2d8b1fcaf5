"""Labelled photographs, turned and cropped copies of them, and photographs with no symmetry."""

import csv
import pathlib
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps, ImageStat

SETS = ("dev", "held_out")


class Case(NamedTuple):
    """A picture, and the ends x + iy of its axis if it has one."""

    picture: Image.Image
    ends: np.ndarray | None = None


def labelled(data: pathlib.Path, name: str) -> list[Case]:
    """The odd-numbered pictures for `dev`, and the even-numbered ones for `held_out`."""
    folder = data / "symmetry-iccv17"
    with open(folder / "labels.csv", newline="") as file:
        _, *rows = csv.reader(file)
    return [
        Case(_read(folder / "Imgs" / file), np.array(ends, float).view(complex))
        for file, *ends in sorted(rows)[SETS.index(name) :: 2]
    ]


def all_turned(data: pathlib.Path, name: str, filled: bool) -> list[Case]:
    return [
        turned(case, np.random.default_rng([2 * SETS.index(name) + filled, number]), filled)
        for number, case in enumerate(labelled(data, name))
    ]


def halves(data: pathlib.Path, name: str) -> list[Case]:
    """One side of each labelled picture. None is left out, though some hold a lesser symmetry."""
    return [one_side(case) for case in labelled(data, name)]


def animals(data: pathlib.Path, name: str) -> list[Case]:
    """ETH-80's cows, dogs and horses, each from the side and from half behind or in front."""
    return [
        Case(_read(data / "eth-80" / f"{kind}{number}" / f"{kind}{number}-{view}.png"))
        for kind in ("cow", "dog", "horse")
        for number in range(1 + SETS.index(name), 11, 2)
        for view in ("090-000", "066-207")
    ]


def turned(case: Case, rng: np.random.Generator, filled: bool) -> Case:
    """A window at any angle, whose centre is 10% to 25% of its size from the middle of the axis.

    If `filled`, it is 90% of the picture's size, and what it sees beyond the picture is the mean
    colour. Otherwise it is the largest that lies wholly on the picture.
    """
    size = np.array(case.picture.size)
    middle = case.ends.mean()
    turn, away = np.exp(2j * np.pi * rng.uniform(size=2))
    shift = rng.uniform(0.1, 0.25) * (np.array([away]).view(float) * size)
    corners = (shift + size * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2).view(complex)
    reach = (turn * corners).view(float)
    room = np.where(reach > 0, size - [middle.real, middle.imag], [middle.real, middle.imag])
    share = 0.9 if filled else (room / np.abs(reach)).min()
    origin = middle + share * turn * corners[0, 0]
    picture = case.picture.transform(
        tuple((share * size).astype(int).tolist()),
        Image.Transform.AFFINE,
        (turn.real, -turn.imag, origin.real, turn.imag, turn.real, origin.imag),
        Image.Resampling.BICUBIC,
        fillcolor=tuple(map(round, ImageStat.Stat(case.picture).mean)),
    )
    x_y = np.linspace(*(case.ends - origin) / turn, 1000)[:, None].view(float)
    seen = x_y[((x_y >= 0) & (x_y <= picture.size)).all(axis=1)]
    return Case(picture, seen[[0, -1]].view(complex).ravel())


def one_side(case: Case) -> Case:
    """The largest upright window that lies beside the labelled axis, at most 2:3 in shape."""
    (width, height), (x, y) = case.picture.size, np.sort([case.ends.real, case.ends.imag])
    sides = [(0, 0, x[0], height), (x[1], 0, width, height)]
    if np.ptp(x) > np.ptp(y):
        sides = [(0, 0, width, y[0]), (0, y[1], width, height)]
    side = max((case.picture.crop(box) for box in sides), key=lambda side: min(side.size))
    size = np.minimum(side.size, 3 * min(side.size) // 2)
    return Case(ImageOps.fit(side, tuple(size.tolist())))


def _read(file: pathlib.Path) -> Image.Image:
    with Image.open(file) as image:
        return image.convert("RGB")
