"""Writes one trained method to a single file, without optimiser state, to be shared.

    rlf export --workdir=runs/so2_brdf --out=brdf.npz

`rlf_jax.load` opens the file, and `synthesize` and `pose` take it as their --workdir.
The file says nothing of single training pictures, unless --signatures is given.
"""

from absl import flags
from etils import epy

from rlf_jax.commands import common, stored

with epy.lazy_imports():
    from rlf_jax.data import seen
    from rlf_jax.runs import exports, loading


def define(values: flags.FlagValues) -> None:
    stored.define_model_flags(values)
    flags.DEFINE_string("out", None, "The file to write, a .npz.", values, required=True)
    text = "Include a signature of each training picture, so that none is later scored as unseen."
    flags.DEFINE_bool("signatures", False, text, values)


def run(values: flags.FlagValues) -> None:
    path = stored.model_path(values)
    out = common.output_path(values.out, (exports.SUFFIX,), stored.model_inputs(path))
    trained = loading.read(path, values.method)
    if trained.seen.content and not values.signatures:
        trained = trained._replace(seen=seen.UNKNOWN)
    out.parent.mkdir(parents=True, exist_ok=True)
    exports.write(trained, out)
    print(f"Wrote {out} ({trained.method}, {out.stat().st_size / 1e6:.1f} MB)")
