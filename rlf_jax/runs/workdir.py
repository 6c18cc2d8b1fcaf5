"""The files of one run."""

import contextlib
import io
import os
import re
import uuid
from collections.abc import Iterator
from typing import Any

import filelock
import numpy as np
from etils import epath

from rlf_jax import archives, extras, files, limits
from rlf_jax.config.files import is_steerer
from rlf_jax.config.settings import Settings
from rlf_jax.data.seen import UNKNOWN, Seen
from rlf_jax.data.splits import Split
from rlf_jax.data.views import NO_SPLIT, SPLITS, Views
from rlf_jax.errors import InUse, UserError
from rlf_jax.runs import own_parts
from rlf_jax.runs.migrations import records
from rlf_jax.runs.migrations.config import upgrade
from rlf_jax.training import logs

FORMAT = 1
METRICS, OBJECTS, REPORT, FIGURES = "metrics.json", "objects.csv", "report.html", "figures"
_COMMIT_MARK = "commit_success.txt"
# Everything that a run writes at the top of its workdir.
ENTRIES = (
    *("config.json", "dataset.json", "split.npy", "seen.npz", "checkpoints", "logs", "evaluations"),
    *(METRICS, OBJECTS, REPORT, FIGURES),
)
_CHECKPOINT_NAME = re.compile(r"\d+(\.orbax-checkpoint-tmp.*)?|(outdated|damaged)-\d+-[0-9a-f]{6}")
_DATASET_FIELDS = {"fingerprint": str, "views": int, "splits": dict, "sweep_degrees": list | None}


