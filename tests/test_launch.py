"""The launch scripts, against stand-ins that record their arguments."""

import ast
import marshal
import os
import pathlib
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.support import ROOT

AWKWARD = '--config.data.path=my photos/$(touch ran); it\'s "here"'
TPU = ("tpu_pod.sh", "--project=p", "--zone=z", "--workdir=gs://b/w", "--poll-seconds=0")
PROGRAMS = "gcloud ssh-add ssh-keygen sbatch srun scontrol rlf python3 pip pkill"
# `replies` maps a word of a call to the (output, status) of its next calls; the last one stays.
# A negative status is that signal, sent to the script and its children as a terminal would.
STAND_IN = f"""#!{sys.executable} -IS
import marshal, os, sys
folder, name = os.path.split(os.path.realpath(sys.argv[0]))
call = [name, *sys.argv[1:]] + ([sys.stdin.read()] if name == "sbatch" else [])
call += [os.environ[word[7:]] for word in call if word.startswith("--show=")]
print(repr(call), file=open(folder + "/calls", "a"), flush=True)
replies = marshal.load(open(folder + "/replies", "rb"))
queue = next((q for word, q in replies.items() if word in " ".join(call)), [["", 0]])
output, status = queue.pop(0) if len(queue) > 1 else queue[0]
open(folder + "/replies", "wb").write(marshal.dumps(replies))
print(output, end="")
if status < 0:
    os.killpg(0, -status)
sys.exit(status)
"""
KEY_IN_AGENT = {
    "ssh-keygen -lf": [["3072 SHA256:google me (RSA)", 0]],
    "ssh-add -l": [["256 SHA256:other me (ED25519)\n3072 SHA256:google me (RSA)", 0]],
}
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="TPU workers run Linux")


@pytest.fixture
def shell(tmp_path):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in PROGRAMS.split():
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    (folder / ".ssh").mkdir()
    (folder / ".ssh" / "google_compute_engine").touch()

    def run(program, *arguments, replies=None):
        (folder / "replies").write_bytes(marshal.dumps(KEY_IN_AGENT | (replies or {})))
        (folder / "calls").write_text("")
        result = subprocess.run(
            [ROOT / "launch" / program if program.endswith(".sh") else program, *arguments],
            env={"PATH": f"{folder}:/usr/bin:/bin", "HOME": str(folder), "SLURM_JOB_ID": "7"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
            start_new_session=True,
        )
        assert not list(tmp_path.rglob("ran"))
        return result, list(map(ast.literal_eval, (folder / "calls").read_text().splitlines()))

    return run


def acts(calls):
    """The calls of gcloud that change something."""
    return [call for call in calls if call[0] == "gcloud" and call[4] != "list"]


def verbs(calls):
    return [call[4] for call in acts(calls)]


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
        ((*TPU, "--type=v9-8", "--", "x"), "give --runtime"),
        ((*TPU, "--name=.*", "--", "x"), "--name must be"),
        ((*TPU, "--name=", "--", "x"), "--name must be"),
        (("slurm.sh", "--mem=64", "--", "x"), "with a unit"),
        (("slurm.sh", "--platform=cpu", "--", "x"), "cuda or rocm"),
        (("slurm.sh", "--rlf=absent", "--", "x"), "absent is not found"),
    ],
)
def test_a_mistake_gets_one_line(command, message, shell):
    result, calls = shell(*command)
    assert (result.returncode, calls, len(result.stderr.splitlines())) == (1, [], 1)
    assert message in result.stderr


# Each option, and what it adds to the commands of a dry run.
OPTIONS = {
    ("gpu.sh", "--venv=new"): {
        "--gpus=3": "CUDA_VISIBLE_DEVICES=3",
        "--cuda=13": "jax[cuda13]",
        "--venv=other": "other/bin/rlf",
    },
    ("slurm.sh",): {
        "--nodes=3": "--nodes=3",
        "--gpus-per-node=2": "--ntasks-per-node=2 --gpus-per-node=2 --mem=64G",
        "--cpus-per-gpu=5": "--cpus-per-task=5",
        "--time=1:00": "--time=1:00",
        "--mem=7G": "--mem=7G",
        "--partition=fast": "--partition=fast",
        "--account=lab": "--account=lab",
        "--name=mine": "--job-name=mine",
        "--rlf=/env/rlf": "/env/rlf",
        "--platform=rocm": "JAX_PLATFORMS=rocm,cpu",
    },
    TPU: {
        "--project=other": "--project=other",
        "--zone=other": "--zone=other",
        "--workdir=gs://other": "--workdir=gs://other",
        "--name=mine": "mine mine: --node-id=mine",
        "--type=v6e-8": "--accelerator-type=v6e-8 --runtime-version=v2-alpha-tpuv6e",
        "--type=v5p-8": "--runtime-version=v2-alpha-tpuv5",
        "--type=v4-8": "--runtime-version=tpu-ubuntu2204-base",
        "--runtime=custom": "--runtime-version=custom",
        "--spot": "--spot",
    },
}
TESTED_BELOW = {"--dry-run", "--setup", "--attempts", "--poll-seconds", "--keep"}


