"""The manual's examples run, and it covers the config."""

import re

import pytest

from rlf_jax import config
from rlf_jax.config.fields import flattened
from tests.support import ROOT, noise, save


@pytest.mark.parametrize("page", ["embedding.md", "symmetry.md"])
def test_the_examples_hold(page, so2_run, tmp_path, monkeypatch):
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "so2_brdf").symlink_to(so2_run)
    save(tmp_path / "mug.jpg", noise(0, (40, 40, 3)))
    monkeypatch.chdir(tmp_path)
    code = "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S))
    assert "assert" in code
    exec(compile(code, page, "exec"), {"__name__": __name__})


def test_every_field_is_described():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "configuration.md").read_text()))
    assert {part for name in flattened(config.defaults()) for part in name.split(".")} <= words
