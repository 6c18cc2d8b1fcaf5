"""The transfers that orbax abandons after a fault are silent, and nobody else's are."""

import asyncio
import logging
import sys

import numpy as np
import pytest

from rlf_jax.commands import quiet
from rlf_jax.errors import UserError
from rlf_jax.runs import checkpoints
from rlf_jax.runs.workdir import Workdir


def abandon(error):
    """Drops a failed future unread, which orbax does only when its timing is unlucky."""
    loop = asyncio.new_event_loop()
    loop.create_future().set_exception(error)
    loop.close()


@pytest.mark.parametrize("files", ["manifest.ocdbt", "d/*", "ocdbt*/d/*"])
@pytest.mark.parametrize("content", [b"cut", bytes(10**6), None], ids=["cut", "zeroed", "deleted"])
def test_only_a_checkpoints_abandoned_transfers_are_hidden(files, content, tmp_path, caplog):
    workdir, weights = Workdir(tmp_path), {"w": np.random.default_rng(0).random(9000)}
    with checkpoints.Writer(workdir, "flow") as writer:
        writer.save(checkpoints.Checkpoint(1, weights, [np.zeros(1)]))
    for file in (tmp_path / "checkpoints/flow/1/weights").glob(files):
        file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(UserError, match="can be read") as refused:
        checkpoints.restore_newest(workdir, "flow")

    quiet.hide_abandoned_transfers()
    abandon(refused.value.__cause__)
    abandon(theirs := ValueError("a fault of the calling program"))
    assert [record.exc_info[1] for record in caplog.records if record.name == "asyncio"] == [theirs]


def test_the_library_sets_no_hook_of_the_process(tmp_path, monkeypatch):
    loggers = [logging.getLogger(name) for name in ("absl", "asyncio")]
    for logger in loggers:
        monkeypatch.setattr(logger, "filters", [])
    hook = sys.unraisablehook
    with checkpoints.Writer(Workdir(tmp_path), "flow") as writer:
        writer.save(checkpoints.Checkpoint(1, {"w": np.ones(2)}, [np.zeros(1)]))
        assert not any(logger.filters for logger in loggers)
    checkpoints.restore_newest(Workdir(tmp_path), "flow")
    assert sys.unraisablehook is hook