@pytest.mark.parametrize("script", OPTIONS, ids=lambda s: s[0])
def test_every_option_reaches_its_command(script, shell):
    def words(*options):
        return set(shell(*script, *options, "--dry-run", "--", "x")[0].stdout.split())

    plain = words()
    for option, expected in OPTIONS[script].items():
        assert set(expected.split()) <= {w.replace("\\", "") for w in words(option) - plain}, option

    declared = re.search(r'^parse "(.*?)"', (ROOT / "launch" / script[0]).read_text(), re.M)[1]
    names = {"--" + word.rstrip("=").replace("_", "-") for word in declared.split()}
    assert names <= {option.partition("=")[0] for option in OPTIONS[script]} | TESTED_BELOW
    assert names <= set(re.findall(r"--[a-z-]+", shell(script[0], "--help")[0].stdout))


def test_the_gpu_script_passes_flags_and_devices(shell):
    flags = [AWKWARD, "--show=CUDA_VISIBLE_DEVICES", "--show=JAX_PLATFORMS"]
    _, calls = shell("gpu.sh", "--venv=.", "--gpus=1,2", "--", *flags)
    assert calls == [["rlf", *flags, "1,2", "cuda,cpu"]]


def test_the_gpu_script_installs_the_locked_set(shell, tmp_path):
    (tmp_path / "new" / "bin").mkdir(parents=True)
    (tmp_path / "new" / "bin" / "pip").symlink_to(tmp_path / "bin" / "pip")
    _, (_, (*_, lock, _, project, plugin)) = shell("gpu.sh", "--venv=new", "--", "x")
    assert (project, plugin) == (str(ROOT), "jax[cuda12]")
    assert re.search("^jax==", pathlib.Path(lock).read_text(), re.M)


@pytest.mark.parametrize(("status", "requeued"), [(0, False), (1, False), (143, True)])
def test_a_slurm_job_requeues_only_after_saving(status, requeued, shell):
    _, ((*flags, job),) = shell("slurm.sh", "--", AWKWARD, "--show=JAX_PLATFORMS")
    assert {"--mem=128G", "--export=ALL", "--requeue", "--signal=TERM@180"} < set(flags)
    result, (started, *after) = shell("bash", "-c", job, replies={"srun": [["", status]]})
    assert started[3:] == ["rlf", AWKWARD, "--show=JAX_PLATFORMS", "--distributed", "cuda,cpu"]
    assert (result.returncode, after) == (status, [["scontrol", "requeue", "7"]] * requeued)


def test_an_empty_mem_is_left_to_the_cluster(shell):
    _, (call,) = shell("slurm.sh", "--mem=", "--", "x")
    assert not [word for word in call if word.startswith("--mem")]


def test_a_preempted_pod_is_replaced_and_the_last_one_deleted(shell):
    first = ("", "WAITING_FOR_RESOURCES", "ACTIVE", "SUSPENDING", "SUSPENDED", "SUSPENDED")
    replies = {" list ": states(*first, "", "ACTIVE"), "--distributed": [["", 255], ["", 0]]}
    result, calls = shell(*TPU, "--name=mine", "--", "x", replies=replies)
    assert result.returncode == 0
    assert verbs(calls) == ["create", "scp", "ssh", "ssh", "delete"] * 2
    for call in (call for call in calls if call[0] == "gcloud"):
        assert {"mine", "mine:", "--filter=name~/mine$"} & set(call)
        if call[3] == "tpu-vm":
            assert {"--worker=all", f"--{call[4]}-flag=-oServerAliveInterval=30"} < set(call)
    # Or else a worker that survived would take the second attempt for a repeat of the first.
    assert len({call[-1] for call in calls if "ssh" in call}) == 4


