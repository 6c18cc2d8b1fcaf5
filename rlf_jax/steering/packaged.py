"""The steerers that come with the package."""

import pathlib

# The encoder of each, by the name that `load_steerer` takes.
ENCODERS = {"sd-vae": "stabilityai/sd-vae-ft-mse", "sdxl-vae": "stabilityai/sdxl-vae"}

_IN_A_WHEEL = pathlib.Path(__file__).with_name("weights")
# A checkout holds the weights once, in the PyTorch package.
_IN_A_CHECKOUT = pathlib.Path(__file__).parents[2] / "pytorch" / "rlf_torch" / "weights"
FOLDER = _IN_A_WHEEL if _IN_A_WHEEL.is_dir() else _IN_A_CHECKOUT
