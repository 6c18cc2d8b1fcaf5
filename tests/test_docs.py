"""The manual's examples run, and it covers the config."""

import re
import runpy

import pytest

from rlf_jax import config
from rlf_jax.config.fields import flattened
from tests.support import ROOT, noise, save


@pytest.mark.parametrize("page", ["how-to/library.md", "how-to/extend.md", "how-to/symmetry.md"])
def test_the_examples_hold(page, so2_run, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "so2_brdf").symlink_to(so2_run)
    save(tmp_path / "mug.jpg", noise(0, (40, 40, 3)))
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    assert "assert" in code
    exec(compile(code, page, "exec"), {"__name__": __name__})


def test_every_field_is_described():
    words = set(re.findall(r"\w+", (ROOT / "docs/reference/configuration.md").read_text()))
    assert {part for name in flattened(config.defaults()) for part in name.split(".")} <= words


def test_the_api_reference_is_current():
    script = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert script["PAGE"].read_text("utf-8") == script["page"](), "run python docs/make_api.py"


def test_every_link_leads_somewhere():
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([\w./-]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", line).replace(" ", "-") for line in headings]
                assert anchor in slugs, f"{page.name} links to {path}#{anchor}"
