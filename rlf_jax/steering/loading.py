"""Opening a stored steerer."""

import os
import pathlib

import jax
import jax.numpy as jnp
from etils import epath
from flax import traverse_util
from flax.core import FrozenDict

from rlf_jax import archives
from rlf_jax.config import fields, sections
from rlf_jax.config.steering import Sizes
from rlf_jax.errors import UserError
from rlf_jax.steering.steerer import FORMAT, Statistics, Steerer, refuse_after_fork

FILE = "steerer.npz"  # In a workdir.
PACKAGED = {"sd-vae": pathlib.Path(__file__).with_name("sd_vae.npz")}


def load_steerer(source: str | os.PathLike[str]) -> Steerer:
    """A steerer from the package, a file or a workdir. Opening it runs no code.

    >>> steerer = load_steerer("sd-vae")
    >>> z = 5 * jax.random.normal(jax.random.key(0), (6, 8, 4))
    >>> steerer(z, angle=0.5, flip=True).shape, bool((steerer(z) == z).all())
    ((6, 8, 4), True)

    Args:
        source: `"sd-vae"` for the latents of Stable Diffusion 1, a file from `Steerer.save`,
            or the workdir of `fit_steerer` or of `rlf --config=sd_vae`.
    """
    refuse_after_fork()
    is_name = isinstance(source, str) and source in PACKAGED
    path = epath.Path(PACKAGED[str(source)] if is_name else os.path.expanduser(source))
    if path.is_dir() and not (path := path / FILE).exists():
        raise UserError(f"{source} has no {FILE}; if it is a steerer's run, let its command finish")
    if not path.exists():
        raise UserError(f"there is no steerer {source}; give {', '.join(PACKAGED)} or a path")
    header, arrays = archives.read(path, "a steerer")
    if not isinstance(header, dict) or "steerer" not in header:
        raise UserError(f"{path} is no steerer; a model from rlf export opens with rlf_jax.load")
    if (version := header.get("format")) != FORMAT:
        raise UserError(f"{path} has format {version}, and this rlf_jax opens format {FORMAT}")
    try:
        return _rebuilt(header, traverse_util.unflatten_dict(arrays, sep="/"))
    except Exception as error:  # Flax has an error class for each way in which weights misfit.
        raise UserError(f"{path} is damaged: {str(error).splitlines()[0]}") from error


def _rebuilt(header: dict, arrays: dict) -> Steerer:
    sizes = sections.replaced(Sizes(), header["steerer"])
    fields.check_fields(vars(sizes))
    arrays = jax.tree.map(jnp.asarray, arrays)
    statistics = Statistics(**arrays.pop("statistics"))
    steerer = Steerer(arrays, statistics, sizes, int(header["stride"]), str(header["encoder"]))
    steerer = steerer.replace(errors=FrozenDict(header["errors"]), helps=bool(header["helps"]))
    jax.eval_shape(_use_every_weight, steerer)
    return steerer


def _use_every_weight(steerer: Steerer) -> jax.Array:
    z = steerer.statistics.standard(jnp.zeros((1, 2, 2, steerer.channels)))
    return steerer.velocity(steerer.guess(z, jnp.eye(3)[None]))(z, jnp.zeros(1))
