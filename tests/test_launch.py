"""The launch scripts, against stand-ins that record their arguments."""

import json
import os
import pathlib
import shlex
import subprocess
import sys

import pytest

from tests.support import ROOT

AWKWARD = '--config.data.path=my photos/$(touch ran); it\'s "here"'
TPU = ("tpu_pod.sh", "--project=p", "--zone=z", "--workdir=gs://b/w", "--poll-seconds=0")
# `replies` maps a word of a call to the (output, status) of its next calls; the last one stays.
STAND_IN = f"""#!{sys.executable} -S
import json, os, sys
folder, name = os.path.split(sys.argv[0])
call = [name, *sys.argv[1:]] + ([sys.stdin.read()] if name == "sbatch" else [])
call += [os.environ["CUDA_VISIBLE_DEVICES"]] if "--show-gpus" in call else []
print(json.dumps(call), file=open(folder + "/calls", "a"))
replies = json.load(open(folder + "/replies"))
queue = next((q for word, q in replies.items() if word in " ".join(call)), [["", 0]])
output, status = queue.pop(0) if len(queue) > 1 else queue[0]
json.dump(replies, open(folder + "/replies", "w"))
print(output, end="")
sys.exit(status)
"""


@pytest.fixture
def shell(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("gcloud", "sbatch", "srun", "scontrol", "rlf"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)

    def run(program, *arguments, replies=None):
        (folder / "replies").write_text(json.dumps(replies or {}))
        (folder / "calls").write_text("")
        result = subprocess.run(
            [ROOT / "launch" / program if program.endswith(".sh") else program, *arguments],
            env={"PATH": f"{folder}:/usr/bin:/bin", "SLURM_JOB_ID": "7"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert not (tmp_path / "ran").exists()
        return result, list(map(json.loads, (folder / "calls").read_text().splitlines()))

    return run


def states(*names):
    return [[name, 0] for name in names]


def test_shellcheck_passes():
    shellcheck = pathlib.Path(sys.executable).with_name("shellcheck")
    scripts = [os.path.relpath(file, ROOT) for file in ROOT.glob("launch/*.sh")]
    assert subprocess.run([shellcheck, "-x", *scripts], cwd=ROOT, check=False).returncode == 0


@pytest.mark.parametrize(
    "script", [("gpu.sh", "--venv=new"), ("slurm.sh",), TPU], ids=lambda s: s[0]
)
def test_a_dry_run_prints_and_does_nothing(script, shell, tmp_path):
    result, calls = shell(*script, "--dry-run", "--", "--config=so2_brdf")
    assert (result.returncode, calls) == (0, [])
    assert "--config=so2_brdf" in result.stdout
    assert [file.name for file in tmp_path.iterdir()] == ["bin"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (("slurm.sh", "--nodes=two", "--", "x"), "--nodes must be a whole number"),
        (("gpu.sh", "--config=so2_brdf"), "unknown option --config"),
        (("gpu.sh",), "give rlf's flags after --"),
        ((*TPU, "--workdir=runs/w", "--", "x"), "must be gs://"),
    ],
)
def test_a_mistake_gets_one_line(command, message, shell):
    result, calls = shell(*command)
    assert (result.returncode, calls, len(result.stderr.splitlines())) == (1, [], 1)
    assert message in result.stderr


def test_the_gpu_script_passes_flags_and_devices(shell):
    _, calls = shell("gpu.sh", "--venv=.", "--gpus=1,2", "--", AWKWARD, "--show-gpus")
    assert calls == [["rlf", AWKWARD, "--show-gpus", "1,2"]]


@pytest.mark.parametrize(("status", "requeued"), [(0, False), (1, False), (143, True)])
def test_a_slurm_job_requeues_only_after_saving(status, requeued, shell):
    _, ((*flags, job),) = shell("slurm.sh", "--nodes=2", "--gpus-per-node=8", "--", AWKWARD)
    assert {"--nodes=2", "--ntasks-per-node=8", "--requeue", "--signal=TERM@180"} < set(flags)
    result, (started, *after) = shell("bash", "-c", job, replies={"srun": [["", status]]})
    assert started[2:] == ["rlf", AWKWARD, "--distributed"]
    assert (result.returncode, after) == (status, [["scontrol", "requeue", "7"]] * requeued)


def test_a_preempted_pod_is_replaced_and_the_last_one_deleted(shell):
    replies = {
        " list ": states(
            "", "WAITING_FOR_RESOURCES", "ACTIVE", "SUSPENDING", "SUSPENDED", "", "ACTIVE"
        ),
        "--distributed": [["", 255], ["", 0]],
    }
    result, calls = shell(*TPU, "--spot", "--", AWKWARD, replies=replies)
    acts = [call for call in calls if call[4] != "list"]
    assert result.returncode == 0
    assert [call[4] for call in acts] == ["create", "scp", "ssh", "ssh", "delete"] * 2
    assert "--spot" in acts[0]
    assert all("--worker=all" in call for call in acts if call[3] == "tpu-vm")
    assert shlex.split(acts[3][-1])[-3:] == [AWKWARD, "--workdir=gs://b/w", "--distributed"]


def test_a_failing_job_is_not_retried_and_anothers_pod_is_left_up(shell):
    replies = {" list ": states("ACTIVE"), "--distributed": [["", 1]]}
    result, calls = shell(*TPU, "--", "--config=typo", replies=replies)
    assert "on a healthy pod" in result.stderr
    assert [call[4] for call in calls if call[4] != "list"] == ["scp", "ssh", "ssh"]
