"""The steerer in the package, as its users call it."""

import json
import multiprocessing
import stat

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import rlf_jax
from pytorch.tests import cases
from rlf_jax.steering import forks, packaged
from rlf_jax.steering import steerer as steerers
from tests.support import ROOT

FACTOR, KEY, FIXTURES = cases.FACTOR, jax.random.key(0), ROOT / "tests" / "fixtures"
Z = cases.Z.transpose(0, 2, 3, 1)
MOTION = {"angle": np.array([0.5, -2.0]), "flip": np.array([True, False]), "scale": 1.1}


@pytest.fixture(scope="module")
def steerer():
    return rlf_jax.load_steerer("sd-vae")


@pytest.mark.parametrize("name", packaged.ENCODERS)
def test_it_is_small_and_knows_its_encoder(name):
    assert (packaged.FOLDER / f"{name}.npz").stat().st_size < 10e6
    assert rlf_jax.load_steerer(name).encoder == packaged.ENCODERS[name]


@pytest.mark.parametrize("name", cases.TAKEN)
def test_pytorch_gives_the_same(steerer, name, strict_ranks):
    torch, rlf_torch = map(pytest.importorskip, ("torch", "rlf_torch"))
    z, told, grid = cases.TAKEN[name]
    found = steerer(z, **told, layout="NCHW")
    assert found.shape == (*z.shape[:-2], *grid)
    assert_allclose(rlf_torch.load("sd-vae")(torch.tensor(z), **told), found, atol=1e-3)


def test_pytorch_gives_the_same_sample_and_valid_cells(steerer, monkeypatch):
    torch, rlf_torch = map(pytest.importorskip, ("torch", "rlf_torch"))
    noise, theirs = np.array(jax.random.normal(KEY, Z.shape)), rlf_torch.load("sd-vae")
    monkeypatch.setattr(torch, "randn", lambda *_, **__: torch.tensor(noise))
    found = theirs(torch.tensor(cases.Z), **MOTION, sample=True)
    assert_allclose(found.movedim(1, -1), steerer(Z, **MOTION, key=0), atol=1e-3)
    assert_array_equal(theirs.valid((6, 8), **MOTION), steerer.valid((6, 8), **MOTION))


@pytest.mark.parametrize("name", cases.REFUSED)
def test_what_does_not_fit_is_refused_by_name(steerer, name):
    z, told, named = cases.REFUSED[name]
    with pytest.raises(rlf_jax.UserError, match=named):
        steerer(z, **told, layout="NCHW")


@pytest.mark.parametrize(
    ("z", "told", "named"),
    [
        (cases.Z, {}, 'give layout="NCHW"'),
        (Z, {"layout": "NCHW"}, 'give layout="NHWC"'),
        (cases.Z[..., :4], {}, "first or last"),
        (Z, {"key": "a"}, "integer seed"),
    ],
)
def test_a_doubtful_layout_or_key_is_refused(steerer, z, told, named):
    with pytest.raises(rlf_jax.UserError, match=named):
        steerer(z, **told)


@pytest.mark.parametrize(
    ("z", "scale", "named"), [(Z * FACTOR, 1.0, "scaling_factor"), (Z, 4.0, "fitted on")]
)
def test_it_refuses_under_jit_too(steerer, z, scale, named):
    plain = steerer.replace(helps=False)
    with pytest.raises(Exception, match=named):
        jax.block_until_ready(jax.jit(lambda z, scale: plain(z, scale=scale))(z, scale))
    jax._src.dispatch.runtime_tokens.clear()  # Or the refusal is raised again when Python exits.


def test_only_the_cells_that_move_are_changed_even_by_a_sample(steerer):
    found = steerer(Z, flip=np.array([False, True]), key=KEY)
    assert_array_equal(found[0], Z[0])
    assert np.abs(found[1] - Z[1, :, ::-1]).mean() > 0.5
    assert np.abs(found - steerer(Z, flip=np.array([False, True]), key=1)).max() > 0.1
    shifted = steerer(Z, shift=np.array([[2, 0], [0, -1]]), key=KEY)
    assert_array_equal(shifted[0, :, 2:], Z[0, :, :-2])
    assert_array_equal(shifted[1, :-1], Z[1, 1:])
    assert_array_equal(steerer.valid((6, 8), shift=(2, 0))[0], [0, 0, 1, 1, 1, 1, 1, 1])
    assert_array_equal(steerer(Z, box=(1, 2, 3, 4)), Z[:, 1:4, 2:6])


@pytest.mark.parametrize("degrees", [90, 30, -100])
def test_it_turns_and_expands_as_pillow_does(steerer, degrees):
    ramp = np.add.outer(np.arange(21), 2 * np.arange(30)).astype(np.float32)
    expected = np.array(Image.fromarray(ramp + 1).rotate(degrees, Image.BILINEAR, expand=True)) - 1
    motion = {"degrees": degrees, "expand": True}
    found = steerer.replace(helps=False)(np.dstack([ramp] * 4), **motion, check=False)[..., 0]
    valid = np.array(steerer.valid(ramp.shape, **motion))
    assert_array_equal(valid, expected >= 0)
    assert_allclose(found[valid], expected[valid], atol=5e-3)


