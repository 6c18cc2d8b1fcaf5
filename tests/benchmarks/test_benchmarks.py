"""What the experiments' tables rest on."""

import numpy as np

from benchmarks import runs
from benchmarks.method import frozen_decoder
from rlf_jax.groups import SO2


def test_noisy_labels_touch_a_tenth_of_the_training_views_alone(so2_run):
    split = runs.split_of(so2_run)
    change = np.degrees(runs.with_noisy_labels(split, 5, seed=0).views.poses - split.views.poses)
    assert np.count_nonzero(change) == round(len(split.members("train")) / 10)
    assert np.isin(np.flatnonzero(change), split.members("train")).all()
    assert 4 < np.abs(change).max() <= 5


def test_the_linear_correction_recovers_a_linear_error():
    rng, group = np.random.default_rng(0), SO2(2)
    z, g = np.float32(rng.normal(size=(300, 5, 3))), np.float32(rng.uniform(-3, 3, 300))
    target = 0.7 * group.act(g, z)[:, ::-1] + np.sin(g)[:, None, None] + 2
    data = frozen_decoder.Encoded(z, target, g, None, np.arange(300) // 3)
    moved = frozen_decoder.linear_transport(group, data, data)(z, g)
    np.testing.assert_allclose(moved, target, atol=1e-3)
    assert frozen_decoder.found_among_others(moved, data) == 1
    assert frozen_decoder.found_among_others(np.roll(moved, 3, axis=0), data) == 0
