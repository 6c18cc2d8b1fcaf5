"""Checks and times this library on one accelerator, with no dataset, in under nine minutes.

    python -m benchmarks.accelerator
    python -m benchmarks.accelerator --only steps --configs so3_modelnet so3_smallnorb
    python -m benchmarks.accelerator --small     # Tiny networks, for a CPU.

Results appear as they come, and then as Markdown. The status is 1 if any is wrong or missing,
except for PyTorch's where PyTorch is not installed for this device.
"""

import argparse
import collections
import importlib.util
import math
import os
import pathlib
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import jax

from benchmarks import setups
from benchmarks.runs import print_table
from benchmarks.speed import inference, measurements
from benchmarks.speed.measurements import Case, Steps
from benchmarks.speed.worker import Failed, Worker
from benchmarks.timing import hardware
from rlf_jax.config.files import built_in_names

PARTS = ("algebra", "main", "inference", "steps", "pytorch")
# The share of the time by which each part must end. What one leaves, the next may use.
_ENDS = dict(zip(PARTS, (0.1, 0.42, 0.6, 0.85, 1.0), strict=True))
# Every stage of the paper's main experiment, and the other kind of flow.
_DEFAULT_STEPS = [("so3_abo", "flow"), *(("so2_brdf", stage) for stage in setups.STAGES)]
_DTYPES = ("float32", "bfloat16")
_LOWEST_PSNR = 26.5  # A CPU scores 27.1 dB.
# The flow's loss is at random times, which the two libraries draw differently.
_LOSS_TOLERANCE = 0.03
_SMALL = {
    "data.image_size": 16,
    "latent.max_degree": 2,
    "latent.channels": 8,
    "network.vit.patch": 4,
    **{f"network.vit.{half}.depth": 1 for half in ("encoder", "decoder")},
    **{f"network.vit.{half}.width": 48 for half in ("encoder", "decoder")},
    "network.unet.widths": (8, 8),
    "velocity.transformer.width": 16,
    "velocity.transformer.depth": 1,
    "velocity.unet.width": 8,
    "flow.solver_steps": 2,
    **{f"{stage}.batch_size": 16 for stage in ("autoencoder", "flow", "finetune")},
}


class Session:
    """The results so far, and the time that is left."""

    def __init__(self, minutes: float) -> None:
        self._start, self._seconds = time.monotonic(), 60 * minutes
        self.checks: list[tuple[str, str]] = []
        self.failures: list[str] = []
        self.calls: dict[str, dict[str, float | None]] = collections.defaultdict(dict)

    def measure(self, worker: Worker, part: str, label: str, *call: Any) -> Any:
        """The call's result, or None after a failure."""
        try:
            return worker.call(self._start + _ENDS[part] * self._seconds, *call)
        except Failed as reason:
            self.fail(label, str(reason))
            return None

    def say(self, label: str, text: str) -> None:
        print(f"{time.monotonic() - self._start:4.0f} s  {label}: {text}", flush=True)

    def record(self, label: str, text: str) -> None:
        self.say(label, text)
        self.checks.append((label, text))

    def fail(self, label: str, reason: str) -> None:
        self.say(label, f"FAILED: {reason}")
        self.failures.append(f"{label}: {reason}")

    def require_same_loss(self, label: str, found: Steps | None, expected: Steps | None) -> None:
        if found and expected:
            losses = found.first_loss, expected.first_loss
            if not math.isclose(*losses, rel_tol=_LOSS_TOLERANCE):
                self.fail(label, "the first losses differ: {:.4g} and {:.4g}".format(*losses))


def device() -> tuple[str, str]:
    return jax.default_backend(), hardware()


def check_algebra(session: Session, worker: Worker, degree: int) -> None:
    for name in ("SO(2)", "SO(3)"):
        label = f"{name} to degree {degree}"
        error = session.measure(worker, "algebra", label, measurements.algebra, name, degree)
        if error is not None:
            session.record(label, f"largest error {error:.0e}")


def run_main_job(session: Session, worker: Worker, folder: pathlib.Path, small: bool) -> None:
    name, floor = ("so2_brdf:smoke", 0.0) if small else ("so2_brdf", _LOWEST_PSNR)
    label, flags = f"`rlf --config={name}`", [f"--config={name}"]
    found = session.measure(worker, "main", label, measurements.main_job, flags, folder, floor)
    if found:
        text = "{:.0f} s; {:.2f} dB on unseen objects, where copying the source scores {:.2f} dB"
        session.record(label, text.format(*found))


def time_calls(
    session: Session, worker: Worker, part: str, side: str, names: Sequence[str], small: bool
) -> None:
    for name in names:
        label, measure = name + ", its peer" * (side == "peer"), getattr(inference, side)
        found = session.measure(worker, part, label, measure, name, small)
        session.calls[name][side] = found
        if found:
            session.say(label, f"{found:.1f} ms")


def take_steps(
    session: Session, worker: Worker, part: str, measure: Callable[..., Any], cases: Sequence[Case]
) -> list[Steps | None]:
    results = []
    for case in cases:
        label = _label(case) + " in PyTorch" * (part == "pytorch")
        results.append(found := session.measure(worker, part, label, measure, case))
        if found:
            session.say(label, f"{found.milliseconds:.1f} ms, first loss {found.first_loss:.4g}")
    return results


