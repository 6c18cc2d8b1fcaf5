"""A mirrored disc in a random texture, whose axis is known."""

import numpy as np
from scipy import ndimage

CENTRE, RADIUS, SHAPE = 150 + 70j, 45, (160, 240)


def texture(seed):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=SHAPE), 2)
    return np.clip(0.5 + 0.15 * noise / noise.std(), 0, 1)


def with_mirrored_disc(degrees):
    y, x = np.indices(SHAPE)
    local = (x + 1j * y - CENTRE) * np.exp(-1j * np.radians(degrees))
    disc = ndimage.map_coordinates(texture(1), [80 + local.real, 80 + np.abs(local.imag)])
    return np.where(np.abs(local) < RADIUS, disc, texture(0))


def assert_on_axis(axis, centre, degrees, pixels=2, slack=2):
    start, end = complex(axis.x1, axis.y1), complex(axis.x2, axis.y2)
    local = (centre - start) / (end - start)
    assert abs((np.angle(end - start, deg=True) - degrees + 90) % 180 - 90) < slack
    assert abs(local.imag * abs(end - start)) < pixels
    assert 0 < local.real < 1


def assert_is_the_disc(axes, degrees):
    (axis,) = axes
    assert_on_axis(axis, CENTRE, degrees)
    length = np.hypot(axis.x2 - axis.x1, axis.y2 - axis.y1)
    assert 0.8 < length / (2 * RADIUS) < 1.4
    assert 0.7 < axis.width / (2 * RADIUS) < 1.3