@pytest.mark.parametrize("state", ["ACTIVE", "WAITING_FOR_RESOURCES", "SUSPENDED", "FAILED"])
def test_anothers_pod_is_refused_and_left_alone(state, shell):
    result, calls = shell(*TPU, "--", "x", replies={" list ": states(state)})
    assert (result.returncode, verbs(calls)) == (1, [])
    assert "did not make it; choose another --name" in result.stderr


@pytest.mark.parametrize(
    ("status", "later", "done"),
    [
        (0, ["ACTIVE\t11:00"], []),
        (255, ["ACTIVE\t11:00"], []),
        (255, ["SUSPENDED\t10:00", "SUSPENDED\t10:00", "ACTIVE\t11:00"], ["delete"]),
    ],
)
def test_a_pod_that_takes_over_our_name_is_left_alone(status, later, done, shell):
    replies = {" list ": states("", "ACTIVE\t10:00", *later), "--distributed": [["", status]]}
    result, calls = shell(*TPU, "--", "x", replies=replies)
    assert verbs(calls) == ["create", "scp", "ssh", "ssh", *done]
    assert ("did not make it" in result.stderr) == bool(status)


@pytest.mark.parametrize(("statuses", "tries"), [((134, 0), 2), ((134,), 4)])
def test_a_crash_on_an_active_pod_is_retried_a_few_times(statuses, tries, shell):
    replies = {" list ": states("", "ACTIVE"), "--distributed": [["", s] for s in statuses]}
    result, calls = shell(*TPU, "--", "x", replies=replies)
    assert verbs(calls) == ["create", *["scp", "ssh", "ssh"] * tries, "delete"]
    assert (result.returncode == 0) == (statuses[-1] == 0)


def test_a_failing_job_is_not_retried(shell):
    replies = {" list ": states("", "ACTIVE"), "--distributed": [["", 1]]}
    result, calls = shell(*TPU, "--", "--config=typo", replies=replies)
    assert "on a healthy pod" in result.stderr
    assert verbs(calls) == ["create", "scp", "ssh", "ssh", "delete"]


def test_attempts_are_counted_and_spaced_and_a_kept_pod_stays(shell, tmp_path):
    shutil.copy(tmp_path / "bin" / "rlf", tmp_path / "bin" / "sleep")
    replies = {" list ": states("", "ACTIVE"), "--distributed": [["", 143]]}
    options = ("--attempts=2", "--poll-seconds=9", "--keep")
    result, calls = shell(*TPU, *options, "--", "x", replies=replies)
    assert "gave up after 2 attempts" in result.stderr
    assert verbs(calls) == ["create", *["scp", "ssh", "ssh"] * 2]
    assert calls.count(["sleep", "9"]) == 2


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ({"ssh-add -l": [["256 SHA256:other me (ED25519)", 0]]}, "ssh-agent lacks"),
        ({"ssh-add -l": [["", 2]], "ssh-keygen -y": [["", 255]]}, "has a passphrase"),
        (None, "no ssh key yet"),
    ],
)
def test_a_key_that_gcloud_cannot_use_is_found_before_queuing(replies, message, shell, tmp_path):
    if replies is None:
        shutil.rmtree(tmp_path / "bin" / ".ssh")
    result, calls = shell(*TPU, "--", "x", replies=replies)
    (line,) = result.stderr.splitlines()
    assert message in line
    assert result.returncode == 1
    assert "gcloud" not in [call[0] for call in calls]


def test_a_key_without_a_passphrase_needs_no_agent(shell):
    replies = {"ssh-add -l": [["", 2]], " list ": states("", "ACTIVE")}
    assert shell(*TPU, "--", "x", replies=replies)[0].returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stop_during_the_request_waits_until_the_pod_can_be_deleted(stop, shell, request):
    # A script cannot trap what its parent ignores, as a parent under nohup does.
    before = signal.signal(stop, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(stop, before))
    replies = {
        " create ": [["", -stop]],
        " list ": states("", "PROVISIONING", "PROVISIONING", "ACTIVE"),
    }
    result, calls = shell(*TPU, "--", "x", replies=replies)
    assert result.returncode in (128 + stop, -stop)
    assert [call[4] for call in calls[2:]] == ["list", "create", "list", "list", "list", "delete"]


