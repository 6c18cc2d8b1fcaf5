"""Going on with a run of `so2_brdf` from a release in which that was today's `so2_brdf:dense`."""

import logging

from rlf_jax.config import fields, named
from rlf_jax.config.settings import Settings
from rlf_jax.runs.workdir import Workdir


def as_begun(settings: Settings, run: Workdir | None) -> Settings:
    """Wherever the config has changed and no flag has overruled it, the run's own value."""
    if not settings.formerly or run is None or not run.read_dataset()["began_as_released"]:
        return settings
    then, now = (fields.resolved(named(name)) for name in (settings.formerly, "so2_brdf"))
    changed, given, kept = then.differences(now), settings.fields(), run.read_settings().fields()
    inherited = [name for name, (_, value) in changed.items() if given[name] == value]
    logging.getLogger(__name__).info("%s goes on as %s, which it began as", run, settings.formerly)
    return settings.with_fields({name: kept[name] for name in inherited})
