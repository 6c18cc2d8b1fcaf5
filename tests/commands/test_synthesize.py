import json
import shutil

import av
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import ndimage

import rlf_jax
from rlf_jax import data, limits
from rlf_jax.commands import predict as command
from rlf_jax.data import poses
from rlf_jax.groups.rotations import from_camera_angles
from tests.support import ROOT, noise, refusal, rlf, save

predict = jax.jit(rlf_jax.Model.predict)


@pytest.fixture
def photo(tmp_path):
    return save(tmp_path / "photo.png", noise(0, (40, 60, 3)))


def synthesize(workdir, photo, name, *flags):
    out = photo.with_name(name)
    rlf(
        "synthesize",
        f"--workdir={workdir}",
        f"--image={photo}",
        f"--out={out}",
        "--allow_foreign",
        *flags,
    )
    return out


def test_a_turn_is_a_looping_gif(so2_run, photo):
    with Image.open(synthesize(so2_run, photo, "turn.gif", "--frames=6", "--scale=2")) as gif:
        assert (gif.n_frames, gif.size, gif.info["loop"]) == (6, (32, 32), 0)


def decoded(file):
    with av.open(str(file)) as container:
        seconds = container.duration / av.time_base
        return np.stack([f.to_ndarray(format="rgb24") for f in container.decode(video=0)]), seconds


def test_frames_and_an_mp4_hold_the_turn(so2_run, photo):
    model, folder = rlf_jax.load(so2_run), synthesize(so2_run, photo, "frames", "--frames=6")
    assert sorted(file.name for file in folder.iterdir()) == [f"00{i}.png" for i in range(6)]
    found = np.stack([Image.open(file) for file in sorted(folder.iterdir())])
    expected = predict(model, model.read_image(photo), np.radians(np.arange(0, 360, 60)))
    assert_allclose(found, 255 * expected, atol=0.51)

    video, seconds = decoded(synthesize(so2_run, photo, "turn.MP4", "--frames=6", "--nosmooth"))
    assert (video.shape, seconds) == ((6, 256, 256, 3), pytest.approx(2.88))
    assert np.abs(video[:, 8::16, 8::16] - found.astype(int)).mean() < 2


def test_enlarging_is_smooth_unless_the_pixels_are_asked_for(so2_run, photo, monkeypatch):
    small = np.uint8(np.tile(128 + 100 * np.sin(np.arange(16) / 2), (16, 1)))
    monkeypatch.setattr(command, "_predicted", lambda *_: iter([Image.fromarray(small)]))
    smooth, squares = (
        np.asarray(Image.open(synthesize(so2_run, photo, "a.png", "--angle=0", "--scale=4", flag)))
        for flag in ("--smooth", "--nosmooth")
    )
    spline = ndimage.zoom(small.astype(float), 4, mode="reflect", grid_mode=True)
    assert_allclose(smooth[:, 8:-8], spline[:, 8:-8], atol=2)
    assert (squares == np.kron(small, np.ones((4, 4)))).all()


@pytest.fixture
def orbit_of(photo, monkeypatch):
    """Runs the command, and gives the cameras that it takes a source at these angles to."""
    asked = []

    def record(model, sources, g, sample):
        asked.append(g[:, 0])
        yield from [Image.new("L", (8, 8))] * len(g)

    def run(workdir, source, *flags):
        out, flags = f"--out={photo.with_suffix('.gif')}", (*flags, "--allow_foreign")
        said = rlf("synthesize", f"--workdir={workdir}", f"--image={photo}", out, *flags).stderr
        return *poses.camera_degrees(asked.pop() @ poses.from_camera_degrees(*source)), said

    monkeypatch.setattr(command, "_predicted", record)
    return run


def covering(folder, **spans):
    run = shutil.copytree(ROOT / "tests/fixtures/format_1_so3", folder / "run")
    described = json.loads((run / "dataset.json").read_text())
    (run / "dataset.json").write_text(json.dumps(described | spans))
    return run


@pytest.mark.parametrize("exported", [False, True])
def test_an_so3_orbit_stays_where_training_was(exported, orbit_of, tmp_path):
    run = covering(tmp_path, sweep_degrees=[100, 160], elevation_degrees=[40, 70])
    if exported:
        rlf("export", f"--workdir={run}", f"--out={tmp_path / 'm.npz'}")
        run = tmp_path / "m.npz"
    azimuths, elevations, said = orbit_of(run, (130, 55), "--frames=3")
    assert_allclose([azimuths, elevations], [[100, 130, 160], [55] * 3], atol=1e-3)
    assert "covers only 100° to 160°" in said


def test_a_view_outside_training_is_refused_unless_it_is_asked_for(orbit_of, photo, tmp_path):
    run = covering(tmp_path, elevation_degrees=[0, 70])
    flags = "--azimuth=90", "--elevation=-20"
    line = refusal("synthesize", f"--workdir={run}", f"--image={photo}", "--out=a.png", *flags)
    assert "elevations of 0° to 70° and not -20°" in line and "--extrapolate" in line
    azimuth, elevation, _ = orbit_of(run, (0, 30), *flags, "--extrapolate")
    assert_allclose([azimuth, elevation], [[90], [-20]], atol=1e-3)


