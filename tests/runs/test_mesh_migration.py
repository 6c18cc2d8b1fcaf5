from rlf_jax.runs.migrations import meshes
from tests.render.samples import (
    CORNERS,
    QUARTERS,
    U_SHAPE,
    WALL,
    WALL_OBJ,
    binary_ply,
    read,
    textured_obj,
    write,
)
from tests.support import save


def released_cases(root):
    """Meshes that version 0.1 drew rightly, and meshes that it did not."""
    save(root / "flat" / "skin.png", QUARTERS[:1, :1])
    save(root / "textured" / "skin.png", QUARTERS)
    textured_obj(root / "flat"), textured_obj(root / "textured")
    textured_obj(root / "red", "Kd 0.9 0.1 0.1")
    write(root / "plain" / "a.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2 3\n")
    write(root / "coloured" / "a.off", f"OFF\n4 1 0\n{CORNERS}4 0 1 2 3 255 0 0\n")
    write(root / "faces" / "a.ply", binary_ply(WALL, [(0, 1, 2), (0, 2, 3)]))
    write(root / "signed" / "a.obj", f"# Blender\n{WALL_OBJ}f 1 2 3\n")
    write(
        root / "concave" / "a.obj",
        "".join(f"v 0 {y} {z}\n" for y, z in U_SHAPE) + "f 1 2 3 4 5 6 7 8\n",
    )


# From the releases themselves.
OF_0_1 = {
    "coloured": "bb3823cdc7092171e23a136dddb89c69",
    "concave": "725847e7831aaa3c0f4c2942f445d0b8",
    "faces": "f755a7fbac3fb3ddf15ee5c53d10b0e4",
    "flat": "af6a8f89652cdd9246c515d4958ab43f",
    "plain": "94d83846476b6baf3a5ca59c7cecb0d0",
    "red": "1f4ac7eca8fd52f0c1d725a35cff3276",
    "signed": "f19844c6c8168c4b77f24769bc1032ef",
    "textured": "0d571dae43d7fe39db1e52757bca08e8",
}
OF_0_2 = OF_0_1 | {
    "coloured": "8eed4716b971bbfa0350aaa74c69bb78",
    "concave": "45bd5a6066218101d86cb3e43722749a",
    "signed": "ebbb94aa8d7e9e0038eac86a4bc18e94",
    "textured": "ebd8d6e67e2715e71ae73e2deab74763",
}


def matching(root, fingerprints, **rendering):
    views = {name: read(root / name, **rendering) for name in fingerprints}
    return {
        name
        for name, then in fingerprints.items()
        if views[name].fingerprint == then or meshes.matches(then, views[name])
    }


def test_a_released_fingerprint_matches_exactly_where_the_meshes_look_as_they_did(tmp_path):
    released_cases(tmp_path)
    assert matching(tmp_path, OF_0_1, find_up=False) == {"plain", "faces", "red", "flat"}
    assert matching(tmp_path, OF_0_2, find_up=False) == set(OF_0_2)
    # Stating the vertical that a release took keeps its run, and stating the other does not.
    assert matching(tmp_path, OF_0_2, up="z") == set(OF_0_2) - {"signed"}
    save(tmp_path / "flat" / "skin.png", QUARTERS[1:, :1])
    assert matching(tmp_path, {"flat": OF_0_2["flat"], "red": OF_0_2["plain"]}) == set()