def test_a_box_is_resized_as_pillow_resizes_it(steerer):
    expected = Image.fromarray(Z[0, ..., 0]).resize((8, 6), Image.BILINEAR, (1.5, 0.7, 7, 5))
    found = steerer.replace(helps=False)(Z, box=(0.7, 1.5, 4.3, 5.5), size=(6, 8))
    assert_allclose(found[0, ..., 0], expected, atol=1e-4)


def test_rows_are_independent_under_jit_and_vmap(steerer):
    mapped = jax.jit(jax.vmap(lambda z, angle, flip: steerer(z, angle, flip, 1.1)))
    assert_allclose(mapped(Z, MOTION["angle"], MOTION["flip"]), steerer(Z, **MOTION), atol=1e-3)


def test_memory_does_not_grow_with_the_batch(steerer, monkeypatch):
    monkeypatch.setattr(steerers, "_CELLS_AT_ONCE_ON_A_CPU", 2 * 48)

    def compiled(z):
        return (
            jax.jit(lambda z: steerer(z, **{**MOTION, "angle": 0.5, "flip": True}, check=False))
            .lower(z)
            .compile()
        )

    few, many = np.tile(Z, (4, 1, 1, 1)), np.tile(Z, (256, 1, 1, 1))
    small, large = (compiled(z) for z in (few, many))
    assert_allclose(small(few)[-2], steerer(Z, **MOTION)[0], atol=1e-3)
    growth = large.memory_analysis().temp_size_in_bytes - small.memory_analysis().temp_size_in_bytes
    assert growth < 3 * many.nbytes


def test_the_gradient_of_a_sample_agrees_with_differences(steerer):
    def size(gain):
        return jnp.square(steerer(gain * Z[:1, :3, :3], 0.4, key=KEY)).mean()

    both = jax.jit(jax.value_and_grad(size))
    assert_allclose(both(1.0)[1], (both(1.01)[0] - both(0.99)[0]) / 0.02, rtol=0.02)


@pytest.mark.parametrize(("dtype", "second"), [(jnp.float16, -17), (jnp.bfloat16, 0.01)])
def test_a_pipelines_log_variances_or_deviations_give_the_same_result(steerer, dtype, second):
    def stored(z):
        return np.concatenate([(z - 0.3) * FACTOR, 0 * z + second], -1).transpose(0, 3, 1, 2)

    told = {"layout": "NCHW", "scaling_factor": FACTOR, "shift_factor": 0.3, "moments": True}
    found = steerer(stored(Z).astype(dtype), **MOTION, **told)
    assert found.dtype == dtype
    assert_allclose(np.float32(found), stored(np.array(steerer(Z, **MOTION))), atol=0.05)
    assert (found[:, 4:] == dtype(second)).all()


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("parent_has_steered", [True, False])
def test_a_forked_worker_is_refused_and_does_not_hang(steerer, parent_has_steered):
    def child(pipe):
        if not parent_has_steered:
            forks._process_that_started_jax.cache_clear()
        with pytest.raises(ValueError, match="rlf_torch") as refusal:
            steerer(Z, flip=True) if parent_has_steered else rlf_jax.load_steerer("sd-vae")
        pipe.send(str(refusal.value))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=child, args=(theirs,), daemon=True)
    process.start()
    assert ours.poll(60)
    assert "fork" in ours.recv()
    process.kill()


def test_the_first_releases_files_give_that_releases_results(tmp_path):
    with np.load(FIXTURES / "format_1_steerer_results.npz") as file:
        stored = dict(file)
    motion = {name: stored[name] for name in ("angle", "flip", "scale", "shift")}
    rlf_jax.load_steerer(FIXTURES / "format_1_steerer.npz").save(tmp_path / "again.npz")
    old, tokens = map(
        rlf_jax.load_steerer, [tmp_path / "again.npz", FIXTURES / "format_1_token_steerer.npz"]
    )
    assert_allclose(old(stored["z"], **motion), stored["guess"], atol=1e-3)
    assert_allclose(old(stored["z"], **motion, key=KEY), stored["sample"], atol=1e-3)
    assert_array_equal(old.valid(stored["z"].shape[1:3], **motion), stored["valid"])
    assert_allclose(
        tokens(stored["tokens"], **motion, check=False), stored["token_guess"], atol=1e-3
    )


def test_saving_keeps_a_files_mode(steerer, tmp_path):
    (file := tmp_path / "mine.npz").touch(0o600)
    steerer.save(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_other_files_are_refused(tmp_path):
    with np.load(packaged.FOLDER / "sd-vae.npz") as archive:
        arrays = dict(archive)
    later = json.dumps(json.loads(arrays["header"].item()) | {"format": 3}).encode()
    np.savez(tmp_path / "later.npz", **arrays | {"header": later})
    np.savez(tmp_path / "pickle.npz", **arrays | {"statistics/mean": np.array([print])})
    np.savez(tmp_path / "part.npz", **{k: x for k, x in arrays.items() if "lifting_1" not in k})
    for source, reason in {
        tmp_path / "later.npz": "format 3",
        tmp_path / "pickle.npz": "not a steerer",
        tmp_path / "part.npz": "damaged",
        tmp_path: "no steerer.npz",
        ROOT / "rlf_jax" / "pretrained.npz": "rlf_jax.load",
        "sdvae": "sd-vae",
    }.items():
        with pytest.raises(ValueError, match=reason):
            rlf_jax.load_steerer(source)
