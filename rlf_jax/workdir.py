"""The files of one run."""

import contextlib
import io
import json
import os
import uuid
from collections.abc import Iterator
from typing import Any

import filelock
import numpy as np
from etils import epath

from rlf_jax import files
from rlf_jax.errors import UserError

FORMAT = 1
# The stages in order, each with the config section that schedules it.
SCHEDULES = {
    "autoencoder": "autoencoder",
    "flow": "flow",
    "decoder_base": "finetune",
    "decoder_flow": "finetune",
}
STAGES = tuple(SCHEDULES)
_COMMIT_MARK = "commit_success.txt"


class Workdir:
    """A local folder or a `gs://` prefix. It names no path of its own, so it can be moved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = os.fspath(path)
        self.is_local = "://" not in name
        # orbax takes only absolute paths.
        self.path = epath.Path(os.path.abspath(os.path.expanduser(name)) if self.is_local else name)
        self.config_file = self.path / "config.json"
        self.dataset_file = self.path / "dataset.json"
        self.split_file = self.path / "split.npy"
        self.metrics_file = self.path / "metrics.json"
        self.report_file = self.path / "report.html"
        self.figures = self.path / "figures"

    def __str__(self) -> str:
        return str(self.path)

    def checkpoints(self, stage: str) -> epath.Path:
        return self.path / "checkpoints" / stage

    def logs(self, stage: str) -> epath.Path:
        return self.path / "logs" / stage

    def saved_steps(self, stage: str) -> list[int]:
        """The steps with a complete checkpoint, in rising order."""
        folder = self.checkpoints(stage)
        entries = folder.iterdir() if folder.exists() else ()
        return sorted(int(entry.name) for entry in entries if self._is_complete(entry))

    def trained_steps(self, stage: str) -> int:
        return max(self.saved_steps(stage), default=0)

    def read_config(self) -> dict[str, Any]:
        """The config as it was stored, untouched by today's defaults."""
        if not self.config_file.exists():
            raise UserError(f"{self} is not a workdir: it has no config.json")
        stored = _read_json(self.config_file)
        if (version := stored.pop("format", None)) != FORMAT:
            raise UserError(
                f"{self.config_file} has format {version}, and this rlf_jax opens format {FORMAT}"
            )
        return stored

    def read_dataset(self) -> dict[str, Any]:
        return _read_json(self.dataset_file)

    def read_split(self) -> np.ndarray:
        return np.load(io.BytesIO(self.split_file.read_bytes()))

    def write_run(self, config: dict[str, Any], dataset: dict[str, Any], split: np.ndarray) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with files.replacing(self.split_file) as output:
            np.save(output, split)
        files.write_json(self.dataset_file, dataset)
        # Last, because it is what marks a folder as a workdir.
        files.write_json(self.config_file, {"format": FORMAT, **config})

    def discard(self, stage: str) -> None:
        """Removes a stage's checkpoints and logs."""
        if self.checkpoints(stage).exists():
            for step in self.saved_steps(stage):
                self.set_aside(stage, step, "outdated")
            self.checkpoints(stage).rmtree()
        if self.logs(stage).exists():
            self.logs(stage).rmtree()

    def set_aside(self, stage: str, step: int, reason: str) -> None:
        """Takes one checkpoint out of use in a single operation, which a kill cannot split."""
        folder = self.checkpoints(stage) / str(step)
        if self.is_local:
            folder.rename(folder.with_name(f"{reason}-{step}-{uuid.uuid4().hex[:6]}"))
        else:
            (folder / _COMMIT_MARK).unlink()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out of a local workdir. The lock dies with its process."""
        if not self.is_local:
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.path / ".lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise UserError(
                f"another run is using {self}; stop it, or use another --workdir"
            ) from None
        try:
            yield
        finally:
            lock.release()

    def _is_complete(self, checkpoint: epath.Path) -> bool:
        # A local checkpoint gets its plain name when it is whole; a bucket cannot rename folders.
        return checkpoint.name.isdigit() and (self.is_local or (checkpoint / _COMMIT_MARK).exists())


def _read_json(file: epath.Path) -> dict[str, Any]:
    try:
        content = json.loads(file.read_bytes())
    except ValueError as error:
        raise UserError(f"{file} is damaged: {error}") from error
    if not isinstance(content, dict):
        raise UserError(f"{file} is damaged: it holds no JSON object")
    return content
