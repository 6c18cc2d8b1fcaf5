"""Residual Latent Flow: equivariant autoencoders with a learned correction, in JAX."""

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

if TYPE_CHECKING:
    from rlf_jax import (
        config,
        data,
        flow,
        groups,
        losses,
        networks,
        pose,
        rivals,
        steering,
        symmetry,
        training,
    )
    from rlf_jax.errors import UserError
    from rlf_jax.evaluation.any_data import evaluate
    from rlf_jax.model import Model
    from rlf_jax.pipeline.run import train
    from rlf_jax.runs.loading import load, pretrained
    from rlf_jax.steering.fitting.fit import fit_steerer
    from rlf_jax.steering.loading import load_steerer
    from rlf_jax.steering.steerer import Steerer
    from rlf_jax.training.fitting import fit_corrector

__all__ = [
    "Model",
    "Steerer",
    "UserError",
    "config",
    "data",
    "evaluate",
    "fit_corrector",
    "fit_steerer",
    "flow",
    "groups",
    "load",
    "load_steerer",
    "losses",
    "networks",
    "pose",
    "pretrained",
    "rivals",
    "steering",
    "symmetry",
    "train",
    "training",
]

_HOMES = {
    "Model": "model",
    "Steerer": "steering.steerer",
    "UserError": "errors",
    "evaluate": "evaluation.any_data",
    "fit_corrector": "training.fitting",
    "fit_steerer": "steering.fitting.fit",
    "load_steerer": "steering.loading",
    "load": "runs.loading",
    "pretrained": "runs.loading",
    "train": "pipeline.run",
}


def __getattr__(name: str) -> Any:
    # On demand, so that importing the groups does not import the checkpoint and plotting stacks.
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
