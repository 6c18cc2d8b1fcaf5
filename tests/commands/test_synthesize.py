import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import rlf_jax
from rlf_jax.groups.rotations import from_camera_angles
from tests.support import noise, refusal, rlf, save


@pytest.fixture
def photo(tmp_path):
    return save(tmp_path / "photo.png", noise(0, (40, 60, 3)))


def synthesize(workdir, photo, name, *flags):
    out = photo.with_name(name)
    rlf("synthesize", f"--workdir={workdir}", f"--image={photo}", f"--out={out}", *flags)
    return out


def test_a_turn_is_a_looping_gif(so2_run, photo):
    with Image.open(synthesize(so2_run, photo, "turn.gif", "--frames=6", "--scale=2")) as gif:
        assert (gif.n_frames, gif.size, gif.info["loop"]) == (6, (32, 32), 0)


def test_one_so2_view(so2_run, photo):
    model = rlf_jax.load(so2_run)
    found = np.asarray(Image.open(synthesize(so2_run, photo, "side.png", "--angle=90")))
    assert_allclose(found, 255 * model.predict(model.read_image(photo), np.pi / 2), atol=0.51)


def test_two_pictures_are_fused(so2_run, photo):
    other, model = save(photo.with_name("other.png"), noise(1)), rlf_jax.load(so2_run)
    flags = (f"--image={other}", "--source_azimuth=10", "--source_azimuth=180", "--angle=90")
    found = np.asarray(Image.open(synthesize(so2_run, photo, "side.png", *flags)))
    sources = np.stack([model.read_image(photo), model.read_image(other)])
    assert_allclose(found, 255 * model.predict_fused(sources, np.radians([90, -80])), atol=0.51)


def test_one_so3_view(so3_run, photo):
    flags = ("--source_azimuth=10", "--source_elevation=20", "--azimuth=75", "--elevation=60")
    source, target = (from_camera_angles(*np.radians(pose)) for pose in ([10, 20], [75, 60]))
    model = rlf_jax.load(so3_run)
    found = np.asarray(Image.open(synthesize(so3_run, photo, "above.png", *flags)))
    assert_allclose(
        found, 255 * model.predict(model.read_image(photo), target @ source.T), atol=0.51
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out=a.png"], "a turn needs"),
        (["--out=a.gif", "--image=photo.png"], "one --source_azimuth for each --image"),
        (["--out=a.txt", "--angle=3"], "--out must end in"),
        (["--out=photo.png", "--angle=3"], "overwrite the input"),
        (["--out=a.png", "--angle=nan"], "finite"),
        (["--out=a.png", "--elevation=3"], "needs an SO(3) model"),
    ],
)
def test_refusals_write_nothing(flags, message, so2_run, photo, monkeypatch):
    monkeypatch.chdir(photo.parent)
    assert message in refusal("synthesize", f"--workdir={so2_run}", f"--image={photo}", *flags)
    assert list(photo.parent.iterdir()) == [photo]
