"""The process-wide settings that the command line makes."""

import os
import platform
import subprocess
import sys

import jax
import pytest

from rlf_jax import devices
from rlf_jax.report import publishing
from tests.support import ROOT, TINY, refusal


def test_a_missing_gpu_is_refused_before_any_work(tmp_path):
    result = subprocess.run(
        [sys.executable, "-m", "rlf_jax.main", *TINY, f"--workdir={tmp_path / 'w'}"],
        env=os.environ | {"JAX_PLATFORMS": "cuda,cpu", "CUDA_VISIBLE_DEVICES": ""},
        cwd=ROOT,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert "asks for cuda, but JAX finds no such device" in line
    assert "jax[cuda12]" in line
    assert not (tmp_path / "w").exists()


def test_distributed_outside_a_cluster_gets_one_line(tmp_path, monkeypatch):
    def find_no_cluster():
        raise ValueError("coordinator_address should be defined.")

    monkeypatch.setattr(jax.distributed, "initialize", find_no_cluster)
    assert "no Slurm job or TPU pod" in refusal(*TINY, f"--workdir={tmp_path}", "--distributed")


def test_the_other_hosts_stay_until_the_report_is_written(monkeypatch):
    waits = []
    monkeypatch.setattr(devices, "is_primary", lambda: False)
    monkeypatch.setattr(devices, "wait_for_all_hosts", waits.append)
    publishing.publish(None, None, None)
    assert waits == ["published"]


FAULTS = """
import resource, threading
from rlf_jax.commands import allocator

def faults_in_a_thread():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    thread = threading.Thread(target=lambda: [len(b"x" * 10**8) for _ in range(8)])
    thread.start(), thread.join()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

allocator.keep_freed_memory()
print(faults_in_a_thread())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_freed_buffers_are_reused_unless_the_user_has_tuned_malloc():
    plain = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    kept, returned = (
        int(subprocess.check_output([sys.executable, "-c", FAULTS], env=plain | more, cwd=ROOT))
        for more in ({}, {"MALLOC_ARENA_MAX": "8"})
    )
    assert kept < returned / 3
