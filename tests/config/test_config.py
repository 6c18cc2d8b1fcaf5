import json

import pytest

from rlf_jax import config
from rlf_jax.config import fields, sections
from rlf_jax.config.settings import READING_FIELDS, Settings
from rlf_jax.runs.migrations.config import upgrade
from rlf_jax.training import stages


def resolved(changes):
    settings = config.defaults()
    settings.update_from_flattened_dict(changes)
    return fields.resolved(settings)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, ("regression", 1, True)),
        ({"recipe": "paper"}, ("matching", 10, False)),
        ({"recipe": "paper", "flow.sees_g": True}, ("matching", 10, True)),
        ({"flow.solver_steps": 4}, ("matching", 4, True)),
        ({"flow.sigma": 0.1}, ("matching", 10, True)),
    ],
)
def test_a_recipe_fills_in_only_what_is_unset(changes, expected):
    found = resolved(changes)
    assert (found.flow.objective, found.flow.solver_steps, found.flow.sees_g) == expected
    assert upgrade(json.loads(json.dumps(found.stored()))) == found


def test_a_regression_in_several_steps_is_refused():
    with pytest.raises(ValueError, match="is one Euler step"):
        resolved({"flow.objective": "regression", "flow.solver_steps": 5})


def test_every_field_shapes_a_stage_unless_it_may_change_at_any_time():
    free = ("recipe", "formerly", "evaluation.", "cache.", "run.", "generative.solver_steps")
    free += READING_FIELDS
    for name in sections.flattened(config.defaults()):
        may_change = name.startswith(free) or name.endswith((".steps", ".epochs"))
        shapes = any(stage.is_shaped_by(name) for stage in stages.every(Settings()))
        assert shapes == (not may_change or name == "run.dtype"), name


@pytest.mark.parametrize("name", ["flow.stesp", "flwo.steps", "own.gruop", "network.vit.ptach"])
def test_a_mistyped_name_is_refused(name):
    with pytest.raises(ValueError, match=r"has no field .*; did you mean"):
        Settings().with_fields({name: 1})
