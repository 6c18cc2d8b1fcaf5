import base64
import io
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from rlf_jax.config import build
from rlf_jax.data.pairs import evaluation_pairs
from rlf_jax.evaluation import breakdown
from rlf_jax.evaluation.scoring import Measured
from rlf_jax.groups import SO2
from rlf_jax.runs.workdir import Workdir
from tests.support import metrics_of


class Page(HTMLParser):
    """A report's tables as rows of cells, by class, and every address in it."""

    def __init__(self, workdir):
        super().__init__()
        self.tables, self.addresses, self._rows = {"scores": [], "views": []}, [], None
        self.feed((workdir / "report.html").read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.addresses += [attributes[name] for name in ("src", "href") if name in attributes]
        if tag == "table":
            self.tables[attributes["class"]].append(rows := [])
            self._rows = rows
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
        elif tag == "img":
            self.handle_data(attributes["src"])

    def handle_endtag(self, tag):
        self._rows = None if tag == "table" else self._rows

    def handle_data(self, text):
        if self._rows and self._rows[-1]:
            self._rows[-1][-1] += text.strip()


def decoded(address):
    return base64.b64decode(re.fullmatch(r"data:.*;base64,(.*)", address)[1])


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_the_tables_show_the_stored_scores_with_the_hardest_split_first(run, request):
    workdir = request.getfixturevalue(run)
    splits = metrics_of(workdir)["splits"]
    for name, table in zip(("ood", "test", "val"), Page(workdir).tables["scores"], strict=True):
        heading, *rows = table
        assert [row[0] for row in rows] == list(splits[name])
        for row in rows:
            psnr, error = map(float, row[heading.index("PSNR (dB)higher is better")].split("±"))
            stored = splits[name][row[0]]
            assert (psnr, error) == pytest.approx((stored["psnr"], stored["psnr_stderr"]), abs=6e-3)


@pytest.mark.parametrize(("run", "group"), [("so2_run", "SO(2)"), ("so3_run", "SO(3)")])
def test_it_opens_with_what_was_trained_and_how_well(run, group, request):
    workdir = request.getfixturevalue(run)
    settings, scores = Workdir(workdir).read_settings(), metrics_of(workdir)["splits"]["ood"]
    opening = (workdir / "report.html").read_text("utf-8").partition("<h2>")[0]
    side, steps = settings.data.image_size, settings.autoencoder.steps
    facts = group, settings.network.architecture, f"{side} × {side}", f"{steps} for the autoencoder"
    psnrs = (f"{scores[row]['psnr']:.2f} dB" for row in ("flow_finetuned", "copy_source"))
    assert [fact for fact in (*facts, *psnrs) if fact not in opening] == []


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_each_row_and_column_is_explained_once_and_nothing_else(run, request):
    workdir = request.getfixturevalue(run)
    named = set()
    for heading, *rows in Page(workdir).tables["scores"]:
        named |= {re.fullmatch("(.*)(higher|lower) is better", cell)[1] for cell in heading[1:]}
        named |= {row[0] for row in rows}
    body = (workdir / "report.html").read_text("utf-8").partition("<h2>")[2]
    terms = re.findall("<dt>(.*?)</dt>", re.sub("(?s)<details>.*?</details>", "", body))
    assert sorted(terms) == sorted(named)


def test_the_first_grid_shows_the_pairs_that_were_scored(so2_run):
    settings = Workdir(so2_run).read_settings()
    split = Workdir(so2_run).read_split(build.views(settings))
    pairs = evaluation_pairs(split, build.group(settings), "ood", settings.evaluation.pairs, 0)
    rows = {label: cells for label, *cells in Page(so2_run).tables["views"][0][1:]}
    for label, views in {"input": pairs.source, "true view": pairs.target}.items():
        shown = [Image.open(io.BytesIO(decoded(cell))) for cell in rows[label]]
        assert_array_equal(shown, split.views.images[views])


@pytest.mark.parametrize("run", ["so2_run", "so3_run"])
def test_the_page_needs_no_other_file_and_each_of_its_plots_is_saved(run, request):
    workdir = request.getfixturevalue(run)
    addresses = Page(workdir).addresses
    assert all(address.startswith("data:") for address in addresses)
    plots = [decoded(address) for address in addresses if address.startswith("data:image/svg")]
    saved = list(workdir.glob("figures/*.pdf"))
    assert len(set(plots)) == len(saved) > 0
    assert all(file.read_bytes().startswith(b"%PDF") for file in saved)


def test_the_breakdowns_of_known_latents():
    group, target = SO2(2), np.zeros((4, 5, 1), np.float32)
    target[:2, 1], target[:, 3] = 1, 2  # The second object has degree 2 alone.
    half_turned = np.asarray(group.act(np.pi, target))
    latents = {"target": target, "flow": target, "base": half_turned}
    measures = {"base": {"psnr": np.array([10.0, 20, 30, 50])}}
    scores = Measured(measures, latents, np.array([14, 16, 89, 91]), np.array([0, 0, 1, 1]))
    assert breakdown.by_angle(scores) == {
        "degrees": [15, 90],
        "pairs": [2, 2],
        "base": {"psnr": [15, 40]},
    }
    assert_allclose(breakdown.by_degree(group, scores)["energy"], [0, 1 / 9, 8 / 9], atol=1e-6)
    assert_allclose(breakdown.by_degree(group, scores)["base"][1:], [4, 0], atol=1e-6)
    assert breakdown.add_symmetry(group, scores, ["mug", "brick"], {"base": "base"}) == {
        "brick": "2-fold"
    }
    found = measures["base"]["angle_error_degrees_modulo_symmetry"]
    assert_allclose(found, [90, 90, 0, 0], atol=1e-3)
