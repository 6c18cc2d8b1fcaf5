"""Refusing input that can be read in more than one way, and naming the setting that decides."""

from collections.abc import Callable, Mapping

from rlf_jax.errors import UserError

# Values by their names in the config's `data` section, such as {"turntable.sweep": 180}.
Fields = Mapping[str, object]
Spelling = Callable[[Fields], str]


def as_config_flags(fields: Fields) -> str:
    return " ".join(f"--config.data.{name}={value}" for name, value in fields.items())


def as_flags(fields: Fields) -> str:
    """For a command that has no config."""
    return " ".join(f"--{name.rpartition('.')[2]}={value}" for name, value in fields.items())


def as_keywords(fields: Fields) -> str:
    """For `read_views`."""
    words = {name: f"{name.rpartition('.')[2]}={value!r}" for name, value in fields.items()}
    sections = []
    for prefix, call in (("turntable.", "turntable=Turntable"), ("render.", "rendering=Rendering")):
        if nested := [words.pop(name) for name in fields if name.startswith(prefix)]:
            sections.append(f"{call}({', '.join(nested)})")
    return ", ".join([*words.values(), *sections])


class Doubt(UserError):
    """A problem that a setting settles. Each caller spells the setting as its user types it.

    >>> doubt = Doubt("the turn is unclear", {"if it is half a turn": {"turntable.sweep": 180}})
    >>> print(doubt)
    the turn is unclear; if it is half a turn, give --config.data.turntable.sweep=180
    >>> print(doubt.spelled(as_keywords))
    the turn is unclear; if it is half a turn, give turntable=Turntable(sweep=180)
    """

    def __init__(
        self, problem: str, remedies: Mapping[str, Fields], spelling: Spelling = as_config_flags
    ) -> None:
        super().__init__(problem, remedies, spelling)
        self.problem, self.remedies, self._spelling = problem, remedies, spelling

    def __str__(self) -> str:
        cases = (f"{case}, give {self._spelling(each)}" for case, each in self.remedies.items())
        return "; ".join([self.problem, *cases])

    def spelled(self, spelling: Spelling) -> "Doubt":
        return Doubt(self.problem, self.remedies, spelling)


def about_poses(problem: str) -> Doubt:
    """For stated poses that seem to be a mistake."""
    return Doubt(problem, {"if the poses are right as they are": {"check_poses": False}})
