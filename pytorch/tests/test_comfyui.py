"""The nodes, called as ComfyUI calls them, with a stand-in for its choice of devices."""

import pathlib
import runpy
import sys
import types

import numpy as np
import pytest
import rlf_torch
import torch
from torch.testing import assert_close

FOLDER = pathlib.Path(__file__).parent


@pytest.fixture
def call(monkeypatch):
    devices = types.SimpleNamespace(
        get_torch_device=lambda: "cpu", intermediate_device=lambda: "cpu"
    )
    monkeypatch.setitem(sys.modules, "comfy", types.SimpleNamespace(model_management=devices))
    nodes = runpy.run_path(str(FOLDER.parent / "comfyui" / "steer_latent.py"))[
        "NODE_CLASS_MAPPINGS"
    ]

    def call(name, latent, **given):
        node = nodes[f"SteerLatent{name}"]
        defaults = {
            key: kind[0] if isinstance(kind, list) else options[0]["default"]
            for key, (kind, *options) in node.INPUT_TYPES()["required"].items()
            if key != "samples"
        }
        with torch.inference_mode():
            (result,) = getattr(node(), node.FUNCTION)(samples=latent, **defaults | given)
        return result

    return call


@pytest.fixture(scope="module")
def real():
    """Of scikit-image's astronaut, a picture by NASA, at 128 x 160 pixels."""
    with np.load(FOLDER / "astronaut.npz") as file:
        return {name: torch.tensor(z).float()[None] for name, z in file.items()}


@pytest.mark.parametrize("name", ["sd-vae", "sdxl-vae"])
def test_the_latents_choose_their_steerer(call, real, name):
    found = call("ResizeBy", {"samples": real[name]})["samples"]
    assert_close(found, rlf_torch.load(name)(real[name], size=(24, 30)))
    other = rlf_torch.load("sd-vae" if name == "sdxl-vae" else "sdxl-vae")
    for factor in (None, 0.13025):
        with pytest.raises(ValueError, match=f'use the steerer "{name}"'):
            other(real[name] * (factor or 1), flip=True, scaling_factor=factor)


@pytest.mark.parametrize(
    ("name", "given", "moved"),
    [
        ("Flip", {}, lambda x: x.flip(3)),
        ("Flip", {"direction": "top to bottom"}, lambda x: x.flip(2)),
        ("Rotate", {}, lambda x: x.rot90(1, (3, 2))),
        ("Resize", {"width": 80, "height": 0}, lambda x: torch.nn.functional.avg_pool2d(x, 2)),
    ],
)
def test_the_mask_follows_and_the_rest_is_kept(call, real, name, given, moved):
    z, mask = real["sd-vae"], torch.rand(1, 1, 128, 160)
    latent = {"samples": z, "noise_mask": mask, "batch_index": [3]}
    found = call(name, latent, **given)
    assert_close(found["noise_mask"], moved(mask), rtol=0, atol=1e-3)
    assert torch.corrcoef(torch.stack([found["samples"].flatten(), moved(z).flatten()]))[0, 1] > 0.5
    assert found["batch_index"] == [3]
    assert latent["samples"] is z


def test_an_empty_latent_stays_empty(call):
    found = call("Resize", {"samples": torch.zeros(1, 4, 8, 8)}, width=96, height=80)
    assert torch.equal(found["samples"], torch.zeros(1, 4, 10, 12))


def test_other_latents_are_refused_by_their_cause_unless_told(call):
    for z, cause in [
        ((1, 16, 8, 8), "FLUX"),
        ((1, 16, 4, 8, 8), "Wan"),
        ((1, 4, 16, 16), "choose"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call("Flip", {"samples": torch.randn(z)})
    z = torch.randn(1, 4, 8, 8)
    expected = rlf_torch.load("sdxl-vae")(z, flip=True, scaling_factor=1)
    assert_close(call("Flip", {"samples": z}, model="SDXL")["samples"], expected)
