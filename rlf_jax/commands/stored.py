"""The flags of the commands that open a stored run."""

import os
from typing import Any

from absl import flags
from etils import epy

from rlf_jax.config import named

with epy.lazy_imports():
    from rlf_jax.config import fields
    from rlf_jax.runs import loading, workdir


def define_model_flags(values: flags.FlagValues, required: bool = True) -> None:
    text = "The folder of a run, an exported file, or pretrained."
    flags.DEFINE_string("workdir", None, text, values, required=required)
    flags.DEFINE_string("method", None, "Which of the run's methods. [The last]", values)
    flags.DEFINE_string("config", None, "The file with the run's own networks or group.", values)


def model_path(values: flags.FlagValues) -> str:
    """Without --workdir, it is the pretrained model even beside a folder of that name."""
    is_given = values["workdir"].present
    return loading.located(values.workdir) if is_given else str(loading.PRETRAINED_FILE)


def own_parts(values: flags.FlagValues) -> dict[str, Any]:
    """What `--config` brings in place of built-in parts. Only a file that the user names is run."""
    return vars(fields.resolved(named(values.config)).own) if values.config else {}


def model_inputs(name: str) -> list[str]:
    """An exported file, or the parts of a workdir that are the run's own."""
    path = os.path.expanduser(name)
    return [os.path.join(path, part) for part in workdir.ENTRIES] if os.path.isdir(path) else [path]
