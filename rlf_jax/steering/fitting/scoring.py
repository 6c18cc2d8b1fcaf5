"""Judging steered latents by the pictures that they decode to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import scipy.fft
from jaxtyping import Bool, Float
from PIL import Image, ImageOps

from rlf_jax.evaluation import perceptual
from rlf_jax.report.numbers import with_error
from rlf_jax.steering import motions
from rlf_jax.steering.arrays import as_array
from rlf_jax.steering.fitting import crops
from rlf_jax.steering.steerer import Steerer
from rlf_jax.steering.warps import Warp

Picture = Float[np.ndarray, "height width 3"]
Latent = Float[np.ndarray, "rows columns channels"]
Coder = Callable[[np.ndarray], Any]
Table = dict[str, dict[str, float]]

GRIDS = "The grid alone, bilinear", "The grid alone, bicubic"
GUESS, SAMPLE, ROUND_TRIP, TRUTH = "The guess", "A sample", "The round trip", "The moved picture"
_BANDS = "coarse", "middle", "fine"  # Thirds of the frequencies that a grid can hold.


class Case(NamedTuple):
    cells: int  # Along a side of the source.
    motion: dict[str, Any]


class Scored(NamedTuple):
    """One moved picture: what each method's latent decodes to, and its measures by method."""

    pictures: dict[str, Picture]
    measures: Table


def cases(cells: int) -> dict[str, Case]:
    """Motions whose larger grid has about this many cells a side."""
    half, third = cells // 2, cells // 3
    return {
        "A flip": Case(cells, {"flip": True}),
        "A quarter turn": Case(cells, {"degrees": 90}),
        "A turn and a zoom": Case(cells, {"degrees": 20, "scale": 1.2, "shift": (0.3, 0)}),
        "1.5 times": Case(2 * third, {"size": (3 * third,) * 2}),
        "2 times": Case(half, {"size": (2 * half,) * 2}),
        "Half": Case(2 * half, {"size": (half,) * 2}),
    }


class Judge(NamedTuple):
    steerer: Steerer
    encode: Coder
    decode: Coder
    lpips: perceptual.Weights | None

    def score(self, photograph: crops.Picture, case: Case, seed: int, **rivals: Any) -> Scored:
        """Against the moved picture, on the valid cells. A rival takes a latent and a warp."""
        stride, grid = self.steerer.stride, (case.cells,) * 2
        side, filtered = stride * case.cells, Image.Resampling.LANCZOS
        source = np.asarray(ImageOps.fit(Image.fromarray(photograph), (side, side), filtered))
        plan = motions.planned(grid, (), self.steerer.range, **case.motion)
        warp = motions.warp(plan.motion, plan.resized, plan.grid)
        affine = np.column_stack([warp.linear[0], warp.offset[0]])
        placement = np.vstack([affine, [0, 0, 1]]).round(6)
        truth = crops.moved(source, placement, plan.grid, stride) / np.float32(255)
        z = _one(self.encode, source / np.float32(255))
        decoded = np.round(255 * self._decoded(z)).astype(np.uint8)
        again = crops.moved(decoded, placement, plan.grid, stride) / np.float32(255)
        told: dict[str, Any] = case.motion | {"layout": "NHWC", "check": False}
        latents = {
            GRIDS[0]: np.asarray(jax.jit(Warp.moved)(warp, z[None]))[0],
            GRIDS[1]: np.dstack([crops.moved(x, placement, plan.grid, 1) for x in z.T.mT]),
            **{name: np.asarray(rival(z[None], warp)[0]) for name, rival in rivals.items()},
            GUESS: np.asarray(self.steerer(z, **told)),
            SAMPLE: np.asarray(self.steerer(z, **told, key=seed)),
            ROUND_TRIP: _one(self.encode, again),
        }
        if np.allclose(latents[GRIDS[0]], latents[GRIDS[1]], atol=1e-3):
            del latents[GRIDS[1]]
        return self._measured(latents, _one(self.encode, truth), truth, np.array(warp.valid[0]))

    def _decoded(self, z: Latent) -> Picture:
        return _one(self.decode, z).clip(0, 1)

    def _measured(
        self,
        latents: dict[str, Latent],
        true: Latent,
        truth: Picture,
        valid: Bool[np.ndarray, "rows columns"],
    ) -> Scored:
        shown = np.kron(valid, np.ones((self.steerer.stride,) * 2, bool))
        pictures = {name: self._decoded(z) for name, z in latents.items()}
        spreads, measures = _spreads(true, valid), {}
        for name, z in latents.items():
            squares = np.square(pictures[name] - truth)[shown].mean()
            measures[name] = dict(zip(_BANDS, _spreads(z, valid) / spreads, strict=True))
            measures[name]["psnr"] = -10 * np.log10(max(squares, 1e-10))
        if self.lpips:
            greyed = np.where(shown[..., None], [*pictures.values(), truth], np.float32(0.5))
            distances = perceptual.lpips(self.lpips, greyed[:-1, None], greyed[-1:])
            for name, (distance,) in zip(latents, np.asarray(distances), strict=True):
                measures[name]["lpips"] = distance
        return Scored(pictures | {TRUTH: truth}, measures)


