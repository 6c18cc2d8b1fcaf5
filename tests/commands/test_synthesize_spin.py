"""`rlf synthesize` from the photographs of a turntable, with no model."""

import json
import re
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from benchmarks.capture import spin_scene
from tests.support import ROOT, contents, noise, refusal, rlf, save, start_rlf


@pytest.fixture(scope="module")
def views():
    """Clockwise, 15° apart, and black under what is transparent."""
    views = np.stack([spin_scene.view(-degrees, size=(81, 70)) for degrees in range(0, 360, 15)])
    views[views[..., 3] == 0] = 0
    return views


@pytest.fixture
def folder(views, tmp_path):
    for number, view in enumerate(views[::2]):
        save(tmp_path / "toy" / f"IMG_{number}.png", view)
    return tmp_path / "toy"


def test_frames_keep_the_photographs_their_shape_and_their_alpha(folder, views, tmp_path):
    said = rlf("synthesize", f"--data={folder}", "--frames=24", f"--out={tmp_path}/out/").stdout
    frames = np.stack([Image.open(file) for file in sorted((tmp_path / "out").iterdir())])
    assert_array_equal(frames[::2], views[::2])
    made, truth, given = (spin_scene.before(x) for x in (frames[1::2], views[1::2], views[::2]))
    faded = np.uint8(given / 2 + np.roll(given, -1, axis=0) / 2)
    assert (
        cv2.PSNR(np.vstack(made), np.vstack(truth)) > cv2.PSNR(*map(np.vstack, (faded, truth))) + 6
    )
    ours, fade = map(float, re.findall(r"([\d.]+) dB", said))
    assert ours > fade and "take 24" in said


@pytest.mark.parametrize("kind", ["alpha", "masks"])
def test_no_output_depends_on_what_is_hidden(kind, views, tmp_path):
    def outputs(seed):
        home = tmp_path / str(seed)
        for number, view in enumerate(views[:4]):
            picture = np.where(view[..., 3:] > 0, view, noise(seed, view.shape))
            # Neither a tool's cut-out nor a compressed mask is quite 0 behind the object.
            picture[..., 3] = np.maximum(view[..., 3], noise(9, view.shape[:2]) % 4)
            if kind == "masks":
                save(home / "toy" / "masks" / f"{number}.png", np.maximum(view[..., 3], 20))
            save(home / "toy" / f"{number}.png", picture[..., : 3 if kind == "masks" else 4])
        flags = "synthesize", f"--data={home / 'toy'}", "--sweep=45", "--clockwise"
        # An MP4 is made of the same frames, but x264's bytes differ from run to run.
        for name in ("frames/", "a.gif", "a.webp", "a.html"):
            rlf(*flags, "--frames=3", f"--out={home / 'out'}/{name}")
        rlf(*flags, "--angle=0", "--scale=2", "--nosmooth", f"--out={home / 'out' / 'a.png'}")
        return contents(home / "out")

    assert outputs(0) == outputs(1)


def test_a_page_knows_its_degrees_and_whether_to_play(folder, tmp_path):
    flags = "--frames=4", "--size=40", "--autoplay", f"--out={tmp_path / 'a.html'}"
    rlf("synthesize", f"--data={folder}", *flags)
    page = (tmp_path / "a.html").read_text("utf-8")
    spin = json.loads(re.search("const spin = (.*);", page)[1])
    assert (spin["degrees"], spin["autoplay"]) == ([0, 90, 180, 270], True)
    # The camera goes clockwise, so the object turns right as the slider does.
    assert re.findall(r"receive\((\d)", page) == list("0213")


def test_one_view_counts_counter_clockwise_and_stays_inside_a_sweep(folder, views, tmp_path):
    rows = "".join(f"IMG_{n}.png,toy,{-30 * n}\n" for n in (2, 0, 1, 3))
    (folder / "views.csv").write_text(f"path,object,angle\n{rows}")
    flags = "synthesize", f"--data={folder / 'views.csv'}", f"--out={tmp_path / 'a.png'}"
    rlf(*flags, "--angle=30")
    assert_array_equal(Image.open(tmp_path / "a.png"), views[2])
    assert "cover 90°" in refusal(*flags, "--angle=120")


def test_it_loads_no_jax(folder):
    program = "import sys, atexit; from rlf_jax import main\n"
    program += "atexit.register(lambda: print('jax' in sys.modules)); main.main()"
    flags = "synthesize", f"--data={folder}", "--frames=2", f"--out={folder}.html"
    command = [sys.executable, "-c", program, *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=True, cwd=ROOT)
    assert result.stdout.endswith("toy.html\nFalse\n")


def test_a_signal_leaves_nothing_in_the_way_of_a_rerun(folder, tmp_path):
    with start_rlf("synthesize", f"--data={folder}", "--frames=720", f"--out={tmp_path}/o/") as run:
        while not list(tmp_path.glob(".o*/*.png")):
            with pytest.raises(subprocess.TimeoutExpired):
                run.wait(0.05)
        run.send_signal(signal.SIGTERM)
        run.communicate()
    assert run.returncode == 143 and not list(tmp_path.glob("*o.*")) + list(tmp_path.glob("o"))
