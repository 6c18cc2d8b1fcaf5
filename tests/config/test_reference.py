"""docs/reference/configuration.md lists every field, no other, and its true default."""

import itertools
import re

import pytest

from rlf_jax.config import files
from rlf_jax.config.defaults import RECIPES
from rlf_jax.config.settings import OwnParts, Settings
from tests.support import ROOT

PAGE = (ROOT / "docs/reference/configuration.md").read_text("utf-8")
DEFAULTS = Settings().fields() | {f"own.{part}": None for part in vars(OwnParts())}


def rows(*heading):
    """Of the tables whose heading begins so."""
    for table in re.findall(r"(?:^\|.*\n)+", PAGE, re.M):
        first, _, *body = ([c.strip() for c in x.split("|")[1:-1]] for x in table.splitlines())
        if tuple(first[: len(heading)]) == heading:
            yield from body


def names(cell):
    """`{a,b}.c` stands for a.c and b.c."""
    for code in re.findall(r"`(.*?)`", cell):
        parts = (part.strip("{}").split(",") for part in code.split("."))
        yield from map(".".join, itertools.product(*parts))


def as_written(value):
    return "none" if value in (None, "") else f"{value:g}" if type(value) is float else str(value)


def test_the_tables_have_each_field_once():
    listed = [name for row in rows("Field") for name in names(row[0])]
    listed += [f"{a}.{b}" for row in rows("Section") for a in names(row[0]) for b in names(row[1])]
    assert sorted(listed) == sorted(DEFAULTS)


@pytest.mark.parametrize("row", [*rows("Field", "Default")], ids=lambda row: next(names(row[0])))
def test_the_defaults_are_the_codes(row):
    expected = [as_written(DEFAULTS[name]) for name in names(row[0])]
    assert row[1].split(", ") == (["none"] if set(expected) == {"none"} else expected)


def test_the_recipes_are_the_codes():
    for field, *written, _ in rows("Field", "`default`", "`paper`"):
        if (name := next(names(field))) != "flow.solver_steps":
            assert written == [as_written(recipe[name]) for recipe in RECIPES.values()]


def test_every_multi_view_config_is_listed():
    listed = {name for row in rows("Config") for name in names(row[0])}
    assert listed >= {name for name in files.built_in_names() if name.startswith("so")}
