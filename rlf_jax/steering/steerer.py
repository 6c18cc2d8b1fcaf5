"""A steerer: z ↦ ρ(g) z, and the learnt correction toward the latent of the moved picture."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from flax.core import FrozenDict
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray, Scalar

from rlf_jax import archives, flow
from rlf_jax.config import sections
from rlf_jax.config.steering import Sizes
from rlf_jax.errors import UserError
from rlf_jax.groups.similarity import Affine, FeatureMaps
from rlf_jax.networks.layers import Maps
from rlf_jax.steering.conventions import Convention, as_array
from rlf_jax.steering.networks import GROUP, Correction, GridVelocity, LiftedNetwork

FORMAT = 1
NOISE = 0.1  # What a sample's flow starts with, as a share of the latents' spread.


class Statistics(NamedTuple):
    """Of the encoder's latents. The networks see (z - mean) / spread."""

    mean: Float[Array, " channels"]
    spread: Scalar
    usual_size: Float[Array, " 2"]  # Bounds on a root mean square, with a wide margin.

    def standard(self, z: FeatureMaps) -> FeatureMaps:
        return (z - jnp.expand_dims(self.mean, range(z.ndim - 1))) / self.spread


class Steerer(flax.struct.PyTreeNode):
    """Flips, turns, rescales and shifts the latents of one frozen encoder. It is a pytree.

    Attributes:
        stride: Pixels along the side of one latent cell.
        encoder: The name of the encoder that it was fitted to, if that has one.
        errors: On held-out pictures, the squared error over the latents' variance: of the grid
            alone as `before`, and of the best guess as `after`.
        helps: False if the fit found nothing clearly better than moving the grid alone, which is
            then all that this steerer does.
    """

    params: dict[str, Any]  # Of `regression`, and of `flow`.
    statistics: Statistics
    sizes: Sizes = flax.struct.field(pytree_node=False)
    stride: int = flax.struct.field(pytree_node=False)
    encoder: str = flax.struct.field(pytree_node=False, default="")
    errors: FrozenDict = flax.struct.field(pytree_node=False, default=FrozenDict())
    helps: bool = flax.struct.field(pytree_node=False, default=True)

    def __call__(
        self,
        z: Any,
        angle: ArrayLike = 0.0,
        flip: ArrayLike = False,
        scale: ArrayLike = 1.0,
        shift: Any = (0.0, 0.0),
        key: PRNGKeyArray | None = None,
        *,
        layout: str = "NHWC",
        scaling_factor: float | None = None,
        shift_factor: float = 0.0,
        moments: bool = False,
    ) -> Array:
        """The latents of the moved pictures, in the shape, dtype and convention of `z`.

        The motion is a flip from left to right, a turn and a scaling about the centre, then a
        shift. Each may differ from row to row. What enters from outside the frame is the picture's
        mirror image, and `valid` marks the rest.

        Args:
            z: `[..., height, width, channels]`, on a grid of any size. It may be a NumPy array or
                a PyTorch tensor.
            angle: Counter-clockwise on screen, in radians.
            flip: Whether to flip.
            scale: Above 1 enlarges.
            shift: Right and down, in cells: a pair, or an array `[..., 2]`.
            key: Without one, the best single guess, which is a little smoother than real latents.
                With one, a sample, which has their spread.
            layout: `NCHW` for `[..., channels, height, width]`.
            scaling_factor: What the encoder's latents were multiplied by.
            shift_factor: What was taken from them before that.
            moments: The channels hold the means, then the log-variances. Those are only moved.
        """
        refuse_after_fork()
        factor = None if scaling_factor is None else float(scaling_factor)
        convention = Convention(layout, factor, float(shift_factor), moments)
        z, g = jnp.asarray(as_array(z)), _element(angle, flip, scale, shift)
        if not jnp.issubdtype(z.dtype, jnp.floating):
            raise UserError(f"latents must be floats, got {z.dtype}")
        convention.check_shape(z.shape, self.channels)
        try:
            np.broadcast_shapes(z.shape[:-3], g.shape[:-2])
        except ValueError:
            raise UserError(
                f"angle, flip, scale and shift have the leading axes {g.shape[:-2]}, which do not "
                f"fit the latents' {z.shape[:-3]}"
            ) from None
        maps = convention.to_maps(z)
        convention.check_size(
            convention.as_encoded(maps, self.channels), self.statistics.usual_size
        )
        return convention.from_maps(_steer(self, maps, g, key, convention))

    def valid(
        self,
        grid: tuple[int, int],
        angle: ArrayLike = 0.0,
        flip: ArrayLike = False,
        scale: ArrayLike = 1.0,
        shift: Any = (0.0, 0.0),
    ) -> Array:
        """A mask `[..., height, width]` of the cells that come from inside the frame."""
        return GROUP.valid(_element(angle, flip, scale, shift), tuple(grid))

    @property
    def channels(self) -> int:
        return self.statistics.mean.shape[-1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one `.npz` file of plain arrays, which `load_steerer` opens."""
        if not os.fspath(path).lower().endswith(".npz"):
            raise UserError(f"a steerer's file must end in .npz, got {path}")
        header = {"format": FORMAT, "steerer": sections.nested(self.sizes), "stride": self.stride}
        header |= {"encoder": self.encoder, "errors": dict(self.errors), "helps": self.helps}
        arrays = self.params | {"statistics": self.statistics._asdict()}
        archives.write(
            os.path.expanduser(path), header, traverse_util.flatten_dict(arrays, sep="/")
        )

    # The rest works on rows of standardised latents.

    def with_weights(self, name: str, params: Any) -> "Steerer":
        return self.replace(params=self.params | {name: params})

    def lifted_network(self) -> LiftedNetwork:
        sizes = self.sizes
        return LiftedNetwork(
            width=sizes.width,
            blocks=sizes.blocks,
            fineness=sizes.fineness,
            lifted_channels=sizes.lifted_channels,
        )

    def velocity_network(self) -> GridVelocity:
        sizes = self.sizes
        return GridVelocity(width=sizes.width, blocks=sizes.flow_blocks)

    def guess(self, z: Maps, g: Affine) -> Correction:
        return self.lifted_network().apply({"params": self.params["regression"]}, z, g)  # type: ignore[return-value]

    def velocity(self, guess: Correction) -> flow.Velocity:
        """The field that carries noisy guesses to true latents.

        It is not told the guess itself, so it sharpens what is there more than it invents, as in
        posterior-mean rectified flow (Ohayon et al., 2025).
        """
        variables = {"params": self.params["flow"]}
        return functools.partial(self.velocity_network().apply, variables, known=guess.context)  # type: ignore[return-value]

    def residual(self, z: Maps, g: Affine, key: PRNGKeyArray | None) -> Maps:
        """What is added to ρ(g) z."""
        guess = self.guess(z, g)
        if key is None:
            return guess.residual
        start = GROUP.act(g, z) + guess.residual + NOISE * jax.random.normal(key, z.shape)
        velocity = self.velocity(guess)
        # The flow's first heading is the mean of the true latents, which would undo the refinement.
        mean = start + velocity(start, jnp.zeros(len(z)))
        detail = flow.correct(velocity, start, self.sizes.solver_steps) - mean
        return guess.residual + guess.gate * detail


@functools.partial(jax.jit, static_argnames="convention")
def _steer(
    steerer: Steerer, maps: FeatureMaps, g: Affine, key: Any, convention: Convention
) -> FeatureMaps:
    # Added to the stored values themselves, so that the identity returns them bit for bit.
    moved = GROUP.act(g, maps.astype(jnp.promote_types(maps.dtype, jnp.float32)))
    if steerer.helps and moved.size:
        batch, channels = moved.shape[:-3], steerer.channels

        def rows(x: Array, axes: int) -> Array:
            return jnp.broadcast_to(x, (*batch, *x.shape[-axes:])).reshape(-1, *x.shape[-axes:])

        z = steerer.statistics.standard(convention.as_encoded(maps, channels))
        residual = steerer.residual(rows(z, 3), rows(g, 2), key).reshape(*moved.shape[:-1], -1)
        moved = moved.at[..., :channels].add(
            convention.factor * steerer.statistics.spread * residual
        )
    return moved.astype(maps.dtype)


def _element(angle: Any, flip: Any, scale: Any, shift: Any) -> Affine:
    angle, flip, scale, shift = jax.tree.map(as_array, (angle, flip, scale, shift))
    rules: list[tuple[str, Any, Callable[[np.ndarray], Any], str]] = [
        ("angle", angle, lambda x: abs(x) <= 4 * np.pi + 1e-5, "in radians, from -4π to 4π"),
        ("flip", flip, lambda x: (x == 0) | (x == 1), "True or False"),
        ("scale", scale, lambda x: (x > 0) & (x < np.inf), "above 0 and finite"),
        ("shift", shift, np.isfinite, "finite"),
    ]
    for name, value, holds, rule in rules:
        for leaf in jax.tree.leaves(value):
            if not isinstance(leaf, jax.core.Tracer) and not np.all(holds(np.asarray(leaf))):
                raise UserError(f"{name} must be {rule}")
    return GROUP.element(angle, flip, scale, shift)


@functools.cache
def _first_process() -> int:
    return os.getpid()


def refuse_after_fork() -> None:
    """A forked child has none of JAX's threads, so its first computation would hang for good."""
    if os.getpid() != _first_process():
        raise UserError(
            "JAX does not survive a fork: steer the batch in the training loop, or give the "
            'DataLoader multiprocessing_context="spawn"'
        )
