"""What `rlf --config=sd_vae` runs: fit a steerer, then decode its latents and report."""

import logging

import jax
from ml_collections import ConfigDict

from rlf_jax import devices, files
from rlf_jax.config import sections
from rlf_jax.config.steering import Evaluation, resolved
from rlf_jax.data.images import to_pillow
from rlf_jax.errors import UserError
from rlf_jax.evaluation import perceptual
from rlf_jax.report import layout, sheets, tables
from rlf_jax.runs.workdir import REPORT, Workdir
from rlf_jax.steering import loading
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.fitting import fit, pictures, scoring
from rlf_jax.steering.steerer import Steerer
from rlf_jax.terminal import progress_bar

_SHOWN = 3


def main(config: ConfigDict, workdir: Workdir) -> None:
    settings, (encode, decode) = resolved(config)
    if not settings.data.path:
        raise UserError("name a folder of pictures with --config.data.path=PATH")
    split, polish = pictures.read(settings.data.path, settings.data), None
    if encode and decode:
        settings = sections.replaced(settings, {"autoencoder": "", "polishing.steps": 0})
    else:
        autoencoder = AutoencoderKL.load(settings.autoencoder, settings.autoencoder_dtype)
        encode, decode = encode or autoencoder.encode, decode or autoencoder.decode
        polish = autoencoder.error_and_gradient
    with fit.opened(settings, workdir, encode, split) as run:
        steerer = fit.fit(run, polish)
        if devices.is_primary():
            judge = scoring.Judge(steerer, encode, decode, _lpips(settings.evaluation))
            judged, cells = split.held_out[: settings.evaluation.pictures], run.training.cells
            takes_any_size = run.encoder.small_cells < cells
            cases = [
                x
                for x in scoring.cases(cells).items()
                if takes_any_size or "size" not in x[1].motion
            ]
            scored = {
                name: [judge.score(picture, case, seed) for seed, picture in enumerate(judged)]
                for name, case in progress_bar("decoding", "motion", iterable=cases)
            }
            _publish(run, steerer, scored)
        devices.wait_for_all_hosts("published")


def _lpips(evaluation: Evaluation) -> perceptual.Weights | None:
    try:
        return perceptual.weights() if evaluation.lpips else None
    except UserError as error:
        logging.getLogger(__name__).info("LPIPS is not measured: %s", error)
        return None


def _publish(run: fit.Run, steerer: Steerer, scored: dict[str, list[scoring.Scored]]) -> None:
    summaries = {case: scoring.summary(found) for case, found in scored.items()}
    facts = {
        "encoder": steerer.encoder,
        "helps": steerer.helps,
        "weights": sum(x.size for x in jax.tree.leaves(steerer.params)),
        "held_out_pictures": len(run.held_out.upright),
        "decoded_pictures": len(next(iter(scored.values()))),
        "latent_error": dict(steerer.errors),
        "steps": {name: x.steps for name, x in run.settings.schedules().items() if x.steps},
    }
    files.write_json(run.workdir.metrics_file, facts | {"decoded": summaries})

    def addresses(case: str) -> dict[str, list[str]]:
        names, found = [*summaries[case], scoring.TRUTH], scored[case][:_SHOWN]
        return {x: [sheets.png_url(to_pillow(one.pictures[x])) for one in found] for x in names}

    page = layout.render(
        "steering/fitting/report.html.jinja",
        title=f"A steerer for {steerer.encoder or 'your encoder'}",
        cells={case: scoring.cells(table) for case, table in summaries.items()},
        pictures={case: addresses(case) for case in scored},
        size=run.encoder.size,
        **facts,
    )
    with files.replacing(run.workdir.path / REPORT, is_ours=True) as output:
        output.write(page.encode())
    for case, table in summaries.items():
        print(f"\n{case}, on {facts['decoded_pictures']} held-out pictures")
        print(tables.aligned(scoring.cells(table)))
    print(f"\nReport: {run.workdir.path / REPORT}\nSteerer: {run.workdir.path / loading.FILE}")
