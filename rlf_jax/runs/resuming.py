"""Whether a run may continue in a workdir: a multi-view model's, a steerer's or a rival's."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from rlf_jax import devices
from rlf_jax.errors import UserError
from rlf_jax.runs import own_parts
from rlf_jax.runs.workdir import Workdir

ADVICE = "use another --workdir for a new run"


class Record(NamedTuple):
    """All that shapes weights, by name. `fields` must stay equal, and `probes` close."""

    fields: Mapping[str, Any]
    probes: own_parts.Probes = {}  # noqa: RUF012 - it is never changed


class Planned(NamedTuple):
    """A stage of the run.

    Attributes:
        name: Of its folder of checkpoints.
        is_shaped_by: Whether its weights depend on the field or the probe of this name.
        section: The part of the config that has its `steps`.
        steps: None where any number will do.
    """

    name: str
    is_shaped_by: Callable[[str], bool]
    section: str = ""
    steps: int | None = None


def check(
    workdir: Workdir,
    stages: Sequence[Planned],
    read_stored: Callable[[], Record],
    now: Record,
    advice: str = ADVICE,
) -> None:
    """Refuses a change to what has shaped a saved checkpoint, and fewer steps than are trained.

    `read_stored` is called if there is a `config.json`, and refuses that of another kind of run.
    """
    workdir.check_unclaimed()
    if not workdir.config_file.exists():
        return
    then, started = read_stored(), [stage for stage in stages if workdir.saved_steps(stage.name)]

    def is_fixed(name: str) -> bool:
        return any(stage.is_shaped_by(name) for stage in started)

    changes = [
        f"{name} was {then.fields.get(name)!r} and is now {now.fields.get(name)!r}"
        for name in filter(is_fixed, sorted({*then.fields, *now.fields}))
        if then.fields.get(name) != now.fields.get(name)
    ]
    if changes:
        raise UserError(
            f"{workdir} was trained with other settings: {'; '.join(changes)}; {advice}"
        )
    for part in filter(is_fixed, sorted(then.probes.keys() & now.probes.keys())):
        own_parts.require_same(workdir, part, then.probes[part], now.probes[part], advice)
    for stage in started:
        if stage.steps is not None and stage.steps < (trained := workdir.trained_steps(stage.name)):
            raise UserError(
                f"{stage.section}.steps is {stage.steps}, but {workdir} is already trained "
                f"to step {trained}; ask for at least that many, or {advice}"
            )


@contextlib.contextmanager
def claimed(
    workdir: Workdir, checks: Callable[[], None], write: Callable[[], None]
) -> Iterator[None]:
    """Holds the workdir for a run that passes its `checks`, once the primary host has written."""
    checks()  # The lock would make the folder.
    with workdir.locked() if devices.is_primary() else contextlib.nullcontext():
        checks()  # Another run may have written here meanwhile.
        devices.wait_for_all_hosts("checked")
        if devices.is_primary():
            write()
        devices.wait_for_all_hosts("written")
        yield
