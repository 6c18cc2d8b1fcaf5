"""Resize, crop, flip and turn the latents of a frozen autoencoder, without decoding them.

    steerer = rlf_torch.load("sdxl-vae")
    larger = steerer(z, size=(192, 192), scaling_factor=0.13025)
    augment = rlf_torch.Augment(steerer, scaling_factor=0.13025)

A *steerer* moves the grid of a latent and then corrects it, toward the latent of the moved picture.
rlf_jax fits steerers, and this module computes the same from the same files.
"""

from __future__ import annotations

import functools
import json
import math
import os
import pathlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

__all__ = ["Augment", "Steerer", "load", "recognise"]

Grid = tuple[int, int]  # Height, then width, in cells.

_WEIGHTS = pathlib.Path(__file__).with_name("weights")
_ENCODERS = {"sd-vae": "stabilityai/sd-vae-ft-mse", "sdxl-vae": "stabilityai/sdxl-vae"}
_FORMAT = 2
_CELLS_AT_ONCE, _CELLS_AT_ONCE_ON_A_CPU = 2**19, 2**12
_NOISE = 0.1  # What a sample's flow starts with, as a share of the latents' spread.
_STILL = 0.03  # Radians or cells: the correction fades out within this of a whole-cell shift.
_SLACK = 1e-3  # In cells. cos(π/2) is not 0 in floating point, and a quarter turn must be exact.
_ROUNDING = 1.04  # A size must be a whole number of cells, so half of 27 is taken as 13.
_USUAL_SCALE = (0.6, 1.0)
# Of the latents of video models, whose axis of time stands where a picture's channels do.
_VIDEO_CHANNELS = (12, 16, 32, 48, 128)
# For telling the encoders apart. rlf_jax/steering/recognition.py explains them.
_DIRECTIONS, _ROWS, _NEIGHBOURHOODS_A_SIDE, _FEWEST_CELLS = 32, 4, 32, 8
_FLAT, _CLEAR, _SPREAD = 0.05, 0.5, 16


def load(source: str | os.PathLike[str]) -> Steerer:
    """A steerer from the package, a file or a workdir. Opening it runs no code.

    Args:
        source: `"sd-vae"` for the latents of Stable Diffusion 1, `"sdxl-vae"` for SDXL's, or a
            file or workdir that rlf_jax wrote.
    """
    is_name = isinstance(source, str) and source in _ENCODERS
    path = _WEIGHTS / f"{source}.npz" if is_name else pathlib.Path(source).expanduser()
    path = path / "steerer.npz" if path.is_dir() else path
    if not path.exists():
        raise ValueError(f"there is no steerer {path}; give {', '.join(_ENCODERS)} or a path")
    try:
        with open(path, "rb") as file, np.load(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].item())
            arrays = {name: archive[name] for name in archive.files if name != "header"}
        version, _ = header["format"], header["steerer"]
    except Exception as error:  # The zip and NumPy parsers raise whatever their input provokes.
        raise ValueError(f"{path} is damaged, or not a steerer: {error}") from error
    if version not in (1, _FORMAT):
        raise ValueError(f"{path} has format {version}, and this rlf_torch opens up to {_FORMAT}")
    try:
        if version == 1:  # It was never told of a stretch, and knows scales of up to 5 to 3.
            name = "regression/Dense_1/kernel"
            arrays[name] = np.pad(arrays[name], [(0, 2), (0, 0)])
            header["range"] = {"least": 3 / 5, "most": 5 / 3, "stretch": 1}
        return Steerer(header, {name: torch.tensor(x) for name, x in arrays.items()})
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: it lacks {error}") from error


class Range(NamedTuple):
    """What a steerer was fitted on: a side's least and most scale, and the two sides' ratio."""

    least: float
    most: float
    stretch: float


