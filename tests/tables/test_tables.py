"""The tables' command, with a method of the user's own."""

import shutil

import numpy as np
import pytest
from PIL import Image

from rlf_jax.runs.workdir import Workdir
from rlf_jax.training import logs
from tests.support import ROOT, TINY, contents, metrics_of, refusal, rlf, rows_of

# Table 3's code on the tests' usual run, which is then not trained again.
OWN = """
import flax.linen as nn
from rlf_jax import config, rivals
from rlf_jax.config import tables

class Blend(rivals.Method):
    @nn.compact
    def predict(self, sources, g):
        change = nn.Dense(3, kernel_init=nn.initializers.zeros)(self.task.standardised(sources))
        return sources + nn.Dropout(0.1, deterministic=not self.train)(change)

def get_config():
    table = tables.of_methods(3, config.named("so2_brdf:smoke"))
    return config.with_rivals(table, My_blend=Blend(learning_rate=3e-3, batch_size=8, steps=30))
"""


def command(folder, *flags, source=OWN):
    (folder / "own.py").write_text(source)
    workdir = f"--workdir={folder / 'table'}"
    return f"--config={folder / 'own.py'}", *TINY[1:], workdir, *flags


@pytest.fixture(scope="module")
def finished(so2_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    shutil.copytree(so2_run, folder / "table" / "ours")
    return folder, rlf(*command(folder)).stdout


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_the_rows_are_the_runs_own_scores_beside_the_papers(finished, so2_run):
    (folder, printed), scores = finished, metrics_of(so2_run)
    rows = {row["method"]: row for row in rows_of(folder / "table" / "table.csv")}
    assert list(rows) == ["Copying the source", "My_blend", "NFT", "Ours"]
    methods = {
        "Copying the source": "copy_source",
        "NFT": "base_finetuned",
        "Ours": "flow_finetuned",
    }
    for row, method in methods.items():
        for name in ("psnr", "psnr_stderr", "mse", "ssim"):
            expected = scores["splits"]["ood"][method][name]
            assert float(rows[row][name]) == pytest.approx(expected, rel=1e-3)
    assert [row["psnr_paper"] for row in rows.values()] == ["", "", "23.13", "23.28"]
    gain = scores["gains"]["ood"]["over_copy_source"]["psnr"]
    assert float(rows["Copying the source"]["gain_over_ours"]) == pytest.approx(-gain, abs=1e-3)
    # It starts as a copy of the source.
    assert float(rows["My_blend"]["mse"]) < 0.95 * float(rows["Copying the source"]["mse"])

    psnr, error = (float(rows["Ours"][name]) for name in ("psnr", "psnr_stderr"))
    assert f"{psnr:.2f} ± {error:.2f} | 23.28" in printed
    assert (folder / "table" / "table.md").read_text("utf-8") in printed
    latex = (folder / "table" / "table.tex").read_text("utf-8")
    assert rf"& {psnr:.2f} $\pm$ {error:.2f} & 23.28 &" in latex
    assert r"My\_blend &" in latex
    assert Image.open(folder / "table" / "table.png").height == 6 * 96


def test_it_trains_only_what_is_missing_and_by_default_on_as_many_pairs_as_ours(copy):
    before = contents(copy / "table")
    rlf(*command(copy))
    assert contents(copy / "table") == before
    rlf(*command(copy, "--config.rivals.My_blend.steps=0"))
    # Ours has three stages of 20 steps of 16 pairs, and the rival has 8 pairs in a step.
    assert Workdir(copy / "table/rivals/My_blend").saved_steps("My_blend") == [30, 120]


def test_a_log_gives_its_seconds(tmp_path):
    with logs.Writer(tmp_path, 1) as writer:
        writer.scalars(10, {"flow/steps_per_second": 5})
        writer.scalars(40, {"flow/steps_per_second": 10})
    assert logs.seconds(tmp_path) == 5


@pytest.mark.parametrize(
    ("flags", "change", "message"),
    [
        (["--config.rivals.My_blend.learning_rate=1"], ("", ""), "was '0.003' and is now '1.0'"),
        ([], ("(change)", "(nn.relu(change))"), "computes something else"),
        ([], ("(change)", "(change)[:, :1].sum(1)[:, :2]"), "My_blend cannot run"),
        ([], ("    @nn", "    suits = ('so3',)\n    @nn"), "needs so3 views, and these are so2"),
        ([], ("Blend(learning_rate=3e-3, batch_size=8, steps=30)", "Blend"), "must be an instance"),
        ([], ("My_blend=", "Ours="), "cannot name a row"),
        (["--config.rivals.My_blend.batch_size=0"], ("", ""), "must be above 0"),
        (["--config.table.split=train"], ("", ""), "must be val, test or ood"),
    ],
)
def test_a_fault_is_refused_and_nothing_is_lost(flags, change, message, copy):
    before = contents(copy / "table")
    assert message in refusal(*command(copy, *flags, source=OWN.replace(*change)))
    assert contents(copy / "table") == before


def test_a_table_of_something_else_is_kept(tmp_path):
    (tmp_path / "table.tex").write_text("mine")
    assert "table.tex of something else" in refusal(
        "--config=table3:smoke", f"--workdir={tmp_path}"
    )
    assert contents(tmp_path) == {tmp_path.joinpath("table.tex").relative_to(tmp_path): b"mine"}


def test_table_1_has_the_datasets_that_it_is_given(so2_run, tmp_path):
    shutil.copytree(so2_run, tmp_path / "brdf")
    others = ("abo", "modelnet", "smallnorb", "day_to_night")
    flags = [f"--config.{name}.data.render.objects=0" for name in others]
    flags += [flag.replace("config.", "config.brdf.") for flag in TINY[1:]]
    printed = rlf("--config=table1:smoke", *flags, f"--workdir={tmp_path}").stdout
    assert "give --config.rotmnist.data.path=PATH" in printed
    rows = rows_of(tmp_path / "table.csv")
    assert len(rows) == 20
    assert {row["dataset"] for row in rows if row["psnr"]} == {"ComplexBRDFs"}
    (row,) = (row for row in rows if row["psnr_paper"] == "19.19")
    expected = metrics_of(so2_run)["splits"]["ood"]["flow_finetuned"]
    for name in ("mse", "psnr", "latent_error", "angle_error", "angle_error_stderr"):
        assert float(row[name]) == pytest.approx(expected[name], rel=1e-4)


@pytest.mark.slow
def test_the_example_joins_table_2(real_data, tmp_path):
    config = f"--config={ROOT / 'examples' / 'own_method.py'}:smoke"
    flags = f"--config.data.path={real_data / 'mnist'}", "--config.rivals.Gated.steps=40"
    rlf(config, *flags, "--config.run.validation_steps=0", f"--workdir={tmp_path}")
    rows = {row["method"]: float(row["psnr"]) for row in rows_of(tmp_path / "table.csv")}
    assert list(rows) == ["Turning the pixels", "SpatialVAE", "GIAE", "LGA", "Gated", "NFT", "Ours"]
    assert rows.pop("Turning the pixels") > 25
    assert np.min(list(rows.values())) > 10  # A black picture scores about that.
