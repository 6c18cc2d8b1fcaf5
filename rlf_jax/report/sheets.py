"""Many small pictures as one."""

import base64
import io

import einops
import numpy as np
from jaxtyping import Shaped
from PIL import Image

from rlf_jax.data.images import to_pillow


def grid(pictures: Shaped[np.ndarray, "rows columns height width colours"]) -> Image.Image:
    return to_pillow(einops.rearrange(pictures, "r k h w c -> (r h) (k w) c"))


def enlarged(image: Image.Image, factor: int) -> Image.Image:
    """Each pixel as a square, since smoothing would flatter the result."""
    return image.resize((image.width * factor, image.height * factor), Image.Resampling.NEAREST)


def png_url(image: Image.Image) -> str:
    content = io.BytesIO()
    image.save(content, "PNG")
    return data_url(content.getvalue(), "image/png")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
