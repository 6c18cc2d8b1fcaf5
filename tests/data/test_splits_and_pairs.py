import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rlf_jax.data import Views
from rlf_jax.data.pairs import PairSampler, evaluation_pairs
from rlf_jax.data.splits import draw_split
from rlf_jax.groups import SO2


def views_of(counts, conditions=1):
    objects = np.repeat(np.arange(len(counts)), counts)
    total, names = len(objects), tuple(map(str, range(len(counts))))
    angles = np.concatenate([np.radians(10 * np.arange(count)) for count in counts])
    lighting, undeclared = np.arange(total) % conditions, np.full(total, -1, np.int8)
    return Views(None, angles, objects, names, lighting, undeclared, False, "", (), "")


@pytest.mark.parametrize("seed", range(20))
def test_splits_of_uneven_data(seed):
    rng = np.random.default_rng(seed)
    views = views_of([30, 30, 30, *rng.integers(1, 30, rng.integers(12))], rng.integers(1, 3))
    split = draw_split(views, seed)
    objects = {name: set(views.objects[split.members(name)]) for name in split.counts()}
    assert objects["test"] | objects["val"] <= objects["train"]
    assert not objects["ood"] & objects["train"]

    for name in ("val", "test", "ood"):
        pairs = evaluation_pairs(split, SO2(1), name, 200, 0)
        assert set(pairs.source) | set(pairs.target) <= set(split.members(name))
        assert set(views.objects[pairs.source]) == objects[name]
        assert np.all(pairs.source != pairs.target)
        assert len(set(zip(pairs.source, pairs.target, strict=True))) == len(pairs.source) <= 200
        assert_array_equal(views.orbits[pairs.source], views.orbits[pairs.target])
        assert_array_equal(pairs.target, evaluation_pairs(split, SO2(1), name, 200, 0).target)

    pairs = PairSampler(split, SO2(1)).draw(rng, 500)
    assert set(pairs.source) | set(pairs.target) <= set(split.members("train"))
    assert_array_equal(views.orbits[pairs.source], views.orbits[pairs.target])


def test_default_shares_and_the_seed():
    views = views_of([20] * 100)
    counts = {name: row["views"] for name, row in draw_split(views).counts().items()}
    assert counts == {"train": 1520, "val": 190, "test": 190, "ood": 100}
    assert not np.array_equal(draw_split(views, 0).labels, draw_split(views, 1).labels)


def test_a_partial_sweep_never_wraps():
    pairs = PairSampler(draw_split(views_of([18]), val=0, test=0), SO2(1)).draw(
        np.random.default_rng(0), 5000
    )
    assert_allclose(np.degrees(pairs.g), 10 * (pairs.target - pairs.source), atol=1e-9)
    assert np.degrees(pairs.g).min() == pytest.approx(-170)


def test_what_is_left_out_is_counted_with_the_reason():
    unpaired, no_ood = draw_split(views_of([20, 1, 1])).notes()
    assert "2 objects cannot be paired" in unpaired
    assert no_ood.startswith("there is no ood split: the data has a single object")
    with pytest.raises(ValueError, match="nothing to train on"):
        draw_split(views_of([1, 1]))


def test_an_object_cannot_be_both_seen_and_unseen():
    views = dataclasses.replace(views_of([4]), declared_splits=np.int8([0, 0, 3, 3]))
    with pytest.raises(ValueError, match="both ood and train"):
        draw_split(views)
