import copy
import json
import pathlib
import pickle
import subprocess
import sys

import cases
import numpy as np
import pytest
import rlf_torch
import torch
from torch.nn import functional
from torch.testing import assert_close

FIXTURES = pathlib.Path(__file__).parents[2] / "tests" / "fixtures"
Z = torch.tensor(cases.Z)
MOTION = {"flip": torch.tensor([True, False]), "degrees": 20, "size": (9, 12)}


@pytest.mark.parametrize("name", cases.TAKEN)
def test_what_is_taken(steerer, name):
    z, told, grid = cases.TAKEN[name]
    found = steerer(torch.tensor(z), **told, sample=True)
    assert found.shape == (*z.shape[:-2], *grid)
    assert found.is_contiguous()
    assert found.isfinite().all()


@pytest.mark.parametrize("name", cases.REFUSED)
def test_what_is_refused(steerer, name):
    z, told, named = cases.REFUSED[name]
    with pytest.raises(ValueError, match=named):
        steerer(torch.tensor(z), **told)


def test_the_grid_moves_as_pytorchs_own_functions_move_it(steerer):
    plain = copy.copy(steerer)
    plain.helps = False
    assert_close(plain(Z, flip=True), Z.flip(-1), rtol=0, atol=0)
    assert_close(plain(Z, degrees=90, expand=True), Z.rot90(1, (2, 3)), rtol=0, atol=0)
    for size in [(9, 12), (5, 8), (3, 4)]:
        expected = functional.interpolate(Z, size, mode="bilinear")
        assert_close(plain(Z, size=size), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_whole_cells_keep_their_bits(steerer, dtype):
    z, told = (cases.FACTOR * Z).to(dtype), {"scaling_factor": cases.FACTOR, "sample": True}
    assert torch.equal(steerer(z, box=(1, 2, 4, 5), **told), z[..., 1:5, 2:7])
    assert torch.equal(steerer(z, shift=(2, 0), **told)[..., 2:], z[..., :-2])
    assert torch.equal(steerer(z, flip=[False, True], **told)[0], z[0])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_it_follows_to_and_keeps_the_latents_dtype(steerer, dtype):
    expected, converted = steerer(Z, **MOTION), copy.deepcopy(steerer).to(dtype)
    with torch.autocast("cpu", torch.bfloat16):
        under_autocast = steerer(Z.bfloat16(), **MOTION, sample=True)
    assert under_autocast.dtype == torch.bfloat16
    for module, z in [(steerer, Z.to(dtype)), (converted, Z.to(dtype)), (converted, Z)]:
        found = module(z, **MOTION)
        assert found.dtype == z.dtype
        assert (found - expected).std() < 0.03 * expected.std()


@pytest.mark.parametrize("device", ["meta", "cuda"])
def test_nothing_stays_behind_on_the_cpu(steerer, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    moved, z = copy.deepcopy(steerer).to(device), Z.to(device)
    found = rlf_torch.Augment(moved, 6, degrees=5)(z, generator=torch.Generator())
    assert found.device == moved.valid((6, 8), degrees=5).device == z.device
    assert moved.follow(z, (6, 8), **MOTION).device == z.device
    with pytest.raises(ValueError, match="the steerer is on cpu"):
        steerer(z)
    if device == "cuda":
        assert_close(moved(z, **MOTION).cpu(), steerer(Z, **MOTION), rtol=0, atol=0.1)


def test_the_gradient_agrees_with_differences(steerer):
    def size(gain):
        generator = torch.Generator().manual_seed(0)
        return steerer(gain * Z, **MOTION, sample=True, generator=generator).square().mean()

    gain = torch.ones((), requires_grad=True)
    size(gain).backward()
    assert_close(gain.grad, (size(1.01) - size(0.99)) / 0.02, rtol=0.02, atol=0)


def test_a_generator_decides_a_sample_and_loading_draws_nothing():
    state = torch.get_rng_state()
    steerer = pickle.loads(pickle.dumps(rlf_torch.load("sdxl-vae")))
    first, again, other = (
        steerer(2 * Z, flip=True, sample=True, generator=torch.Generator().manual_seed(seed))
        for seed in (0, 0, 1)
    )
    assert torch.equal(first, again)
    assert (first - other).std() > 0.05
    assert torch.equal(state, torch.get_rng_state())


def test_a_large_batch_gives_what_its_rows_give(steerer, monkeypatch):
    z, degrees = 4 * torch.randn(7, 4, 6, 8), torch.arange(7) % 3 * 10
    expected = torch.stack([steerer(x, degrees=turn) for x, turn in zip(z, degrees, strict=True)])
    monkeypatch.setattr(rlf_torch, "_CELLS_AT_ONCE_ON_A_CPU", 3 * 48)
    assert_close(steerer(z, degrees=degrees), expected, rtol=0, atol=1e-3)


def test_it_compiles(steerer):
    graphs = []
    compiled = torch.compile(steerer, backend=lambda graph, _: graphs.append(graph) or graph)
    assert_close(compiled(Z, **MOTION), steerer(Z, **MOTION))
    assert any("conv2d" in graph.code for graph in graphs)


def test_it_needs_neither_jax_nor_the_compiler():
    program = """
import sys, torch, rlf_torch
rlf_torch.Augment(rlf_torch.load("sd-vae"), keep=0)(4 * torch.randn(4, 8, 8))
assert not {"jax", "rlf_jax", "torch._dynamo"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_first_releases_files_give_that_releases_results():
    with np.load(FIXTURES / "format_1_steerer_results.npz") as file:
        stored = {name: torch.tensor(x) for name, x in file.items()}
    motion = {name: stored[name] for name in ("angle", "flip", "scale", "shift")}
    for name, z, guess in [("steerer", "z", "guess"), ("token_steerer", "tokens", "token_guess")]:
        steerer = rlf_torch.load(FIXTURES / f"format_1_{name}.npz")
        found = steerer(stored[z].movedim(-1, 1), **motion, check=False)
        assert_close(found.movedim(1, -1), stored[guess], rtol=0, atol=1e-3)


def test_other_files_are_refused(tmp_path):
    with np.load(FIXTURES / "format_1_steerer.npz") as archive:
        arrays = dict(archive)
    later = json.dumps(json.loads(arrays["header"].item()) | {"format": 3}).encode()
    np.savez(tmp_path / "later.npz", **arrays | {"header": later})
    np.savez(tmp_path / "pickle.npz", **arrays | {"statistics/mean": np.array([print])})
    np.savez(tmp_path / "part.npz", **{k: x for k, x in arrays.items() if "lifting_1" not in k})
    for name, reason in {"later": "format 3", "pickle": "not a steerer", "part": "damaged"}.items():
        with pytest.raises(ValueError, match=reason):
            rlf_torch.load(tmp_path / f"{name}.npz")
    with pytest.raises(ValueError, match="sd-vae, sdxl-vae"):
        rlf_torch.load("sdxl")
