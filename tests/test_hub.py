"""Against a hub of the test's own, on the loopback address."""

import http.server
import threading

import pytest
from huggingface_hub import constants

from rlf_jax import hub
from rlf_jax.errors import UserError

NAME, CONTENT = "timm/resnet18.a1_in1k", b"weights"


class Hub(http.server.BaseHTTPRequestHandler):
    """Gives each of the server's `faults` once, and from then on the file."""

    def do_HEAD(self):
        self.server.asked.append(self.path)
        status, headers = self.server.faults.pop(0) if self.server.faults else (200, {})
        self.send_response(status)
        usual = {"X-Repo-Commit": hub.REVISIONS[NAME], "ETag": '"a1"'}
        for key, value in (usual | {"Content-Length": len(CONTENT)} | headers).items():
            self.send_header(key, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(CONTENT)


@pytest.fixture
def server(tmp_path, monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), Hub) as serving:
        serving.asked, serving.faults = [], []
        address = f"http://127.0.0.1:{serving.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        threading.Thread(target=serving.serve_forever, args=(0.01,)).start()
        yield serving
        serving.shutdown()


def test_a_pinned_file_is_fetched_once_though_the_hub_is_busy_at_first(server, tmp_path):
    server.faults = [(429, {})]
    file = hub.file(NAME, "a.bin")
    assert (file.read_bytes(), file.is_relative_to(tmp_path / "hub")) == (CONTENT, True)
    assert set(server.asked) == {f"/{NAME}/resolve/{hub.REVISIONS[NAME]}/a.bin"}
    server.asked.clear()
    assert (hub.file(NAME, "a.bin"), server.asked) == (file, [])


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ((404, {"X-Error-Code": "EntryNotFound"}), hub.Missing, "has no file a.bin"),
        ((404, {"X-Error-Code": "RepoNotFound"}), hub.Unavailable, "check the name"),
        ((403, {}), hub.Unavailable, "it answers 403"),
    ],
)
def test_a_refusal_becomes_one_line(server, fault, kind, words):
    server.faults = [fault]
    with pytest.raises(kind, match=words) as raised:
        hub.file(NAME, "a.bin")
    assert "\n" not in str(raised.value)


def test_offline_mode_asks_nobody(server, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(hub.Unavailable, match="HF_HUB_OFFLINE"):
        hub.file(NAME, "a.bin")
    assert server.asked == []


def test_a_folder_or_a_mistyped_path_asks_nobody(server, tmp_path):
    (tmp_path / "a.bin").write_bytes(CONTENT)
    assert hub.file(str(tmp_path), "a.bin") == tmp_path / "a.bin"
    with pytest.raises(hub.Missing, match=r"no file b\.bin"):
        hub.file(str(tmp_path), "b.bin")
    with pytest.raises(UserError, match="neither a folder"):
        hub.file(str(tmp_path / "typo"), "a.bin")
    assert server.asked == []
