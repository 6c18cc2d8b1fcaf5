import chex
import jax
import numpy as np
from numpy.testing import assert_allclose

import rlf_jax
from rlf_jax.data.batches import prepare
from rlf_jax.training import objectives
from tests.support import TINY, refusal, rlf, weights_of
from tests.training.test_objectives import RAW, mean_square

FROZEN = (*TINY, "--config.frozen_decoder=True")


def test_it_learns_each_view_from_its_own_latent(so2_run):
    model, images = rlf_jax.load(so2_run), RAW.images / 255
    expected = mean_square(model.decode(model.encode(images), clip=False), images)
    for g in (RAW.g, RAW.g + 1):
        found, _ = objectives.true_latents(model.decoder_params, model, prepare(RAW._replace(g=g)))
        assert_allclose(found, expected, rtol=1e-5)


def test_both_methods_share_one_new_decoder(so2_run, tmp_path):
    command = (*FROZEN, f"--config.init_from={so2_run}", f"--workdir={tmp_path}")
    # The fine-tuning's own schedule plays no part.
    rlf(*command, "--config.finetune.steps=7", "--config.flow.steps=5")
    assert "decoder_base: already finished, at step 20" in rlf(*command).stderr
    weights = weights_of(tmp_path)
    chex.assert_trees_all_equal(weights["decoder_base"], weights["decoder_flow"])
    old, new = (
        np.concatenate([np.ravel(x) for x in jax.tree.leaves(params) if x.ndim > 1])
        for params in (
            weights["autoencoder"]["params"]["decoder"],
            weights["decoder_base"]["params"],
        )
    )
    assert abs(np.corrcoef(old, new)[0, 1]) < 0.2
    assert rlf_jax.load(tmp_path).corrector is not None
    assert "frozen_decoder was True" in refusal(*command, "--config.frozen_decoder=False")
