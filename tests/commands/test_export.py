import pathlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rlf_jax
from tests.support import noise, refusal, rlf, save


@pytest.mark.parametrize("method", ["flow_finetuned", "base"])
def test_an_export_predicts_as_its_workdir_does(method, so2_run, tmp_path):
    rlf("export", f"--workdir={so2_run}", f"--method={method}", f"--out={tmp_path / 'm.npz'}")
    image = noise(0, (16, 16, 3))
    found, expected = rlf_jax.load(tmp_path / "m.npz"), rlf_jax.load(so2_run, method)
    assert_array_equal(found.predict(image, 1.0), expected.predict(image, 1.0))
    stored = sum(file.stat().st_size for file in so2_run.glob("checkpoints/**/*") if file.is_file())
    assert (tmp_path / "m.npz").stat().st_size < stored / 3
    with pytest.raises(ValueError, match=f"holds {method} alone"):
        rlf_jax.load(tmp_path / "m.npz", "flow")


class Payload:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return pathlib.Path.touch, (self.mark,)


def test_a_pickle_is_refused_and_never_run(tmp_path):
    np.savez(tmp_path / "m.npz", header=np.array(Payload(tmp_path / "ran")))
    with pytest.raises(ValueError, match="not a model from rlf export"):
        rlf_jax.load(tmp_path / "m.npz")
    assert not (tmp_path / "ran").exists()


def test_synthesize_takes_an_export_and_names_a_cut_one(so2_run, tmp_path):
    file, image = tmp_path / "m.npz", save(tmp_path / "a.png", noise())
    rlf("export", f"--workdir={so2_run}", f"--out={file}")
    command = ("synthesize", f"--workdir={file}", f"--image={image}", f"--out={tmp_path / 'a.gif'}")
    assert "Wrote" in rlf(*command, "--allow_foreign").stdout
    file.write_bytes(file.read_bytes()[:5000])
    assert "is damaged" in refusal(*command)
