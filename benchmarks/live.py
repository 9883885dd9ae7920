"""The benchmark of a live site in Chromium, with the default model."""

import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from harness import Row, format_megabytes, format_seconds, generate_text, run_cli, write_gallery
from pages import launch_chromium
from serving import benchmark_playground, measure_submit_seconds

MAX_DOWNLOAD_BYTES = 240e6
FRAME_GAP_LIMIT_SECONDS = 0.2
# Records the longest interval between two frames, in milliseconds, as `window.longestGap`.
FRAME_GAP_SCRIPT = """() => {
  let last = performance.now();
  window.longestGap = 0;
  (function watch() {
    longestGap = Math.max(longestGap, performance.now() - last);
    last = performance.now();
    requestAnimationFrame(watch);
  })();
}"""


@contextmanager
def _serve_directory(directory):
    """Serve `directory`, and yield its URL and a list that gains the size of each file sent from /live/."""
    response_sizes = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            if self.path.startswith("/live/"):
                response_sizes.append((directory / self.path[1:]).stat().st_size)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=directory)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", response_sizes
        server.shutdown()


def _measure_model_load_seconds(page, action):
    """Call `action`, and return the time until `page` shows that the model is running."""
    start = time.perf_counter()
    action()
    page.wait_for_selector("#model-status", timeout=120_000)
    return time.perf_counter() - start


def benchmark_live_site(directory):
    """Yield rows for a live site's build time, download size, model load times and time per sentence.

    One more row has the longest interval between two frames, which shows whether the page freezes.
    """
    run_cli("build", cwd=write_gallery(directory, [generate_text(12)]))
    yield Row(
        "`build --live`, the first time",
        format_seconds(run_cli("build", "--live", cwd=directory).elapsed_seconds),
    )
    with _serve_directory(directory / "site") as (base_url, response_sizes), launch_chromium() as browser:
        page = browser.new_page()
        page.goto(f"{base_url}try.html")
        page.evaluate(FRAME_GAP_SCRIPT)
        first_load_seconds = _measure_model_load_seconds(page, page.locator("#download-start").click)
        yield Row(
            "Live, the download",
            format_megabytes(sum(response_sizes)),
            target=f"at most {format_megabytes(MAX_DOWNLOAD_BYTES)}",
            is_met=sum(response_sizes) <= MAX_DOWNLOAD_BYTES,
        )
        yield Row("Live, from asking to a running model, over loopback", format_seconds(first_load_seconds))

        yield benchmark_playground(page, "Live", partial(page.wait_for_timeout, 1000))
        yield Row(
            "Live, the same for 512 tokens", format_seconds(measure_submit_seconds(page, generate_text(512)))
        )
        gap_seconds = page.evaluate("longestGap") / 1000
        yield Row(
            "Live, the longest wait for a frame in all that",
            format_seconds(gap_seconds),
            target=f"under {format_seconds(FRAME_GAP_LIMIT_SECONDS)}",
            is_met=gap_seconds < FRAME_GAP_LIMIT_SECONDS,
        )
        yield Row(
            "Live, from the next visit to a running model",
            format_seconds(_measure_model_load_seconds(page, page.reload)),
        )
