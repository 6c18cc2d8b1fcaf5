"""What a steerer's workdir records, so that only the same fit goes on in it."""

import contextlib
import functools
from typing import Any

import numpy as np

from rlf_jax import files
from rlf_jax.config import sections
from rlf_jax.config.steering import Settings
from rlf_jax.errors import UserError
from rlf_jax.runs import resuming
from rlf_jax.runs.workdir import Workdir, read_json
from rlf_jax.steering.fitting.encoder import Encoder
from rlf_jax.steering.fitting.pictures import Split
from rlf_jax.steering.steerer import FORMAT

# These shape no weights. The pictures and the encoder are known by their content instead.
_FREE = ("autoencoder", "steerer.solver_steps", "data.path", "evaluation.", "cache.", "run.")
_PROBED_VALUES = 256
_ROUNDING = 0.1  # An encoder in bfloat16 is still the same encoder.


def claimed(
    workdir: Workdir, settings: Settings, encoder: Encoder, split: Split
) -> contextlib.AbstractContextManager[None]:
    probe = np.random.default_rng(0).choice(encoder.probe.ravel(), _PROBED_VALUES).tolist()
    now = {"format": FORMAT, **sections.nested(settings), "pictures": split.fingerprint}
    now["probe"], plans = probe, settings.schedules()

    def shapes(stage: str, name: str) -> bool:
        section, _, field = name.partition(".")
        return (
            section == stage and field != "steps"
            if section in plans
            else not name.startswith(_FREE)
        )

    def stored() -> resuming.Record:
        then = read_json(workdir.config_file)
        if "steerer" not in then:
            raise UserError(f"{workdir} holds another kind of run; {resuming.ADVICE}")
        if then.get("format") != FORMAT:
            raise UserError(
                f"{workdir} was fitted by another release, on other crops; load_steerer opens its "
                "steerer, and a new workdir goes on from that if you give it as start_from"
            )
        return _record(then)

    stages = [
        resuming.Planned(name, functools.partial(shapes, name), name, plan.steps)
        for name, plan in plans.items()
    ]
    checks = functools.partial(resuming.check, workdir, stages, stored, _record(now))
    return resuming.claimed(workdir, checks, lambda: files.write_json(workdir.config_file, now))


def _record(stored: dict[str, Any]) -> resuming.Record:
    fields = sections.flattened(stored)
    fields["the pictures' fingerprint"] = fields.pop("pictures", None)
    probe = {"outputs": list(fields.pop("probe", ())), "tolerance": _ROUNDING}
    return resuming.Record(fields, {"encoder": probe})