class Workdir:
    """A local folder or a `gs://` prefix. It names no path of its own, so it can be moved."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        name = os.fspath(path)
        self.is_local = "://" not in name
        if not self.is_local:
            _check_bucket(name)
        # orbax takes only absolute paths.
        self.path = epath.Path(os.path.abspath(os.path.expanduser(name)) if self.is_local else name)
        self.config_file = self.path / "config.json"
        self.dataset_file = self.path / "dataset.json"
        self.split_file = self.path / "split.npy"
        self.seen_file = self.path / "seen.npz"
        self.metrics_file = self.path / METRICS
        self.evaluations = self.path / "evaluations"
        self.progress_file = self.path / "logs" / "latest_views.png"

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

    def is_export(self) -> bool:
        return self.path.exists() and not self.path.is_dir()

    def check_unclaimed(self) -> None:
        """Refuses a folder that is no workdir, if a run would write over anything in it."""
        if self.is_export():
            raise UserError(f"{self} is a file; --workdir takes a folder")
        in_the_way = [name for name in ENTRIES if (self.path / name).exists()]
        if in_the_way and not self.config_file.exists():
            raise UserError(
                f"{self} has {in_the_way[0]} but no config.json, so it is not ours to write in; "
                "use a new or empty folder as --workdir"
            )

    def read_settings(self) -> Settings:
        """The config as it was stored, upgraded, and untouched by today's defaults."""
        if not self.config_file.exists():
            raise UserError(f"{self} is not a workdir: it has no config.json")
        stored = read_json(self.config_file)
        if is_steerer(stored):
            raise UserError(f"{self} holds a steerer, and not a multi-view model")
        if "format" not in stored:
            raise UserError(f"{self} is not a workdir: its config.json is another program's")
        if (version := stored.pop("format")) != FORMAT:
            raise UserError(
                f"{self.config_file} has format {version}, and this rlf_jax opens format {FORMAT}"
            )
        stored.pop("probes", None)  # Only a run with own parts has them.
        try:
            return upgrade(stored)
        except UserError as error:
            raise UserError(f"{self.config_file} is damaged: {error}") from error

    def read_probes(self) -> own_parts.Probes:
        return own_parts.stored(read_json(self.config_file).get("probes", {}), self.config_file)

    def read_seen(self) -> Seen:
        if not self.seen_file.exists():
            return UNKNOWN
        header, arrays = archives.read(self.seen_file, "a record of training pictures")
        return Seen.stored(arrays.get("seen"), header, self.seen_file)

    def read_losses(self, stage: str) -> dict[int, float]:
        return logs.read_scalars(self.logs(stage)).get("loss", {})

    def read_metrics(self) -> dict[str, Any]:
        stored = read_json(self.metrics_file)
        with contextlib.suppress(LookupError, TypeError, AttributeError):
            if isinstance(stored["splits"], dict):
                return records.metrics(stored)
        raise UserError(f"{self.metrics_file} is damaged; rlf evaluate writes it again")

    def read_dataset(self) -> dict[str, Any]:
        stored = records.dataset(read_json(self.dataset_file))
        for name, kind in _DATASET_FIELDS.items():
            if not isinstance(stored.get(name, ...), kind):  # type: ignore[arg-type]
                raise UserError(f"{self.dataset_file} is damaged: it lacks the field {name}")
        return stored

    def read_split(self, views: Views) -> Split:
        """The stored split of the run's own data."""
        content = io.BytesIO(self.split_file.read_bytes())
        try:
            labels = archives.read_array(content, "its array")
        except Exception as error:  # NumPy's header parser raises whatever its input provokes.
            raise UserError(f"{self.split_file} is damaged: {error}") from error
        split = Split(views, labels)
        if not (
            labels.shape == (len(views),)
            and np.isin(labels, range(NO_SPLIT, len(SPLITS))).all()
            and split.counts() == self.read_dataset()["splits"]
        ):
            raise UserError(f"{self.split_file} is damaged: it is not the split in dataset.json")
        return split

    def write_run(
        self,
        settings: Settings,
        probes: own_parts.Probes,
        dataset: dict[str, Any],
        split: np.ndarray,
        seen: Seen,
    ) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        # First, because it is what marks the other files as ours.
        config = {"format": FORMAT, **settings.stored()}
        files.write_json(self.config_file, config | ({"probes": probes} if probes else {}))
        with files.replacing(self.split_file, is_ours=True) as output:
            np.save(output, split)
        files.write_json(self.dataset_file, dataset)
        self.write_seen(seen)

    def write_seen(self, seen: Seen) -> None:
        archives.write(self.seen_file, seen.is_complete, {"seen": seen.table}, is_ours=True)

    def discard_scores(self) -> None:
        for name in (METRICS, OBJECTS, REPORT):
            (self.path / name).unlink(missing_ok=True)

    def discard(self, stage: str) -> None:
        """Removes a stage's checkpoints and logs, and nothing that its user has put beside them."""
        for step in self.saved_steps(stage):
            self.set_aside(stage, step, "outdated")
        for entry in list(self.checkpoints(stage).glob("*")):
            if _CHECKPOINT_NAME.fullmatch(entry.name) and entry.is_dir():
                entry.rmtree()
        for file in [file for name in logs.PATTERNS for file in self.logs(stage).glob(name)]:
            file.unlink()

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
        try:
            held = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
        except filelock.Timeout:
            raise InUse(f"another run is using {self}; stop it, or use another --workdir") from None
        with held:
            yield

    def _is_complete(self, checkpoint: epath.Path) -> bool:
        # A local checkpoint gets its plain name when it is whole; a bucket cannot rename folders.
        whole = checkpoint.is_dir if self.is_local else (checkpoint / _COMMIT_MARK).exists
        return checkpoint.name.isdecimal() and whole()


def read_json(file: epath.Path) -> dict[str, Any]:
    limits.check(file.stat().length, limits.JSON_BYTES, f"the size of {file} in bytes")
    content = limits.parse_json(file.read_bytes(), file)
    if not isinstance(content, dict):
        raise UserError(f"{file} is damaged: it holds no JSON object")
    return content


def _check_bucket(name: str) -> None:
    if not name.startswith("gs://"):
        raise UserError(f"a workdir is a local folder or a gs:// prefix, got {name}")
    for module in ("gcsfs", "google.cloud.storage"):
        extras.require(module, "gcs", name)
