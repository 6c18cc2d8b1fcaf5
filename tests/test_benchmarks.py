"""What the experiments' tables rest on."""

import numpy as np

from benchmarks import runs, table1
from tests.support import metrics_of


def test_noisy_labels_touch_a_tenth_of_the_training_views_alone(so2_run):
    split = runs.split_of(so2_run)
    change = np.degrees(runs.with_noisy_labels(split, 5, seed=0).views.poses - split.views.poses)
    assert np.count_nonzero(change) == round(len(split.members("train")) / 10)
    assert np.isin(np.flatnonzero(change), split.members("train")).all()
    assert 4 < np.abs(change).max() <= 5


def test_table_1_compares_the_fine_tuned_methods(so2_run, monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["table1", str(so2_run)])
    table1.main()
    rows = metrics_of(so2_run)["splits"]["ood"]
    expected = f"{rows['base_finetuned']['psnr']:.2f} → {rows['flow_finetuned']['psnr']:.2f}"
    assert expected in capsys.readouterr().out.splitlines()[-1]
