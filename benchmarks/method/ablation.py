"""Trains the variants of one experiment, for several seeds, and prints their table.

    python -m benchmarks.method.ablation stochastic --seeds 3 --split ood
    python -m benchmarks.method.ablation corrections --config so3_custom --set data.path=eth-80/

It resumes. Variants that change only the later stages share one autoencoder for each seed.
`rlf evaluate --workdir=…` writes a variant's report.
"""

import argparse
import ast
import functools
import pathlib
import re
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

import rlf_jax
from benchmarks import runs
from benchmarks.setups import STAGES
from benchmarks.timing import hardware, race
from rlf_jax import config as configs

Variant = dict[str, Any]

_AS_PUBLISHED = {"flow.objective": "matching", "flow.sees_g": False, "flow.solver_steps": 10}
_TRANSFORMER = _AS_PUBLISHED | {"velocity.architecture": "transformer"}
_LABEL_NOISE = "label_noise"  # The one setting of a variant that is no config field.
EXPERIMENTS: dict[str, dict[str, Variant]] = {
    "flow_sizes": {
        f"width {w}": _TRANSFORMER | {"velocity.transformer.width": w} for w in (128, 256)
    },
    "stochastic": {f"sigma {s}": _AS_PUBLISHED | {"flow.sigma": s} for s in (0.0, 0.01, 0.05, 0.1)},
    "channels": {f"C {c}": {"latent.channels": c, "latent.max_degree": 8} for c in (32, 64, 128)},
    "degrees": {f"L {d}": {"latent.channels": 128, "latent.max_degree": d} for d in (2, 4, 8)},
    "noisy_labels": {f"{k} degrees": {_LABEL_NOISE: k} for k in (0.0, 2.5, 5.0, 7.5, 10.0)},
    "corrections": {
        "as published": _AS_PUBLISHED,
        "sees g": _AS_PUBLISHED | {"flow.sees_g": True},
        "sees g and start": _AS_PUBLISHED | {"flow.sees_g": True, "flow.sees_start": True},
        "sees g, one step": _AS_PUBLISHED | {"flow.sees_g": True, "flow.solver_steps": 1},
        "regression": {"flow.objective": "regression", "flow.sees_g": True},
    },
    "regimes": {
        "default": {},
        "shallow decoder": {"network.patch_mlp.decoder.depth": 0},
        "constant rate": {"autoencoder.schedule": "constant"},
    },
    "recipes": {name: {"recipe": name} for name in ("paper", "default")},
    "encoders": {name: {"network.architecture": name} for name in ("patch_mlp", "group_conv")},
}
_SHARING_AN_AUTOENCODER = ("flow_sizes", "stochastic", "corrections")
_METHODS = ("base", "base_finetuned", "flow_finetuned", "target_latent")
_LATENCY_BATCH = 128


def parsed(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def variants(options: argparse.Namespace) -> dict[str, Variant]:
    known = EXPERIMENTS[options.experiment]
    if unknown := [name for name in options.only if name not in known]:
        raise SystemExit(f"no variant {unknown[0]!r}; there are {', '.join(map(repr, known))}")
    return {name: known[name] for name in options.only or known}


def configured(options: argparse.Namespace, changes: Variant) -> ConfigDict:
    config = configs.named(options.config)
    typed = {name: parsed(text) for name, _, text in (s.partition("=") for s in options.set)}
    config.update_from_flattened_dict(typed | changes)
    return config


def train_variants(options: argparse.Namespace, seed: int) -> list[pathlib.Path]:
    root = options.out / options.experiment / re.sub(r"\W+", "_", options.config) / f"seed{seed}"
    folders: list[pathlib.Path] = []
    for name, variant in variants(options).items():
        changes = {k: v for k, v in variant.items() if k != _LABEL_NOISE}
        config = configured(options, changes | {"seed": seed})
        if folders and options.experiment in _SHARING_AN_AUTOENCODER:
            config.init_from = config.init_from or str(folders[0])
        folders.append(root / re.sub(r"[^\w.]+", "_", name))
        runs.train(config, folders[-1], variant.get(_LABEL_NOISE, 0.0))
    return folders


def latencies(folder: pathlib.Path) -> list[str]:
    """Milliseconds for each predicted view, without and with the correction."""
    models = {name: rlf_jax.load(folder, f"{name}_finetuned") for name in ("base", "flow")}
    images = np.zeros((_LATENCY_BATCH, *models["base"].image_shape), np.uint8)
    g = models["base"].group.sample(jax.random.key(0), (_LATENCY_BATCH,))
    predict = jax.jit(rlf_jax.Model.predict)
    times = race({name: functools.partial(predict, m, images, g) for name, m in models.items()}, 5)
    return [f"{milliseconds / _LATENCY_BATCH:.3f}" for milliseconds in times.values()]


def row(name: str, folders: tuple[pathlib.Path, ...], split: str) -> list[str]:
    results = [runs.metrics_of(folder) for folder in folders]

    def mean(method: str, measure: str) -> float:
        return np.mean([result["splits"][split][method][measure] for result in results])

    def change(measure: str) -> str:
        return f"{mean('base', measure):.3g} → {mean('flow', measure):.3g}"

    gains = [result["gains"][split]["over_base_finetuned"] for result in results]
    # The seeds share their objects, so averaging them does not shrink this interval.
    interval = 1.96 * np.mean([gain.get("psnr_stderr", np.nan) for gain in gains])
    by_seed = [gain["psnr"] for gain in gains]
    seconds = np.mean([sum(runs.seconds_in(f, stage) for stage in STAGES) for f in folders])
    return [
        name,
        *(f"{mean(method, 'psnr'):.2f}" for method in _METHODS),
        f"{np.mean(by_seed):+.2f} ± {interval:.2f}",
        f"{np.ptp(by_seed):.2f}",
        change("relative_latent_error"),
        change("angle_error"),
        f"{seconds:.0f}",
        " → ".join(latencies(folders[0])),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("--config", default="so2_day_to_night")
    parser.add_argument("--set", nargs="+", default=[], metavar="FIELD=VALUE")
    parser.add_argument("--only", nargs="+", default=[], metavar="VARIANT")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--split", choices=("val", "test", "ood"), default="val")
    parser.add_argument("--out", type=pathlib.Path, default="runs")
    options = parser.parse_args()
    by_variant = zip(*(train_variants(options, seed) for seed in range(options.seeds)), strict=True)
    names = variants(options)
    rows = [row(name, f, options.split) for name, f in zip(names, by_variant, strict=True)]
    print(f"{options.config} on {options.split}, {options.seeds} seeds; {hardware()}\n")
    heading = ["variant", *_METHODS, "gain (95%)", "range over seeds"]
    heading += ["relative latent error", "angle error", "training s", "ms a view"]
    runs.print_table([heading, *rows])


if __name__ == "__main__":
    main()
