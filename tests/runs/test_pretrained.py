import numpy as np
from PIL import Image

import rlf_jax
from rlf_jax import data
from rlf_jax.config import fields
from rlf_jax.config.settings import READING_FIELDS
from rlf_jax.runs import loading
from tests.support import rlf, save

NEW_OBJECTS = data.Rendering("varied", views=6, objects=8, seed=77)


def test_it_is_small_and_was_made_by_the_config_in_the_repository():
    assert loading.PRETRAINED_FILE.stat().st_size < 8e6
    stored = loading.read(loading.PRETRAINED_FILE, None).settings
    differing = stored.differences(fields.resolved(rlf_jax.config.named("so3_pretrained")))
    free = ("run.", "evaluation.", *READING_FIELDS)
    assert [name for name in differing if not name.startswith(free)] == []


def test_it_beats_blending_on_renders_that_it_never_saw():
    views = data.render_views(NEW_OBJECTS, 64)
    scores = rlf_jax.evaluate(rlf_jax.pretrained(), views, sources=[0, 1, 3, 5], batch_size=16)
    assert scores["model"]["psnr"] > scores["blend_sources"]["psnr"] + 1
    assert scores["model"]["ssim"] > scores["blend_sources"]["ssim"]


def test_synthesize_needs_no_workdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pretrained").mkdir()  # It counts only where it is named.
    views = data.render_views(data.Rendering(objects=1, views=12), 96)
    first = save(tmp_path / "0.png", views.images[0])
    rlf("synthesize", f"--image={first}", "--full_turn", "--frames=4", "--size=96", "--out=turn/")
    same, turned = (np.asarray(Image.open(f"turn/00{frame}.png"), float) for frame in (0, 1))
    assert np.abs(same - views.images[0]).max() <= 2
    assert np.square(turned - views.images[3]).mean() < np.square(same - views.images[3]).mean()
