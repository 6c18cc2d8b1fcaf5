"""Going on with a run of `so2_brdf` from a release in which that was today's `so2_brdf:dense`."""

import logging

from rlf_jax.config import fields, named
from rlf_jax.config.settings import Settings
from rlf_jax.runs.workdir import Workdir

# Where neither has become the main job's, it is some other config.
_TELLING = ("network.architecture", "autoencoder.optimizer")


def as_begun(settings: Settings, run: Workdir | None) -> Settings:
    """Wherever the config has changed and no flag has overruled it, the run's own value."""
    if run is None or not run.read_dataset()["began_as_released"]:
        return settings
    then, now = (fields.resolved(named(name)) for name in ("so2_brdf:dense", "so2_brdf"))
    changed, given, kept = then.differences(now), settings.fields(), run.read_settings().fields()
    inherited = [name for name, (_, value) in changed.items() if given[name] == value]
    if not any(name in inherited and given[name] != kept[name] for name in _TELLING):
        return settings
    logging.getLogger(__name__).info("%s was begun as so2_brdf:dense, and goes on as that", run)
    return settings.with_fields({name: kept[name] for name in inherited})
