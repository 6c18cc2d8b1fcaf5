"""The steerer in the package, as its users call it."""

import json
import multiprocessing
import runpy

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rlf_jax
from rlf_jax.steering.loading import PACKAGED
from tests.support import ROOT

FACTOR, KEY = 0.18215, jax.random.key(0)
Z = 4 * np.random.default_rng(0).standard_normal((2, 5, 6, 4)).astype(np.float32)
MOTION = {"angle": np.array([0.5, -2.0]), "flip": np.array([True, False]), "scale": 1.1}


@pytest.fixture(scope="module")
def steerer():
    return rlf_jax.load_steerer("sd-vae")


def test_it_is_small():
    assert PACKAGED["sd-vae"].stat().st_size < 10e6


def test_only_the_rows_that_move_are_changed_even_by_a_sample(steerer, strict_ranks):
    found = steerer(Z, flip=np.array([False, True]), key=KEY)
    assert_array_equal(found[0], Z[0])
    assert np.abs(found[1] - Z[1, :, ::-1]).mean() > 0.5
    assert (
        np.abs(found - steerer(Z, flip=np.array([False, True]), key=jax.random.key(1))).max() > 0.1
    )
    shifted = steerer(Z, shift=np.array([[2, 0], [0, -1]]))
    assert_array_equal(shifted[0, :, 2:], Z[0, :, :-2])
    assert_array_equal(shifted[1, :-1], Z[1, 1:])
    assert_array_equal(steerer.valid((5, 6), shift=(2, 0))[0], [0, 0, 1, 1, 1, 1])


def test_rows_are_independent_under_jit_and_vmap(steerer):
    mapped = jax.jit(jax.vmap(lambda z, angle, flip: steerer(z, angle, flip, 1.1)))
    assert_allclose(mapped(Z, MOTION["angle"], MOTION["flip"]), steerer(Z, **MOTION), atol=1e-3)


def test_the_gradient_of_a_sample_agrees_with_differences(steerer):
    def size(gain):
        return jnp.square(steerer(gain * Z[:1, :3, :3], 0.4, key=KEY)).mean()

    both = jax.jit(jax.value_and_grad(size))
    assert_allclose(both(1.0)[1], (both(1.01)[0] - both(0.99)[0]) / 0.02, rtol=0.02)


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_a_pipelines_latents_give_the_same_result(steerer, dtype):
    def stored(z):
        return np.concatenate([(z - 0.3) * FACTOR, 0 * z - 17], -1).transpose(0, 3, 1, 2)

    told = {"layout": "NCHW", "scaling_factor": FACTOR, "shift_factor": 0.3, "moments": True}
    found = steerer(stored(Z).astype(dtype), **MOTION, **told)
    assert found.dtype == dtype
    assert_allclose(np.float32(found), stored(np.array(steerer(Z, **MOTION))), atol=0.05)


@pytest.mark.parametrize(
    ("z", "told", "named"),
    [
        (Z * FACTOR, {}, "scaling_factor"),
        (Z, {"scaling_factor": FACTOR}, "scaling_factor"),
        (Z.transpose(0, 3, 1, 2), {}, 'give layout="NCHW"'),
        (Z, {"layout": "NCHW"}, 'give layout="NHWC"'),
        (np.tile(Z, 2), {}, "give moments=True"),
        (Z[..., :3], {}, "4 channels"),
        (Z * np.nan, {}, "NaN"),
        (Z.astype(int), {}, "floats"),
        (Z, {"angle": 90}, "radians"),
        (Z, {"scale": 0}, "scale must"),
        (Z, {"shift": (1, 2, 3)}, "two numbers"),
        (Z, {"angle": np.zeros(3)}, "leading axes"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(steerer, z, told, named):
    with pytest.raises(ValueError, match=named):
        steerer(z, **told)


def test_a_layout_is_checked_under_jit(steerer):
    with pytest.raises(ValueError, match="NCHW"):
        jax.jit(steerer.__call__)(Z.transpose(0, 3, 1, 2))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_refused_and_does_not_hang(steerer):
    def child(pipe):
        with pytest.raises(ValueError, match="spawn") as refusal:
            steerer(Z, flip=True)
        pipe.send(str(refusal.value))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=child, args=(theirs,), daemon=True)
    process.start()
    assert ours.poll(60)
    assert "fork" in ours.recv()
    process.kill()


def test_the_pytorch_example_learns():
    torch = pytest.importorskip("torch")
    train = runpy.run_path(str(ROOT / "examples" / "steer_in_pytorch.py"))["train"]
    losses = train(torch.tensor(np.tile(FACTOR * Z.transpose(0, 3, 1, 2), (32, 1, 1, 1))), 4)
    assert np.mean(losses[-4:]) < 0.8 * losses[0]


def test_other_files_are_refused(tmp_path):
    with np.load(PACKAGED["sd-vae"]) as archive:
        arrays = dict(archive)
    later = json.dumps(json.loads(arrays["header"].item()) | {"format": 2}).encode()
    np.savez(tmp_path / "later.npz", **arrays | {"header": later})
    np.savez(tmp_path / "pickle.npz", **arrays | {"statistics/mean": np.array([print])})
    np.savez(tmp_path / "part.npz", **{k: x for k, x in arrays.items() if "lifting_1" not in k})
    for source, reason in {
        tmp_path / "later.npz": "format 2",
        tmp_path / "pickle.npz": "not a steerer",
        tmp_path / "part.npz": "damaged",
        tmp_path: "no steerer.npz",
        ROOT / "rlf_jax" / "pretrained.npz": "rlf_jax.load",
        "sdvae": "sd-vae",
    }.items():
        with pytest.raises(ValueError, match=reason):
            rlf_jax.load_steerer(source)
