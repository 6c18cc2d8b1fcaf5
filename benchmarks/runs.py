"""Training and opening runs for the experiments."""

import dataclasses
import json
import pathlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict
from scipy.spatial.transform import Rotation

import rlf_jax
from rlf_jax.config import build, fields
from rlf_jax.config.settings import Settings
from rlf_jax.data.splits import Split
from rlf_jax.pipeline import preflight
from rlf_jax.pipeline import run as pipeline
from rlf_jax.runs import loading
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import logs, stages

_NOISY_SHARE = 0.1


def train(config: ConfigDict, folder: pathlib.Path, label_noise: float = 0.0) -> None:
    """Trains and evaluates, or resumes. `label_noise` is in degrees, and touches training alone."""
    workdir = Workdir(folder)
    config.evaluation.report = False
    with preflight.opened(fields.resolved(config), workdir) as run:
        split = with_noisy_labels(run.split, label_noise, config.seed) if label_noise else run.split
        models = stages.models(run.settings, pipeline.train_stages(run._replace(split=split)))
        pipeline.score(run, models)


def split_of(folder: pathlib.Path) -> Split:
    workdir = Workdir(folder)
    return workdir.read_split(build.views(workdir.read_settings()))


def model_and_split(name: str, other_data: str | None) -> tuple[rlf_jax.Model, Split]:
    """A workdir, an export or `pretrained`. Other data is split as a default run would split it."""
    model = rlf_jax.load(loading.located(name))
    if other_data is None:
        return model, split_of(pathlib.Path(name))
    views = rlf_jax.data.read_views(other_data, model.image_shape[0])
    return model, build.split(Settings(), views, model.seen)


def metrics_of(folder: pathlib.Path) -> dict[str, Any]:
    return json.loads((folder / "metrics.json").read_text())


def seconds_in(folder: pathlib.Path, stage: str) -> float:
    return logs.seconds(Workdir(folder).logs(stage))


def print_table(rows: Sequence[Sequence[object]]) -> None:
    heading, *body = (" | ".join(["", *map(str, row), ""]).strip() for row in rows)
    print(heading, "|" + "---|" * len(rows[0]), *body, sep="\n")


def with_noisy_labels(split: Split, degrees: float, seed: int) -> Split:
    """Appendix H: a tenth of the training views get a pose that is off by up to `degrees`."""
    if split.views.in_plane:
        raise SystemExit("turned pictures have no stored poses to corrupt")
    rng, members, poses = (
        np.random.default_rng(seed),
        split.members("train"),
        split.views.poses.copy(),
    )
    noisy = rng.choice(members, round(_NOISY_SHARE * len(members)), replace=False)
    angles = np.radians(rng.uniform(-degrees, degrees, len(noisy)))
    if poses.ndim == 1:
        poses[noisy] += angles
    else:
        axes = Rotation.random(len(noisy), rng=rng).apply([0, 0, 1])
        poses[noisy] = Rotation.from_rotvec(angles[:, None] * axes).as_matrix() @ poses[noisy]
    return Split(dataclasses.replace(split.views, poses=poses), split.labels)
