"""The same run on one device, on four, and on two processes of two."""

import socket
import subprocess
import sys

import chex
import pytest
from flax.traverse_util import flatten_dict
from numpy.testing import assert_allclose

from rlf_jax.training.logs import read_scalars
from tests.support import STAGES, TINY, finish, metrics_of, refusal, rlf, start_rlf, weights_of


def logged_losses(workdir, stage):
    return list(read_scalars(workdir / "logs" / stage)["loss"].values())


def assert_same_run(workdir, reference):
    for stage in STAGES:
        assert len(logged_losses(workdir, stage)) == 20
        assert_allclose(logged_losses(workdir, stage), logged_losses(reference, stage), rtol=1e-4)
    found, expected = (flatten_dict(metrics_of(w)["splits"]) for w in (workdir, reference))
    assert found == pytest.approx(expected, rel=1e-3, abs=1e-5)
    chex.assert_trees_all_close(weights_of(workdir), weights_of(reference), atol=1e-3)


@pytest.mark.slow
def test_four_devices(so2_run, tmp_path):
    assert "4 x cpu" in finish(start_rlf(*TINY, f"--workdir={tmp_path}", devices=4))
    assert_same_run(tmp_path, so2_run)


def test_two_processes_of_two_devices_and_then_one(so2_run, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = (*TINY, f"--workdir={tmp_path}", f"--coordinator={address}", "--process_count=2")
    processes = [start_rlf(*command, f"--process_id={i}", devices=2) for i in range(2)]
    try:
        first, second = map(finish, processes)
    finally:
        for process in processes:
            process.kill()
    assert "4 x cpu on 2 hosts" in first
    assert "flow_finetuned" not in second
    assert_same_run(tmp_path, so2_run)
    assert "resuming" in rlf(*TINY, "--config.finetune.steps=22", f"--workdir={tmp_path}").stderr


def test_a_batch_that_does_not_divide_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr("jax.device_count", lambda: 3)
    line = refusal(*TINY, f"--workdir={tmp_path / 'w'}")
    assert "batch_size is 16, which does not divide among 3 devices" in line
    assert not (tmp_path / "w").exists()


SHARD_MAP = """
import functools, sys, chex, jax, numpy as np, optax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 4)
import rlf_jax
from jax.sharding import PartitionSpec as P
from rlf_jax.data.batches import Batch
from rlf_jax.training import objectives
from rlf_jax.training.step import TrainState, train_step

model = jax.device_get(rlf_jax.load(sys.argv[1]))
rng, sgd = np.random.default_rng(0), optax.sgd(1.0)
images = rng.integers(256, size=(8, 2, 16, 16, 3), dtype=np.uint8)
batch = Batch(images, rng.normal(size=8), rng.integers(99, size=(8, 2), dtype=np.uint32))
mesh = jax.sharding.Mesh(jax.devices(), ("data",))
for objective, params, pieces in [
    (objectives.autoencoder, {"encoder": model.encoder_params, "decoder": model.decoder_params}, 2),
    (objectives.flow_matching, model.corrector.params, 1),
    (objectives.decoder, model.decoder_params, 1),
]:
    step = functools.partial(train_step, objective=objective, optimizer=sgd)
    shared = functools.partial(step, axis_name="data", accumulate=pieces)
    mapped = jax.shard_map(shared, mesh=mesh, in_specs=(P(), P(), P("data")), out_specs=P())
    inputs = TrainState(params, sgd.init(params)), model, batch
    found, expected = jax.jit(mapped)(*inputs), jax.jit(step)(*inputs)
    chex.assert_trees_all_close(found, expected, atol=1e-5, rtol=1e-4)
"""


def test_the_steps_work_under_shard_map(so2_run):
    command = [sys.executable, "-c", SHARD_MAP, so2_run]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
