"""A user's own Linen or NNX module, behind the interface of the built-in networks.

Its weights are `{"own": {"params": ..., other collections}}`. The other collections, such as
BatchNorm's averages, travel with the parameters, so that checkpoints and exports need no case for
them. A network is in training mode exactly when it is handed the weights that are being trained.
"""

import dataclasses
import importlib
import inspect
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax import traverse_util
from jaxtyping import Array, PRNGKeyArray

from rlf_jax.errors import UserError

Variables = dict[str, Any]

_KEY = "own"
# What Flax's users call the training switch: the names that are True in training, and the others.
_ON = re.compile(r"(is_|in_)?train(ing)?(_mode)?|enable_dropout|update_stats")
_OFF = re.compile(
    r"(is_|in_)?(det(erministic)?|inference|eval(uation)?|test(ing)?)(_mode)?"
    r"|use_running_(average|stats)"
)


@dataclasses.dataclass
class _Training:
    """One network's variables while a step is traced. Each call leaves its updates here."""

    variables: Variables
    key: PRNGKeyArray


@dataclasses.dataclass(frozen=True, eq=False)
class Own:
    """It has `init` and `apply` as a Linen module does. Its images are on [0, 1]."""

    module: Any
    image_shape: tuple[int, int, int] = (0, 0, 0)
    latent_shape: tuple[int, int] = (0, 0)
    standardised = False

    # By identity, since a module's fields may be lists or arrays.
    def __hash__(self) -> int:
        return hash((id(self.module), self.image_shape, self.latent_shape))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Own) and other.module is self.module and hash(other) == hash(self)

    def init(self, key: PRNGKeyArray, *inputs: Any) -> Variables:
        """A Linen module draws its weights from the key, and an NNX module keeps those it has."""
        if isinstance(self.module, nn.Module):
            module, mode = _linen_in_mode(self.module, training=True)
            variables = module.init(_streams(key), *inputs, **mode)
        else:
            variables = _nnx_variables(self.module)
        return {"params": {_KEY: _packed(variables)}}

    def apply(self, variables: Variables, *inputs: Any) -> Array:
        weights = variables["params"]
        if not isinstance(weights, _Training):
            return self._call(weights.get(_KEY, {}), None, inputs)[0]
        weights.key, key = jax.random.split(weights.key)
        output, state = self._call(weights.variables, key, inputs)
        weights.variables = weights.variables | jax.lax.stop_gradient(_packed(state))
        return output

    def _call(self, packed: Variables, key: PRNGKeyArray | None, inputs: Any) -> tuple[Any, Any]:
        variables = _unpacked(packed)
        if not isinstance(self.module, nn.Module):
            return _nnx_call(self.module, variables, key, inputs)
        module, mode = _linen_in_mode(self.module, training=key is not None)
        if key is None:
            return module.apply(variables, *inputs, **mode), {}
        changing = [name for name in variables if name != "params"]
        return module.apply(variables, *inputs, **mode, rngs=_streams(key), mutable=changing)


def is_module(value: object) -> bool:
    # Whoever has made an NNX module has imported NNX, and with some releases of jax nobody can.
    nnx = sys.modules.get("flax.nnx")
    return isinstance(value, nn.Module) or (nnx is not None and isinstance(value, nnx.Module))


def in_training(params: Any, key: Callable[[], PRNGKeyArray]) -> Any:
    """`params` with each own network's weights switched to training mode, for one step."""
    leaves, structure = jax.tree.flatten(params, _is_own)
    switched = (
        _Training(leaf[_KEY], jax.random.fold_in(key(), index)) if _is_own(leaf) else leaf
        for index, leaf in enumerate(leaves)
    )
    return jax.tree.unflatten(structure, switched)


def states(training: Any) -> list[Variables]:
    """What the calls since `in_training` have left in the collections other than `params`."""
    return [
        {name: tree for name, tree in leaf.variables.items() if name != "params"}
        for leaf in jax.tree.leaves(training)
        if isinstance(leaf, _Training)
    ]


def with_states(params: Any, found: list[Variables]) -> Any:
    """`params` with those collections in place of whatever an optimiser made of them."""
    remaining = iter(found)
    return jax.tree.map(
        lambda leaf: {_KEY: leaf[_KEY] | next(remaining)} if _is_own(leaf) else leaf,
        params,
        is_leaf=_is_own,
    )


