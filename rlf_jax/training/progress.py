"""The progress bar, the TensorBoard log and the profiler trace of one stage."""

import collections
import contextlib
import logging
import time
from collections.abc import Callable
from typing import Self

import jax
import numpy as np
from etils import epath
from PIL import Image

from rlf_jax import devices, files
from rlf_jax.config.settings import Running
from rlf_jax.terminal import progress_bar
from rlf_jax.training import logs
from rlf_jax.training.stages.base import Weights

# From weights to their scores on `val`, by name, and perhaps a sheet of pictures.
Validation = Callable[[Weights], tuple[dict[str, float], Image.Image | None]]

# Counted from the first step of this run, and late enough to leave compilation out.
_PROFILED_STEPS = range(3, 9)
_FIRST_LOOK = 50  # A step, so that a user sees pictures early.


class Progress(contextlib.ExitStack):
    """Only the primary host shows and writes anything."""

    def __init__(
        self,
        stage: str,
        steps: range,
        folder: epath.Path,
        options: Running,
        validation: Validation | None = None,
        sheet_file: epath.Path | None = None,
    ) -> None:
        super().__init__()
        self._stage, self._steps, self._folder = stage, steps, folder
        self._log_steps, self._profile = options.log_steps, options.profile and devices.is_primary()
        self._validation, self._validation_steps = validation, options.validation_steps
        self._sheet_file = sheet_file
        self._recent: dict[str, list[float]] = collections.defaultdict(list)
        self._since = time.perf_counter()

    def __enter__(self) -> Self:
        self._bar = self.enter_context(
            progress_bar(
                self._stage,
                "step",
                initial=self._steps.start,
                total=self._steps.stop,
                disable=not devices.is_primary(),
            )
        )
        self._writer = None
        if devices.is_primary():
            self._writer = self.enter_context(logs.Writer(self._folder, self._steps.start + 1))
        self._tracing = self.enter_context(contextlib.ExitStack())
        return self

    def record(self, step: int, losses: dict[str, float]) -> None:
        """Notes that `step` steps are done."""
        self._bar.update()
        if self._profile and step - self._steps.start == _PROFILED_STEPS.start:
            self._tracing.enter_context(jax.profiler.trace(str(self._folder)))
        if step - self._steps.start == _PROFILED_STEPS.stop:
            self._tracing.close()
        for name, value in losses.items():
            self._recent[name].append(value)
        if step % self._log_steps == 0 or step == self._steps.stop:
            self._write(step)

    def validate(self, step: int, weights: Weights) -> None:
        """Logs the scores on `val` and a few of its views, if they are due after this step."""
        if not (self._writer and self._validation and self._validation_steps):
            return
        if step % self._validation_steps == 0 or step in (_FIRST_LOOK, self._steps.stop):
            scores, sheet = self._validation(weights)
            if sheet:
                self._writer.picture(step, f"{self._stage}/val_views", sheet)
                self._show(sheet, scores)
            self._writer.scalars(step, {f"{self._stage}/val_{k}": x for k, x in scores.items()})

    def _show(self, sheet: Image.Image, scores: dict[str, float]) -> None:
        if self._sheet_file is None:
            return
        is_first = not self._sheet_file.exists()
        with files.replacing(self._sheet_file) as output:
            sheet.save(output, "PNG")
        if is_first:
            self._bar.clear()
            message = "First pictures, at %.1f dB and renewed as it trains: %s"
            logging.getLogger(__name__).info(message, scores["psnr"], self._sheet_file)

    def _write(self, step: int) -> None:
        now = time.perf_counter()
        scalars = {name: float(np.mean(values)) for name, values in self._recent.items()}
        scalars["steps_per_second"] = len(self._recent["loss"]) / (now - self._since)
        self._bar.set_postfix_str(f"loss {scalars['loss']:.4g}", refresh=False)
        if self._writer:
            self._writer.scalars(step, {f"{self._stage}/{name}": x for name, x in scalars.items()})
        self._recent.clear()
        self._since = now
