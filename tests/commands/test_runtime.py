"""The process-wide settings that the command line makes."""

import os
import platform
import socket
import subprocess
import sys

import jax
import pytest

from rlf_jax.errors import UserError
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


@pytest.fixture
def joining(tmp_path, monkeypatch):
    """The line that process 0 ends with. A stand-in for JAX says where it was told to listen."""

    def initialize(coordinator_address, coordinator_bind_address, **_):
        raise UserError(f"{coordinator_address} listens on {coordinator_bind_address}")

    monkeypatch.setattr(jax.distributed, "initialize", initialize)
    monkeypatch.delenv("JAX_COORDINATOR_BIND_ADDRESS", raising=False)
    flags = *TINY, f"--workdir={tmp_path}", "--process_count=2", "--process_id=0"
    return lambda address: refusal(*flags, f"--coordinator={address}")


def test_the_coordinator_listens_on_its_own_address_alone(joining):
    assert joining("127.0.0.1:1234").endswith("127.0.0.1:1234 listens on 127.0.0.1:1234")
    assert "must be HOST:PORT" in joining("127.0.0.1")


def test_behind_nat_the_users_bind_address_is_asked_for_and_holds(joining, monkeypatch):
    def bind(self, address):
        raise OSError("Cannot assign requested address")

    monkeypatch.setattr(socket.socket, "bind", bind)
    assert "set JAX_COORDINATOR_BIND_ADDRESS" in joining("127.0.0.1:1234")
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", "127.0.0.1:99")
    assert joining("127.0.0.1:1234").endswith("127.0.0.1:1234 listens on 127.0.0.1:99")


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
