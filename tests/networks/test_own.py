"""A user's own module: its training switch, and its frozen weights."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from numpy.testing import assert_array_equal

from rlf_jax.networks import own
from rlf_jax.training.step import TrainState, adamw, gradient_step, muon
from tests.support import require_nnx

KEY, X = jax.random.key(0), np.ones((2, 3), np.float32)
NAMES = {"training": True, "is_training": True, "train": True}
NAMES |= {"deterministic": False, "use_running_average": False, "inference": False}


def switch_by_mode(module):
    """What the module returns while it is being trained, and then otherwise."""
    network = own.Own(module)
    params = network.init(KEY, X)["params"]
    return [network.apply({"params": p}, X) for p in (own.in_training(params, lambda: KEY), params)]


def with_argument(base, name):
    return type("Net", (base,), {"__call__": eval(f"lambda self, x, *, {name}: {name}")})()


def with_field(name):
    body = {"__annotations__": {name: bool}, "__call__": lambda self, x: getattr(self, name)}
    return type("Net", (nn.Module,), body)(False)


@pytest.mark.parametrize(("name", "in_training"), NAMES.items())
def test_a_linen_switch_is_set_as_an_argument_or_as_a_field(name, in_training):
    for module in (with_argument(nn.Module, name), with_field(name)):
        assert switch_by_mode(module) == [in_training, not in_training]


@pytest.mark.parametrize(("name", "in_training"), NAMES.items())
def test_an_nnx_switch_is_set_as_an_argument_or_as_an_attribute(name, in_training):
    nnx = require_nnx()

    class Net(nnx.Module):
        def __init__(self):
            setattr(self, name, False)

        def __call__(self, x):
            return getattr(self, name)

    for module in (with_argument(nnx.Module, name), Net(), nnx.Sequential(Net())):
        assert switch_by_mode(module) == [in_training, not in_training]


def test_a_switch_that_is_both_a_field_and_an_argument_is_given_once():
    class Net(nn.Module):
        deterministic: bool | None = None
        trainable: bool = True

        def __call__(self, x, deterministic=None):
            assert self.trainable
            return nn.merge_param("deterministic", self.deterministic, deterministic)

    assert switch_by_mode(Net()) == switch_by_mode(Net(True)) == [False, True]


class HalfFrozen(nn.Module):
    @nn.compact
    def __call__(self, x):
        x = jax.lax.stop_gradient(nn.Dense(4, name="backbone")(x))
        return nn.Dense(2, name="head")(x)[:, 0]


@pytest.mark.parametrize("make", [adamw, muon])
def test_weights_that_get_no_gradient_do_not_move(make):
    network, optimizer = own.Own(HalfFrozen()), make(0.1, 9, schedule="constant", weight_decay=0.5)
    start = network.init(KEY, X)["params"]

    def loss(params, *_):
        params = own.in_training(params, lambda: KEY)
        return network.apply({"params": params}, X).sum(), {}, own.states(params)

    step = jax.jit(lambda state: gradient_step(state, None, None, loss, optimizer)[0])
    end = step(TrainState(start, optimizer.init(start))).params
    before, after = (params["own"]["params"] for params in (start, end))
    assert_array_equal(after["backbone"]["kernel"], before["backbone"]["kernel"])
    has_moved = after["head"]["kernel"] != before["head"]["kernel"]
    assert_array_equal(has_moved, 4 * [[True, False]])


def test_a_built_in_weight_decays_even_in_a_step_without_a_gradient():
    """Those behind a layer that starts at zero have none at first, and released runs decayed."""
    state, optimizer = TrainState({"w": jnp.ones(1)}, None), optax.adamw(0.1, weight_decay=0.5)
    state = state._replace(optimizer=optimizer.init(state.params))
    state, _ = gradient_step(state, None, None, lambda *_: (0.0, {}, []), optimizer)
    assert state.params["w"] == pytest.approx(0.95)


def test_complex_weights_are_refused():
    with pytest.raises(ValueError, match="kernel is complex"):
        own.Own(nn.Dense(1, use_bias=False, param_dtype=jnp.complex64)).init(KEY, X)
