"""Makes a smooth turn from an object's photographs, or shows a picture from other sides.

    rlf synthesize --data=shoe/ --out=shoe.html
    rlf synthesize --data=shoe/ --frames=72 --out=frames/
    rlf synthesize --image=mug.jpg --out=mug.gif
    rlf synthesize --workdir=w --image=mug.jpg --frames=120 --out=mug.mp4
    rlf synthesize --workdir=w --image=mug.jpg --angle=90 --out=side.png
    rlf synthesize --workdir=w3 --image=car.jpg --source_elevation=20 \\
        --azimuth=45 --elevation=60 --out=above.png
    rlf synthesize --workdir=w --image=front.jpg --source_azimuth=0 \\
        --image=back.jpg --source_azimuth=180 --out=fused.gif

All angles are in degrees, and --angle counts from the first picture. A turntable's photographs
need no model. Anything else uses the model in --workdir, or the pretrained one.
"""

from absl import flags
from etils import epy

from rlf_jax.commands import common, reading, stored
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax.commands import frames, predict, spin

_MODEL_FLAGS = ("workdir", "method", "config", "azimuth", "elevation", "sample")


def define(values: flags.FlagValues) -> None:
    flags.DEFINE_string("data", None, "All of an object's photographs, in any format.", values)
    flags.DEFINE_string("object", None, "Which object, if --data has several.", values)
    flags.DEFINE_multi_string("image", [], "A source picture; it may be repeated.", values)
    text = "A .html, .mp4, .webp, .gif or folder/ for a turn; a .png for a view."
    flags.DEFINE_string("out", None, text, values, required=True)
    flags.DEFINE_integer("frames", None, "In a turn. [About 72; 36 from a model]", 2, 720, values)
    text = "Pixels on the longer side. [The photographs'; 256 from a model with a detail stage]"
    flags.DEFINE_integer("size", None, text, 8, None, values)
    text = "Enlarges the output this many times. [1; an MP4 to 256 px]"
    flags.DEFINE_integer("scale", None, text, 1, 16, values)
    flags.DEFINE_bool("smooth", True, "Enlarge smoothly; --nosmooth shows the pixels.", values)
    flags.DEFINE_bool("autoplay", False, "A page turns by itself until it is touched.", values)
    common.define_number(values, "angle", None, "One view, this far round from the source.")
    reading.define(values)

    stored.define_model_flags(values, required=False)
    text = "Draws the sample of this number, and not the best guess, from a generative decoder."
    flags.DEFINE_integer("sample", None, text, 0, 2**31 - 1, values)
    common.define_number(values, "azimuth", None, "SO(3): one view, from this azimuth.")
    common.define_number(values, "elevation", None, "SO(3): the elevation of the view or orbit.")
    common.define_numbers(values, "source_azimuth", "Where each source stands on its orbit.")
    common.define_numbers(values, "source_elevation", "SO(3): of each source, or of all. [30]")
    for name, text in (
        ("full_turn", "Let the pretrained model go all the way round, though far views blur."),
        ("extrapolate", "Make views from where the model never trained."),
        ("allow_foreign", "Take a picture that is unlike those that the model knows."),
    ):
        flags.DEFINE_bool(name, False, text, values)


def run(values: flags.FlagValues) -> None:
    _check_sources(values)
    output, photographs = frames.checked(values, values.image or [values.data]), None
    if values.data:
        photographs = reading.read_object(values.data, values.object, values, Framing())
        frames.require_one_backdrop(photographs)
        if photographs.poses.ndim == 1 and not any(values[name].present for name in _MODEL_FLAGS):
            spin.run(values, photographs, output)
            return
    predict.run(values, photographs, output)


def _check_sources(values: flags.FlagValues) -> None:
    if bool(values.image) == bool(values.data):
        raise UserError("give a picture with --image, or a folder of them with --data, not both")
    if values.data:
        if values.source_azimuth or len(values.source_elevation) > 1:
            raise UserError("--data takes no --source_azimuth, and one --source_elevation at most")
        return
    if values.object:
        raise UserError("--object names one of the objects in --data")
    count, azimuths = len(values.image), len(values.source_azimuth) or 1
    if azimuths != count or len(values.source_elevation) not in (0, 1, count):
        raise UserError(
            "give one --source_azimuth for each --image, and --source_elevation once or for each"
        )
