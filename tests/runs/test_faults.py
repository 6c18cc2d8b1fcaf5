"""Whatever goes wrong with a stored run, the answer is one line, and nothing is lost."""

import errno
import io
import json
import subprocess
import sys
import zipfile

import chex
import numpy as np
import pytest
from tensorboardX import record_writer

from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import objectives
from tests.data import samples as formats
from tests.support import ROOT, TINY, contents, noise, refusal, rlf, rows_of, save, weights_of

EXPORT = ROOT / "tests" / "fixtures" / "format_1_so2.npz"


@pytest.mark.parametrize(
    "name",
    ["split.npy", "logs/flow/notes.txt", "dataset.json", "figures/degrees.pdf", "config.json"],
)
def test_a_folder_of_the_users_is_not_written_over(name, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"mine": 1}')
    before = contents(tmp_path)
    assert "config.json" in refusal(*TINY, f"--workdir={tmp_path}")
    assert contents(tmp_path) == before


def test_the_dataset_cannot_be_the_workdir(tmp_path):
    line = refusal(*TINY, f"--config.data.path={tmp_path}", f"--workdir={tmp_path}/.")
    assert "is the dataset" in line


def test_redoing_a_stage_deletes_only_what_was_written_for_it(so2_copy):
    mine = ["logs/flow/notes.txt", "checkpoints/flow/20.best/notes.txt", "checkpoints/flow/7"]
    for name in mine:
        (so2_copy / name).parent.mkdir(exist_ok=True)
        (so2_copy / name).write_text("mine")
    Workdir(so2_copy).discard("flow")
    left = [str(file) for file in contents(so2_copy) if "flow" in file.parts]
    assert sorted(left) == sorted(mine)


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def huge_header():
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**11,)}
    np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
    return content.getvalue()


def edited(change):
    def edit(content):
        change(stored := json.loads(content))
        return json.dumps(stored).encode()

    return edit


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("split.npy", lambda content: content[:100]),
        ("split.npy", lambda content: content[:-9]),
        ("split.npy", lambda content: npy(np.load(io.BytesIO(content))[:-24])),
        ("split.npy", lambda content: npy(np.load(io.BytesIO(content)) * 0)),
        ("split.npy", lambda content: huge_header()),
        ("seen.npz", lambda content: content[:100]),
        ("config.json", edited(lambda stored: stored.pop("latent"))),
        ("config.json", lambda content: content[:50]),
        ("config.json", lambda content: b"[" * 200_000),
        ("dataset.json", edited(lambda stored: stored.pop("fingerprint"))),
    ],
)
def test_a_damaged_file_is_named(name, damage, so2_copy):
    (so2_copy / name).write_bytes(damage((so2_copy / name).read_bytes()))
    before = contents(so2_copy)
    assert name in refusal("evaluate", f"--workdir={so2_copy}")
    assert name in refusal(*TINY, f"--workdir={so2_copy}")
    assert contents(so2_copy) == before


@pytest.mark.parametrize(
    ("prefix", "replacement", "message"),
    [
        ("flow/", None, "has no 'flow'"),
        ("flow/params/gain/bias", None, "misfit"),
        ("flow/params/gain/bias", npy(np.zeros(99)), "misfit"),
        ("flow/params/gain/bias", huge_header(), "the limit is"),
        ("header", npy(np.array(b"[" * 200_000)), "nested too deeply"),
    ],
    ids=range(5),
)
def test_a_damaged_export_is_named(prefix, replacement, message, tmp_path):
    with zipfile.ZipFile(EXPORT) as whole, zipfile.ZipFile(tmp_path / "m.npz", "w") as damaged:
        for name in whole.namelist():
            if content := replacement if name.startswith(prefix) else whole.read(name):
                damaged.writestr(name, content)
    flags = (f"--image={save(tmp_path / 'a.png', noise())}", f"--out={tmp_path / 'a.gif'}")
    line = refusal("synthesize", f"--workdir={tmp_path / 'm.npz'}", *flags)
    assert "m.npz is damaged" in line
    assert message in line