def take_peer_steps(
    session: Session, platform: str, cases: Sequence[Case], small: bool
) -> list[Steps | None]:
    # JAX stays on the CPU there, so the two libraries share neither memory nor a cuDNN.
    environment = {"JAX_PLATFORMS": "cpu", "PEER_DEVICE": "cpu" if platform == "cpu" else "cuda"}
    with Worker(_one_gpu() | environment) as worker:
        if importlib.util.find_spec("torch") is None:
            session.record("PyTorch", "not installed, so not timed")
        elif found := session.measure(worker, "pytorch", "PyTorch", measurements.peer_version):
            version, has_gpu = found
            if platform == "cpu" or has_gpu:
                session.record("PyTorch", f"{version}, eager")
                if session.calls:
                    time_calls(session, worker, "pytorch", "ours", [*inference.IN_PYTORCH], small)
                    time_calls(session, worker, "pytorch", "peer", [*session.calls], small)
                return take_steps(session, worker, "pytorch", measurements.peer_steps, cases)
            session.record("PyTorch", f"{version} cannot use this device, so not timed")
    return [None] * len(cases)


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parse(arguments)
    session, cases = Session(options.minutes), _cases(options)
    ours = theirs = [None] * len(cases)
    with tempfile.TemporaryDirectory() as folder:
        # An empty cache, so that the main job's time is that of a first run.
        environment = _one_gpu() | {"RLF_CACHE_DIR": os.path.join(folder, "cache")}
        with Worker(environment) as worker:
            platform, machine = session.measure(worker, "pytorch", "Device", device) or sys.exit(1)
            if platform == "cpu" and not options.small:
                sys.exit("JAX finds no accelerator: install jax[cuda13], or pass --small")
            session.record("Device", machine)
            if "algebra" in options.only:
                check_algebra(session, worker, degree=2 if options.small else 8)
            if "main" in options.only:
                run_main_job(session, worker, pathlib.Path(folder, "run"), options.small)
            if "inference" in options.only:
                time_calls(session, worker, "inference", "ours", inference.NAMES, options.small)
            if "steps" in options.only:
                ours = take_steps(session, worker, "steps", measurements.our_steps, cases)
    if "pytorch" in options.only:
        theirs = take_peer_steps(session, platform, cases, options.small)
    for case, own, peer in zip(cases, ours, theirs, strict=True):
        exact = ours[cases.index(case._replace(dtype="float32"))]
        session.require_same_loss(f"{_label(case)}, beside float32", own, exact)
        session.require_same_loss(f"{_label(case)}, beside PyTorch", own, peer)
    _print_report(session, list(map(_row, cases, ours, theirs)) if any(ours + theirs) else [])
    sys.exit(1 if session.failures else 0)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=8.5, help="the time that it may take")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--configs", nargs="+", choices=built_in_names(), help="whose :paper")
    parser.add_argument("--stages", nargs="+", choices=setups.STAGES, default=[*setups.STAGES])
    parser.add_argument("--small", action="store_true", help="tiny networks, and the :smoke job")
    options = parser.parse_args(arguments)
    if not 0 < options.minutes <= 1440:
        parser.error("--minutes must be above 0, and at most 1440")
    return options


def _cases(options: argparse.Namespace) -> list[Case]:
    steps = [(name, stage) for name in options.configs or [] for stage in setups.STAGES]
    return [
        Case(f"{name}:paper", stage, dtype, _SMALL if options.small else {})
        for name, stage in steps or _DEFAULT_STEPS
        for dtype in _DTYPES
        if stage in options.stages
    ]


def _one_gpu() -> dict[str, str]:
    """The peer uses one GPU, so ours does too."""
    return {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]}


def _label(case: Case) -> str:
    return f"`{case.config}`{' (shrunk)' * bool(case.changes)} {case.stage}, {case.dtype}"


def _times(ours: float | None, peer: float | None) -> list[str]:
    ratio = f"{peer / ours:.2f}" if ours and peer else "–"
    return [*(f"{side:.1f}" if side else "–" for side in (ours, peer)), ratio]


def _row(case: Case, ours: Steps | None, peer: Steps | None) -> list[str]:
    times = _times(*(side and side.milliseconds for side in (ours, peer)))
    peaks = [side and side.peak_bytes for side in (ours, peer)]
    return [_label(case), *times, *(f"{math.ceil(p / 1e6):,}" if p else "–" for p in peaks)]


def _print_report(session: Session, steps: list[list[str]]) -> None:
    print()
    print_table([("Check", "Result"), *session.checks])
    if session.calls:
        print()
        rows = ([name, *_times(x["ours"], x.get("peer"))] for name, x in session.calls.items())
        print_table([["Call", "Ours, ms", "PyTorch, ms", "Times as fast"], *rows])
    if steps:
        print()
        heading = ["Step", "Ours, ms", "PyTorch, ms", "Times as fast", "Ours, MB", "PyTorch, MB"]
        print_table([heading, *steps])
    if session.failures:
        print("\nFailed:", *session.failures, sep="\n- ")


if __name__ == "__main__":
    main()