@pytest.mark.parametrize(
    "replies",
    [
        {" list ": states("", "ACTIVE"), " delete ": [["", 1]]},
        {" list ": [["", 0], ["", -signal.SIGINT], ["PROVISIONING", 0], ["", -signal.SIGINT]]},
    ],
    ids=["refused", "second Ctrl-C"],
)
def test_a_pod_that_is_left_up_is_named(replies, shell):
    result, _ = shell(*TPU, "--", "x", replies=replies)
    assert result.returncode != 0
    assert "billed; delete it with: gcloud compute tpus" in result.stderr.splitlines()[-1]


def test_a_refused_request_deletes_nothing(shell):
    replies = {" list ": states("", "ACTIVE"), " create ": [["", 1]]}
    result, calls = shell(*TPU, "--", "x", replies=replies)
    assert (result.returncode, verbs(calls)) == (1, ["create"])


def test_a_failed_request_is_explained_before_it_is_deleted(shell):
    result, calls = shell(*TPU, "--", "x", replies={" list ": states("", "FAILED")})
    assert (result.returncode, verbs(calls)) == (1, ["create", "describe", "delete"])


def test_ctrl_c_stops_the_run_on_a_pod_that_stays(shell):
    replies = {" list ": states("", "ACTIVE"), "--distributed": [["", -signal.SIGINT]]}
    result, calls = shell(*TPU, "--keep", "--", "x", replies=replies)
    assert (result.returncode, calls[-1][-1]) == (130, "--command=pkill -TERM -x rlf || true")


@needs_linux
def test_a_worker_installs_and_trains_once_however_often_gcloud_repeats(shell, tmp_path):
    flags = [AWKWARD, "--show=JAX_PLATFORMS"]
    _, calls = shell(
        *TPU, "--setup=rlf 'set up'", "--", *flags, replies={" list ": states("", "ACTIVE")}
    )
    install, train = (call[-1].removeprefix("--command=") for call in calls if "ssh" in call)
    shutil.copy(ROOT / "launch" / "once.sh", tmp_path)
    shell("tar", "-czf", "rlf_jax.tgz", "once.sh")
    (tmp_path / "rlf_jax" / ".venv").mkdir(parents=True)
    (tmp_path / "rlf_jax" / ".venv" / "bin").symlink_to(tmp_path / "bin")

    _, (*_, installed, set_up) = shell("bash", "-c", install)
    assert "--constraint constraints.txt" in shlex.join(installed)
    assert set_up == ["rlf", "set up"]
    assert shell("bash", "-c", install)[1] == []

    result, calls = shell("bash", "-c", f"{train}; {train}", replies={"rlf ": [["loss", 3]]})
    assert calls == [["rlf", *flags, "--workdir=gs://b/w", "--distributed", "tpu,cpu"]]
    assert (result.stdout, result.returncode) == ("loss" * 2, 3)


@needs_linux
def test_a_repeat_joins_the_command_that_outlived_its_connection(tmp_path):
    job = "echo started; timeout 60 sh -c 'until test -e go; do sleep 0.02; done'; echo end; exit 3"
    command = [ROOT / "launch" / "once.sh", "job", job]
    options = {"cwd": tmp_path, "stdout": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, **options) as first:
        assert first.stdout.readline() == "started\n"
        os.killpg(first.pid, signal.SIGHUP)
    with subprocess.Popen(command, **options) as second:
        assert second.stdout.readline() == "started\n"
        (tmp_path / "go").touch()
        assert (second.stdout.read(), second.wait()) == ("end\n", 3)


def test_each_round_of_the_steerers_starts_from_weights_that_exist(shell, tmp_path):
    for name in ("sd-3", "sdxl-2"):
        (tmp_path / "my runs" / name).mkdir(parents=True)
        (tmp_path / "my runs" / name / "steerer.npz").write_text(name)
    result, calls = shell("packaged_steerers.sh", "my photos", "my runs", "--config.seed=1")
    assert result.returncode == 0, result.stderr
    made = []
    for flags in (dict(word.split("=") for word in call[1:]) for call in calls):
        assert flags["--config.start_from"] in made or os.path.isfile(flags["--config.start_from"])
        assert (flags["--config.data.path"], flags["--config.seed"]) == ("my photos", "1")
        made.append(flags["--workdir"])
    assert made[1:] == [f"my runs/{x}" for x in ("sd-2", "sd-3", "sdxl-1", "sdxl-2")]
    assert (tmp_path / "my runs" / "sdxl-vae.npz").read_text() == "sdxl-2"
