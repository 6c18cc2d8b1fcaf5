"""Pictures are known by what they show, and the splits respect that."""

import dataclasses
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from rlf_jax import data
from rlf_jax.data import seen
from rlf_jax.data.seen import Seen
from rlf_jax.data.splits import OOD, TEST, TRAIN, Split
from tests.support import noise

SHARES = {"ood": 0.3, "val": 0.1, "test": 0.2}


def objects(seeds, **labels):
    pictures = np.concatenate([noise(seed, (12, 8, 8, 3)) for seed in seeds])
    angles = np.tile(np.radians(np.arange(0, 360, 30)), len(seeds))
    return data.from_arrays(pictures, angles, np.arange(len(seeds)).repeat(12), **labels)


def pictures_in(split, *names):
    return {split.views.images[row].tobytes() for name in names for row in split.members(name)}


@pytest.mark.parametrize("seed", range(8))
def test_however_data_grows_no_trained_picture_or_object_is_held_out(seed):
    rng, record, trained, met = np.random.default_rng(seed), Seen(), set(), set()
    for count in (3, 5, 8):
        split = seen.split(objects(rng.permutation(count)), record, rng.integers(99), **SHARES)
        assert not pictures_in(split, "val", "test") & trained
        assert not pictures_in(split, "ood") & met
        assert set(split.counts()) == {"train", "val", "test", "ood"}
        record |= Seen.of(split)
        trained |= pictures_in(split, "train")
        met |= pictures_in(split, "train", "val", "test")


def test_a_datasets_own_split_gives_way():
    first = seen.split(objects([0], splits=["train"] * 8 + ["test"] * 4), Seen(), 0, **SHARES)
    again = objects([0, 1], splits=["ood"] * 12 + ["train"] * 12)
    labels = seen.split(again, Seen.of(first), 0, **SHARES).labels
    assert labels[:12].tolist() == [TRAIN] * 8 + [TEST] * 4


def test_a_copy_of_a_training_object_is_not_held_out_but_a_symmetric_view_is():
    views = objects([0, 0, 1], splits=["train"] * 12 + ["ood"] * 24)
    assert (
        seen.split(views, Seen(), 0, **SHARES).labels.tolist()
        == np.repeat([0, -1, OOD], 12).tolist()
    )
    round_object = dataclasses.replace(objects([0]), images=np.stack(12 * [noise()]))
    assert "test" in seen.split(round_object, Seen(), 0, **SHARES).counts()
    twice = dataclasses.replace(round_object, poses=np.zeros(12))
    assert "test" not in seen.split(twice, Seen(), 0, **SHARES).counts()


def test_photographs_are_known_after_scaling_and_compression(real_data):
    def compressed(picture):
        Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=80)
        return np.asarray(Image.open(file).convert("RGB"))

    files = sorted(real_data.glob("coil-20/**/obj[1-6]__*.png"))
    photographs = np.stack([Image.open(file) for file in files])
    labels = np.zeros(len(photographs)), np.arange(len(photographs)) // 72
    small = data.from_arrays(photographs, *labels, image_size=32)
    changed = data.from_arrays(list(map(compressed, photographs)), *labels)
    is_trained = (np.arange(len(small)) % 3 == 0) & (small.objects < 4)
    record = Seen.of(Split(small, np.where(is_trained, TRAIN, OOD)))
    for views in (small, changed):
        assert_array_equal(record.trained_on(views), is_trained)
