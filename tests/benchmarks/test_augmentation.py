"""What the comparison of augmentations rests on."""

import itertools

import numpy as np
import pytest
import scipy.ndimage

from benchmarks.augmentation import data, measures


def test_the_kernel_distance_is_the_unbiased_squared_mmd():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(5, 3)), rng.normal(1, size=(7, 3))

    def mean(pairs):
        return np.mean([(x @ y / 3 + 1) ** 3 for x, y in pairs])

    within = sum(mean(itertools.permutations(x, 2)) for x in (a, b))
    wanted = within - 2 * mean(itertools.product(a, b))
    assert measures.kernel_distance(a, b) == pytest.approx(wanted)


def test_nearness_is_the_cosine_to_the_nearest():
    training = np.array([[2.0, 0], [0, 3]])
    assert measures.nearness(np.array([[0, 5.0], [4, 3]]), training) == pytest.approx(0.9)


def test_a_training_gives_its_best_weights_and_stops_when_they_are_stale():
    torch = pytest.importorskip("torch")
    from benchmarks.augmentation import arms, model  # noqa: PLC0415 (They import torch.)

    z, losses, heads = torch.ones(1, 4, 2, 2), iter([5, 3, 4, 2, 6, 6, 6, 1]), []

    def validation(network):
        heads.append(network.head.weight.clone())
        return next(losses)

    arm = arms.Arm(lambda rows, _: (z[rows], None), z[None])
    training = arms.Training(lambda: model.Velocity(4, 2, 1, z.dtype), arm, torch.tensor([0]), 0)
    weights, step = training.best(validation, steps=12)
    assert (step, len(heads)) == (4, 7)
    assert [torch.equal(weights["head.weight"], x) for x in heads] == [n == 3 for n in range(7)]


def test_a_true_variant_shows_what_the_steered_latent_does():
    torch, rlf_torch = pytest.importorskip("torch"), pytest.importorskip("rlf_torch")
    noise = np.random.default_rng(0).normal(size=(6, data.SIDE, data.SIDE, 3))
    pictures = np.uint8(
        (128 + 600 * scipy.ndimage.gaussian_filter(noise, (0, 4, 4, 0))).clip(0, 255)
    )
    steerer, generator = rlf_torch.load("sd-vae"), torch.Generator().manual_seed(0)
    z = 5 * torch.randn(6, 4, 16, 16, generator=generator)
    _, motion = rlf_torch.Augment(steerer, keep=0)(z, generator, return_motion=True)
    assert 0 < motion["flip"].sum() < len(z)
    followed = steerer.follow(torch.tensor(pictures).float().movedim(-1, 1), (16, 16), **motion)
    gaps = data.cropped(pictures, motion, steerer.stride) - followed.movedim(1, -1).numpy()
    assert np.abs(gaps).mean() < 1
