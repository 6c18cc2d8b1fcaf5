"""The manual's examples run, and it covers the config."""

import fnmatch
import re
import runpy

import pytest

from rlf_jax import config
from rlf_jax.config.sections import flattened
from tests.support import ROOT, noise, save


@pytest.mark.parametrize(
    "page",
    [
        "how-to/library.md",
        "how-to/extend.md",
        "how-to/symmetry.md",
        "tutorials/steering.md",
        "pitfalls.md",
    ],
)
def test_the_examples_hold(page, so2_run, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "so2_brdf").symlink_to(so2_run)
    save(tmp_path / "mug.jpg", noise(0, (40, 40, 3)))
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    assert "assert" in code
    exec(compile(code, page, "exec"), {"__name__": __name__})


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/make_api.py"


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "pytorch/README.md"):
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]
                assert anchor in slugs, f"{page.name} links to {path}#{anchor}"


def test_every_field_of_a_steerer_is_described():
    page = (ROOT / "docs/reference/steering.md").read_text()
    listed = re.findall(r"`([\w.*]+)`", "".join(re.findall(r"^\| (`.*?) \|", page, re.M)))
    fields = flattened(config.named("sd_vae"))
    assert [x for x in fields if not any(fnmatch.fnmatch(x, y) for y in listed)] == []
    assert [x for x in listed if not fnmatch.filter(fields, x)] == []
