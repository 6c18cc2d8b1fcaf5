"""Whether the networks and the group that a user gives are those that a run was trained with.

A stored run cannot hold code, so it holds what each part computed from fixed weights and inputs.
That notices another activation or representation, and lets a class be moved or tidied.
"""

from collections.abc import Collection, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from rlf_jax.config import build
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.groups import Group
from rlf_jax.networks.own import Own

# `outputs`, the relative `tolerance` of their precision and, for a group, the `elements`.
Probe = Mapping[str, Any]
Probes = Mapping[str, Probe]  # By part.

_ROWS, _OUTPUTS = 2, 16
_TOLERANCE, _HALF_PRECISION_TOLERANCE = 1e-3, 5e-2


def probes(settings: Settings, colours: int) -> Probes:
    """Of each own part."""
    return {part: _of_part(part, settings, colours, None) for part in settings.own.names()}


def check(
    settings: Settings, colours: int, stored: Probes, source: object, parts: Collection[str]
) -> None:
    """Refuses any of the `parts` that computes something else than it did."""
    for part in (part for part in parts if part in stored):
        now = _of_part(part, settings, colours, stored[part].get("elements"))
        require_same(source, part, stored[part], now, "train in another workdir")


def require_same(source: object, part: str, then: Probe, now: Probe, advice: str) -> None:
    a, b = np.array(then["outputs"]), np.array(now["outputs"])
    if a.shape != b.shape or np.linalg.norm(b - a) > then["tolerance"] * np.linalg.norm(a):
        raise UserError(
            f"{source} was trained with another {part}: this one computes something else; "
            f"give the {part} as it was then, or {advice}"
        )


def stored(content: Any, source: object) -> Probes:
    """From the JSON of a workdir or an export."""
    try:
        for probe in content.values():
            np.array([*probe["outputs"], probe["tolerance"]], float).reshape(_OUTPUTS + 1)
            np.array(probe.get("elements", ()), float)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UserError(f"{source} is damaged: its probes are unreadable") from error
    return content


def _of_part(part: str, settings: Settings, colours: int, elements: Any) -> dict[str, Any]:
    group, side, flow = build.group(settings), settings.data.image_size, settings.flow
    image, latent = (side, side, colours), (group.dim, settings.latent.channels)
    # Unlike `default_rng`, this generator gives the same numbers in every release of NumPy.
    rng = np.random.RandomState(0)

    def rows(shape: tuple[int, ...]) -> np.ndarray:
        return rng.rand(_ROWS, *shape).astype(np.float32)

    if part == "group":
        return _of_group(group, rows(latent)[0], elements)
    inputs: list[Any] = [rows(image if part == "encoder" else latent)]
    if part == "velocity":
        features = jax.eval_shape(group.features, group.identity()).shape if flow.sees_g else None
        inputs += [rows(()), features and rows(features), *[rows(latent)] * flow.sees_start]
    return of_network(Own(getattr(settings.own, part), image, latent), inputs)


def of_network(network: Own, inputs: list[Any]) -> dict[str, Any]:
    rng = np.random.RandomState(1)

    def weight(path: Any, like: jax.ShapeDtypeStruct) -> np.ndarray:
        if path[2].key != "params":  # Such as a variance, which must be positive.
            return np.ones(like.shape, like.dtype)
        return np.asarray(rng.randn(*like.shape) / np.sqrt(np.prod(like.shape[:-1])), like.dtype)

    shapes = jax.eval_shape(network.init, jax.random.key(0), *inputs)
    return _probe(network.apply, jax.tree.map_with_path(weight, shapes), *inputs)


def _of_group(group: Group, z: np.ndarray, elements: Any) -> dict[str, Any]:
    if elements is None:
        elements = jax.jit(lambda key: group.sample(key, (_OUTPUTS, 1)))(jax.random.key(0)).tolist()
    g = np.asarray(elements, jax.eval_shape(group.identity).dtype)
    if g.shape[2:] != jax.eval_shape(group.identity).shape:
        return {"outputs": [0.0] * _OUTPUTS}
    return _probe(group.act, g, z) | {"elements": elements}


def _probe(function: Any, *arguments: Any) -> dict[str, Any]:
    with jax.default_matmul_precision("highest"):
        traced = jax.jit(function).trace(*arguments)
        output = np.nan_to_num(np.asarray(traced.lower().compile()(*arguments), jnp.float32))
    # Row by row, since a matrix of all projections would be many times the size of a picture.
    rng = np.random.RandomState(2)
    outputs = [float(output.ravel() @ rng.randn(output.size)) for _ in range(_OUTPUTS)]
    is_coarse = "f16[" in str(traced.jaxpr)
    return {"outputs": outputs, "tolerance": _HALF_PRECISION_TOLERANCE if is_coarse else _TOLERANCE}
