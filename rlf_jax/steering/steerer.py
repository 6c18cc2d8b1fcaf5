"""A steerer: z ↦ ρ(g) z, and the learnt correction toward the latent of the moved picture."""

import dataclasses
import functools
import numbers
import os
from typing import Any, NamedTuple

import flax.struct
import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from flax.core import FrozenDict
from jaxtyping import Array, Bool, Float

from rlf_jax import archives, flow
from rlf_jax.errors import UserError
from rlf_jax.networks.layers import Maps
from rlf_jax.steering import conventions, motions, recognition
from rlf_jax.steering.arrays import as_array, as_key
from rlf_jax.steering.conventions import Scaling
from rlf_jax.steering.forks import refuse_after_fork
from rlf_jax.steering.networks import Correction, GridVelocity, LiftedNetwork
from rlf_jax.steering.sizes import Sizes
from rlf_jax.steering.warps import Grid, Warp

FORMAT = 2
NOISE = 0.1  # What a sample's flow starts with, as a share of the latents' spread.
_CELLS_AT_ONCE, _CELLS_AT_ONCE_ON_A_CPU = 2**19, 2**13

Moved = Float[Array, "batch rows columns channels"]


class Statistics(NamedTuple):
    """Of the encoder's latents. The networks see (z - mean) / spread."""

    mean: Float[Array | np.ndarray, " channels"]
    spread: Float[Array | np.ndarray, ""]
    usual_size: Float[Array | np.ndarray, " 2"]  # Bounds on a root mean square, with a wide margin.

    def standard(self, z: Any) -> Array:
        return (z - jnp.expand_dims(self.mean, range(z.ndim - 1))) / self.spread


