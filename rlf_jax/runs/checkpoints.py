"""One stage's orbax checkpoints: asynchronous, atomic, and verified when they are read.

They hold plain host arrays, so they open on any number of devices.
"""

import contextlib
import json
import logging
import zlib
from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np
import orbax.checkpoint as ocp
from etils import epath

from rlf_jax.errors import UserError
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training.loop import Checkpoint

_KEPT = 2
_log = logging.getLogger(__name__)


class Writer:
    """Saves in the background. Leaving the `with` block waits for the last save."""

    def __init__(self, workdir: Workdir, stage: str) -> None:
        self._folder = workdir.checkpoints(stage)
        self._manager: ocp.CheckpointManager | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._manager is not None:
            with self._reporting_failures():
                self._manager.close()

    def save(self, checkpoint: Checkpoint) -> None:
        items = {"weights": checkpoint.weights, "optimizer": {"leaves": checkpoint.optimizer}}
        sums = {name: _checksum(item) for name, item in items.items()}
        arguments = {name: ocp.args.StandardSave(item) for name, item in items.items()}
        with self._reporting_failures():
            if self._manager is None:
                self._folder.mkdir(parents=True, exist_ok=True)
                options = ocp.CheckpointManagerOptions(
                    max_to_keep=_KEPT,
                    create=False,
                    cleanup_tmp_directories=True,
                    multiprocessing_options=_this_process_alone(),
                )
                self._manager = ocp.CheckpointManager(self._folder, options=options)
            composite = ocp.args.Composite(checksums=ocp.args.JsonSave(sums), **arguments)
            self._manager.save(checkpoint.step, args=composite, force=True)

    @contextlib.contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:  # tensorstore reports I/O faults as ValueError.
            full = "No space left" in str(error) or "quota exceeded" in str(error)
            reason = "the disk is full" if full else _first_line(error)
            raise UserError(
                f"cannot save a checkpoint in {self._folder}: {reason}; earlier ones are intact"
            ) from error


def restore_newest(workdir: Workdir, stage: str, *, optimizer: bool = False) -> Checkpoint | None:
    """The newest checkpoint that is intact, or None if the stage has never saved one."""
    steps = workdir.saved_steps(stage)
    for step in reversed(steps):
        folder = workdir.checkpoints(stage) / str(step)
        try:
            leaves = _restore(folder, "optimizer")["leaves"] if optimizer else []
            return Checkpoint(step, _restore(folder, "weights"), leaves)
        except Exception as error:  # Damage surfaces as any kind of error, from several libraries.
            reason = _first_line(error)
            if step == steps[0]:
                raise UserError(
                    f"no checkpoint in {folder.parent} can be read ({reason}); "
                    "restore that folder, or delete it to train the stage again"
                ) from error
            _log.warning("%s is damaged (%s); falling back to the one before", folder, reason)
    return None


def _restore(folder: epath.Path, item: str) -> Any:
    handler = ocp.StandardCheckpointHandler(multiprocessing_options=_this_process_alone())
    tree = handler.restore(folder / item)
    if _checksum(tree) != json.loads((folder / "checksums" / "metadata").read_bytes())[item]:
        raise ValueError(f"the checksum of its {item} is wrong")
    return tree


def _checksum(tree: Any) -> int:
    total = 0
    for leaf in jax.tree.leaves(tree):
        total = zlib.crc32(np.ascontiguousarray(leaf).data, total)
    return total


def _this_process_alone() -> ocp.options.MultiprocessingOptions:
    # The weights are the same on every host, so no host needs to wait for another.
    process = jax.process_index()
    return ocp.options.MultiprocessingOptions(primary_host=process, active_processes={process})


def _first_line(error: Exception) -> str:
    return (str(error).splitlines() or [type(error).__name__])[0][:160]
