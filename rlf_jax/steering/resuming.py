"""What a steerer's workdir records, and whether a run may go on in it."""

from typing import Any

import numpy as np

from rlf_jax import files
from rlf_jax.config import sections
from rlf_jax.config.steering import Settings
from rlf_jax.errors import UserError
from rlf_jax.runs.workdir import Workdir, read_json
from rlf_jax.steering.encoder import Encoder
from rlf_jax.steering.pictures import Split
from rlf_jax.steering.steerer import FORMAT

# These shape no weights. The pictures and the encoder are known by their content instead.
_FREE = ("autoencoder", "steerer.solver_steps", "data.path", "evaluation.", "cache.", "run.")
_PROBED_VALUES = 256
_ROUNDING = 0.1  # An encoder in bfloat16 is still the same encoder.


def record(workdir: Workdir, settings: Settings, encoder: Encoder, split: Split) -> None:
    known = {"pictures": split.fingerprint, "probe": _sample(encoder).tolist()}
    files.write_json(workdir.config_file, {"format": FORMAT, **sections.nested(settings), **known})


def check(workdir: Workdir, settings: Settings, encoder: Encoder, split: Split) -> None:
    if not workdir.config_file.exists():
        return
    stored = read_json(workdir.config_file)
    if "steerer" not in stored or stored.get("format") != FORMAT:
        raise UserError(f"{workdir} holds another kind of run; use a new workdir")
    trained = {name: workdir.trained_steps(name) for name in settings.schedules()}
    if any(trained.values()) and (change := _change(stored, settings, encoder, split, trained)):
        raise UserError(
            f"{workdir} was trained otherwise: {change}; undo that, or use a new workdir"
        )


def _change(
    stored: dict[str, Any], settings: Settings, encoder: Encoder, split: Split, trained: dict
) -> str | None:
    before = sections.flattened(stored)
    for name, value in sections.flattened(sections.nested(settings)).items():
        section, _, field = name.partition(".")
        if section in trained and field == "steps":
            if value < trained[section]:
                return f"{name} is {value}, and {trained[section]} are done"
        elif trained.get(section, 1) and not name.startswith(_FREE) and before.get(name) != value:
            return f"{name} was {before.get(name)} and is now {value}"
    if stored.get("pictures") != split.fingerprint:
        return "the pictures have changed"
    now, then = _sample(encoder), np.array(stored.get("probe", ()))
    if now.shape != then.shape or np.linalg.norm(now - then) > _ROUNDING * np.linalg.norm(then):
        return "the encoder gives other latents"
    return None


def _sample(encoder: Encoder) -> np.ndarray:
    return np.random.default_rng(0).choice(encoder.probe.ravel(), _PROBED_VALUES)
