"""The materials of an OBJ file."""

import dataclasses
import pathlib
import re
from collections.abc import Sequence

import numpy as np
from PIL import Image

from rlf_jax.render.meshes import parts
from rlf_jax.render.meshes.source import Source, folded, statements_of
from rlf_jax.render.textures import Texture

# Kd multiplies a texture, but exporters leave these greys beside one, and mean nothing by them.
_LEFTOVER_GREYS = (0, 0.4, 0.588, 0.64, 0.753, 0.8)
_OPTION = re.compile(
    r"-(?:(clamp|blendu|blendv|cc|imfchan|type|colorspace)\s+(\S+)"
    r"|(s|o|t|mm|bm|boost|texres)((?:\s+[-+.\d][-+.\deE]*(?=\s)){1,3}))\s+"
)
_APPLIED_MAPS = ("map_kd", "map_d", "map_ka")  # The ambient map repeats the diffuse one.
# Exporters write these for faces without a material.
_NO_MATERIAL = {"None", "(null)", "default", "Default", "initialShadingGroup"}

Statements = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Material:
    """`colour` is for faces that are drawn without the texture, and `tint` multiplies it."""

    colour: np.ndarray
    tint: np.ndarray
    texture: Texture | None = None
    texture_name: str = ""
    scale: Sequence[float] = (1, 1)
    offset: Sequence[float] = (0, 0)


def read(
    source: Source, libraries: Sequence[str], used: Sequence[str | None]
) -> dict[str | None, Material]:
    """The material for each name in `used`, where None stands for faces before any `usemtl`."""
    files, lost = _files(source, libraries)
    defined: dict[str | None, tuple[Statements, pathlib.Path]] = {
        name: (entry, file.parent) for file in files for name, entry in _entries(file)
    }
    loosely = {folded(name): name for name in defined if name}
    meant = {n: n if n is None or n in defined else loosely.get(folded(n)) for n in used}
    if list(used) == [None] and defined:
        meant[None] = next(iter(defined))
        if len(defined) > 1:
            source.fault("several materials, and no usemtl to choose one")
    undefined = sorted({name for name in used if name and not meant[name]} - _NO_MATERIAL)
    for name in lost:
        source.missing(name, is_needed=bool(undefined))
    # No colour is lost, unless a library is empty or has a material that the name could mean.
    is_lost = defined.keys() - meant.values() or (files and not defined)
    remark = source.fault if is_lost else source.note
    for name in [] if lost else undefined:
        remark("materials that no .mtl file defines", name)
    return {n: _material(source, *defined.get(meant[n], ({}, source.root))) for n in used}


def _files(source: Source, libraries: Sequence[str]) -> tuple[list[pathlib.Path], list[str]]:
    """The libraries that are found, and the names of those that are not."""
    found, lost = [], []
    for library in dict.fromkeys(libraries):
        # A space either parts two names, or lies within one.
        for name in re.split(r"(?i)(?<=\.mtl)\s+", library):
            if file := source.locate(name) or source.locate(f"{source.file.stem}.mtl"):
                found.append(file)
            else:
                lost.append(name)
    return found, lost


def _entries(file: pathlib.Path) -> list[tuple[str, Statements]]:
    entries: list[tuple[str, Statements]] = []
    for line in statements_of(file):
        key, value = [*line.split(maxsplit=1), "", ""][:2]
        if key.lower() == "newmtl":
            entries.append((" ".join(value.split()), {}))
        elif entries:
            entries[-1][1][key.lower()] = re.sub(r"\s#.*", "", value).strip()
    return entries


def _material(source: Source, statements: Statements, folder: pathlib.Path) -> Material:
    colour, tint = parts.PLAIN.copy(), np.ones(4)
    if (words := statements.get("kd", "").split()) and words[0] in ("spectral", "xyz"):
        source.unsupported(f"Kd {words[0]}")
    elif words:
        diffuse = np.resize(np.array(words[:3], float), 3)
        colour = parts.from_srgb(diffuse[None])[0]
        if not any(np.allclose(diffuse, grey, atol=1e-3) for grey in _LEFTOVER_GREYS):
            tint = colour.copy()
    if statements.get("d"):
        colour[3] = tint[3] = float(statements["d"].split()[-1])
    elif statements.get("tr") and float(statements["tr"].split()[0]) < 1:
        # MeshLab writes `Tr 1` for opaque.
        colour[3] = tint[3] = 1 - float(statements["tr"].split()[0])
    for key in statements:
        if key.startswith(("map_", "bump", "disp", "norm", "refl")) and key not in _APPLIED_MAPS:
            source.not_applied(key)

    name, options = _map(statements.get("map_kd", ""))
    picture = source.picture(name, folder) if name else None
    image = picture.convert("RGB") if picture else None
    mask_name, mask_options = _map(statements.get("map_d", ""))
    if mask := mask_name and source.picture(mask_name, folder):
        if image is None:
            image, tint = Image.new("RGB", mask.size, "white"), colour
            name, options = mask_name, mask_options
        # The opacity is the mask's own if it has one, and otherwise its brightness.
        alpha = mask.getchannel("A")
        if np.asarray(alpha).min() == 255 and mask is not picture:
            alpha = mask.convert("L")
        image.putalpha(alpha.resize(image.size))
    if image is None:
        return Material(colour, tint)
    wrap = "clamp" if options.get("clamp") == ["on"] else "repeat"
    scale = [float(value) for value in [*options.get("s", []), "1", "1"][:2]]
    offset = [float(value) for value in [*options.get("o", []), "0", "0"][:2]]
    return Material(colour, tint, Texture(image, (wrap, wrap)), name, scale, offset)


def _map(statement: str) -> tuple[str, dict[str, list[str]]]:
    """The file name of a texture, and the options before it."""
    options = {}
    while option := _OPTION.match(statement):
        options[option[1] or option[3]] = (option[2] or option[4]).split()
        statement = statement[option.end() :]
    return statement, options
