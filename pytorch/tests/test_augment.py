import pathlib
import re
import runpy

import numpy as np
import pytest
import rlf_torch
import torch
from torch.testing import assert_close
from torch.utils.data import DataLoader

EXAMPLES = pathlib.Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        ((12, 12), {}),
        ((8, 20), {"size": 8, "degrees": 15}),
        ((16, 10), {"size": (12, 8), "degrees": (-30, 5)}),
        ((12, 12), {"size": 12, "scale": (0.4, 1), "ratio": (3 / 4, 4 / 3), "degrees": 5}),
        ((6, 6), {"size": 12}),
        ((12, 12), {"size": 6}),
    ],
)
def test_it_shows_nothing_from_outside_and_says_what_it_drew(steerer, frame, options):
    z = 4 * torch.randn(24, 4, *frame)
    augment = rlf_torch.Augment(steerer, keep=0, sample=False, **options)
    found, motion = augment(z, return_motion=True)
    assert steerer.valid(frame, **motion).all()
    assert_close(found, steerer(z, **motion))


def test_what_it_draws_is_what_torchvisions_names_mean(steerer):
    options = {"scale": (0.4, 0.6), "ratio": (0.8, 1.25), "p": 0.25, "degrees": 3}
    augment = rlf_torch.Augment(steerer, 8, keep=0, **options)
    _, motion = augment.to("cpu")(4 * torch.randn(400, 4, 8, 8), return_motion=True)
    height, width = motion["box"][:, 2:].T / motion["scale"]
    for drawn, least, most in [
        (height * width / 64, 0.4, 0.6),
        (width / height, 0.8, 1.25),
        (motion["degrees"], -3, 3),
        (motion["box"][:, 0] / (8 - motion["box"][:, 2]), 0, 1),
    ]:
        assert_close(
            drawn.aminmax(),
            torch.tensor([least, most * 1.0]).unbind(),
            rtol=0,
            atol=(most - least) / 40,
        )
    assert 0.2 < motion["flip"].float().mean() < 0.3


def test_by_default_nothing_is_stretched_and_the_result_is_a_sample(steerer):
    z = 4 * torch.randn(4, 10, 16)
    found, motion = rlf_torch.Augment(steerer, (6, 12))(z, return_motion=True)
    assert motion["box"][3] / motion["box"][2] == pytest.approx(2)
    assert found.shape == (4, 6, 12)
    assert (found - steerer(z, **motion)).std() > 0.05


@pytest.mark.parametrize(
    ("options", "share"),
    [({}, 0.5), ({"keep": 0.8, "size": (4, 6), "degrees": 9}, 0.8), ({"keep": 0}, 0)],
)
def test_some_latents_are_kept_bit_for_bit(steerer, options, share):
    z = 4 * torch.randn(300, 4, 4, 6)
    found, motion = rlf_torch.Augment(steerer, **options)(z, return_motion=True)
    is_kept = (found == z).flatten(1).all(dim=1)
    assert is_kept.float().mean() == pytest.approx(share, abs=0.08 * bool(share))
    assert torch.equal(steerer(z, **motion)[is_kept], z[is_kept])


def test_a_latent_of_another_size_is_never_kept(steerer):
    z = 4 * torch.randn(9, 4, 6, 6)
    _, motion = rlf_torch.Augment(steerer, 4, keep=1)(z, return_motion=True)
    assert (motion["box"][:, 2:] > 4.5).all()


def test_a_mask_follows(steerer):
    labels = torch.randint(9, (1, 48, 64))
    moved = steerer.follow(labels, (6, 8), box=(1, 2, 4, 5), flip=True)
    assert torch.equal(moved, labels[:, 8:40, 16:56].flip(-1))
    soft = torch.rand(2, 1, 24, 32)
    expected = torch.nn.functional.interpolate(soft, scale_factor=1.5, mode="bilinear")
    assert_close(steerer.follow(soft, (6, 8), size=(9, 12)), expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"scale": (0.08, 1)}, "3.54 times"),
        ({"size": 256}, "latents of 8 x 8 cells"),
        ({"size": 3}, "fitted on"),
        ({"ratio": (0.5, 2)}, "ratio"),
        ({"scale": (1, 0.5)}, "rising"),
        ({"p": 50}, "p must lie between 0 and 1"),
        ({"keep": -1}, "keep must lie between 0 and 1"),
    ],
)
def test_what_some_draw_would_refuse_is_refused_at_once(steerer, options, named):
    with pytest.raises(ValueError, match=named):
        rlf_torch.Augment(steerer, **options)(4 * torch.randn(4, 8, 8))


@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.filterwarnings("ignore")
def test_workers_draw_different_motions(steerer, start):
    augment, z = rlf_torch.Augment(steerer, 6), 4 * torch.randn(4, 8, 8)
    augment(z)  # The parent has run it before.
    workers = {"num_workers": 2, "multiprocessing_context": start, "timeout": 120}
    found = list(DataLoader([z] * 4, batch_size=None, collate_fn=augment, **workers))
    assert len({x.sum().item() for x in found}) == 4


@pytest.mark.parametrize("suffix", ["", "_12x16"])
def test_the_example_for_kohyas_cache(tmp_path, suffix):
    stored = {"latents": 7 * np.random.default_rng(0).standard_normal((4, 12, 16), np.float32)}
    stored |= {"original_size": [1000, 700], "crop_ltrb": [0, 3, 128, 93]}
    np.savez(tmp_path / "a.npz", **{name + suffix: x for name, x in stored.items()})
    cache = runpy.run_path(str(EXAMPLES / "kohya_cache.py"))["KohyaCache"](tmp_path)
    cache.augment.keep = 0
    _, motion = cache.augment(torch.tensor(stored["latents"]), return_motion=True)
    torch.manual_seed(0)
    item = cache[0]
    assert item["latents"].shape == (4, 12, 16)
    top, left, height, width = motion["box"].tolist()
    left = 16 - left - width if motion["flip"] else left
    expected = torch.tensor([8 * top + 3, 8 * left]) * 12 / height
    assert_close(item["crop_top_left"].float(), expected, rtol=0, atol=0.51)
    assert item["original_size"].tolist() == [700, 1000]


def test_the_example_for_repas_moments():
    example = runpy.run_path(str(EXAMPLES / "repa_moments.py"))
    augmented, example["augment"].keep = example["augmented"], 0
    moments = torch.cat([4 * torch.randn(3, 1, 4, 8, 8), torch.full((3, 1, 4, 8, 8), 0.01)], dim=2)
    pictures = torch.arange(64, dtype=torch.uint8).expand(3, 3, 64, 64)
    moved, pictures = augmented(moments, pictures)
    assert moved.shape == moments.shape
    assert_close(moved[:, :, 4:], moments[:, :, 4:])
    assert (pictures.shape, pictures.dtype) == ((3, 3, 64, 64), torch.uint8)
    spans = (pictures[:, 0, 0, -1].int() - pictures[:, 0, 0, 0]).abs()
    assert 63 * 0.75 < spans.min() < 60


def test_the_readmes_examples_hold():
    page = (pathlib.Path(__file__).parents[1] / "README.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.S))
    assert "assert" in code
    exec(compile(code, "README.md", "exec"), {})