class Steerer(nn.Module):
    """Moves the latents of one frozen encoder. `load` makes one. Its weights are frozen.

    Attributes:
        channels: Of a latent.
        stride: Pixels along the side of one latent cell.
        range: The enlargements that it was fitted on. Others are refused.
        encoder: The name of the encoder that it was fitted to, if that has one.
        helps: False if the fit found nothing better than moving the grid alone, which is then all
            that this steerer does.
    """

    def __init__(self, header: dict[str, Any], arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.stride, self.range = header["stride"], Range(**header["range"])
        self.encoder, self.helps = header["encoder"], header["helps"]
        # Plain numbers, so that `.to(torch.bfloat16)` does not round them.
        self.mean, self.spread, self.usual_size = (
            arrays[f"statistics/{name}"].tolist() for name in ("mean", "spread", "usual_size")
        )
        self.channels = len(self.mean)
        self.regression = _LiftedNetwork(_below("regression", arrays), header["steerer"])
        self.flow = _Flow(_below("flow", arrays), header["steerer"])
        self.eval()

    def forward(
        self,
        z: Tensor,
        *,
        flip: Any = False,
        degrees: Any = None,
        angle: Any = None,
        scale: Any = 1.0,
        shift: Any = (0.0, 0.0),
        box: Any = None,
        size: Any = None,
        expand: bool = False,
        sample: bool = False,
        generator: torch.Generator | None = None,
        scaling_factor: Any = None,
        shift_factor: Any = None,
        moments: bool = False,
        check: bool = True,
    ) -> Tensor:
        """The latents of the moved pictures, with the leading axes, dtype and convention of `z`.

        The motion is a crop, a resizing, a flip from left to right, a turn and an enlargement
        about the centre, and a shift, in that order. All but `size` and `expand` may differ from
        row to row. What enters from outside the crop is its mirror image, and `valid` marks the
        rest.

        Args:
            z: `[..., channels, height, width]`, on a grid of any size.
            flip: Whether to flip.
            degrees: The turn, counter-clockwise on screen.
            angle: The turn in radians, in place of `degrees`.
            scale: Above 1 enlarges, within the same frame.
            shift: Right and down, in cells: a pair, or a tensor `[..., 2]`.
            box: The crop, as `(top, left, height, width)` in cells, which may be fractions.
            size: The `(height, width)` that the crop is resized to. It is the crop's own if unset.
            expand: Enlarges the grid to hold the whole turned frame, as Pillow's `rotate` does.
            sample: False gives the best single guess, which is a little smoother than real
                latents. True gives a random sample, which is sharper. Use it for training data.
            generator: Draws the sample's noise, in place of PyTorch's global one.
            scaling_factor: What the encoder's latents were multiplied by: one number, or one for
                each channel.
            shift_factor: What was taken from them before that.
            moments: The channels hold the means, and then the log-variances or the standard
                deviations. Those are moved, and not corrected.
            check: False takes `z` on trust, though it looks like a video's, another encoder's, or
                scaled otherwise than you say. On a GPU, that also saves waiting for the device.
        """
        motion = {"flip": flip, "degrees": degrees, "angle": angle, "scale": scale, "shift": shift}
        motion |= {"box": box, "size": size, "expand": expand}
        told = scaling_factor, shift_factor, bool(moments), check
        rows, warp, gain, bias, corrected = _uncompiled(self._prepared)(z, motion, *told)
        noise = None
        if sample:
            where = z.device if generator is None else generator.device
            shape = (len(rows), *warp.grid, self.channels)
            noise = _uncompiled(torch.randn)(shape, generator=generator, device=where).to(z.device)
        # The correction is added to the stored values, so that a copied cell keeps its bits.
        moved = warp.moved(rows.to(torch.promote_types(z.dtype, torch.float32)))
        for some in corrected:
            standard = rows[some, ..., : self.channels].float() * gain + bias
            residual = self._residual(
                standard, warp.of(some), None if noise is None else noise[some]
            )
            moved[some, ..., : self.channels] += residual / gain
        moved = moved.to(z.dtype).movedim(-1, 1).contiguous()
        return moved.reshape(*z.shape[:-2], *warp.grid)

    def valid(self, grid: Sequence[int], **motion: Any) -> Tensor:
        """Which cells of the result come from inside the crop, for latents on a `grid`."""
        warp, leading = _planned(_checked_grid("grid", grid), None, self.range, **motion)
        valid = warp.to(self.flow.stem.weight.device).origins()[2]
        return valid.reshape(*leading, *warp.grid)

    def follow(self, x: Tensor, grid: Sequence[int], **motion: Any) -> Tensor:
        """Masks or pictures `[..., channels, height, width]`, moved as latents on a `grid` are.

        They may be of any size, and keep their number of pixels to a cell. Floats are
        interpolated, and labels are copied from the nearest pixel.
        """
        height, width = grid = _checked_grid("grid", grid)
        warp, leading = _planned(grid, tuple(x.shape[:-3]), self.range, **motion)
        fineness = max(1, round(x.shape[-2] / height))
        points = warp.to(x.device).origins(fineness)[0] + 0.5
        points = 2 * points / points.new_tensor([fineness * width, fineness * height]) - 1
        mode = "bilinear" if x.is_floating_point() else "nearest"
        rows = x.reshape(-1, *x.shape[-3:]).float()
        moved = functional.grid_sample(rows, points, mode, "border", align_corners=False)
        return moved.to(x.dtype).reshape(*leading, *moved.shape[1:])

    def extra_repr(self) -> str:
        return f"encoder={self.encoder!r}, channels={self.channels}, {self.range}"

    def _prepared(
        self, z: Tensor, motion: dict[str, Any], factor: Any, shift: Any, moments: bool, check: bool
    ) -> tuple[Tensor, _Warp, Tensor, Tensor, list[Tensor]]:
        """The rows with their channels last, and their warp. `gain` and `bias` standardise them.

        Last come the rows that need correcting, a few at a time, since the networks' features are
        some hundred times the latents.
        """
        _check_shape(z, self.channels, moments, may_be_video=check)
        if z.device != (device := self.flow.stem.weight.device):
            raise ValueError(f"the latents are on {z.device}, and the steerer is on {device}")
        factor, shift = _checked_scaling(factor, shift, self.channels)
        frame = z.shape[-2], z.shape[-1]
        warp, _ = _planned(frame, tuple(z.shape[:-3]), self.range, **motion)
        rows = z.reshape(-1, *z.shape[-3:]).movedim(1, -1)
        if check and z.numel() and not z.is_meta:
            _check_latents(rows.detach()[..., : self.channels], factor, shift, self)
        factor = 1.0 if factor is None else factor
        both = np.broadcast_arrays(1 / factor, shift - np.array(self.mean))
        gain, bias = torch.tensor(np.array(both) / self.spread, dtype=torch.float32, device=device)
        most = _CELLS_AT_ONCE_ON_A_CPU if device.type == "cpu" else _CELLS_AT_ONCE
        at_once = max(1, most // max(math.prod(frame), math.prod(warp.grid)))
        corrected = (~warp.only_copies() & self.helps).nonzero()[:, 0].to(device).split(at_once)
        return rows, warp.to(device), gain, bias, [some for some in corrected if len(some)]

    def _residual(self, z: Tensor, warp: _Warp, noise: Tensor | None) -> Tensor:
        """What is added to the moved grid, for standardised latents whose channels come last."""
        plain, (features, gate) = warp.moved(z), warp.local_motion()
        correction, context = self.regression(z, plain, warp, features)
        residual = gate * correction
        if noise is None:
            return residual
        return residual + gate * self.flow(plain + residual + _NOISE * noise, context)


class Augment(nn.Module):
    """A random resized crop, flip and turn of latents. It shows nothing from outside the frame.

    Each latent of a batch is kept, or gets a motion of its own. They come from PyTorch's global
    generator, so the workers of a `DataLoader` draw different ones.

    Args:
        steerer: From `load`.
        size: The `(height, width)` of the result in cells, or one side. None keeps the latents'.
        scale: The least and the most of the frame's area that is shown. If unset it is 0.6 to 1,
            as far as the steerer's range allows.
        ratio: The least and the most of the crop's width over its height. If unset it is the
            result's own, so that nothing is stretched.
        p: The chance of a flip from left to right.
        degrees: The largest turn either way, or the least and the most.
        keep: The chance that a latent is left as it is, if it has the result's size. Steered
            latents are a little soft, and a model that sees no others learns that.
        sample: False gives the best guess, which would teach a generative model to blur.
        convention: The steerer's `scaling_factor`, `shift_factor`, `moments` and `check`.
    """

    def __init__(
        self,
        steerer: Steerer,
        size: int | Sequence[int] | None = None,
        scale: Sequence[float] | None = None,
        ratio: Sequence[float] | None = None,
        p: float = 0.5,
        degrees: float | Sequence[float] = 0.0,
        keep: float = 0.5,
        sample: bool = True,
        **convention: Any,
    ) -> None:
        super().__init__()
        if unknown := convention.keys() - {"scaling_factor", "shift_factor", "moments", "check"}:
            raise TypeError(f"Augment has no argument {min(unknown)}")
        for name, chance in {"p": p, "keep": keep}.items():
            if not 0 <= chance <= 1:
                raise ValueError(f"{name} must lie between 0 and 1, got {chance}")
        self.steerer, self.p, self.keep = steerer, p, keep
        self.convention = convention | {"sample": sample}
        sides = (size, size) if isinstance(size, int) else size
        self.size = None if sides is None else _checked_grid("size", sides)
        self.scale = None if scale is None else _checked_span("scale", scale, 1e-6, 1)
        self.ratio = None if ratio is None else _checked_span("ratio", ratio, 1e-6, math.inf)
        turn = _floats("degrees", degrees)
        self.degrees = _checked_span("degrees", turn if turn.ndim else (-turn, turn), -360, 360)

    def forward(
        self,
        z: Tensor,
        generator: torch.Generator | None = None,
        return_motion: bool = False,
        **convention: Any,
    ) -> Any:
        """The moved latents, for `z` of `[..., channels, height, width]`.

        With `return_motion`, also what was drawn: `box`, `size`, `flip`, `degrees` and `scale`,
        in a dictionary that the steerer and its `follow` take as arguments.
        """
        convention = self.convention | convention
        _check_shape(z, self.steerer.channels, bool(convention.get("moments")), may_be_video=False)
        motion = _uncompiled(self._drawn)(tuple(z.shape), generator)
        moved = self.steerer(z, **motion, **convention, generator=generator)
        return (moved, motion) if return_motion else moved

    def _drawn(self, shape: tuple[int, ...], generator: torch.Generator | None) -> dict[str, Any]:
        *leading, _, height, width = shape
        frame, size = np.array([height, width]), self.size or (height, width)
        where = "cpu" if generator is None else generator.device
        draws = torch.rand(7, math.prod(leading), generator=generator, device=where)
        of_turn, of_ratio, of_area, of_flip, *of_corner, of_keep = draws.cpu().double().numpy()
        self._check_range(frame, size)
        degrees = np.interp(of_turn, (0, 1), self.degrees)
        ratios = np.exp(np.interp(of_ratio, (0, 1), np.log(self._ratios(size))))
        whole, cover, least, most = self._areas(frame, size, ratios, degrees)
        sides = whole * (cover * np.sqrt(least + of_area * (most - least)))[:, None]
        box = np.concatenate([np.transpose(of_corner) * (frame - sides).clip(0), sides], axis=-1)
        drawn = {"box": box, "degrees": degrees, "scale": cover}
        drawn = {name: x.astype(np.float32) for name, x in drawn.items()}
        drawn["flip"] = of_flip < self.p
        is_kept = (of_keep < self.keep) & (size == (height, width))
        for name, still in {"box": (0, 0, *size), "degrees": 0, "scale": 1, "flip": False}.items():
            drawn[name][is_kept] = still
        shaped = {
            name: torch.tensor(x.reshape((*leading, *x.shape[1:]))) for name, x in drawn.items()
        }
        return shaped | {"size": size}

    def _ratios(self, size: Grid) -> tuple[float, float]:
        return self.ratio or (size[1] / size[0],) * 2

    def _areas(self, frame: Any, size: Grid, ratios: Any, degrees: Any) -> tuple[Any, ...]:
        """The sides that would show the frame's whole area, at each ratio.

        Then how much larger than what is shown a box must be to hold it turned, and the least and
        the most of the frame's area that may be shown.
        """
        whole = np.sqrt(frame.prod() * np.stack([1 / ratios, ratios], axis=-1))
        turn = np.radians(degrees)
        cover = abs(np.cos(turn)) + abs(np.sin(turn)) * max(size) / min(size)
        least, most = self.scale or _USUAL_SCALE
        if self.scale is None:
            fitted = self.steerer.range
            least = ((size / whole).max(axis=-1) ** 2 / fitted.most**2).clip(least, most)
            most = ((size / whole).min(axis=-1) ** 2 / fitted.least**2).clip(least, most)
        most = np.minimum(most, ((frame / whole).min(axis=-1) / cover) ** 2)
        return whole, cover, np.minimum(least, most), most

    def _check_range(self, frame: Any, size: Grid) -> None:
        """Refuses at the first call what an unlucky draw would refuse hours into a training."""
        ratios, degrees = np.meshgrid(
            np.geomspace(*self._ratios(size), 9), np.linspace(*self.degrees, 33)
        )
        whole, _, *areas = self._areas(frame, size, ratios.ravel(), degrees.ravel())
        scales = np.concatenate([size / whole / np.sqrt(area)[:, None] for area in areas])
        causes = f"on latents of {frame[0]} x {frame[1]} cells, size, scale, ratio and degrees may"
        _check_range(scales, self.steerer.range, causes, rounding=1.01)


def recognise(z: Tensor) -> str | None:
    """Whose latents these are: `"sd-vae"`, `"sdxl-vae"`, or None if they do not clearly say.

    It knows only those two, and goes by the texture of `z`, so their scaling does not matter.
    """
    if z.ndim < 3 or not z.numel():
        return None
    return _recognised(z.detach().reshape(-1, *z.shape[-3:]).movedim(1, -1))


# The networks. Their maps are [batch, height, width, channels], which convolutions run fastest on.


def _below(prefix: str, arrays: dict[str, Tensor]) -> dict[str, Tensor]:
    start = prefix + "/"
    return {name[len(start) :]: x for name, x in arrays.items() if name.startswith(start)}


class _Layer(nn.Module):
    """A dense layer or a convolution, by the name that Flax gave it."""

    def __init__(self, arrays: dict[str, Tensor], name: str) -> None:
        super().__init__()
        kernel = arrays[f"{name}/kernel"]
        weight = kernel.movedim(-1, 0).contiguous()
        self.weight = nn.Parameter(weight.movedim(-1, 1), requires_grad=False)
        self.bias = nn.Parameter(arrays[f"{name}/bias"], requires_grad=False)

    def forward(self, x: Tensor) -> Tensor:
        x = x.to(self.weight.dtype)
        if self.weight.ndim == 2:
            return functional.linear(x, self.weight, self.bias)
        padding = self.weight.shape[-1] // 2
        maps = functional.conv2d(x.movedim(-1, 1), self.weight, self.bias, padding=padding)
        return maps.movedim(1, -1)


class _Block(nn.Module):
    """Two convolutions beside a shortcut. `context` scales the features between them, by cell."""

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.first, self.second = _Layer(arrays, "Conv_0"), _Layer(arrays, "Conv_1")
        self.gain = _Layer(arrays, "Dense_0") if "Dense_0/kernel" in arrays else None

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        hidden = self.first(x)
        if self.gain is not None:
            hidden = torch.addcmul(hidden, hidden, self.gain(context))
        return x + self.second(functional.silu(hidden))


class _Pooling(nn.Module):
    """Scales and shifts every cell by the energies and the peaks of the whole map."""

    def __init__(self, arrays: dict[str, Tensor]) -> None:
        super().__init__()
        self.measure, self.modulate = _Layer(arrays, "Dense_0"), _Layer(arrays, "Dense_1")

    def forward(self, x: Tensor) -> Tensor:
        spread, peaked = self.measure(x).float().flatten(1, 2).chunk(2, dim=-1)
        energies = torch.log(1e-3 + spread.square().mean(dim=1))
        peaks = peaked.logsumexp(dim=1) - math.log(peaked.shape[1])
        both = self.modulate(torch.cat([energies, peaks], dim=-1))
        gain, bias = both[:, None, None].chunk(2, dim=-1)
        return torch.addcmul(x + bias, x, gain)


def _blocks(arrays: dict[str, Tensor], name: str, count: int) -> nn.ModuleList:
    return nn.ModuleList(_Block(_below(f"{name}_{index}", arrays)) for index in range(count))


class _LiftedNetwork(nn.Module):
    """Lifts z to a finer grid, where resampling loses little; moves it there; and comes back."""

    def __init__(self, arrays: dict[str, Tensor], sizes: dict[str, Any]) -> None:
        super().__init__()
        self.fineness = sizes["fineness"]
        self.stem, self.lower = _Layer(arrays, "Conv_0"), _Layer(arrays, "Conv_1")
        self.lifting = _blocks(arrays, "lifting", sizes["blocks"][0])
        self.lowering = _blocks(arrays, "lowering", sizes["blocks"][1])
        self.source_pooling, self.result_pooling = (
            _Pooling(_below(name, arrays)) if sizes.get("pooling") else nn.Identity()
            for name in ("lifting_pooling", "lowering_pooling")
        )
        dense = (_Layer(arrays, f"Dense_{index}") for index in range(5))
        self.lift, self.describe, self.merge = next(dense), next(dense), next(dense)
        # A transformer's tokens hold their own position, so they are told where they now lie.
        self.locate = next(dense) if "Dense_4/kernel" in arrays else None
        self.keep = next(dense)

    def forward(
        self, z: Tensor, plain: Tensor, warp: _Warp, motion: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The correction of `plain`, which is the moved `z`, and what it made of the motion."""
        x, fine = self.stem(z), self.fineness
        for index, block in enumerate(self.lifting):
            x = block(x)
            if index == 0:
                x = self.source_pooling(x)
        lifted = self.lift(x).unflatten(3, (fine, -1)).transpose(2, 3)
        moved = warp.moved(lifted.reshape(len(z), fine * z.shape[1], fine * z.shape[2], -1), fine)
        moved = moved.reshape(len(z), warp.grid[0], fine, warp.grid[1], -1).transpose(2, 3)
        context = functional.silu(self.describe(motion))
        x = self.merge(torch.cat([moved.flatten(3), plain.to(moved.dtype), context], dim=-1))
        if self.locate is not None:
            x = x + self.locate(_positions(warp.grid, x.device))
        for index, block in enumerate(self.lowering):
            x = block(x, context)
            if index == 0:
                x = self.result_pooling(x)
        return self.lower(x) + self.keep(context) * plain, context


def _positions(grid: Grid, device: torch.device) -> Tensor:
    """The 16 x 16 lowest cosines over the frame, whatever its number of cells."""
    centres = ((torch.arange(n, device=device) + 0.5) / n for n in grid)
    frequencies = math.pi * torch.arange(16, device=device)
    down, across = (torch.outer(x, frequencies).cos() for x in centres)
    return (down[:, None, :, None] * across[None, :, None, :]).flatten(2)


class _Flow(nn.Module):
    """Carries a noisy guess toward the true latents, in a few Euler steps."""

    def __init__(self, arrays: dict[str, Tensor], sizes: dict[str, Any]) -> None:
        super().__init__()
        self.steps = sizes["solver_steps"]
        self.stem, self.head = _Layer(arrays, "Conv_0"), _Layer(arrays, "Conv_1")
        self.when, self.describe, self.tell, self.gain = (
            _Layer(arrays, f"Dense_{index}") for index in range(4)
        )
        self.blocks = _blocks(arrays, "block", sizes["flow_blocks"])

    def forward(self, start: Tensor, known: Tensor) -> Tensor:
        """The detail that a sample has beyond the guess."""
        described, told = self.describe(known), self.tell(known)
        frequencies = 20 ** (1 - torch.arange(8, device=start.device) / 7)

        def velocity(x: Tensor, t: float) -> Tensor:
            time = torch.cat([torch.sin(t * frequencies), torch.cos(t * frequencies)])
            context, hidden = functional.silu(self.when(time) + described), self.stem(x) + told
            for block in self.blocks:
                hidden = block(hidden, context)
            return self.head(hidden) + self.gain(context) * x

        first = velocity(start, 0)
        x = start + first / self.steps
        for step in range(1, self.steps):
            x = x + velocity(x, step / self.steps) / self.steps
        # The flow first heads for the mean of the true latents, which would blur the guess.
        return x - (start + first)


# The geometry. Points are (x, y), in cells from the top left corner, and always in float32.


class _Warp(NamedTuple):
    """An affine map for each row, from the result's `grid` back to a box of the source.

    Beyond its `corner` and `sides`, the box continues as its mirror image.
    """

    linear: Tensor
    offset: Tensor
    corner: Tensor
    sides: Tensor
    grid: Grid

    def to(self, device: torch.device) -> _Warp:
        return self._mapped(lambda x: x.to(device))

    def of(self, rows: Tensor) -> _Warp:
        return self._mapped(lambda x: x[rows])

    def _mapped(self, f: Callable[[Tensor], Tensor]) -> _Warp:
        return _Warp(f(self.linear), f(self.offset), f(self.corner), f(self.sides), self.grid)

    def only_copies(self) -> Tensor:
        """Which rows are slices of their source."""
        offset, end = self.offset.round(), self.offset.round() + torch.tensor(self.grid[::-1])
        is_inside = (offset >= self.corner) & (end <= self.corner + self.sides)
        is_still = (self.linear - torch.eye(2)).abs().amax(dim=-1) < 1e-6
        return (is_still & is_inside & ((self.offset - offset).abs() < 1e-4)).all(dim=-1)

    def origins(self, fineness: int = 1) -> tuple[Tensor, Tensor, Tensor]:
        """Each cell's fractional index into the source, its mirrored axes, and whether it has none.

        With a `fineness`, both grids have that many times as many cells each way.
        """
        down, across = (
            torch.arange(fineness * n, device=self.offset.device, dtype=torch.float32) + 0.5
            for n in self.grid
        )
        offset, corner, sides = (
            fineness * x[..., None, None] for x in (self.offset, self.corner, self.sides)
        )
        linear = self.linear[..., None, None]
        points = linear[:, :, 0] * across + linear[:, :, 1] * down[:, None] + offset
        snapped = torch.round(2 * points) / 2
        points = torch.where((snapped - points).abs() < _SLACK, snapped, points)
        copy = torch.floor((points - corner) / sides)
        is_mirrored, inside = copy != 2 * torch.floor(copy / 2), points - copy * sides
        indices = torch.where(is_mirrored, 2 * corner + sides - inside, inside) - 0.5
        return indices.movedim(1, -1), is_mirrored.movedim(1, -1), (copy == 0).all(dim=1)

    def moved(self, z: Tensor, fineness: int = 1) -> Tensor:
        """The grid alone, read bilinearly. `grid_sample` would not copy a cell bit for bit."""
        batch, height, width, channels = z.shape
        x, y = self.origins(fineness)[0].unbind(-1)
        x, y = x.clamp(0, width - 1), y.clamp(0, height - 1)
        left, top = x.floor(), y.floor()
        first = torch.arange(batch, device=z.device)[:, None, None] * (height * width)
        first = first + top.long() * width + left.long()
        beside, below = (left < width - 1).long(), (top < height - 1).long() * width
        cells = z.reshape(-1, channels)
        a, b, c, d = (
            functional.embedding(first + step, cells) for step in (0, beside, below, beside + below)
        )
        right, down = (x - left)[..., None].to(z.dtype), (y - top)[..., None].to(z.dtype)
        return torch.lerp(torch.lerp(a, b, right), torch.lerp(c, d, right), down)

    def local_motion(self) -> tuple[Tensor, Tensor]:
        """What the warp does at each cell, and a gate that is 0 where it only copies."""
        indices, is_mirrored, _ = self.origins()
        back = (1 - 2 * is_mirrored[..., None]) * self.linear[:, None, None]
        d, b, c, a = back.flatten(3).unbind(-1)
        area, between = a * d - b * c, (indices - indices.round()).square().sum(dim=-1)
        distance = (a / area - 1) ** 2 + (b**2 + c**2) / area**2 + (d / area - 1) ** 2 + between
        # The map from the source to the result, with its enlargement taken out.
        a, b, c, d = (x * area.sign() / area.abs().sqrt() for x in (a, -b, -c, d))
        turn = [a, b, c, d, area.sign(), (2 * b * d).abs(), -2 * area.abs().log()]
        x, y = (2 * math.pi * indices).unbind(-1)
        stretch = [2 * (a**2 + b**2 - c**2 - d**2), 4 * (a * c + b * d)]
        features = torch.stack([*turn, y.cos(), x.cos(), y.sin(), x.sin(), *stretch], dim=-1)
        return features, -torch.expm1(-distance / _STILL**2)[..., None]


# The arguments. They are checked on the host, in NumPy, and refused as rlf_jax refuses them.


def _uncompiled(function: Callable[..., Any]) -> Callable[..., Any]:
    # Disabling imports the compiler, which takes seconds.
    return torch.compiler.disable(function) if torch.compiler.is_compiling() else function


def _planned(
    frame: Grid,
    leading: tuple[int, ...] | None,
    fitted: Range,
    *,
    flip: Any = None,
    degrees: Any = None,
    angle: Any = None,
    scale: Any = None,
    shift: Any = None,
    box: Any = None,
    size: Any = None,
    expand: bool = False,
) -> tuple[_Warp, tuple[int, ...]]:
    """For latents with these `leading` axes. Without any, the arguments' own are taken."""
    if angle is not None and degrees is not None:
        raise ValueError("give angle or degrees, and not both")
    turn = "angle" if degrees is None else "degrees"
    given = {
        "box": _vectors("box", box, (0, 0, *frame), "four numbers: top, left, height and width"),
        "flip": _floats("flip", flip, 0)[..., None],
        turn: _floats(turn, angle if degrees is None else degrees, 0)[..., None],
        "scale": _floats("scale", scale, 1)[..., None],
        "shift": _vectors("shift", shift, (0, 0), "two numbers: right and down"),
    }
    if leading is None:
        leading = max((x.shape[:-1] for x in given.values()), key=lambda s: (math.prod(s), len(s)))
    box, flip, angle, scale, shift = (_by_row(name, x, leading) for name, x in given.items())
    corner, sides = box[:, :2], box[:, 2:]
    is_inside = (corner > -_SLACK) & (sides > 0) & (corner + sides < np.add(frame, _SLACK))
    is_in_radians = degrees is not None or not (abs(angle) > 2 * np.pi + _SLACK).any()
    for holds, rule in [
        (is_inside, f"box (top, left, height, width) must lie inside the grid of {frame} cells"),
        (np.isin(flip, (0, 1)), "flip must be True or False"),
        (np.isfinite(angle), "a turn must be finite"),
        (is_in_radians, "angle is in radians, up to 2π; or give degrees"),
        ((scale > 0) & (scale < np.inf), "scale must be above 0 and finite"),
        (np.isfinite(shift), "shift must be finite"),
    ]:
        if not np.all(holds):
            raise ValueError(rule)
    angle = angle if degrees is None else np.radians(angle % 360)
    if size is None:
        own = np.floor(given["box"][..., 2:] + 0.5).clip(1)
        size = _one_grid(own, "boxes of several sizes need a size")
    size = _checked_grid("size", size)
    _check_range(scale * size / sides, fitted, "box, size and scale")
    grid = _expanded(size, angle) if expand else size

    # Undoes the shift, the enlargement, the turn, the flip, the resizing and the crop.
    cos, sin, sign = np.cos(angle) / scale, np.sin(angle) / scale, 1 - 2 * flip
    turned = np.concatenate([sign * cos, -sign * sin, sin, cos], axis=-1).reshape(-1, 2, 2)
    linear, corner, sides = turned * (sides / size)[:, ::-1, None], corner[:, ::-1], sides[:, ::-1]
    centre = np.array(grid[::-1]) / 2 + shift
    offset = corner + sides / 2 - (linear * centre[:, None]).sum(axis=-1)
    parts = [torch.from_numpy(x.astype(np.float32)) for x in (linear, offset, corner, sides)]
    return _Warp(parts[0], parts[1], parts[2], parts[3], grid), leading


def _floats(name: str, value: Any, default: Any = None) -> np.ndarray:
    def listed(x: Any) -> Any:
        if isinstance(x, list | tuple):
            return [listed(part) for part in x]
        return x.detach().cpu().double().numpy() if isinstance(x, Tensor) else x

    try:
        array = np.asarray(listed(default if value is None else value))
        if array.dtype.kind not in "biuf":
            raise TypeError
        return array.astype(float)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a number, or an array of numbers") from None


def _vectors(name: str, value: Any, default: tuple[int, ...], holds: str) -> np.ndarray:
    """From `[..., n]`, or from a sequence of n arrays with one value for each row."""
    count, is_sequence = len(default), isinstance(value, list | tuple)
    if is_sequence and len(value) == count and any(getattr(x, "ndim", 0) for x in value):
        parts = [_floats(name, part) for part in value]
        shapes = {part.shape for part in parts} - {()}
        if len(shapes) > 1 or all(part.shape[-1:] == (count,) for part in parts):
            raise ValueError(f"give {name} as one array, whose last axis holds {holds}")
        value = np.stack(np.broadcast_arrays(*parts), axis=-1)
    vectors = _floats(name, value, default)
    if vectors.shape[-1:] != (count,):
        raise ValueError(f"{name} must hold {holds}, in its last axis")
    return vectors


def _by_row(name: str, values: np.ndarray, leading: tuple[int, ...]) -> np.ndarray:
    """`[rows, n]`. The values' own axes must fit the latents' leading ones in just one way."""
    *shape, count = values.shape
    while len(shape) > len(leading) and shape[-1] == 1:
        shape.pop()
    ones = [1] * (len(leading) - len(shape))
    fitting = {
        axes
        for axes in ((*shape, *ones), (*ones, *shape))
        if len(axes) == len(leading)
        and all(n in (1, m) for n, m in zip(axes, leading, strict=True))
    }
    if len(fitting) != 1:
        raise ValueError(
            f"{name} has the leading axes {values.shape[:-1]}, and the latents have {leading}; "
            "give one value, or one for each latent in that shape"
        )
    each = np.broadcast_to(values.reshape(*fitting.pop(), count), (*leading, count))
    return each.reshape(-1, count)


def _checked_grid(name: str, size: Any) -> Grid:
    sides = _floats(name, size)
    if sides.shape != (2,) or not np.all((sides >= 1) & (sides % 1 == 0)):
        raise ValueError(f"{name} must be two whole numbers of cells: the height and the width")
    return int(sides[0]), int(sides[1])


def _checked_span(name: str, span: Any, least: float, most: float) -> tuple[float, float]:
    ends = _floats(name, span)
    if ends.shape != (2,) or not least <= ends[0] <= ends[1] <= most:
        raise ValueError(f"{name} must be two rising numbers from {round(least)} to {most}")
    return float(ends[0]), float(ends[1])


def _check_range(
    scales: np.ndarray, fitted: Range, causes: str, rounding: float = _ROUNDING
) -> None:
    least, most = scales.min(axis=-1), scales.max(axis=-1)
    is_fitted = (least > fitted.least / rounding) & (most < fitted.most * rounding)
    is_fitted &= most / least < fitted.stretch * rounding
    if not is_fitted.all():
        height, width = scales[is_fitted.argmin()]
        raise ValueError(
            f"{causes} enlarge the height {height:.3g} times and the width {width:.3g} "
            f"times, but this steerer was fitted on {fitted.least:.3g} to {fitted.most:.3g} "
            f"times, and on a ratio between the two of up to {fitted.stretch:.3g}"
        )


def _expanded(grid: Grid, angles: np.ndarray) -> Grid:
    """The grid that holds the whole turned frame, rounded as Pillow's `rotate` rounds it."""
    sides, cos, sin = np.array([grid], float), abs(np.cos(angles)), abs(np.sin(angles))
    reach = (cos * sides + sin * sides[:, ::-1]).round(3) / 2
    outward = np.ceil(sides / 2 + reach) - np.floor(sides / 2 - reach)
    grids = np.where(cos * sin < 1e-6, 2 * reach, outward) if len(angles) else sides
    return _one_grid(grids, "with expand, every row's turn must give the same grid")


def _one_grid(grids: np.ndarray, rule: str) -> Grid:
    different = {(int(height), int(width)) for height, width in grids.reshape(-1, 2)}
    if len(different) != 1:
        raise ValueError(rule)
    return different.pop()


def _checked_scaling(factor: Any, shift: Any, channels: int) -> tuple[Any, np.ndarray]:
    """A factor that was not given stays None."""

    def by_channel(name: str, value: Any, default: float) -> np.ndarray:
        values = _floats(name, value, default)
        if values.size not in (1, channels) or values.size != max(values.shape, default=1):
            raise ValueError(f"{name} must be one number, or one for each of {channels} channels")
        return values.ravel()

    factors, shifts = by_channel("scaling_factor", factor, 1), by_channel("shift_factor", shift, 0)
    if not np.all((factors > 0) & np.isfinite(factors + shifts)):
        raise ValueError("scaling_factor must be above 0, and shift_factor finite")
    return None if factor is None else factors, shifts


def _check_shape(z: Any, channels: int, moments: bool, may_be_video: bool) -> None:
    if not (isinstance(z, Tensor) and z.is_floating_point()):
        kind = z.dtype if isinstance(z, Tensor) else type(z).__name__
        raise ValueError(f"latents must be a tensor of floats, got {kind}")
    shape, wanted = tuple(z.shape), channels << moments
    if len(shape) < 3 or shape[-3] != wanted:
        advice = "; move the channels before the height and the width" * (shape[-1:] == (wanted,))
        if shape[-3:-2] == (channels << (not moments),):
            advice = f"; give moments={not moments}"
        raise ValueError(
            f"this steerer's latents have {channels} channels, which {shape} does not have with "
            f"moments={moments}{advice}"
        )
    if 0 in shape[-2:]:
        raise ValueError(f"the latents have no cells: their shape is {shape}")
    if may_be_video and len(shape) > 4 and shape[-4] in (channels, *_VIDEO_CHANNELS):
        raise ValueError(
            f"{shape} may be a video's [batch, channels, frames, height, width]; give pictures' "
            "latents with one leading axis, or check=False"
        )


def _check_latents(rows: Tensor, factor: Any, shift: np.ndarray, steerer: Steerer) -> None:
    """A `scaling_factor` of 1 is taken at its word, which settles it for unusual pictures."""
    factors, shifts = (
        torch.tensor(x).float().to(rows.device) for x in (1 if factor is None else factor, shift)
    )
    z = rows.float() / factors + shifts
    size, (least, most) = z.square().mean().sqrt().item(), steerer.usual_size
    if not math.isfinite(size):
        raise ValueError("the latents hold NaN or infinite values")
    found = steerer.encoder in _ENCODERS.values() and _recognised(z)
    if found and _ENCODERS[found] != steerer.encoder:
        raise ValueError(
            f"these look like the latents of {_ENCODERS[found]}, and this steerer is for "
            f'{steerer.encoder}; use the steerer "{found}", or give check=False'
        )
    if not np.all(factor == 1) and (size > most or 0 < size < least):
        raise ValueError(
            f"with their scaling undone, these latents have a root mean square of {size:.3g}, "
            f"and the encoder's have {least:.3g} to {most:.3g}; give as scaling_factor what they "
            "were multiplied by (0.18215 for Stable Diffusion 1, 0.13025 for SDXL), or 1 if nothing"
        )


def _recognised(rows: Tensor) -> str | None:
    """Each encoder has an angular Gaussian over its 3 x 3 neighbourhoods, less their means."""
    z = rows[:: -(-len(rows) // _ROWS)].cpu().double()
    if z.shape[-1] != 4 or min(z.shape[1:3]) < _FEWEST_CELLS or not z.any():
        return None
    down, across = (-(-(side - 2) // _NEIGHBOURHOODS_A_SIDE) for side in z.shape[1:3])
    windows = z.unfold(1, 3, down).unfold(2, 3, across)
    x = (windows - windows.mean(dim=(-2, -1), keepdim=True)).reshape(len(z), -1, 36)
    floor = _DIRECTIONS * _FLAT**2 * z.square().mean()
    lengths, likelihoods = x.square().sum(dim=-1) + floor, {}
    for name, precision in _precisions().items():
        weighed = (x @ torch.from_numpy(precision) * x).sum(dim=-1) + floor
        likelihoods[name] = _DIRECTIONS / 2 * torch.log(lengths / weighed).mean().item()
    second, best = sorted(likelihoods, key=likelihoods.__getitem__)
    lead = likelihoods[best] - likelihoods[second] - _SPREAD / math.sqrt(x.shape[1])
    return best if min(likelihoods[best], lead) > _CLEAR else None


@functools.cache
def _precisions() -> dict[str, np.ndarray]:
    with np.load(_WEIGHTS / "textures.npz") as stored:
        return dict(stored)
