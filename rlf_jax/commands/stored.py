"""The flags of the commands that open a stored run."""

import os
from typing import Any

from absl import flags

from rlf_jax.config import fields, named
from rlf_jax.runs.workdir import ENTRIES


def define_model_flags(values: flags.FlagValues) -> None:
    flags.DEFINE_string(
        "workdir", None, "The folder of a run, or an exported file.", values, required=True
    )
    flags.DEFINE_string(
        "method", None, "base, base_finetuned, flow or flow_finetuned; by default the last.", values
    )
    flags.DEFINE_string("config", None, "The file with the run's own networks or group.", values)


def own_parts(values: flags.FlagValues) -> dict[str, Any]:
    """What `--config` brings in place of built-in parts. Only a file that the user names is run."""
    return vars(fields.resolved(named(values.config)).own) if values.config else {}


def model_inputs(workdir: str) -> list[str]:
    """An exported file, or the parts of a workdir that are the run's own."""
    path = os.path.expanduser(workdir)
    return [os.path.join(path, part) for part in ENTRIES] if os.path.isdir(path) else [path]