def without_idle(updates: Any, gradients: Any) -> Any:
    """No update for an own network's weight that has no gradient, or it would decay."""

    def kept(update: Array, gradient: Array) -> Array:
        return jnp.where(gradient == 0, 0, update)

    def of_network(update: Any, gradient: Any) -> Any:
        return jax.tree.map(kept, update, gradient) if _is_own(update) else update

    return jax.tree.map(of_network, updates, gradients, is_leaf=_is_own)


def _is_own(node: Any) -> bool:
    return isinstance(node, dict) and node.keys() == {_KEY}


def _arguments(module: Any) -> Iterable[str]:
    return inspect.signature(type(module).__call__).parameters


def _flags(module: Any) -> list[str]:
    return [name for name, value in vars(module).items() if isinstance(value, bool | None)]


def _switches(names: Iterable[str], training: bool) -> dict[str, Any]:
    """The values of those among the names that are training switches."""
    meanings = (_ON, training), (_OFF, not training)
    return {name: value for name in names for known, value in meanings if known.fullmatch(name)}


def _linen_in_mode(module: nn.Module, training: bool) -> tuple[nn.Module, dict[str, Any]]:
    """The module with its fields switched, and the keyword arguments for its call."""
    arguments = _switches(_arguments(module), training)
    # `nn.merge_param` takes a switch as a field or as an argument, and never as both.
    fields: dict[str, Any] = {
        name: None if name in arguments else value
        for name, value in _switches(_flags(module), training).items()
    }
    return module.clone(**fields) if fields else module, arguments


def _streams(key: PRNGKeyArray) -> dict[str, PRNGKeyArray]:
    # Linen serves any other stream from "params".
    return dict(zip(("params", "dropout"), jax.random.split(key), strict=True))


def _packed(variables: Any) -> Variables:
    """All in float32, which can be differentiated and saved. Any other dtype goes in the name."""
    packed = {}
    for (*path, name), value in traverse_util.flatten_dict(variables).items():
        dtype = jnp.result_type(value)
        if jnp.issubdtype(dtype, jnp.complexfloating):
            raise UserError(f"the variable {name} is complex; keep its two parts as real arrays")
        marked = name if dtype == jnp.float32 else f"{name}:{dtype}"
        packed[*path, marked] = jnp.asarray(value, jnp.float32)
    return traverse_util.unflatten_dict(packed)


def _unpacked(packed: Variables) -> Variables:
    variables = {}
    for (*path, marked), value in traverse_util.flatten_dict(packed).items():
        name, _, dtype = marked.partition(":")
        variables[*path, name] = jnp.asarray(value, dtype or None)
    return traverse_util.unflatten_dict(variables)


def _nnx_split(module: Any) -> tuple[Any, ...]:
    nnx = importlib.import_module("flax.nnx")
    return nnx.split(module, nnx.Param, nnx.RngKey, nnx.RngCount, ...)


def _nnx_name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".").removesuffix(".value")


def _nnx_variables(module: Any) -> Variables:
    _, params, _, _, state = _nnx_split(module)
    return {
        collection: {_nnx_name(path): leaf for path, leaf in jax.tree.leaves_with_path(tree)}
        for collection, tree in (("params", params), ("state", state))
    }


def _nnx_call(
    module: Any, variables: Variables, key: PRNGKeyArray | None, inputs: Any
) -> tuple[Any, Variables]:
    """Calls a copy of the module with these variables, and with every stream seeded anew."""
    nnx, training = importlib.import_module("flax.nnx"), key is not None
    graph, params, keys, counts, state = _nnx_split(module)
    seeds = iter(
        jax.random.split(jax.random.key(0) if key is None else key, 1 + len(jax.tree.leaves(keys)))
    )

    def filled(collection: str, tree: Any) -> Any:
        return jax.tree.map_with_path(lambda path, _: variables[collection][_nnx_name(path)], tree)

    copy = nnx.merge(
        graph,
        filled("params", params),
        filled("state", state),
        jax.tree.map(lambda old: jax.random.split(next(seeds), old.shape), keys),
        jax.tree.map(jnp.zeros_like, counts),
    )
    (type(copy).train if training else type(copy).eval)(copy)
    for part in [node for _, node in nnx.iter_graph(copy) if isinstance(node, nnx.Module)]:
        vars(part).update(_switches(_flags(part), training))
    mode = _switches(_arguments(module), training)
    if "rngs" in _arguments(module):
        mode = mode | {"rngs": nnx.Rngs(next(seeds))}
    output = copy(*inputs, **mode)
    # Whatever the call has sown is no part of the module.
    changed = _nnx_variables(copy)["state"]
    return output, {"state": {name: changed[name] for name in variables.get("state", {})}}
