"""Tests model downloads against a mock hub on 127.0.0.1 that records every request."""

import hashlib
import io
import os
import shutil
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import huggingface_hub
import pytest
import safetensors.torch
import torch

from helpers.cli import get_single_error_line, run_cli
from helpers.galleries import SUPERMARKET, TINY
from helpers.servers import run_local_server

COMMIT = "c" * 40
READ_SCRIPT = f"""
import os, threading, generator, generator.model.loader
started, start = [], threading.Thread.start
threading.Thread.start = lambda thread: (started.append(thread.name), start(thread))
before = dict(os.environ)
print(generator.read({SUPERMARKET!r}, model="someone/tiny").predictions[0][0].word)
assert dict(os.environ) == before
assert not [name for name in started if "conversion" in name]
"""


def set_hub_environment(hub_url, home_directory, monkeypatch):
    for name in ("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION", "HF_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    settings = {
        "HF_ENDPOINT": hub_url,
        "NO_PROXY": "127.0.0.1",
        "HF_HOME": home_directory,
        "HF_HUB_CACHE": home_directory / "hub",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A mock hub that serves `TINY` as someone/tiny. Tests may edit its `files` and read its `requests`."""
    file_names = ("config.json", "vocab.txt", "model.safetensors")
    files = {name: Path(huggingface_hub.hf_hub_download(TINY, name)).read_bytes() for name in file_names}
    requests = []

    class HubHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            content = files.get(self.path.rpartition("/")[2])
            if "someone/tiny" not in self.path:
                self.send_reply(401, {"X-Error-Code": "RepoNotFound"})
            elif content is None:
                self.send_reply(404, {"X-Error-Code": "EntryNotFound"})
            else:
                hub_warning = "You are sending unauthenticated requests"
                self.send_reply(
                    200, {"ETag": hashlib.sha1(content).hexdigest(), "X-HF-Warning": hub_warning}, content
                )

        do_HEAD = do_POST = do_GET

        def send_reply(self, status, headers, content=b""):
            self.send_response(status)
            for name, value in (headers | {"X-Repo-Commit": COMMIT, "Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

    with run_local_server(HubHandler) as hub_url:
        set_hub_environment(hub_url, tmp_path / "huggingface", monkeypatch)
        yield SimpleNamespace(files=files, requests=requests)


def read_in_subprocess():
    """Run READ_SCRIPT, assert that it predicts "money", and return its stderr."""
    result = subprocess.run([sys.executable, "-c", READ_SCRIPT], capture_output=True, text=True, timeout=300)
    assert (result.returncode, result.stdout) == (0, "money\n"), result.stderr
    return result.stderr


@pytest.mark.parametrize(
    "weights_name", ["model.safetensors", pytest.param("pytorch_model.bin", marks=pytest.mark.lowest)]
)
@pytest.mark.thorough
def test_model_is_downloaded_once_without_safetensors_conversion(hub, weights_name):
    if weights_name not in hub.files:
        torch.save(safetensors.torch.load(hub.files.pop("model.safetensors")), buffer := io.BytesIO())
        hub.files[weights_name] = buffer.getvalue()
    assert "unauthenticated" not in read_in_subprocess()
    assert f"/someone/tiny/resolve/{COMMIT}/{weights_name}" in hub.requests

    hub.requests.clear()
    assert read_in_subprocess() == ""
    assert hub.requests == []


@pytest.mark.thorough
def test_download_succeeds_with_very_large_timeout(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1500000000")
    read_in_subprocess()


@pytest.mark.thorough
def test_incomplete_download_is_completed(hub):
    weights = hub.files.pop("model.safetensors")
    assert "cannot load the model" in run_cli("predict", SUPERMARKET, "--model", "someone/tiny").stderr
    repository_cache = Path(os.environ["HF_HUB_CACHE"], "models--someone--tiny")
    shutil.rmtree(repository_cache / ".no_exist")  # delete the record that the weights file is missing
    hub.files["model.safetensors"] = weights
    read_in_subprocess()


@pytest.mark.lowest
@pytest.mark.parametrize(
    ("offline", "expected_advice"), [("0", "connect to the network"), ("1", "HF_HUB_OFFLINE")]
)
@pytest.mark.thorough
def test_uncached_model_error_reports_unreachable_hub(tmp_path, monkeypatch, offline, expected_advice):
    with socket.socket() as bound_socket:  # reserves a port without listening on it
        bound_socket.bind(("127.0.0.1", 0))
        set_hub_environment(f"http://127.0.0.1:{bound_socket.getsockname()[1]}", tmp_path, monkeypatch)
        message = get_single_error_line(run_cli("predict", SUPERMARKET, env={"HF_HUB_OFFLINE": offline}))
    assert "127.0.0.1 cannot be reached" in message
    assert expected_advice in message


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [("nobody/nothing", "no model `nobody/nothing`"), ("someone/tiny", "no config.json")],
)
@pytest.mark.thorough
def test_missing_repository_or_config_gives_one_line_error(hub, model, expected_message):
    del hub.files["config.json"]
    assert expected_message in get_single_error_line(run_cli("predict", SUPERMARKET, "--model", model))
