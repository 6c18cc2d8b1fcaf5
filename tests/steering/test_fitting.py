import chex
import einops
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import rlf_jax
from rlf_jax.config.steering import Pictures
from rlf_jax.data.cache import Cache
from rlf_jax.steering.fitting import crops, orbits, pictures
from rlf_jax.steering.fitting.encoder import Encoder
from rlf_jax.steering.warps import Warp
from tests.support import noise, save

KEY = jax.random.key(0)
SMALL = {"steerer.width": 12, "steerer.blocks": (1, 1), "steerer.flow_blocks": 1}
SMALL |= {"steerer.fineness": 2, "flow.steps": 5, "run.validation_steps": 0}
SMALL |= {"regression.learning_rate": 1e-2, "regression.optimizer": "adamw"}
SMALL |= {"flow.optimizer": "adamw"}


def smooth(count, side=16, blur=1.5, seed=0):
    x = np.random.default_rng(seed).standard_normal((count, side, side, 3))
    x = ndimage.gaussian_filter(x, blur, axes=(1, 2))
    return np.clip(0.5 + 0.15 * x / x.std(), 0, 1).astype(np.float32)


def patches(x):
    """The green of each 2 x 2 patch as 4 channels, which a flip of the grid leaves unswapped."""
    return einops.rearrange(x[..., 1], "b (h p) (w q) -> b h w (p q)", p=2, q=2)


def pooled(x, stride=4):
    return einops.reduce(x, "b (h p) (w q) c -> b h w c", "mean", p=stride, q=stride)


def fitted(encode=patches, images=None, **options):
    options = {"steps": 250, "fields": SMALL} | options
    return rlf_jax.fit_steerer(KEY, encode, smooth(40) if images is None else images, **options)


def test_it_learns_resumes_and_is_stored(tmp_path, capsys):
    seen = []
    steerer = fitted(lambda x: seen.append(len(x)) or patches(x), workdir=tmp_path / "w")
    assert (steerer.stride, steerer.helps, sum(seen)) == (2, True, 2 + 40 * 8)
    assert "On 4 held-out pictures" in capsys.readouterr().out
    x = smooth(4, 24, seed=1)[:, :20]  # New pictures, on another grid.
    z, true = patches(x), patches(x[:, :, ::-1])
    found = steerer(z, flip=True)
    assert np.square(found - true).mean() < 0.3 * np.square(z[:, :, ::-1] - true).mean()

    seen.clear()
    again = fitted(
        lambda x: seen.append(len(x)) or patches(x), smooth(40)[::-1], workdir=tmp_path / "w"
    )
    assert sum(seen) == 2
    steerer.save(tmp_path / "mine.npz")
    for other in (again, *map(rlf_jax.load_steerer, (tmp_path / "w", tmp_path / "mine.npz"))):
        assert_array_equal(other(z, flip=True), found)
        assert other.errors == steerer.errors

    for changes, reason in [
        ({"encode": lambda x: patches(1 - x)[..., ::-1]}, "another encoder"),
        ({"images": smooth(41)}, "the pictures' fingerprint was"),
        ({"steps": 9}, "already trained to step 250"),
        ({"fields": SMALL | {"steerer.width": 8}}, "steerer.width was 12"),
    ]:
        with pytest.raises(ValueError, match=reason):
            fitted(workdir=tmp_path / "w", **changes)


def test_start_from_goes_on_from_another_steerer_unless_that_is_larger(tmp_path):
    fitted(steps=20).save(file := tmp_path / "first.npz")
    fields = SMALL | {"start_from": str(file), "flow.steps": 0}
    first, second = rlf_jax.load_steerer(file), fitted(steps=20, fields=fields)
    chex.assert_trees_all_equal(second.params["flow"], first.params["flow"])
    assert second.errors["after"] < 0.9 * first.errors["after"]
    with pytest.raises(ValueError, match="at least as wide"):
        fitted(fields=fields | {"steerer.width": 8})


def test_a_steerer_that_does_not_help_says_so_and_only_moves_the_grid():
    def brightness(x):
        return np.ones((len(x), 8, 8, 4)) * np.arange(4)

    with pytest.warns(UserWarning, match="does not help"):
        steerer = fitted(brightness, steps=20)
    z = 2 * patches(smooth(1))
    assert_array_equal(steerer(z, flip=True, key=KEY), z[:, :, ::-1])


def test_a_backdrop_leaves_some_of_the_crop_amid_little_detail():
    picture, corner = noise(shape=(96, 96, 3)), np.array([48, 0])
    made = [crops._on_a_backdrop(picture, corner, 48, np.random.default_rng(n)) for n in range(40)]
    kept = np.mean([(each == picture).all(axis=-1) for each in made], axis=0)
    assert 0.15 < kept[:48, 48:].mean() < 0.5 and kept[64:, :32].max() == 0
    assert np.median(np.abs(np.diff(np.int16(made)[:, 64:, :32], axis=1))) == 0


