"""The accelerator benchmark's small version, and what it does when a measurement goes wrong."""

import importlib.util
import os
import signal
import sys
import time
from importlib.util import find_spec

import jax.numpy as jnp
import numpy as np
import pytest

from benchmarks import accelerator
from benchmarks.speed import inference, measurements
from benchmarks.speed.worker import Failed, Worker
from rlf_jax.groups import SO2
from tests.support import TINY, metrics_of


class InProcess(Worker):
    """Spares the tests a second import of JAX."""

    def call(self, deadline, function, *arguments):
        return function(*arguments)


def report_of(arguments, monkeypatch, capsys):
    monkeypatch.setattr(accelerator, "Worker", InProcess)
    # Not by a None in sys.modules, which einops takes for a library that it can import.
    monkeypatch.setattr(
        importlib.util,
        "find_spec",
        lambda name, *package: None if name == "torch" else find_spec(name, *package),
    )
    with pytest.raises(SystemExit) as stop:
        accelerator.main(["--small", "--configs=so2_brdf", *arguments])
    return stop.value.code, capsys.readouterr().out


def test_the_small_version_without_pytorch(monkeypatch, capsys):
    arguments = ["--stages=flow", "--only", "algebra", "steps", "pytorch"]
    status, report = report_of(arguments, monkeypatch, capsys)
    assert status == 0
    assert "| PyTorch | not installed, so not timed |" in report
    assert "| SO(3) to degree 2 | largest error" in report
    for row, dtype in zip(report.splitlines()[-2:], ("float32", "bfloat16"), strict=True):
        label, milliseconds, _, _, megabytes, _ = row.strip("| ").split(" | ")
        assert label.endswith(f"flow, {dtype}")
        assert float(milliseconds) > 0
        assert float(megabytes) > 0


def test_the_calls_are_timed_and_a_result_that_is_not_finite_fails(monkeypatch, capsys):
    monkeypatch.setattr(inference, "NAMES", ["generative decoder, sample"])
    status, report = report_of(["--only=inference"], monkeypatch, capsys)
    name, milliseconds, *_ = report.splitlines()[-1].strip("| ").split(" | ")
    assert (status, name) == (0, "generative decoder, sample") and float(milliseconds) > 0
    monkeypatch.setattr("rlf_jax.Model.predict", lambda *_: jnp.nan)
    with pytest.raises(ArithmeticError, match="not finite"):
        inference.ours(name, small=True)


def test_a_failed_row_and_a_wrong_loss_are_reported_beside_the_rest(monkeypatch, capsys):
    def steps(case):
        if (case.stage, case.dtype) == ("autoencoder", "float32"):
            raise Failed("out of memory")
        return measurements.Steps(1.0 if case.dtype == "float32" else 1.1, 7.0, 10**9)

    monkeypatch.setattr(measurements, "our_steps", steps)
    arguments = ["--only=steps", "--stages", "autoencoder", "flow"]
    status, report = report_of(arguments, monkeypatch, capsys)
    assert status == 1
    assert "autoencoder, bfloat16 | 7.0 | – | – | 1,000 | – |" in report
    assert [line.partition(") ")[2] for line in report.splitlines()[-2:]] == [
        "autoencoder, float32: out of memory",
        "flow, bfloat16, beside float32: the first losses differ: 1.1 and 1",
    ]


def test_the_algebra_check_notices_tensorfloat_precision(monkeypatch):
    act = SO2.act
    # float16 keeps the same ten bits.
    monkeypatch.setattr(SO2, "act", lambda *given: act(*given).astype(jnp.float16).astype(float))
    with pytest.raises(ArithmeticError, match="above 1e-04"):
        measurements.algebra("SO(2)", 2)


def test_the_main_job_is_held_to_its_score(so2_run, monkeypatch, tmp_path):
    with pytest.raises(RuntimeError, match="status 1"):
        measurements.main_job(["--config=missing"], tmp_path, floor=0)
    monkeypatch.setattr("rlf_jax.main.main", lambda _: sys.exit(0))  # The fixture has run it.
    expected = metrics_of(so2_run)["splits"]["ood"]["flow_finetuned"]["psnr"]
    assert measurements.main_job(TINY, so2_run, floor=0)[1] == expected
    with pytest.raises(ArithmeticError, match="below 25"):
        measurements.main_job(TINY, so2_run, floor=25)


@pytest.mark.parametrize(
    ("seconds", "call", "reason"),
    [
        (60, (signal.raise_signal, signal.SIGTERM), "its process died"),
        (60, (np.empty, 2**62, "uint8"), "out of memory"),
        (60, (int, "x"), "ValueError: invalid literal"),
        (0.2, (time.sleep, 60), "out of time"),
        (0, (os.getpid,), "not started"),
    ],
)
def test_a_worker_outlives_a_failure(seconds, call, reason):
    with Worker({"MARK": "set"}) as worker:
        with pytest.raises(Failed, match=reason):
            worker.call(time.monotonic() + seconds, *call)
        assert worker.call(time.monotonic() + 60, os.getenv, "MARK") == "set"
    assert "MARK" not in os.environ
