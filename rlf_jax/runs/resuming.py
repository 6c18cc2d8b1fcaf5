"""Whether a run may continue in a workdir."""

from typing import Any

from ml_collections import ConfigDict

from rlf_jax.config.fields import flattened
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs.workdir import SCHEDULES, STAGES, Workdir

_DECODERS = ("decoder_base", "decoder_flow")
# The stages whose weights a field shapes, by the first matching prefix of its name.
_SHAPED_BY = {
    "run.dtype": STAGES,
    **dict.fromkeys(("data.path", "recipe", "evaluation.", "cache.", "run."), ()),
    **{
        f"{section}.{length}": ()
        for section in SCHEDULES.values()
        for length in ("steps", "epochs")
    },
    "flow.solver": ("decoder_flow",),
    **dict.fromkeys(("flow.", "velocity."), ("flow",)),
    **dict.fromkeys(("finetune.", "loss.reconstruction_weight"), _DECODERS),
    "": STAGES,
}
_ADVICE = "use another --workdir for a new run"


def check_fields(workdir: Workdir, config: ConfigDict) -> None:
    """Refuses a change to any field that has shaped a saved checkpoint."""
    workdir.check_unclaimed()
    if not workdir.config_file.exists():
        return
    stored, started = flattened(workdir.read_config()), _started(workdir)
    changes = [
        f"{name} was {stored[name]!r} and is now {value!r}"
        for name, value in flattened(config).items()
        if stored.get(name, value) != value and started.intersection(_shaped_by(name))
    ]
    if changes:
        raise UserError(
            f"{workdir} was trained with other settings: {'; '.join(changes)}; {_ADVICE}"
        )


def check_progress(workdir: Workdir, config: ConfigDict) -> None:
    """Refuses a step count below what is trained already, since steps cannot be taken back."""
    for stage, section in SCHEDULES.items():
        if (trained := workdir.trained_steps(stage)) > config[section].steps:
            raise UserError(
                f"{section}.steps is {config[section].steps}, but {workdir} is already trained "
                f"to step {trained}; ask for at least that many, or {_ADVICE}"
            )


def check_data(workdir: Workdir, views: Views, advice: str = _ADVICE) -> None:
    stored: dict[str, Any] = workdir.read_dataset()
    if stored["fingerprint"] != views.fingerprint:
        raise UserError(
            f"the data differs from what {workdir} was trained on: its fingerprint was "
            f"{stored['fingerprint'][:12]} ({stored['views']} views) and is now "
            f"{views.fingerprint[:12]} ({len(views)} views); {advice}"
        )


def has_started(workdir: Workdir) -> bool:
    return bool(_started(workdir))


def _started(workdir: Workdir) -> set[str]:
    return {stage for stage in STAGES if workdir.saved_steps(stage)}


def _shaped_by(name: str) -> tuple[str, ...]:
    return next(stages for prefix, stages in _SHAPED_BY.items() if name.startswith(prefix))
