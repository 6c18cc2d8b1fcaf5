"""The one exception to the tests' ban on the network: the models that `hub.REVISIONS` names."""

import socket

import pytest

from rlf_jax import hub

_CONNECT = socket.socket.connect  # Taken at import, before any test's ban.


def fetch(name, *filenames):
    """The paths of a pinned model's files, or a skip. From then on they need no network."""
    assert name in hub.REVISIONS, f"{name} has no pinned revision"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket.socket, "connect", _CONNECT)
        try:
            return [hub.file(name, filename) for filename in filenames]
        except hub.Missing:
            raise
        except hub.Unavailable as error:
            pytest.skip(str(error))
