"""No lost run: signals, kills, damage and a second run."""

import random
import signal
import time

import chex
import pytest

import rlf_jax
from rlf_jax.runs.workdir import Workdir
from rlf_jax.training.progress import Progress
from tests.support import (
    STAGES,
    TINY,
    called,
    finish,
    refusal,
    rlf,
    slow,
    start_rlf,
    tiny,
    weights_of,
)

EVERY_STEP = (*TINY, "--config.run.checkpoint_seconds=0")


def wait_for_step(process, workdir, stage, step):
    deadline = time.monotonic() + 300
    while Workdir(workdir).trained_steps(stage) < step:
        assert process.poll() is None, process.communicate()[0]
        assert time.monotonic() < deadline
        time.sleep(0.005)


@pytest.mark.parametrize("kills", [1, slow(20)])
def test_kills_at_random_moments_change_no_bit(kills, so2_run, tmp_path):
    rng, command = random.Random(kills), (*EVERY_STEP, f"--workdir={tmp_path}")
    moments = [(stage, step) for stage in STAGES for step in range(1, 17)]
    for index in sorted(rng.sample(range(len(moments)), kills)):
        with start_rlf(*command) as process:
            try:
                wait_for_step(process, tmp_path, *moments[index])
                time.sleep(rng.uniform(0, 0.1))
            finally:
                process.kill()
        assert process.returncode == -signal.SIGKILL
    rlf(*TINY, f"--workdir={tmp_path}")
    chex.assert_trees_all_equal(weights_of(tmp_path), weights_of(so2_run))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_the_step_and_the_run_goes_on_bit_for_bit(
    number, so2_copy, so2_run, monkeypatch
):
    def record(self, step, losses, record=Progress.record):
        record(self, step, losses)
        if step == 5:
            signal.raise_signal(number)

    Workdir(so2_copy).discard("decoder_flow")
    with monkeypatch.context() as patch:
        patch.setattr(Progress, "record", record)
        result = called([*TINY, f"--workdir={so2_copy}"])
    assert result.returncode == 128 + number
    saved = Workdir(so2_copy).trained_steps("decoder_flow")
    assert 5 < saved < 10 and f"stopped with decoder_flow saved at step {saved};" in result.stderr
    assert f"resuming from step {saved}" in rlf(*TINY, f"--workdir={so2_copy}").stderr
    chex.assert_trees_all_equal(weights_of(so2_copy), weights_of(so2_run))


def test_a_second_run_is_refused_while_the_first_trains(so2_copy, monkeypatch):
    command, said = (*TINY, f"--workdir={so2_copy}"), []
    Workdir(so2_copy).discard("decoder_flow")

    def validate(self, step, weights):
        if step == 5:
            with pytest.raises(ValueError, match="another run is using") as error:
                rlf_jax.train(tiny(), so2_copy)
            said.append(error)

    monkeypatch.setattr(Progress, "validate", validate)
    rlf(*command)
    assert len(said) == 1


# The same from another process, as a scheduler does it.
@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_a_second_run_is_refused_meanwhile(number, tmp_path):
    command = (*TINY, "--config.autoencoder.steps=1000000", f"--workdir={tmp_path}")
    with start_rlf(*command, "--config.run.checkpoint_seconds=0.5") as process:
        try:
            wait_for_step(process, tmp_path, "autoencoder", 1)
            assert "another run is using" in refusal(*command)
        finally:
            process.send_signal(number)
        output = finish(process, 128 + number)
    saved = Workdir(tmp_path).trained_steps("autoencoder")
    assert f"stopped with autoencoder saved at step {saved};" in output


@pytest.mark.parametrize("damage", ["truncated", "flipped", "deleted"])
def test_a_damaged_checkpoint_falls_back_to_the_one_before(damage, so2_copy):
    command = (*TINY, "--config.finetune.steps=22", f"--workdir={so2_copy}")
    rlf(*command)
    expected = weights_of(so2_copy)
    stored = (so2_copy / "checkpoints/decoder_flow/22/weights").rglob("*")
    file = max((f for f in stored if f.is_file()), key=lambda f: f.stat().st_size)
    content, half = file.read_bytes(), file.stat().st_size // 2
    file.write_bytes(content[:half] + (b"x" * 64 + content[half + 64 :]) * (damage == "flipped"))
    if damage == "deleted":
        file.unlink()
    log = rlf(*command).stderr
    assert "falling back to the one before" in log
    assert "decoder_flow: resuming from step 20" in log
    chex.assert_trees_all_close(weights_of(so2_copy), expected, atol=1e-6)