def summary(scored: Sequence[Scored]) -> Table:
    """Means over pictures, by method.

    A share says how much of the way from the better grid to the round trip is covered, and has a
    standard error over pictures.
    """
    methods = [name for name in scored[0].measures if all(name in x.measures for x in scored)]

    def each(name: str, measure: str) -> np.ndarray:
        return np.array([one.measures[name][measure] for one in scored], float)

    table = {x: {key: each(x, key).mean() for key in scored[0].measures[x]} for x in methods}
    for measure, better in [("psnr", max), ("lpips", min)]:
        if measure in table[GUESS]:
            grid = better((each(x, measure) for x in GRIDS if x in methods), key=np.mean)
            most = each(ROUND_TRIP, measure) - grid
            for name, row in table.items():
                gain, whole = each(name, measure) - grid, most.mean() or np.nan
                share = row[f"{measure}_share"] = gain.mean() / whole
                spread = (gain - share * most).std() / np.sqrt(max(1, len(scored) - 1))
                row[f"{measure}_share_error"] = spread / abs(whole)
    return {x: {key: float(y) for key, y in table[x].items() if np.isfinite(y)} for x in table}


def cells(table: Mapping[str, Mapping[str, float]]) -> list[list[str]]:
    """A summary as text, with its heading as the first row."""
    columns = {"psnr": "PSNR", "psnr_share": "PSNR share, %", "lpips": "LPIPS"}
    columns |= {"lpips_share": "LPIPS share, %"} | {x: f"Spread, {x}" for x in _BANDS}
    shown = [key for key in columns if key in table[GUESS]]

    def cell(row: Mapping[str, float], key: str) -> str:
        if key.endswith("share"):
            return with_error(100 * row[key], round(100 * row[f"{key}_error"]), decimals=0)
        return with_error(row[key], decimals=3 if key == "lpips" else 2)

    heading = ["Method", *(columns[key] for key in shown)]
    return [heading, *([name, *(cell(row, key) for key in shown)] for name, row in table.items())]


def _one(coder: Coder, x: np.ndarray) -> np.ndarray:
    return np.array(as_array(coder(x[None])), np.float32)[0]


def _spreads(z: Latent, valid: Bool[np.ndarray, "rows columns"]) -> Float[np.ndarray, " 3"]:
    centred = (z - z[valid].mean(axis=0)) * valid[..., None]
    power = np.square(scipy.fft.dctn(centred, axes=(0, 1), norm="ortho")).sum(axis=-1)
    frequency = np.hypot(*np.meshgrid(*(np.arange(n) / n for n in valid.shape), indexing="ij"))
    band = np.minimum(len(_BANDS) * frequency, len(_BANDS) - 1).astype(int)
    return np.sqrt(np.bincount(band.ravel(), power.ravel(), len(_BANDS)) + 1e-12)
