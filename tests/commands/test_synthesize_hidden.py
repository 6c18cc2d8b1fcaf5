"""Careless cutting out must not publish the background."""

import numpy as np
import pytest

from tests.support import noise, refusal, rlf, save

FLAGS = "synthesize", "--nocheck_poses", "--angle=0"


def write_table(folder, masks):
    rows = "".join(f"{n}.png,toy,{30 * n},{mask}\n" for n, mask in enumerate(masks))
    (folder / "views.csv").write_text(f"path,object,angle,mask\n{rows}")


@pytest.mark.parametrize("kind", ["alpha", "folder", "column"])
def test_photographs_that_were_missed_are_refused(kind, tmp_path):
    home, mask = tmp_path / "toy", np.pad(np.full((16, 16), 255, np.uint8), 8)
    for n in range(4):
        picture = noise(n, (32, 32, 3))
        save(
            home / f"{n}.png", np.dstack([picture, mask]) if n < 2 and kind == "alpha" else picture
        )
        if n < 2 and kind != "alpha":
            save(home / "masks" / f"{n}.png", mask)
    write_table(home, ["masks/0.png", "masks/1.png", "", ""] if kind == "column" else [""] * 4)
    for model in ([], ["--workdir=pretrained"]):
        said = refusal(*FLAGS, *model, f"--data={home}", f"--out={tmp_path / 'a.png'}")
        assert "would show their background: 3, 4;" in said
    assert not (tmp_path / "a.png").exists()


def test_an_empty_corner_is_no_cutting_out(tmp_path):
    pictures = np.pad(noise(0, (2, 32, 32, 3)), [(0, 0)] * 3 + [(0, 1)], constant_values=255)
    pictures[0, :6, :6, 3] = 0
    for n, picture in enumerate(pictures):
        save(tmp_path / "toy" / f"{n}.png", picture)
    write_table(tmp_path / "toy", ["", ""])
    assert (
        "Wrote" in rlf(*FLAGS, f"--data={tmp_path / 'toy'}", f"--out={tmp_path / 'a.png'}").stdout
    )