def test_the_pretrained_model_stays_near_its_pictures(orbit_of, photo):
    azimuths, _, said = orbit_of("pretrained", (0, 30), "--frames=3")
    assert_allclose(azimuths, [-15, 0, 15], atol=1e-3)
    assert "--full_turn" in said
    assert_allclose(
        orbit_of("pretrained", (0, 30), "--frames=3", "--full_turn")[0], [0, 120, -120], atol=1e-3
    )
    two = f"--image={photo}", "--source_azimuth=0", "--source_azimuth=-40", "--frames=2"
    assert_allclose(orbit_of("pretrained", (0, 30), *two)[0], [-55, 15], atol=1e-3)


def test_a_run_without_a_record_orbits_as_it_is_told(orbit_of, tmp_path):
    azimuths, elevations, _ = orbit_of(covering(tmp_path), (0, 30), "--frames=3", "--elevation=-20")
    assert_allclose([azimuths, elevations], [[0, 120, -120], [-20] * 3], atol=1e-3)


def test_one_so2_view(so2_run, photo):
    model = rlf_jax.load(so2_run)
    found = np.asarray(Image.open(synthesize(so2_run, photo, "side.png", "--angle=90")))
    assert_allclose(found, 255 * predict(model, model.read_image(photo), np.pi / 2), atol=0.51)


def test_two_pictures_are_fused(so2_run, photo):
    other, model = save(photo.with_name("other.png"), noise(1)), rlf_jax.load(so2_run)
    flags = (f"--image={other}", "--source_azimuth=10", "--source_azimuth=180", "--angle=90")
    found = np.asarray(Image.open(synthesize(so2_run, photo, "side.png", *flags)))
    sources = np.stack([model.read_image(photo), model.read_image(other)])
    expected = jax.jit(rlf_jax.Model.predict_fused)(model, sources, np.radians([90, -80]))
    assert_allclose(found, 255 * expected, atol=0.51)


def test_one_so3_view(so3_run, photo):
    flags = ("--source_azimuth=10", "--source_elevation=20", "--azimuth=75", "--elevation=60")
    source, target = (from_camera_angles(*np.radians(pose)) for pose in ([10, 20], [75, 60]))
    model = rlf_jax.load(so3_run)
    found = np.asarray(Image.open(synthesize(so3_run, photo, "above.png", *flags)))
    assert_allclose(
        found, 255 * predict(model, model.read_image(photo), target @ source.T), atol=0.51
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--out=a.png"], "a turn needs"),
        (["--out=a.gif", "--image=photo.png"], "one --source_azimuth for each --image"),
        (["--out=a.gif", "--autoplay"], "--autoplay is for a page"),
        (["--out=a.txt", "--angle=3"], "--out must end in"),
        (["--out=photo.png", "--angle=3"], "overwrite the input"),
        (["--out=a.png", "--angle=nan"], "finite"),
        (["--out=a.png", "--elevation=3"], "needs an SO(3) model"),
        (["--out=a.mp4", "--angle=3"], "one view needs"),
        (["--out=frames/", "--angle=3"], "one view needs"),
        (["--out=."], "is not empty"),
        (["--out=new/../"], "is not empty"),
        (["--out=photo.png/"], "the input"),
        (["--out=a.mp4", "--scale=16"], "the limit is 200"),
    ],
)
def test_refusals_write_nothing(flags, message, so2_run, photo, monkeypatch):
    monkeypatch.chdir(photo.parent)
    monkeypatch.setattr(limits, "MP4_SIDE", 200)
    assert message in refusal("synthesize", f"--workdir={so2_run}", f"--image={photo}", *flags)
    assert list(photo.parent.iterdir()) == [photo]


def test_a_foreign_picture_is_refused_by_a_run_and_by_its_export(so2_run, photo):
    known = data.render_views(data.Rendering(objects=1, views=4, seed=5), 16).images[0]
    known, export = save(photo.with_name("known.png"), known), photo.with_name("model.npz")
    rlf("export", f"--workdir={so2_run}", f"--out={export}")
    dark = save(photo.with_name("dark.png"), noise(0, (16, 16, 3)) // 4)
    model = rlf_jax.load(so2_run)
    error = model.decode(model.encode(model.read_image(dark))) - model.read_image(dark)
    for source in (so2_run, export):
        flags = ("synthesize", f"--workdir={source}", "--angle=0", f"--out={photo}")
        rlf(*flags, f"--image={known}")
        rlf(*flags, f"--image={dark}", "--allow_foreign")
        said = refusal(*flags, f"--image={dark}")
        assert "dark.png is unlike" in said
        assert f"at {-10 * np.log10(np.mean(error**2)):.1f} dB" in said
