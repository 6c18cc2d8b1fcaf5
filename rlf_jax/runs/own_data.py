"""Finding the data that a stored run was trained on, and refusing any other."""

import contextlib

from rlf_jax.config import build
from rlf_jax.config.settings import READING_FIELDS, Settings
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError
from rlf_jax.runs.resuming import ADVICE
from rlf_jax.runs.workdir import Workdir


def is_own(workdir: Workdir, views: Views) -> bool:
    if (stored := workdir.read_dataset()["fingerprint"]) == views.fingerprint:
        return True
    from rlf_jax.runs.migrations import meshes  # noqa: PLC0415 - it loads the renderer

    return meshes.matches(stored, views)


def read(workdir: Workdir, settings: Settings) -> tuple[Views, Settings]:
    """The data that the settings name, and the settings that it was read with.

    Those differ where an earlier release began the run, and only its reading gives the run's data.
    """
    stored = workdir.read_dataset()
    may_differ = stored["began_as_released"] or stored["source"].startswith("turntable")
    if not may_differ or not settings.data.path:
        return build.views(settings), settings
    try:
        views = build.views(settings)
    except UserError:
        if found := _as_released(workdir, settings):
            return found
        raise
    return (not is_own(workdir, views) and _as_released(workdir, settings)) or (views, settings)


def _as_released(workdir: Workdir, settings: Settings) -> tuple[Views, Settings] | None:
    from rlf_jax.runs.migrations import reading  # noqa: PLC0415 - it loads every reader

    stored, given, usual = (s.fields() for s in (workdir.read_settings(), settings, Settings()))
    names = [name for name in stored if name.startswith(READING_FIELDS) and name != "data.path"]
    if any(given[name] not in (stored[name], usual[name]) for name in names):
        return None
    then = settings.with_fields({name: stored[name] for name in names})
    with contextlib.suppress(UserError):
        if is_own(workdir, views := build.views(then)):
            return views, then
    options, fingerprint = build.read_options(then.data), workdir.read_dataset()["fingerprint"]
    found = reading.released_views(then.data.path, options, build.cache(then.cache), fingerprint)
    return None if found is None else (found, then)


def own_views(workdir: Workdir, settings: Settings) -> Views | None:
    """The data that the settings name, if it is what the run was trained on."""
    with contextlib.suppress(UserError, OSError):
        views, _ = read(workdir, settings)
        return views if is_own(workdir, views) else None
    return None


def check_data(workdir: Workdir, views: Views, advice: str = ADVICE) -> None:
    if not is_own(workdir, views):
        stored = workdir.read_dataset()
        then, usual = workdir.read_settings().fields(), Settings().fields()
        if flags := [
            f"--config.{name}={then[name]}"
            for name in then
            if name.startswith(READING_FIELDS[1:]) and then[name] != usual[name]
        ]:
            advice = f"its pictures were read with {' '.join(flags)}; keep those, or {advice}"
        raise UserError(
            f"the data differs from what {workdir} was trained on: its fingerprint was "
            f"{stored['fingerprint'][:12]} ({stored['views']} views) and is now "
            f"{views.fingerprint[:12]} ({len(views)} views); {advice}"
        )
