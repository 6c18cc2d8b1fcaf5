import pytest

from rlf_jax.report import privacy


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("frames in {}/my data/mug", "frames in mug"),
        ("'{0}/my data/a.png' and {0}/b.png (1/2 of them)", "'a.png' and b.png (1/2 of them)"),
        ("3 / 4 of train/test, in tfds:a/b", "3 / 4 of train/test, in tfds:a/b"),
    ],
)
def test_only_the_folders_of_absolute_paths_go(text, expected, tmp_path):
    (tmp_path / "my data").mkdir()
    assert privacy.without_folders(text.format(tmp_path)) == expected
