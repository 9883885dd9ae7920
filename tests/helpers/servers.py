"""Servers on 127.0.0.1: a static host, and `serve` in a subprocess."""

import html
import http.client
import json
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from generator.cache.keys import compute_hash

from helpers import forkserver
from helpers.cli import build_cli_command
from helpers.galleries import write_gallery


@contextmanager
def run_local_server(handler):
    """Serve HTTP with the class `handler` on a free port of 127.0.0.1, and yield the base URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class PreviewProcess:
    """A `serve` process for the gallery `file`, and a client that makes the same requests as its pages.

    `program` is Python source to run instead of `-m generator`. `url` is the server's base URL.
    """

    def __init__(self, file, program=None):
        arguments = ["serve", str(file), "--port", "0"]
        self._directory = tempfile.TemporaryDirectory()
        output_file = Path(self._directory.name, "output")
        if program or not forkserver.can_fork():
            command_line = (
                [sys.executable, "-c", program, *arguments] if program else build_cli_command(*arguments)
            )
            with output_file.open("w") as stream:
                self.process = subprocess.Popen(command_line, stdout=stream)
            self._wait = self.process.wait
        else:
            self.process = forkserver.start_forked_cli(arguments, None, [output_file])
            self._wait = self.process.join
        deadline = time.monotonic() + 100
        while not (
            match := re.search(r"(http://127\.0\.0\.1:\d+)\D", output_file.read_text(encoding="utf-8"))
        ):
            assert time.monotonic() < deadline, "`serve` printed no URL within 100 seconds"
            time.sleep(0.01)
        self.url = match[1]

    def stop(self):
        """Kill the process, wait for it to exit, and delete its captured output."""
        self.process.kill()
        self._wait()
        self._directory.cleanup()

    def request(self, method, path, body=None, headers=None):
        """Send an HTTP request to the server, and return (status code, body as bytes)."""
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc)
        connection.request(method, path, body, headers or {})
        response = connection.getresponse()
        return response.status, response.read()

    def fetch_settings(self):
        """Return the settings in a served page, such as the API `token` and the gallery's hash (`file`)."""
        page = self.request("GET", "/try.html")[1].decode()
        return json.loads(html.unescape(re.search(r'data-settings="(.*?)"', page)[1]))

    def wait_until_built(self, file):
        """Wait until the current content of `file` has been built without error, or raise TimeoutError."""
        version, deadline = compute_hash(file.read_bytes()), time.monotonic() + 200
        while time.monotonic() < deadline:
            build_status = json.loads(self.request("GET", "/__preview/status?page=/try.html")[1])
            if (
                build_status["file"] == version
                and not build_status["isBuilding"]
                and not build_status["error"]
            ):
                return
            time.sleep(0.1)
        raise TimeoutError(build_status)

    def reset(self, file, text):
        """Replace the gallery `file` with the YAML `text`, and wait until it has been built.

        The replacement is atomic, so that no build reads an empty file.
        """
        temporary_file = write_gallery(file.parent / "draft", text)
        temporary_file.replace(file)
        self.wait_until_built(file)

    def post_action(self, action, headers=None, **message):
        """POST `message` as JSON to the preview API's `action`, and return (status code, parsed response).

        `headers` override the valid `Origin` and token headers. A value of None omits that header.
        """
        settings = self.fetch_settings()
        merged_headers = {"Origin": self.url, "X-Preview-Token": settings["token"]} | (headers or {})
        body = json.dumps({"version": settings["file"]} | message)
        request_headers = {name: value for name, value in merged_headers.items() if value is not None}
        status, response_body = self.request("POST", f"/__preview/{action}", body, request_headers)
        return status, json.loads(response_body)
