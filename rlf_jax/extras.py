"""Libraries that only some files need."""

import importlib
from typing import Any

from rlf_jax.errors import UserError


def require(module: str, extra: str, purpose: str) -> Any:
    """The module, or one line with the command that installs it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f'{purpose} needs an extra: run pip install ".[{extra}]" in the rlf_jax checkout'
        ) from error
