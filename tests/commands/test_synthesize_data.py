"""`rlf synthesize` from all of an object's photographs, with a model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from rlf_jax import data
from tests.support import refusal, rlf, save


@pytest.fixture
def photographs(tmp_path):
    images = data.render_views(data.Rendering(objects=2, views=6, seed=3), 40).images
    for number, picture in enumerate(images):
        save(tmp_path / "data" / ("cup", "jug")[number // 6] / f"{number % 6}.png", picture)
    return tmp_path / "data", np.asarray(images[6:], float)


def frames_in(folder):
    return np.stack([np.asarray(Image.open(file)) for file in sorted(folder.iterdir())])


def test_the_turn_passes_through_every_photograph(sharp_run, photographs, tmp_path):
    folder, jug = photographs
    common = ("synthesize", f"--workdir={sharp_run}", "--size=40", "--frames=12", "--allow_foreign")
    rlf(*common, f"--data={folder}", "--object=jug", "--noclockwise", f"--out={tmp_path / 'a'}/")
    frames = frames_in(tmp_path / "a")
    assert_allclose(frames[::2], jug, atol=3)
    assert np.abs(frames[1::2] - jug).max() > 30
    rlf(
        *common,
        f"--data={folder / 'jug'}",
        "--clockwise",
        "--nofind_direction",
        f"--out={tmp_path / 'b'}/",
    )
    assert_allclose(frames_in(tmp_path / "b")[2::2], jug[:0:-1], atol=3)


def test_an_so3_model_takes_a_turntable_or_cameras_alike(so3_run, photographs, tmp_path):
    folder = photographs[0] / "jug"
    common = (
        "synthesize",
        f"--workdir={so3_run}",
        f"--data={folder}",
        "--frames=5",
        "--allow_foreign",
    )
    rlf(*common, "--source_elevation=20", "--noclockwise", f"--out={tmp_path / 'a'}/")
    rows = "".join(f"{view}.png,jug,{60 * view},20\n" for view in range(6))
    (folder / "views.csv").write_text(f"path,object,azimuth,elevation\n{rows}")
    rlf(*common, f"--out={tmp_path / 'b'}/")
    assert_allclose(frames_in(tmp_path / "a"), frames_in(tmp_path / "b"), atol=1)
    assert "its own elevations" in refusal(
        *common, "--source_elevation=20", f"--out={tmp_path}/c.gif"
    )


def test_what_is_unclear_is_refused(so2_run, photographs, tmp_path):
    folder = photographs[0]

    def refused(*flags, out=tmp_path / "a.gif"):
        return refusal("synthesize", f"--workdir={so2_run}", f"--out={out}", *flags)

    assert "holds 2 objects; choose with --object from cup, jug" in refused(f"--data={folder}")
    assert "has no object 'pot'" in refused(f"--data={folder}", "--object=pot")
    assert "--image" in refused() and "not both" in refused(f"--data={folder}", "--image=a.png")
    assert "no --source_azimuth" in refused(f"--data={folder}", "--source_azimuth=0")
    assert "needs a model with a detail stage" in refused(
        f"--data={folder / 'jug'}", "--size=64", "--noclockwise"
    )
    assert "write into the input" in refused(f"--data={folder}", out=folder / "a.gif")
    assert not (tmp_path / "a.gif").exists()
