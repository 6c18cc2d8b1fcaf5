"""Each folder is read once, however it is linked."""

import pytest

from rlf_jax import data
from tests.support import assert_same_views, noise, save

TRIANGLE = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 1\n3 0 1 2\n"


def fill(folder, kind):
    folder.mkdir(parents=True)
    if kind == "meshes":
        (folder / "a.off").write_text(TRIANGLE)
    else:
        for number in range(2):
            save(folder / f"{number}.png", noise(number))


@pytest.mark.parametrize("kind", ["meshes", "frames"])
def test_loops_and_second_names_add_nothing(kind, tmp_path):
    root, rendering = tmp_path / "data", data.Rendering(views=2)
    for folder in (root / "mug", tmp_path / "far", tmp_path / "neighbour"):
        fill(folder, kind)
    (root / "pot").symlink_to(tmp_path / "far")
    before = data.read_views(root, 8, rendering=rendering)
    assert len(before.object_names) == 2
    links = {"up": "..", "up2": "..", "here": ".", "alias": "mug", "mug/up": "..", "knot": "knot"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    after = data.read_views(root, 8, rendering=rendering)
    assert_same_views(after, before)
    assert after.object_names == before.object_names
