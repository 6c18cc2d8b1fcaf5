import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rlf_jax import groups
from tests.groups.own import Circle, Stretch


def changed(group, **methods):
    return type("Mine", (type(group),), methods)(**vars(group))


@pytest.mark.parametrize(
    "group", [Stretch(), groups.Product(groups.Dihedral(3), Circle())], ids=str
)
def test_a_true_representation_passes(group):
    groups.check_laws(group, np.asarray(3 * group.sample(jax.random.key(0), (9,))))


def one_wrong_entry(self, g, h):
    return jnp.where((g == 2) & (h == 3), 0, groups.Dihedral.compose(self, g, h))


@pytest.mark.parametrize(
    ("group", "law"),
    [
        (changed(Stretch(), identity=lambda _: jnp.ones(())), r"ρ\(identity"),
        (changed(Stretch(), matrix=lambda _, g: Stretch().matrix(g**3)), r"ρ\(gh\)"),
        (changed(groups.Dihedral(3), compose=one_wrong_entry), r"ρ\(gh\)"),
        (changed(Stretch(), act=lambda _, g, z: Stretch().act(-g, z)), r"act\(g, z\)"),
        (changed(Stretch(), relative=lambda _, g, h: g - h), r"compose\(relative"),
        (changed(Stretch(), mirrored=lambda _, g: 1 - g), r"mirrored\(gh\)"),
        (changed(Stretch(), matrix=lambda _, g: Stretch().matrix(float(g))), "work under jit"),
        (changed(Stretch(), __hash__=None), "hashable"),
        (groups.Similarity(), r"on latents \[..., dim, channels\]"),
    ],
)
def test_a_broken_law_is_named_in_one_line(group, law):
    with pytest.raises(ValueError, match=law) as error:
        groups.check_laws(group)
    assert "\n" not in str(error.value)


def test_the_laws_are_also_tried_on_the_poses_of_the_data():
    clipped = changed(Stretch(), matrix=lambda _, g: Stretch().matrix(jnp.clip(g, -2, 2)))
    groups.check_laws(clipped)
    with pytest.raises(ValueError, match=r"ρ\(gh\)"):
        groups.check_laws(clipped, np.float32([0, 1.5]))


@pytest.mark.parametrize(
    "group",
    [
        Stretch(),
        groups.Product(groups.SO2(1), Stretch()),
        changed(Circle(), align=lambda _, a, b: jnp.zeros(a.shape[:-2])),
        groups.SO2(0),
        groups.SO3(0),
    ],
    ids=str,
)
def test_an_angle_error_that_does_not_apply_is_left_out(group):
    z = np.ones((group.dim, 2), np.float32)
    assert jax.jit(group.angle_errors)(z, 2 * z) == {}


def test_an_orthogonal_group_keeps_its_angle_error():
    group, z = Circle(), np.ones((7, 2), np.float32)
    found = jax.jit(lambda z: group.angle_errors(z, group.act(0.3, z)))(z)
    trace = 1 + 2 * np.cos(0.3 * np.arange(1, 4)).sum()
    assert_allclose(found["angle_error"], 1 - trace / 7, rtol=1e-4)


def test_the_default_angle_orders_elements_even_where_they_stretch():
    angles = jax.jit(Stretch().angle)(np.float32([0, 0.001, -0.5, 2, 4]))
    assert angles[0] == 0
    assert (np.diff(angles) > 0).all()
