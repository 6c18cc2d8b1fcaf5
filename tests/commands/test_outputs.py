"""No command writes over an input."""

import errno
import os
import signal

import pytest
from PIL import Image

from rlf_jax import data, files
from rlf_jax.commands import export
from rlf_jax.data import overview
from rlf_jax.errors import UserError
from tests.data.samples import globe, snapshot
from tests.support import called, noise, refusal, rlf, save


@pytest.fixture
def home(tmp_path, monkeypatch):
    for number in range(12):
        save(tmp_path / "D" / "o1" / f"{number}.png", picture := globe(30 * number, size=16))
        save(tmp_path / "far" / f"{number}.png", picture)
    save(tmp_path / "D" / "cover.png", noise())
    save(tmp_path / "w" / "figures" / "a.png", noise())
    (tmp_path / "m.npz").write_bytes(b"an export")
    (tmp_path / "D" / "o2").symlink_to(tmp_path / "far")
    (tmp_path / "alias").symlink_to(tmp_path / "D")
    (tmp_path / "soft.png").symlink_to(tmp_path / "D" / "o1" / "3.png")
    (tmp_path / "soft.gif").symlink_to(tmp_path / "m.npz")
    (tmp_path / "hard.png").hardlink_to(tmp_path / "D" / "o1" / "3.png")
    (tmp_path / "t.csv").write_text("path,object,angle\nfar/0.png,a,0\nfar/1.png,a,90\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    # Drawing takes a second, and test_main.py covers it.
    monkeypatch.setattr(overview, "draw", lambda _: Image.fromarray(noise()))
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "inspect --data=D --out=D/o1/3.png",
        "inspect --data=~/D --out=alias/o1/3.png",
        "inspect --data=D --out=D/new/../o1/3.png",
        "inspect --config.data.path=D --out=soft.png",
        "inspect --data=D --out=hard.png",
        "inspect --data=D --out=far/3.png",
        "inspect --data=D --out=D/cover.png",
        "inspect --data=D --out=D/new/a.png",
        "inspect --data=t.csv --out=far/1.png",
        "synthesize --data=t.csv --angle=45 --out=far/1.png",
        "symmetry --image=soft.png --out=new/../D/o1/3.png",
        "synthesize --workdir=w --image=hard.png --angle=9 --out=~/D/o1/3.png",
        "synthesize --workdir=~/w --image=hard.png --angle=9 --out=w/figures/a.png",
        "synthesize --workdir=m.npz --image=hard.png --out=soft.gif",
        "export --workdir=~/m.npz --out=m.npz",
        "export --workdir=w --out=w/figures/m.npz",
    ],
)
def test_an_input_is_refused_as_the_output(command, home):
    before = snapshot(home)
    assert "the input" in refusal(*command.split())
    assert snapshot(home) == before


@pytest.mark.parametrize("out", ["inspect.png", "9.jpg"])
@pytest.mark.parametrize("kind", ["frames", "mesh"])
def test_a_sheet_in_the_dataset_changes_nothing(kind, out, home, monkeypatch):
    monkeypatch.chdir(home / "far")
    if kind == "mesh":
        for frame in list((home / "far").glob("*.png")):
            frame.unlink()
        (home / "far" / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 1\nf 1 2 3\n")
    before, views = snapshot(home), data.read_views(".", 8)
    for _ in range(2):
        rlf("inspect", "--data=.", f"--out={out}", "--config.data.image_size=8")
    again = data.read_views(".", 8)
    assert (again.fingerprint, again.notes) == (views.fingerprint, views.notes)
    (home / "far" / out).unlink()
    assert snapshot(home) == before


def test_a_full_disk_names_the_file_and_keeps_the_old_one(home):
    before = snapshot(home)
    with pytest.raises(OSError, match=r"No space.*'m\.npz'"), files.replacing("m.npz") as output:
        output.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert snapshot(home) == before


@pytest.mark.parametrize("name", ["D/o1/3.png", "soft.png", "hard.png", "alias/o1/../o1/3.png"])
def test_a_file_that_was_opened_is_kept_under_every_name(name, home):
    before = snapshot(home)
    with files.guarding_inputs():
        Image.open("D/o1/3.png").close()
        with pytest.raises(UserError, match="overwrite the input"):
            files.write_text(name, "lost")
        files.write_text("unread.txt", "one")
        files.write_text("unread.txt", "another")
    (home / "unread.txt").unlink()
    assert snapshot(home) == before


def test_a_picture_that_the_cache_spares_is_an_input_too(home):
    data.read_views("t.csv", 8)
    with files.guarding_inputs(), pytest.raises(UserError, match="overwrite the input"):
        files.announce_output("far/1.png")
        data.read_views("t.csv", 8)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_partial_file_or_folder(number, home, monkeypatch):
    def run(_):
        with files.filling("frames") as folder, files.replacing("turn.gif"):
            files.write_text(folder / "000.txt", "a frame")
            signal.raise_signal(number)

    monkeypatch.setattr(export, "run", run)
    before = sorted(os.listdir(home))
    assert called(["export", "--workdir=w", "--out=a.npz"]).returncode == 128 + number
    assert sorted(os.listdir(home)) == before


@pytest.mark.parametrize("exists", [False, True])
def test_a_folder_gets_its_files_only_when_all_are_written(exists, tmp_path):
    if exists:
        (tmp_path / "frames").mkdir()
    with files.filling(tmp_path / "frames") as folder:
        files.write_text(folder / "000.txt", "a frame")
        assert not list(tmp_path.glob("frames/*"))
    assert [file.name for file in sorted(tmp_path.rglob("*"))] == ["frames", "000.txt"]
