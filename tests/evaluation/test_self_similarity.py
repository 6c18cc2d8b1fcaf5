import flax.struct
import numpy as np
import pytest

from rlf_jax.evaluation import self_similarity
from rlf_jax.groups import SO2, SO3, Group, rotations
from rlf_jax.symmetry.rotational import ROUND


class Mirror(flax.struct.PyTreeNode):
    """A model whose picture is its latent, so that the picture's symmetry is known."""

    group: Group = flax.struct.field(pytree_node=False)
    contrast: float = 1.0

    def encode(self, picture):
        return picture[..., 0]

    def decode(self, z):
        return self.contrast * z[..., None]


def picture(rows):
    z = np.zeros((9, 1, 1), np.float32)
    z[list(rows), 0, 0] = list(rows.values())
    return z


@pytest.mark.parametrize(
    ("rows", "order"),
    [({1: 1}, 1), ({3: 1, 1: 0.1}, 2), ({5: 1}, 3), ({7: 1}, 4), ({0: 1, 1: 0.1}, ROUND)],
)
def test_the_order_about_one_axis_ignores_faint_marks(rows, order):
    assert self_similarity.order(Mirror(SO2(4)), picture(rows)) == order


def test_a_model_that_cannot_draw_the_object_does_not_call_it_round():
    assert self_similarity.order(Mirror(SO2(4), contrast=0.0), picture({1: 1})) == 1


@pytest.mark.parametrize(("rows", "order"), [({3: 1, 6: 1}, ROUND), ({3: 1, 8: 1}, 2)])
def test_in_space_the_axis_is_found(rows, order):
    group = SO3(2)
    tilted = group.act(rotations.from_euler_zyz(0.3, 0.7, 0.2), picture(rows)[..., 0])[..., None]
    assert self_similarity.order(Mirror(group), tilted) == order
