"""ComfyUI nodes that resize, flip and turn a latent of Stable Diffusion 1 or SDXL without decoding.

Install `rlf_torch` with ComfyUI's Python, and put this file into `custom_nodes/`. The nodes are
under latent/steer.
"""

from typing import Any, ClassVar

import rlf_torch

try:
    from comfy import model_management
except ImportError:  # In a script, the latents stay on the device that they are on.
    model_management = None

Latent = dict[str, Any]

_AUTOMATIC, _STEERERS = "automatic", {"SD 1": "sd-vae", "SDXL": "sdxl-vae"}
_STRIDE = 8


def steered(latent: Latent, model: str, **motion: Any) -> tuple[Latent]:
    """`samples` are as the autoencoder gives them, without its scaling factor."""
    z = latent["samples"]
    if z.ndim != 4 or z.shape[1] != 4:
        raise ValueError(
            f"these latents have the shape {tuple(z.shape)}, so they are of a model such as FLUX, "
            "SD 3 or Wan; there are steerers only for the 4 channels of Stable Diffusion 1 and SDXL"
        )
    is_empty = not z.any()  # Samplers know an empty latent by its zeros, so those must stay.
    name = "sd-vae" if is_empty else _STEERERS.get(model) or rlf_torch.recognise(z)
    if name is None:
        raise ValueError(
            "these latents do not clearly look like SD 1's or SDXL's; choose the model"
        )
    device = model_management.get_torch_device() if model_management else z.device
    steerer = rlf_torch.load(name).to(device)
    steerer.helps = not is_empty
    moved = steerer(z.to(device), **motion, check=False)
    home = model_management.intermediate_device() if model_management else z.device
    result = latent | {"samples": moved.to(home)}
    if latent.get("noise_mask") is not None:
        result["noise_mask"] = steerer.follow(latent["noise_mask"], z.shape[-2:], **motion)
    return (result,)


class _Node:
    RETURN_TYPES, FUNCTION, CATEGORY = ("LATENT",), "run", "latent/steer"
    INPUTS: ClassVar[dict[str, Any]]

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        model = ([_AUTOMATIC, *_STEERERS], {"tooltip": "Whose latents these are."})
        return {"required": {"samples": ("LATENT",), **cls.INPUTS, "model": model}}


class Resize(_Node):
    DESCRIPTION = "Resizes to between half and twice the size. A side of 0 keeps the proportions."
    INPUTS = dict.fromkeys(
        ("width", "height"), ("INT", {"default": 1024, "min": 0, "max": 16384, "step": _STRIDE})
    )

    def run(
        self, samples: Latent, width: int, height: int, model: str = _AUTOMATIC
    ) -> tuple[Latent]:
        rows, columns = samples["samples"].shape[-2:]
        by = height / rows or width / columns or _STRIDE
        size = [
            round((asked or by * side) / _STRIDE)
            for asked, side in [(height, rows), (width, columns)]
        ]
        return steered(samples, model, size=size)


class ResizeBy(_Node):
    DESCRIPTION = "Resizes by a factor."
    INPUTS: ClassVar = {
        "scale_by": ("FLOAT", {"default": 1.5, "min": 0.5, "max": 2.0, "step": 0.01})
    }

    def run(self, samples: Latent, scale_by: float, model: str = _AUTOMATIC) -> tuple[Latent]:
        size = [round(scale_by * side) for side in samples["samples"].shape[-2:]]
        return steered(samples, model, size=size)


class Flip(_Node):
    DESCRIPTION = "Mirrors the picture."
    INPUTS: ClassVar = {"direction": (["left to right", "top to bottom"],)}

    def run(self, samples: Latent, direction: str, model: str = _AUTOMATIC) -> tuple[Latent]:
        return steered(samples, model, flip=True, degrees=180 * (direction == "top to bottom"))


class Rotate(_Node):
    DESCRIPTION = "Turns clockwise, as ComfyUI's own node does. Corners show the mirrored picture."
    INPUTS: ClassVar = {
        "degrees": ("FLOAT", {"default": 90.0, "min": -360.0, "max": 360.0, "step": 0.1}),
        "expand": ("BOOLEAN", {"default": True, "tooltip": "Hold the whole turned picture."}),
    }

    def run(
        self, samples: Latent, degrees: float, expand: bool = True, model: str = _AUTOMATIC
    ) -> tuple[Latent]:
        return steered(samples, model, degrees=-degrees, expand=expand)


_NODES = {"Resize": Resize, "Resize By": ResizeBy, "Flip": Flip, "Rotate": Rotate}
NODE_CLASS_MAPPINGS = {f"SteerLatent{node.__name__}": node for node in _NODES.values()}
NODE_DISPLAY_NAME_MAPPINGS = {
    f"SteerLatent{node.__name__}": f"{name} Latent (Steered)" for name, node in _NODES.items()
}
