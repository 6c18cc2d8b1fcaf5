"""What `rlf --config=sd_vae` runs: fit a steerer and its rivals, then decode and report."""

import importlib.resources
import logging
from collections.abc import Iterator, Sequence

import jax
import jinja2
import numpy as np
from ml_collections import ConfigDict

from rlf_jax import devices, files
from rlf_jax.config.steering import resolved
from rlf_jax.data.images import to_pillow
from rlf_jax.errors import UserError
from rlf_jax.evaluation import perceptual
from rlf_jax.report import sheets
from rlf_jax.runs.workdir import REPORT, Workdir
from rlf_jax.steering import fitting, loading, methods, orbits, pictures, scoring
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.networks import GROUP
from rlf_jax.steering.scoring import Scored
from rlf_jax.steering.steerer import Steerer
from rlf_jax.terminal import progress_bar

_ROWS = {
    scoring.GRID: None,
    "A linear steerer": methods.LINEAR,
    "The paper's paired flow": methods.PAIRED_FLOW,
    "Regression (our guess)": methods.REGRESSION,
    "Our flow (a sample)": methods.FLOW,
}
# The crops of an orbit that each table takes in turn.
_CASES = {"Flips and quarter turns": (1, 2), "Any angle, scale and shift": (3,)}
_SHOWN = 4


def main(config: ConfigDict, workdir: Workdir) -> None:
    settings, own = resolved(config)
    if not settings.data.path:
        raise UserError("name a folder of pictures with --config.data.path=PATH")
    split = pictures.read(settings.data.path, settings.data)
    if not (own.encode and own.decode):
        autoencoder = AutoencoderKL.load(settings.autoencoder)
        own = own._replace(
            encode=own.encode or autoencoder.encode, decode=own.decode or autoencoder.decode
        )
    with fitting.opened(settings, workdir, own.encode, split) as run:
        steerer = fitting.with_methods(run, fitting.fit(run), methods.RIVALS)
        if devices.is_primary():
            judged, lpips = split.held_out[: settings.evaluation.pictures], _lpips(run)
            scored = {
                case: list(_scored(run, steerer, judged, crops, own.decode, lpips))
                for case, crops in _CASES.items()
            }
            _publish(run, steerer, scored)
        devices.wait_for_all_hosts("published")


def _lpips(run: fitting.Run) -> perceptual.Weights | None:
    try:
        return perceptual.weights() if run.settings.evaluation.lpips else None
    except UserError as error:
        logging.getLogger(__name__).info("LPIPS is not measured: %s", error)
        return None


def _scored(
    run: fitting.Run,
    steerer: Steerer,
    judged: Sequence[pictures.Picture],
    crops: Sequence[int],
    decode: scoring.Decode,
    lpips: perceptual.Weights | None,
) -> Iterator[Scored]:
    encoder = run.encoder
    for index, picture in enumerate(progress_bar("decoding", "picture", iterable=judged)):
        crop, key = crops[index % len(crops)], jax.random.key(index)
        z, g, target = run.held_out.pairs(*np.array([[index], [0], [crop]]))
        latents = {row: methods.predict(how, steerer, z, g, key)[0] for row, how in _ROWS.items()}
        pixels = orbits.moved(255 * scoring.decoded(decode, z[0]), g[0], encoder.stride)
        latents["Decode, move, encode"] = encoder(pixels.clip(0, 255)[None])[0]
        latents[scoring.TRUE] = target[0]
        truth = orbits.orbit(picture, encoder.size, encoder.stride, 0)[1][crop] / np.float32(255)
        found = scoring.score(
            latents, truth, np.array(GROUP.valid(g[0], z.shape[1:3])), decode, lpips
        )
        yield found._replace(pictures=found.pictures | {"The photograph": truth})


def _publish(run: fitting.Run, steerer: Steerer, scored: dict[str, list[Scored]]) -> None:
    tables = {case: scoring.summary(found) for case, found in scored.items()}
    facts = {
        "encoder": steerer.encoder,
        "helps": steerer.helps,
        "held_out_pictures": len(run.held_out.latents),
        "decoded_pictures": len(next(iter(scored.values()))),
        "latent_error": dict(steerer.errors),
        "steps": {name: plan.steps for name, plan in run.settings.schedules().items()},
    }
    files.write_json(run.workdir.metrics_file, facts | {"decoded": tables})
    template = (
        importlib.resources.files(__package__).joinpath("report.html.jinja").read_text("utf-8")
    )
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        tables={case: scoring.cells(table) for case, table in tables.items()},
        pictures={
            case: [
                {name: sheets.png_url(to_pillow(x)) for name, x in one.pictures.items()}
                for one in found[:_SHOWN]
            ]
            for case, found in scored.items()
        },
        **facts,
    )
    with files.replacing(run.workdir.path / REPORT, is_ours=True) as output:
        output.write(page.encode())
    for case, table in tables.items():
        print(
            f"\n{case}, on {facts['decoded_pictures']} held-out pictures\n{scoring.as_text(table)}"
        )
    print(f"\nReport: {run.workdir.path / REPORT}\nSteerer: {run.workdir.path / loading.FILE}")