class Steerer(flax.struct.PyTreeNode):
    """Crops, resizes, flips, turns and shifts the latents of one frozen encoder. It is a pytree.

    Attributes:
        stride: Pixels along the side of one latent cell.
        range: The `least` and the `most` that it enlarges a side by, and the largest ratio between
            the two sides' enlargements, `stretch`. Other motions are refused.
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
    range: motions.Range = flax.struct.field(pytree_node=False)
    encoder: str = flax.struct.field(pytree_node=False, default="")
    errors: FrozenDict = flax.struct.field(pytree_node=False, default=FrozenDict())
    helps: bool = flax.struct.field(pytree_node=False, default=True)

    def __call__(
        self,
        z: Any,
        angle: Any = None,
        flip: Any = False,
        scale: Any = 1.0,
        shift: Any = (0.0, 0.0),
        key: Any = None,
        *,
        degrees: Any = None,
        box: Any = None,
        size: Any = None,
        expand: bool = False,
        layout: str | None = None,
        scaling_factor: Any = None,
        shift_factor: Any = None,
        moments: bool = False,
        check: bool = True,
    ) -> Array:
        """The latents of the moved pictures, with the leading axes, dtype and convention of `z`.

        The motion is a crop, a resizing, a flip from left to right, a turn and an enlargement
        about the centre, and a shift, in that order. All but `size` and `expand` may differ from
        row to row. What enters from outside the crop is its mirror image, and `valid` marks the
        rest.

        Args:
            z: `[..., height, width, channels]`, on a grid of any size. It may be a NumPy array or
                a PyTorch tensor.
            angle: The turn, counter-clockwise on screen, in radians.
            flip: Whether to flip.
            scale: Above 1 enlarges, within the same frame.
            shift: Right and down, in cells: a pair, or an array `[..., 2]`.
            key: A random key, or a seed. Without one you get the best single guess, which is a
                little smoother than real latents. With one you get a sample, which is as sharp.
            degrees: The turn in degrees, in place of `angle`.
            box: The crop, as `(top, left, height, width)` in cells, which may be fractions.
            size: The `(height, width)` that the crop is resized to. It is the crop's own if unset.
            expand: Enlarges the grid to hold the whole turned frame, as Pillow's `rotate` does.
            layout: `NCHW` for `[..., channels, height, width]`. It is `NHWC` if unset.
            scaling_factor: What the encoder's latents were multiplied by: one number, or one for
                each channel.
            shift_factor: What was taken from them before that.
            moments: The channels hold the means, and then the log-variances or the standard
                deviations. Those are moved, and not corrected.
            check: False takes `z` on trust, though it looks like a video's, another encoder's, or
                scaled otherwise than you say.
        """
        refuse_after_fork()
        z = as_array(z)
        if not hasattr(z, "dtype") or not jnp.issubdtype(z.dtype, jnp.floating):
            kind = getattr(z, "dtype", type(z).__name__)
            raise UserError(f"latents must be an array of floats, got {kind}")
        conventions.check_shape(z.shape, self.channels, layout, bool(moments), may_be_video=check)
        scaling = Scaling.checked(scaling_factor, shift_factor, self.channels)
        maps = jnp.moveaxis(z, -3, -1) if layout == "NCHW" else jnp.asarray(z)
        motion = {"angle": angle, "degrees": degrees, "flip": flip, "scale": scale, "shift": shift}
        motion |= {"box": box, "size": size, "expand": expand}
        *leading, height, width, _ = maps.shape
        plan = motions.planned((height, width), tuple(leading), self.range, **motion)
        rows = maps.reshape(-1, *maps.shape[-3:])
        key = None if key is None else as_key(key)
        if check and rows.size:
            is_stated = isinstance(scaling_factor, numbers.Real) and scaling_factor == 1
            usual_size = None if is_stated else self.statistics.usual_size
            recognition.check(rows[..., : self.channels], scaling, usual_size, self.encoder)
        moved = _steered(self, rows, scaling, plan.motion, key, plan.resized, plan.grid)
        moved = moved.reshape(*plan.leading, *moved.shape[1:])
        return jnp.moveaxis(moved, -1, -3) if layout == "NCHW" else moved

    def valid(
        self,
        grid: Any,
        angle: Any = None,
        flip: Any = False,
        scale: Any = 1.0,
        shift: Any = (0.0, 0.0),
        *,
        degrees: Any = None,
        box: Any = None,
        size: Any = None,
        expand: bool = False,
    ) -> Bool[Array, "... height width"]:
        """Which cells of the result come from inside the crop, for latents on a `grid`."""
        motion = {"angle": angle, "degrees": degrees, "flip": flip, "scale": scale, "shift": shift}
        motion |= {"box": box, "size": size, "expand": expand}
        plan = motions.planned(motions.checked_grid("grid", grid), None, self.range, **motion)
        valid = motions.warp(plan.motion, plan.resized, plan.grid).valid
        return valid.reshape(*plan.leading, *plan.grid)

    @property
    def channels(self) -> int:
        return self.statistics.mean.shape[-1]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes one `.npz` file of plain arrays, for `load_steerer` and `rlf_torch.load`."""
        if not os.fspath(path).lower().endswith(".npz"):
            raise UserError(f"a steerer's file must end in .npz, got {path}")
        header = {"format": FORMAT, "steerer": dataclasses.asdict(self.sizes)}
        header |= {"stride": self.stride, "range": self.range._asdict(), "encoder": self.encoder}
        header |= {"errors": dict(self.errors), "helps": self.helps}
        arrays = self.params | {"statistics": self.statistics._asdict()}
        flat = traverse_util.flatten_dict(arrays, sep="/")
        archives.write(os.path.expanduser(path), header, flat)

    # The rest works on rows of standardised latents.

    def velocity_network(self) -> GridVelocity:
        sizes = self.sizes
        return GridVelocity(
            width=sizes.width, context_width=sizes.context_width, blocks=sizes.flow_blocks
        )

    def guesses(self, z: Maps, *warps: Warp) -> tuple[Array, list[Correction]]:
        """What `LiftedNetwork` gives."""
        network = LiftedNetwork(sizes=self.sizes)
        return network.apply({"params": self.params["regression"]}, z, warps)  # type: ignore[return-value]

    def velocity(self, guess: Correction) -> flow.Velocity:
        """The field that carries noisy guesses to true latents.

        It is not told the guess itself, so it sharpens what is there more than it invents, as in
        posterior-mean rectified flow (Ohayon et al., 2025).
        """
        variables = {"params": self.params["flow"]}
        return functools.partial(self.velocity_network().apply, variables, known=guess.context)  # type: ignore[return-value]

    def residual(self, z: Maps, warp: Warp, noise: Moved | None = None) -> Moved:
        """What is added to ρ(g) z: for the guess, or with standard normal `noise` for a sample."""
        _, (guess,) = self.guesses(z, warp)
        if noise is None:
            return guess.residual
        start, velocity = warp.moved(z) + guess.residual + NOISE * noise, self.velocity(guess)
        # The flow first heads for the mean of the true latents, which would undo the refinement.
        mean = start + velocity(start, jnp.zeros(len(z)))
        detail = flow.correct(velocity, start, self.sizes.solver_steps) - mean
        return guess.residual + guess.gate * detail


@functools.partial(jax.jit, static_argnames=("resized", "grid"))
def _steered(
    steerer: Steerer,
    stored: Maps,
    scaling: Scaling,
    motion: motions.Motion,
    key: Any,
    resized: Grid,
    grid: Grid,
) -> Moved:
    channels, statistics = steerer.channels, steerer.statistics

    def one(row: Any) -> Array:
        maps, warp, noise = jax.tree.map(lambda x: x[None], row)
        # Added to the stored values themselves, so that a copied cell keeps its bits.
        moved = warp.moved(maps.astype(jnp.promote_types(maps.dtype, jnp.float32)))
        if steerer.helps:
            z = statistics.standard(scaling.undone(maps[..., :channels]))
            residual = scaling.factor * statistics.spread * steerer.residual(z, warp, noise)
            moved = moved.at[..., :channels].add(residual)
        return moved[0].astype(maps.dtype)

    noise = None if key is None else jax.random.normal(key, (len(stored), *grid, channels))
    rows = stored, motions.warp(motion, resized, grid), noise
    most = _CELLS_AT_ONCE_ON_A_CPU if jax.default_backend() == "cpu" else _CELLS_AT_ONCE
    at_once = max(1, most // max(grid[0] * grid[1], stored.shape[1] * stored.shape[2]))
    if len(stored) <= at_once:
        return jax.vmap(one)(rows)
    # The network's features are some hundred times the latents, so only a few rows have them.
    return jax.lax.map(jax.checkpoint(one), rows, batch_size=at_once)
