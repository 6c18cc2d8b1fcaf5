"""A table as Markdown, LaTeX and CSV, and its sheet of pictures."""

import dataclasses
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from etils import epath
from PIL import Image, ImageDraw, ImageFont

from rlf_jax import files
from rlf_jax.report import privacy, sheets, spreadsheets, tables
from rlf_jax.tables import published

FILES = ("table.md", "table.tex", "table.csv", "table.png")
GAIN = "gain_over_ours"

_FORMS = {"psnr": ".2f", GAIN: "+z.2f", "mse": ".5f", "lpips": ".4f", "ssim": ".4f"}
_PICTURE_SIDE, _FONT_SIZE = 96, 16


class Row(NamedTuple):
    """`labels` are the first columns, by heading. `measured` has a `_stderr` for each measure."""

    labels: dict[str, str]
    measured: Mapping[str, float]
    published: Mapping[str, str]


@dataclasses.dataclass
class Content:
    number: int
    rows: list[Row] = dataclasses.field(default_factory=list)
    notes: list[str] = dataclasses.field(default_factory=list)
    pictures: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)

    @property
    def remarks(self) -> list[str]:
        notes = [*self.notes, "± is the standard error over objects"]
        return [f"{' '.join(privacy.without_folders(note).split())}." for note in notes]


def write(folder: epath.Path, content: Content) -> None:
    *texts, picture = (folder / name for name in FILES)
    for file, form in zip(texts, (markdown, _latex, _csv), strict=True):
        files.write_text(file, form(content))
    with files.replacing(picture) as output:
        _sheet(content.pictures).save(output, "PNG")


def markdown(content: Content) -> str:
    heading, *body = rows = _cells(content)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width for width in widths]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (heading, rule, *body)]
    remarks = (re.sub(r"([\\`*\[\]<>&])", r"\\\1", text) for text in content.remarks)
    caption = f"{published.CAPTIONS[content.number]}."
    return "\n".join([caption, "", *lines, "", *(f"- {text}" for text in remarks), ""])


def _latex(content: Content) -> str:
    heading, *body = rows = _cells(content)
    labels = len(content.rows[0].labels)
    first, *lines = (" & ".join(row).replace("_", r"\_") + r" \\" for row in (heading, *body))
    return "\n".join(
        [
            *(f"% {text}" for text in (published.CAPTIONS[content.number], *content.remarks)),
            rf"\begin{{tabular}}{{{'l' * labels}{'r' * (len(rows[0]) - labels)}}}",
            *(r"\hline", first, r"\hline", *lines, r"\hline"),
            "\\end{tabular}\n",
        ]
    ).replace("±", r"$\pm$")


def _csv(content: Content) -> str:
    records = [
        {heading.lower(): label for heading, label in row.labels.items()}
        | {name: f"{value:.7g}" for name, value in row.measured.items()}
        | {f"{name}_paper": value for name, value in row.published.items()}
        for row in content.rows
    ]
    measures = (*published.MEASURES[content.number], GAIN)
    wanted = [f"{name}{suffix}" for name in measures for suffix in ("", "_stderr", "_paper")]
    present = [name for name in wanted if any(name in record for record in records)]
    columns = [*map(str.lower, content.rows[0].labels), *present]
    return spreadsheets.as_csv(columns, ([x.get(name) for name in columns] for x in records))


def _cells(content: Content) -> list[list[str]]:
    """A heading, and the rows. Each measure is followed by the paper's figure for it."""
    measures = published.MEASURES[content.number]
    headings = [text for name in measures for text in (tables.COLUMNS[name][0], "paper")]
    has_gains = any(GAIN in row.measured for row in content.rows)
    lines = [[*content.rows[0].labels, *headings, *["dB over ours"] * has_gains]]
    for row in content.rows:
        line = list(row.labels.values())
        for name in measures:
            line += [_cell(row, name), row.published.get(name, "")]
        lines.append(line + [_cell(row, GAIN)] * has_gains)
    return lines


def _cell(row: Row, name: str) -> str:
    form = _FORMS.get(name, "#.3g")
    both = (name, form), (f"{name}_stderr", form.removeprefix("+"))
    return " ± ".join(f"{row.measured[key]:{spec}}" for key, spec in both if key in row.measured)


def _sheet(pictures: Mapping[str, np.ndarray]) -> Image.Image:
    font, side = ImageFont.load_default(_FONT_SIZE), _PICTURE_SIDE
    margin = round(max(map(font.getlength, pictures))) + _FONT_SIZE
    width = side * max(map(len, pictures.values()))
    sheet = Image.new("RGB", (margin + width, side * len(pictures)), "white")
    for index, (name, row) in enumerate(pictures.items()):
        strip = sheets.grid(row[None]).resize((width, side), Image.Resampling.NEAREST)
        sheet.paste(strip, (margin, side * index))
        place = _FONT_SIZE // 2, side * index + (side - _FONT_SIZE) // 2
        ImageDraw.Draw(sheet).text(place, name, "black", font)
    return sheet
