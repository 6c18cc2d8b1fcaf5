"""Keeps each module that has moved importable from where a release had it."""

import importlib
import importlib.abc
import importlib.machinery
import sys
from types import ModuleType

_HOMES = {
    "rlf_jax.checkpoints": "rlf_jax.runs.checkpoints",
    "rlf_jax.corrector": "rlf_jax.flow.fitting",
    "rlf_jax.exports": "rlf_jax.runs.exports",
    "rlf_jax.loading": "rlf_jax.runs.loading",
    "rlf_jax.logs": "rlf_jax.runs.logs",
    "rlf_jax.training.objectives": "rlf_jax.stages.objectives",
    "rlf_jax.training.pixel_loss": "rlf_jax.stages.pixel_loss",
    "rlf_jax.workdir": "rlf_jax.runs.workdir",
}


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:  # type: ignore[override]
        return importlib.machinery.ModuleSpec(name, self) if name in _HOMES else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(_HOMES[module.__name__])
