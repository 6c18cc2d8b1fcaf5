"""A headless browser, driven through WebDriver on loopback."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import urllib.request

import pytest

_CHROMIUM = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
)
_BROWSERS = {
    "chromium": ("chromedriver", "goog:chromeOptions", _CHROMIUM),
    "firefox": ("geckodriver", "moz:firefoxOptions", ["-headless"]),
}


@contextlib.contextmanager
def started(name):
    """A function that sends a command to the session, and returns its value."""
    driver, key, arguments = _BROWSERS[name]
    binary = shutil.which(name) or shutil.which(f"{name}-esr")
    if not (binary and shutil.which(driver)):
        pytest.skip(f"{name} and {driver} are not installed")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([driver, "--port=0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            ports = (re.search(r"(?:y on port |127.0.0.1:)(\d+)", line) for line in process.stdout)
            address = f"http://127.0.0.1:{next(filter(None, ports))[1]}/session"

            def send(path, method="POST", **content):
                body = json.dumps(content).encode() if method == "POST" else None
                headers = {"Content-Type": "application/json"}
                request = urllib.request.Request(address + path, body, headers, method=method)
                with opener.open(request) as response:
                    return json.load(response)["value"]

            wanted = {key: {"binary": binary, "args": arguments}}
            address += "/" + send("", capabilities={"alwaysMatch": wanted})["sessionId"]
            try:
                yield send
            finally:
                send("", "DELETE")
        finally:
            process.terminate()
