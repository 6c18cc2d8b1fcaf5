import types

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import flow

pytestmark = pytest.mark.usefixtures("strict_ranks")
KEY = jax.random.key(0)
Z0, Z1 = np.random.default_rng(0).normal(size=(2, 5, 3, 2)).astype(np.float32)


def growing(z, t):
    return z * t[:, None, None]


def test_loss_is_equation_14():
    t = np.linspace(0, 1, 5)[:, None, None]
    expected = np.mean((((1 - t) * Z0 + t * Z1) * t - (Z1 - Z0)) ** 2)
    assert_allclose(flow.loss(growing, KEY, Z0, Z1, t.ravel()), expected, rtol=1e-6)


def test_each_row_draws_a_uniform_time():
    zeros = jnp.zeros(20_000)
    assert flow.loss(lambda z, t: t, KEY, zeros, zeros) == pytest.approx(1 / 3, abs=0.01)


def test_the_bridge_velocity_is_the_derivative_of_its_path():
    t, noise = jnp.linspace(0.1, 0.9, 5), 0.3 * Z0[::-1]
    _, slope = jax.jvp(lambda t: flow.path(Z0, Z1, t, noise)[0], (t,), (jnp.ones(5),))
    assert_allclose(flow.path(Z0, Z1, t, noise)[1], slope, atol=1e-5)
    assert np.isfinite(flow.loss(growing, KEY, Z0, Z1, jnp.zeros(5), sigma=0.1))


@pytest.mark.parametrize("steps", [1, 3, 10, 49])
def test_euler_takes_exactly_the_steps_asked_for(steps):
    expected = Z0 * np.prod(1 + np.arange(steps) / steps**2)
    assert_allclose(flow.correct(growing, Z0, steps), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("solver", "order"), [("euler", 1), ("heun", 2), ("midpoint", 2), ("bosh3", 3)]
)
def test_order_of_convergence(solver, order):
    ends = [flow.correct(lambda z, t: z, jnp.ones(1), steps, solver=solver) for steps in (6, 12)]
    coarse, fine = np.abs(np.ravel(ends) - np.e)
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.2)


def test_correct_works_under_jit_vmap_and_grad():
    def end(rate):
        return flow.correct(lambda z, t: rate * z, jnp.ones((1, 1)))[0, 0]

    rates = jnp.array([0.5, -1.0])
    assert_allclose(jax.jit(jax.vmap(jax.grad(end)))(rates), (1 + rates / 10) ** 9, rtol=1e-5)


@pytest.mark.parametrize("derivative", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize(("solver", "expected"), [("euler", 2.25), ("heun", 1.625**2)])
def test_correct_differentiates_in_both_modes(derivative, solver, expected):
    slope = derivative(lambda z: flow.correct(lambda z, t: z, z, 2, solver=solver))(jnp.ones(1))
    assert_allclose(slope, [[expected]], rtol=1e-6)


@pytest.mark.parametrize(("dtype", "steps"), [("bfloat16", 1), ("bfloat16", 50), ("float16", 500)])
def test_small_steps_are_not_rounded_away_in_half_precision(dtype, steps):
    def velocity(z, t):
        assert z.dtype == dtype
        return jnp.full(z.shape, 0.1)

    end = flow.correct(velocity, jnp.ones((1, 1), dtype), steps)
    assert end.dtype == dtype
    assert end[0, 0] == jnp.asarray(1.1, dtype)


@pytest.mark.filterwarnings("error")
def test_complex_latents_have_a_real_loss_and_keep_their_imaginary_part():
    z0 = Z0 + 1j * Z1
    assert flow.loss(lambda z, t: 0 * z, KEY, z0, z0 + 1 + 2j) == pytest.approx(5)
    assert_allclose(flow.correct(lambda z, t: 1j * z, z0, 4), z0 * (1 + 0.25j) ** 4, rtol=1e-5)


def test_several_steps_are_diffraxs(monkeypatch):
    solution = types.SimpleNamespace(controller_state=(None, Z1))
    monkeypatch.setattr(diffrax, "diffeqsolve", lambda *_, **__: solution)
    assert_allclose(flow.correct(growing, Z0, 2), Z1)


def test_a_solve_exports_for_accelerators():
    solve = jax.jit(lambda z: flow.correct(growing, z, 2))
    assert "callback" not in jax.export.export(solve, platforms=["cuda", "tpu"])(Z0).mlir_module()


def test_a_solve_runs_under_shard_map():
    mesh, rows = jax.sharding.Mesh(jax.devices()[:1], ("data",)), jax.sharding.PartitionSpec("data")
    solve = jax.shard_map(
        lambda z: flow.correct(growing, z, 2), mesh=mesh, in_specs=rows, out_specs=rows
    )
    end, slope = jax.jit(jax.value_and_grad(lambda z: solve(z).sum()))(Z0)
    assert_allclose(end, 1.25 * Z0.sum(), rtol=1e-5)
    assert_allclose(slope, 1.25, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_dtype_is_kept_where_64_bits_are_on(dtype):
    with jax.enable_x64():
        end = flow.correct(lambda z, t: z, jnp.ones(1, dtype), 3)
        assert end.dtype == dtype
        assert_allclose(end, (4 / 3) ** 3, rtol=8 * np.finfo(dtype).eps)


def test_the_difference_of_unsigned_latents_does_not_wrap_round():
    z0, z1 = np.uint8([[5]]), np.uint8([[2]])
    assert flow.loss(lambda z, t: 0 * z, KEY, z0, z1) == 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: flow.loss(growing, KEY, Z0, Z1[:1]), "share a shape"),
        (lambda: flow.correct(growing, Z0, 0), "steps"),
        (lambda: flow.correct(growing, Z0, solver="rk"), "choose from"),
        (lambda: flow.correct(lambda z, t: z[:1], Z0), "shape of z"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
