"""The training loop, with its checkpoints and logs kept in a workdir."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

from rlf_jax import devices
from rlf_jax.config.settings import Running
from rlf_jax.runs import checkpoints
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import loop
from rlf_jax.training.job import Job
from rlf_jax.training.loop import Checkpoint
from rlf_jax.training.progress import Progress, Validation
from rlf_jax.training.stages.base import Weights

_log = logging.getLogger(__name__)


def restore(workdir: Workdir, name: str, steps: int) -> tuple[Checkpoint | None, Weights | None]:
    """A stage's newest checkpoint on every host, and its weights if it has had all its `steps`."""
    resumed = checkpoints.restore_newest(workdir, name, optimizer=True)
    devices.wait_for_all_hosts(f"restored {name}")
    if resumed and resumed.step == steps:
        _log.info("%s: already finished, at step %d", name, steps)
        return resumed, resumed.weights
    return resumed, None


def train(
    job: Job,
    batch_at: Callable[[int], Any],
    resumed: Checkpoint | None,
    workdir: Workdir,
    options: Running,
    validation: Validation | None,
    dependents: Sequence[str],
) -> Weights:
    """Runs the job to its end. `dependents` names the stages that its new weights make stale."""
    steps = range(resumed.step if resumed else 0, job.steps)
    if resumed:
        _log.info("%s: resuming from step %d", job.name, resumed.step)
    if devices.is_primary():
        for step in workdir.saved_steps(job.name):
            if step > steps.start:
                workdir.set_aside(job.name, step, "damaged")

    def save(checkpoint: Checkpoint) -> None:
        if not devices.is_primary():
            return
        # What was built on the old weights goes first, so it can never meet the new ones.
        workdir.discard_scores()
        for name in reversed(dependents):
            workdir.discard(name)
        writer.save(checkpoint)

    logs = workdir.logs(job.name)
    with (
        checkpoints.Writer(workdir, job.name) as writer,
        Progress(job.name, steps, logs, options, validation, workdir.progress_file) as progress,
    ):
        return loop.run(job, batch_at, resumed, progress, save, options.checkpoint_seconds)