def test_a_log_that_was_cut_short_keeps_its_earlier_steps(so2_copy):
    workdir = Workdir(so2_copy)
    (file,), (table,) = (so2_copy.glob(f"logs/flow/{name}") for name in ("events*", "*.csv"))
    whole = {int(x["step"]): float(x["value"]) for x in rows_of(table) if x["name"] == "loss"}
    assert workdir.read_losses("flow") == pytest.approx(whole)
    file.write_bytes((content := file.read_bytes())[: content.rindex(b"flow/loss")])
    assert list(workdir.read_losses("flow")) == list(range(1, 20))


def test_a_disk_that_fills_under_the_log_is_named_and_the_run_resumes(so2_copy, monkeypatch):
    command, write = (*TINY, "--config.finetune.steps=22"), record_writer.RecordWriter.write

    def until_full(self, record):
        if b"loss" in record:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(self, record)

    with monkeypatch.context() as patch:
        patch.setattr(record_writer.RecordWriter, "write", until_full)
        line = refusal(*command, f"--workdir={so2_copy}")
    assert f"{so2_copy / 'logs' / 'decoder_base'}: No space left" in line
    assert "resuming from step 20" in rlf(*command, f"--workdir={so2_copy}").stderr


# Other threads write straight to the terminal, so this needs a process of its own.
FAILING_DISK = """
import pathlib, resource, sys, time, numpy as np
from rlf_jax.commands import quiet
from rlf_jax.runs import checkpoints
from rlf_jax.runs.workdir import Workdir

quiet.hide_abandoned_transfers()
workdir, rng = Workdir(sys.argv[1]), np.random.default_rng(0)
def save(step):
    weights = {f"w{i}": rng.random(9000) for i in range(60)}
    with checkpoints.Writer(workdir, "flow") as writer:
        writer.save(checkpoints.Checkpoint(step, weights, [np.zeros(1)]))

save(21)
for file in pathlib.Path(sys.argv[1]).glob("checkpoints/flow/21/weights/ocdbt*/d/*"):
    file.write_bytes(b"cut")
print(checkpoints.restore_newest(workdir, "flow").step)
workdir.set_aside("flow", 21, "damaged")
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    save(22)
except ValueError as error:
    print(error)
time.sleep(0.2)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on file sizes")
def test_a_damaged_checkpoint_and_a_failed_save_are_one_line_each(so2_copy, so2_run):
    command = [sys.executable, "-c", FAILING_DISK, so2_copy]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT, check=True)
    step, error = result.stdout.splitlines()
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert "21 is damaged" in result.stderr
    assert step == "20"
    assert error.startswith(f"cannot save a checkpoint in {so2_copy}")
    chex.assert_trees_all_equal(weights_of(so2_copy), weights_of(so2_run))


def test_a_bucket_without_the_extra_names_the_remedy(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    assert 'pip install ".[gcs]"' in refusal(*TINY, "--workdir=gs://bucket/run")


def test_a_run_that_learnt_nothing_says_so(tmp_path):
    flags = ("--config.data.ood_fraction=0", "--config.autoencoder.learning_rate=1")
    assert "has learnt nothing" in rlf(*TINY, *flags, f"--workdir={tmp_path}").stderr


def test_a_later_stages_fault_shows_before_any_training(tmp_path, monkeypatch):
    def refusing(*arguments, **options):
        raise NotImplementedError("Unsupported sequence length")

    monkeypatch.setattr(objectives, "flow_matching", refusing)
    line = refusal(*TINY, f"--workdir={tmp_path}")
    assert "the flow stage cannot run with these settings: Unsupported sequence length" in line
    assert not Workdir(tmp_path).saved_steps("autoencoder")


def test_init_from_on_other_data_gives_advice_that_works(so2_run, tmp_path):
    columns = {"object": ["mug"] * 12, "angle": np.arange(0, 360, 30)}
    data = formats.write_table(tmp_path / "data", noise(0, (12, 16, 16, 3)), columns)
    flags = (f"--config.data.path={data}", f"--config.init_from={so2_run}")
    assert "leave init_from out" in refusal(*TINY, *flags, f"--workdir={tmp_path / 'w'}")
    assert not (tmp_path / "w").exists()
