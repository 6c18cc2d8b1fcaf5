import jax
import numpy as np
import pytest
from scipy import stats

from rlf_jax import fit_corrector
from rlf_jax.networks.velocity import MLPVelocity
from rlf_jax.training.fitting import is_clear_gain

KEY = jax.random.key(0)
SMALL = {"steps": 300, "batch_size": 64, "network": MLPVelocity(width=32, depth=1)}
Z0 = np.random.default_rng(0).normal(size=(600, 3, 2)).astype(np.float32) + 5
Z1 = Z0 + 0.3 * np.tanh(Z0[:, ::-1] - 5)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_it_corrects_unseen_latents_at_any_scale(scale):
    z0, z1 = scale * Z0, scale * Z1
    corrector = fit_corrector(jax.random.key(0), z0[:500], z1[:500], **SMALL)
    corrected = jax.jit(type(corrector).__call__)(corrector, z0[500:])
    assert np.mean((corrected / scale - Z1[500:]) ** 2) < 0.05 * np.mean((Z0 - Z1) ** 2)


def test_equal_pairs_are_left_alone_and_one_latent_needs_no_batch_axis():
    with pytest.warns(UserWarning, match="nothing better"):
        corrector = fit_corrector(KEY, Z0[:500], Z0[:500], **SMALL)
    np.testing.assert_allclose(corrector(Z0[-1]), Z0[-1], atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"z1": Z1[:5]}, "share a shape"),
        ({"z1": Z1 * np.nan}, "finite"),
        ({"z1": np.float64(1e60) * Z1}, "1e30"),
        ({"objects": [1] * 600}, "2 objects or more"),
        ({"context": Z0[:5]}, "a row for each"),
        ({"context": 1j * Z0}, "context must be real"),
        ({"objective": "regression", "solver_steps": 3}, "no solver_steps"),
        ({"learning_rate": -1.0}, "above 0"),
        ({"learning_rate": np.nan}, "above 0"),
    ],
)
def test_bad_arguments_are_refused(changes, message):
    with pytest.raises(ValueError, match=message):
        fit_corrector(jax.random.key(0), **{"z0": Z0, "z1": Z1} | changes)


def test_the_context_is_used_in_any_units():
    angle = np.random.default_rng(1).uniform(-1, 1, 600)
    z1, context = Z0 + angle[:, None, None], 1000 + 100 * angle
    corrector = fit_corrector(KEY, Z0[:500], z1[:500], context[:500], **SMALL)
    assert np.mean((corrector(Z0[500:], context[500:]) - z1[500:]) ** 2) < 0.01 * np.var(angle)
    assert corrector.losses["steps"][-1] == 300
    assert corrector.losses["validation"].min() < 0.01 < corrector.losses["validation"][0]
    with pytest.raises(ValueError, match="fitted to real latents"):
        corrector(1j * Z0, context)
    with pytest.raises(ValueError, match="needs a context of 1 values"):
        corrector(Z0)


def test_what_holds_only_for_seen_objects_is_noticed_and_left_out():
    rng, objects = np.random.default_rng(0), np.repeat(list("abcdefghijklmnopqrst"), 25)
    centres, shifts = rng.normal(size=(2, 20, 3, 2)).repeat(25, axis=1)
    z0 = centres + 0.05 * rng.normal(size=centres.shape)
    assert fit_corrector(KEY, z0, z0 + shifts, **SMALL).helps
    with pytest.warns(UserWarning, match="nothing better than no correction on its held-out obj"):
        corrector = fit_corrector(KEY, z0, z0 + shifts, objects=objects, **SMALL)
    assert corrector.losses["training"][-1] < 0.5 < 1 < corrector.losses["validation"][-1]
    np.testing.assert_array_equal(corrector(Z0), Z0)


def test_a_few_objects_never_show_a_gain():
    with pytest.warns(UserWarning, match="needs 8 objects to show a gain, and has 7"):
        corrector = fit_corrector(KEY, Z0[:70], Z0[:70] + 1, objects=np.arange(70) % 7, **SMALL)
    assert corrector.losses["validation"][-1] < 0.1 and not corrector.helps


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_a_gain_is_clear_when_students_t_test_says_so(count):
    gains = np.random.default_rng(0).normal(0.1, 0.03 * count, (200, count))
    ones, each = np.ones(count), np.arange(count)
    found = jax.jit(jax.vmap(lambda x: is_clear_gain(ones, 1 - x, ones > 0, each, count)))(gains)
    expected = count > 1 and stats.ttest_1samp(gains, 0, 1, alternative="greater").pvalue < 0.023
    np.testing.assert_array_equal(found, expected)
    assert found.any() == (count > 1)


@pytest.mark.filterwarnings("error")
def test_complex_latents_are_corrected_in_both_parts():
    z0 = Z0[..., 0] + 1j * Z0[..., 1]
    corrector = fit_corrector(KEY, z0[:500], z0[:500] + 1 + 2j, **SMALL)
    assert np.abs(corrector(z0[500:]) - z0[500:] - (1 + 2j)).mean() < 0.03


def test_solver_steps_select_the_flow():
    corrector = fit_corrector(KEY, Z0[:500], Z1[:500], solver_steps=4, **SMALL)
    assert corrector.steps == 4
    assert np.mean((corrector(Z0[500:]) - Z1[500:]) ** 2) < 0.05 * np.mean((Z0 - Z1) ** 2)