def test_an_orbits_crops_differ_by_its_warps(tmp_path, monkeypatch):
    for sharp_edged in ("_scribble", "_on_a_backdrop"):
        monkeypatch.setattr(crops, sharp_edged, lambda picture, *_: picture)
    photographs, rng = np.uint8(255 * smooth(6, 100, blur=12)), np.random.default_rng(0)
    found = orbits.encoded(photographs, Encoder.measured(pooled, 64), 1, Cache(tmp_path))
    orbit, source, targets = found.draw(rng, 64)
    z, upright = found.large.latents[orbit, source], found.large.latents[orbit, crops.UPRIGHT]
    assert_allclose(pooled(found.thumbnails[orbit, source] / 255), z, atol=1e-6)
    warp, pixels = found.draw_unencoded(rng, orbit)
    for start, (each, true, _) in [
        (z, targets[0]),
        (z, targets[1]),
        (upright, (warp, pooled(pixels / 255), 1)),
    ]:
        inside = ndimage.binary_erosion(each.valid, np.ones((1, 3, 3)))
        assert np.abs(jax.jit(Warp.moved)(each, start) - true)[inside].mean() < 0.004


@pytest.mark.parametrize(
    ("encode", "size", "stride"),
    [
        (lambda x: x[:, ::8, ::8], 96, 8),  # It pads.
        (lambda x: x[:, 7::8, 7::8], 96, 8),  # It drops what is left over.
        (lambda x: pooled(x, 16), 96, 16),  # It takes whole patches only.
        (lambda x: pooled(x, 14), 98, 14),
    ],
)
def test_the_stride_is_found(encode, size, stride):
    encoder = Encoder.measured(encode, 100)
    assert (encoder.size, encoder.stride) == (size, stride)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"encode": lambda x: patches(x).transpose(0, 3, 1, 2)}, "last axis"),
        ({"encode": lambda x: x.mean(axis=(1, 2))}, "cells, cells"),
        ({"encode": lambda x: x * np.nan}, "NaN"),
        ({"encode": lambda x: x.cuda()}, "AttributeError.*image_size"),
        ({"images": 255 * smooth(5)}, r"\[0, 1\]"),
        ({"images": smooth(5).transpose(0, 3, 1, 2)}, "height, width, 3"),
        ({"images": smooth(1).repeat(9, 0)}, "4 different pictures"),
        ({"fields": {"steerer.widht": 3}}, "did you mean steerer.width"),
        ({"fields": {"data.orbits": 0.0}}, "data.orbits"),
        ({"fields": {"polishing.steps": 5}}, "sd_vae"),
        ({"images": 5}, "a folder, an array or a list"),
        ({"steps": 0}, "regression.steps"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(options, reason, tmp_path):
    with pytest.raises(ValueError, match=reason):
        fitted(workdir=tmp_path / "w", **options)
    assert not (tmp_path / "w").exists()


def test_a_val_folder_is_held_out_and_its_copies_are_not_trained_on(tmp_path):
    for seed, name in enumerate(["val/a.png", "val/b.png", "c.png", "x/d.png", "e.PNG"]):
        save(tmp_path / name, noise(seed))
    save(tmp_path / "x" / "copy.png", noise(0))
    training, held_out = pictures.read(tmp_path, Pictures())
    assert {x.tobytes() for x in held_out} == {noise(seed).tobytes() for seed in (0, 1)}
    assert {x.tobytes() for x in training} == {noise(seed).tobytes() for seed in (2, 3, 4)}


def test_a_val_folder_of_one_picture_is_refused(tmp_path):
    for seed, name in enumerate(["val/a.png", "b.png", "c.png", "d.png", "e.png"]):
        save(tmp_path / name, noise(seed))
    with pytest.raises(ValueError, match="val/ holds 1"):
        pictures.read(tmp_path, Pictures())


def test_icons_are_left_out_by_name_from_any_kind_of_list(tmp_path, caplog):
    files = [tmp_path / f"{'icon' if index < 9 else 'photo'}{index}.png" for index in range(17)]
    for seed, file in enumerate(files):
        save(file, noise(seed, (16, 16, 3) if seed < 9 else (64, 80, 3)))
    for source in (tmp_path, files, iter(files)):
        split = pictures.read(source, Pictures())
        assert (split.usual_side, sum(map(len, split))) == (64, 8)
    assert "icon8.png" in caplog.text
