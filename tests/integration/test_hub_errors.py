"""Tests partly cached models and HTTP errors against a mock hub on 127.0.0.1."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
import transformers

from helpers import small_models
from helpers.servers import run_local_server

pytestmark = pytest.mark.thorough

COMMIT = "c" * 40
TEXT = "Paris is big."
# The libraries read HF_ENDPOINT at import, so one subprocess serves every test of this module.
CLIENT_SCRIPT = f"""
import json, os, sys, huggingface_hub, transformers, generator
from generator.model import loader
for line in sys.stdin:
    request = json.loads(line)
    os.environ["HF_TOKEN"] = request.get("token", "")
    huggingface_hub.constants.HF_HUB_OFFLINE = request.get("offline", False)
    loader._loaded_models.clear()
    try:
        if request.get("plain"):
            transformers.AutoModelForMaskedLM.from_pretrained(request["model"])
            result = transformers.AutoTokenizer.from_pretrained(request["model"]).tokenize({TEXT!r})
        else:
            result = generator.read({TEXT!r}, model=request["model"]).tokens
    except generator.GeneratorError as error:
        result = str(error)
    print(json.dumps(result), flush=True)
"""


@pytest.fixture(scope="module")
def mock_hub(tmp_path_factory):
    """Serve a cased BERT under any repository name. `get_error(file_name)` may return (status, headers)."""
    root = tmp_path_factory.mktemp("mock-hub")
    model_directory = Path(
        small_models.save_model_and_tokenizer(root / "model", *small_models.load_tiny_masked_lm())
    )
    vocabulary = transformers.AutoTokenizer.from_pretrained(model_directory).get_vocab()
    (model_directory / "vocab.txt").write_text("\n".join(sorted(vocabulary, key=vocabulary.get)), "utf-8")
    (model_directory / "tokenizer.json").unlink()
    (model_directory / "tokenizer_config.json").write_text('{"do_lower_case": false}')
    files = {file.name: file.read_bytes() for file in model_directory.iterdir()}
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_directory)
    state = SimpleNamespace(
        files=files, tokenizer=tokenizer, cache_directory=root / "hub", stderr_file=root / "stderr"
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            file_name = self.path.rpartition("/")[2]
            content = b""
            if error := state.get_error(file_name):
                status, headers = error
            elif file_name in files:
                content = files[file_name]
                status, headers = 200, {"ETag": hashlib.sha1(content).hexdigest(), "X-Repo-Commit": COMMIT}
            else:
                status, headers = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT}
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(content)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(content)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with run_local_server(Handler) as hub_url, state.stderr_file.open("w") as stderr:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": hub_url, "HF_HOME": str(root), "NO_PROXY": "127.0.0.1"}
        with subprocess.Popen(
            [sys.executable, "-c", CLIENT_SCRIPT],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as client:

            def read_tokens(**options):
                """Return the tokens of TEXT, or the error message. `requests` lists this call's requests."""
                state.requests = []
                print(json.dumps({"model": "someone/cased"} | options), file=client.stdin, flush=True)
                response = client.stdout.readline()
                assert response, state.stderr_file.read_text()
                return json.loads(response)

            state.read_tokens = read_tokens
            yield state


@pytest.fixture
def hub(mock_hub):
    """The mock hub with no injected errors, and an empty client cache."""
    shutil.rmtree(mock_hub.cache_directory, ignore_errors=True)
    mock_hub.get_error = lambda _file_name: None
    mock_hub.repository_cache = mock_hub.cache_directory / "models--someone--cased"
    mock_hub.snapshot = mock_hub.repository_cache / "snapshots" / COMMIT
    return mock_hub


# The mock model is cased but its vocabulary has no capital letters, so "Paris" is an unknown token.
CASED_TOKENS = ["[CLS]", "[UNK] Paris", "is", "big", ".", "[SEP]"]


def test_missing_tokenizer_config_is_downloaded(hub):
    assert hub.read_tokens(plain=True) == ["[UNK]", "is", "big", "."]
    (hub.snapshot / "tokenizer_config.json").unlink()
    assert "not fully downloaded" in hub.read_tokens(offline=True)
    assert hub.read_tokens() == CASED_TOKENS


def test_model_downloaded_by_transformers_makes_no_request(hub):
    hub.read_tokens(plain=True)
    assert (hub.read_tokens(), hub.requests) == (CASED_TOKENS, [])


def test_model_from_mirror_without_error_headers_makes_no_second_request(hub):
    hub.get_error = lambda file_name: None if file_name in hub.files else (404, {})
    assert hub.read_tokens() == CASED_TOKENS
    assert (hub.read_tokens(), hub.requests) == (CASED_TOKENS, [])


def test_copied_cache_with_main_tokenizer_files_loads_offline(hub):
    hub.read_tokens()
    shutil.rmtree(hub.repository_cache / ".no_exist")
    hub.tokenizer.backend_tokenizer.save(str(hub.snapshot / "tokenizer.json"))
    assert (hub.read_tokens(offline=True), hub.requests) == (CASED_TOKENS, [])


def test_failed_tokenizer_config_request_is_not_recorded_as_absent(hub):
    hub.get_error = lambda file_name: (403, {}) if file_name == "tokenizer_config.json" else None
    assert "HTTP 403" in hub.read_tokens()
    hub.get_error = lambda _file_name: None
    assert hub.read_tokens() == CASED_TOKENS


INVALID_TOKEN = {"X-Error-Message": "Invalid credentials in Authorization header"}


@pytest.mark.parametrize(
    ("file_name", "status", "headers", "token", "expected"),
    [
        ("config.json", 401, {"X-Error-Code": "GatedRepo"}, "", "someone/cased is gated"),
        ("config.json", 403, {"X-Error-Code": "GatedRepo"}, "hf_mock", "someone/cased is gated"),
        ("model.safetensors", 403, {"X-Error-Code": "GatedRepo"}, "hf_mock", "someone/cased is gated"),
        ("config.json", 401, INVALID_TOKEN, "hf_mock", "invalid or expired; correct or unset HF_TOKEN"),
        ("config.json", 401, {"X-Error-Message": "Token is expired"}, "hf_mock", "invalid or expired"),
        ("config.json", 401, {}, "", "there is no model `someone/cased`"),
        ("config.json", 404, {"X-Error-Code": "RepoNotFound"}, "hf_mock", "there is no model"),
        ("config.json", 404, {"X-Error-Code": "RevisionNotFound"}, "", "has no revision `main`"),
        ("config.json", 403, {"X-Error-Message": "No scope"}, "hf_mock", "403 for someone/cased (No scope)"),
    ],
)
def test_http_error_message_names_cause(hub, file_name, status, headers, token, expected):
    hub.get_error = lambda requested_name: (status, headers) if requested_name == file_name else None
    message = hub.read_tokens(token=token)
    assert expected in message
    assert "\n" not in message and "hf_mock" not in message


@pytest.mark.parametrize("status", [429, 503])
def test_transient_error_is_retried(hub, status):
    errors = [(status, {"Retry-After": "0"})] * 2
    hub.get_error = lambda _file_name: errors.pop() if errors else None
    assert hub.read_tokens() == CASED_TOKENS
    assert "Rate limited. Waiting" in hub.stderr_file.read_text()


def test_persistent_rate_limit_is_reported(hub):
    hub.get_error = lambda _file_name: (429, {"Retry-After": "0"})
    assert "rate-limiting the download of someone/cased" in hub.read_tokens()
