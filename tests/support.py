"""What tests in several folders need."""

import ast
import contextlib
import csv
import importlib
import io
import json
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from rlf_jax import config, main
from rlf_jax.config.settings import Settings
from rlf_jax.runs import checkpoints
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import stages

ROOT = pathlib.Path(__file__).resolve().parents[1]
STAGES = [stage.name for stage in stages.used(Settings())]
TABLES = ("table1", "table2", "table3")
TINY = (
    "--config=so2_brdf:smoke",
    "--config.data.image_size=16",
    "--config.autoencoder.steps=20",
    "--config.flow.steps=20",
    "--config.finetune.steps=20",
    "--config.evaluation.pairs=10",
    "--config.evaluation.batch_size=8",
    "--config.evaluation.report=False",
    "--config.run.log_steps=1",
    "--config.run.validation_steps=0",
)
SHARP = (
    *TINY,
    "--config.network.architecture=field",
    "--config.network.field.cells=8",
    "--config.network.field.features=4",
    "--config.network.field.encoder.widths=(8,)",
    "--config.network.field.decoder.widths=(8,)",
    "--config.latent.channels=24",
    "--config.fusion.sources=3",
    "--config.fusion.near=0.5",
    "--config.autoencoder.batch_size=4",
    "--config.flow.batch_size=4",
    "--config.finetune.batch_size=4",
    "--config.detail.width=8",
    "--config.detail.steps=60",
)
WITH_REPORT = "--config.evaluation.report=True"


def tiny(**changes):
    """`TINY` as a config. `data__crop=1` sets `data.crop`."""
    chosen = config.named(TINY[0].partition("=")[2])
    flags = (flag.removeprefix("--config.").partition("=") for flag in TINY[1:])
    chosen.update_from_flattened_dict({name: ast.literal_eval(text) for name, _, text in flags})
    chosen.update_from_flattened_dict({k.replace("__", "."): v for k, v in changes.items()})
    return chosen


def slow(*values):
    """A case that CI leaves out, since another case checks the same behaviour."""
    return pytest.param(*values, marks=pytest.mark.slow)


def called(arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            main.main(["rlf", *map(str, arguments)])
        except SystemExit as stop:
            return subprocess.CompletedProcess(
                arguments, stop.code or 0, out.getvalue(), err.getvalue()
            )
    raise AssertionError("main did not exit")


def rlf(*arguments):
    """Runs the command in this process, and requires it to succeed."""
    result = called(arguments)
    assert result.returncode == 0, result.stderr
    return result


def refusal(*arguments):
    """The one line that a failing command ends with."""
    result = called(arguments)
    assert result.returncode == 1, result.stderr
    errors = [line for line in result.stderr.splitlines() if line.startswith("rlf: error: ")]
    assert errors == result.stderr.splitlines()[-1:]
    return errors[0]


def start_rlf(*arguments, devices=1, **options):
    """Starts the command in a process of its own, on virtual CPU devices."""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-m", "rlf_jax.main", *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(command, env=environment, cwd=ROOT, **streams | options)


def finish(process, code=0):
    try:
        output, _ = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == code, output
    return output


def contents(folder):
    """Every file under a folder, but a run's lock, to show that nothing has changed."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".lock")
    return {file.relative_to(folder): file.read_bytes() for file in files}


def metrics_of(workdir):
    return json.loads((workdir / "metrics.json").read_text())


def rows_of(file):
    with file.open(newline="") as table:
        return list(csv.DictReader(table))


def weights_of(workdir):
    return {stage: checkpoints.restore_newest(Workdir(workdir), stage).weights for stage in STAGES}


def noise(seed=0, shape=(8, 8, 3)):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def assert_same_views(found, expected):
    np.testing.assert_array_equal(found.images, expected.images)
    np.testing.assert_allclose(found.poses, expected.poses, atol=1e-6)
    np.testing.assert_array_equal(found.objects, expected.objects)
    np.testing.assert_array_equal(found.declared_splits, expected.declared_splits)
    assert found.fingerprint == expected.fingerprint


def require_nnx():
    try:
        return importlib.import_module("flax.nnx")
    except ImportError as error:
        pytest.skip(f"flax.nnx does not import with this jax: {error}")
