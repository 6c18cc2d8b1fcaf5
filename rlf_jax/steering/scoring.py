"""Judging steered latents by the pictures that they decode to."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rlf_jax.evaluation import perceptual
from rlf_jax.report import tables
from rlf_jax.steering.conventions import as_array

Picture = Float[np.ndarray, "height width 3"]
Latent = Float[np.ndarray, "rows columns channels"]
Decode = Callable[[np.ndarray], Any]

# The two ends between which a method's share is measured.
GRID, TRUE = "The grid alone", "The true latent"


class Scored(NamedTuple):
    """One moved picture: what each method's latent decodes to, and its measures by method."""

    pictures: dict[str, Picture]
    measures: dict[str, dict[str, float]]


def decoded(decode: Decode, z: Latent) -> Picture:
    return np.array(as_array(decode(np.asarray(z)[None])), np.float32)[0].clip(0, 1)


def score(
    latents: Mapping[str, Latent],
    truth: Picture,
    valid: Bool[np.ndarray, "rows columns"],
    decode: Decode,
    lpips: perceptual.Weights | None,
) -> Scored:
    """Against the moved picture, on the valid cells. For LPIPS the others are grey in both."""
    stride = len(truth) // len(valid)
    shown = np.kron(valid, np.ones((stride, stride), bool))
    pictures = {name: decoded(decode, z) for name, z in latents.items()}
    true = np.asarray(latents[TRUE])[valid]
    measures = {}
    for name, z in latents.items():
        found = np.asarray(z)[valid]
        squares = np.square(pictures[name] - truth)[shown].mean()
        measures[name] = {
            "psnr": float(-10 * np.log10(max(squares, 1e-10))),
            "error": float(np.square(found - true).mean()),
            "variance": float(found.var(axis=0).mean()),
        }
    if lpips:
        greyed = np.where(shown[..., None], [*pictures.values(), truth], np.float32(0.5))[:, None]
        for name, value in zip(
            latents, perceptual.lpips(lpips, greyed[:-1], greyed[-1]), strict=True
        ):
            measures[name]["lpips"] = float(value[0])
    return Scored(pictures, measures)


def summary(scored: Sequence[Scored]) -> dict[str, dict[str, float]]:
    """Means over pictures, by method.

    `latent_error` and `spread` are relative to the true latents. A share says how much of the way
    from the grid alone to the true latent is covered, and has a standard error over pictures.
    """

    def each(name: str, measure: str) -> np.ndarray:
        return np.array([one.measures[name][measure] for one in scored])

    variance, table = each(TRUE, "variance").mean(), {}
    for name, measures in scored[0].measures.items():
        row = {
            "latent_error": each(name, "error").mean() / variance,
            "spread": np.sqrt(each(name, "variance").mean() / variance),
        }
        for measure in sorted(measures.keys() & {"psnr", "lpips"}, reverse=True):
            row[measure] = each(name, measure).mean()
            gain, most = (each(x, measure) - each(GRID, measure) for x in (name, TRUE))
            share = row[f"{measure}_share"] = gain.mean() / most.mean() if most.mean() else np.nan
            spread = (gain - share * most).std() / np.sqrt(max(1, len(scored) - 1))
            row[f"{measure}_share_error"] = spread / abs(most.mean() or np.nan)
        table[name] = {measure: float(x) for measure, x in row.items() if np.isfinite(x)}
    return table


COLUMNS = {
    "latent_error": ("Latent error", "{:.3f}"),
    "spread": ("Spread", "{:.3f}"),
    "psnr": ("PSNR", "{:.2f}"),
    "psnr_share": ("Its share", "{:.0%}"),
    "lpips": ("LPIPS", "{:.3f}"),
    "lpips_share": ("Its share", "{:.0%}"),
}


def cells(table: Mapping[str, Mapping[str, float]]) -> list[list[str]]:
    """A summary as text, with its heading as the first row."""
    shown = [key for key in COLUMNS if key in table[TRUE]]

    def cell(row: Mapping[str, float], key: str) -> str:
        error = row.get(f"{key}_error")
        return COLUMNS[key][1].format(row[key] + 0) + (f" ± {100 * error:.0f}" if error else "")

    heading = ["", *(COLUMNS[key][0] for key in shown)]
    return [heading, *([name, *(cell(row, key) for key in shown)] for name, row in table.items())]


def as_text(table: Mapping[str, Mapping[str, float]]) -> str:
    return tables.aligned(cells(table))
