"""Which levels of a picture are searched for each kind of feature, and how much each counts.

The weights are set on the `dev` pictures of benchmarks/symmetry.py, so that under a tenth of the
real pictures with no symmetry reach `BORDERLINE`.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from jaxtyping import ArrayLike, Float

from rlf_jax.networks.resnet_features import Weights
from rlf_jax.symmetry import filters, levels, pretrained, search
from rlf_jax.symmetry.matching import FeatureMaps
from rlf_jax.symmetry.search import Cue

Picture = Float[np.ndarray, "height width 3"]
Extractor = Callable[[filters.Picture], FeatureMaps]

BORDERLINE = 5.5  # The evidence that scores 0.5.
_SIZES = (56, 112, 224)  # Each is the root of a level's area.


def of_resnet(picture: Picture, weights: Weights) -> list[Cue]:
    """The network sees loose symmetry, and the filters see small, exact symmetry."""
    with ThreadPoolExecutor(1) as meanwhile:
        network = meanwhile.submit(pretrained.level, weights, picture)
        middle, fine = (_level(picture, _maps(picture, filters.oriented, x)) for x in (64, 128))
    return [
        Cue(network.result(), directions=30, plain=1.4, trims=True),
        Cue(middle, directions=36, cosine=3.5),
        Cue(fine, directions=0, sharp=0.46),
    ]


def of_filters(picture: Picture) -> list[Cue]:
    """Filters see only edges, so a match counts only as far as it is exact."""
    coarse, middle, fine = (_level(picture, _maps(picture, filters.oriented, x)) for x in _SIZES)
    return [
        Cue(coarse, directions=45, sharp=0.94),
        Cue(middle, directions=60, sharp=0.47),
        Cue(fine, directions=0, sharp=0.47),
    ]


def of_own(picture: Picture, features: Extractor | ArrayLike) -> list[Cue]:
    """A user's features may be smooth, so their matches need not be sharp."""
    given = _maps(picture, features, _SIZES[-1]) if callable(features) else levels.checked(features)
    if levels.are_deep(given):
        cell = np.divide(picture.shape[1::-1], given.shape[1::-1])
        return [Cue(levels.of_network(given, None, cell), directions=30, plain=1.9)]
    if callable(features):
        pyramid = [*(_maps(picture, features, size) for size in _SIZES[:-1]), given]
    else:
        pyramid = [levels.resized(given, levels.shape_at(size, picture)) for size in _SIZES]
    return [
        Cue(_level(picture, maps), directions, plain=1 / 3)
        for maps, directions in zip(pyramid, (45, 60, 0), strict=True)
    ]


def _maps(picture: Picture, extract: Extractor, size: int) -> levels.Maps:
    return levels.checked(extract(levels.resized(picture, levels.shape_at(size, picture))))


def _level(picture: Picture, maps: levels.Maps) -> levels.Level:
    height, width = picture.shape[:2]
    return search.calibrated(levels.of_filters(maps, width, height), width, height)
