"""Opening a stored steerer, of this release or an earlier one."""

import os
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from etils import epath
from flax import traverse_util
from flax.core import FrozenDict

from rlf_jax import archives, limits
from rlf_jax.errors import UserError
from rlf_jax.steering import packaged
from rlf_jax.steering.forks import refuse_after_fork
from rlf_jax.steering.motions import Range
from rlf_jax.steering.sizes import Sizes
from rlf_jax.steering.steerer import FORMAT, Statistics, Steerer

FILE = "steerer.npz"  # In a workdir.


def load_steerer(source: str | os.PathLike[str]) -> Steerer:
    """A steerer from the package, a file or a workdir. Opening it runs no code.

    >>> steerer = load_steerer("sd-vae")
    >>> z = 5 * jax.random.normal(jax.random.key(0), (6, 8, 4))
    >>> steerer(z, size=(9, 12), flip=True).shape
    (9, 12, 4)

    Args:
        source: `"sd-vae"` for the latents of Stable Diffusion 1, `"sdxl-vae"` for SDXL's, a file
            from `Steerer.save`, or the workdir of `fit_steerer` or of `rlf --config=sd_vae`.
    """
    refuse_after_fork()
    is_name = isinstance(source, str) and source in packaged.ENCODERS
    path = epath.Path(packaged.FOLDER / f"{source}.npz" if is_name else os.path.expanduser(source))
    if path.is_dir() and not (path := path / FILE).exists():
        raise UserError(f"{source} has no {FILE}; if it is a steerer's run, let its command finish")
    if not path.exists():
        names = ", ".join(packaged.ENCODERS)
        raise UserError(f"there is no steerer {source}; give {names} or a path")
    header, arrays = archives.read(path, "a steerer")
    if not isinstance(header, dict) or "steerer" not in header:
        raise UserError(f"{path} is no steerer; a model from rlf export opens with rlf_jax.load")
    if (version := header.get("format")) not in (1, FORMAT):
        raise UserError(f"{path} has format {version}, and this rlf_jax opens up to {FORMAT}")
    try:
        return _rebuilt(*(_from_format_1(header, arrays) if version == 1 else (header, arrays)))
    except Exception as error:  # Flax has an error class for each way in which weights misfit.
        raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from error


def _from_format_1(header: dict, arrays: dict) -> tuple[dict, dict]:
    """It was never told of a stretch, and its crops differed in scale by up to 5 to 3."""
    name = "regression/Dense_1/kernel"
    blind_to_stretch = np.pad(arrays[name], [(0, 2), (0, 0)])
    return header | {"range": Range(3 / 5, 5 / 3, 1)._asdict()}, arrays | {name: blind_to_stretch}


def _rebuilt(header: dict, arrays: dict) -> Steerer:
    sizes = Sizes(**header["steerer"] | {"blocks": tuple(header["steerer"]["blocks"])})
    limits.check(sizes.solver_steps, limits.SOLVER_STEPS, "its number of solver steps")
    params: Any = jax.device_put(traverse_util.unflatten_dict(arrays, sep="/"))
    statistics = Statistics(**params.pop("statistics"))
    steerer = Steerer(
        params,
        statistics,
        sizes,
        int(header["stride"]),
        Range(**header["range"]),
        str(header["encoder"]),
        FrozenDict(header["errors"]),
        bool(header["helps"]),
    )
    # A sample uses every weight, so tracing one shows any that is missing or misshapen.
    z = jax.ShapeDtypeStruct((2, 2, steerer.channels), jnp.float32)
    jax.eval_shape(lambda z: steerer(z, key=0, layout="NHWC", check=False), z)
    return steerer
