"""Workdirs of released formats open, whole, with the values that their release gave."""

import json
import shutil

import pytest
from flax.traverse_util import flatten_dict

from tests.support import ROOT, metrics_of, rlf


@pytest.fixture
def workdir(tmp_path):
    return shutil.copytree(ROOT / "tests" / "fixtures" / "format_1", tmp_path / "w")


def test_format_1_scores_as_it_did_and_trains_on(workdir):
    stored = flatten_dict(metrics_of(workdir)["splits"])
    rlf("evaluate", f"--workdir={workdir}")
    found = flatten_dict(metrics_of(workdir)["splits"])
    # Ray casting may round a pixel differently on another machine.
    assert {key: found[key] for key in stored} == pytest.approx(stored, rel=0.01, abs=1e-4)

    fields = flatten_dict(json.loads((workdir / "config.json").read_text()), sep=".")
    flags = [
        f"--config.{name}={tuple(value) if isinstance(value, list) else value}"
        for name, value in (fields | {"finetune.steps": 12}).items()
        if name != "format"
    ]
    log = rlf("--config=so2_brdf", *flags, f"--workdir={workdir}").stderr
    assert log.count("already finished") == log.count("resuming from step 10") == 2
