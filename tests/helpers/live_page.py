"""Helpers for the try page: `StaticHost`, which serves a live site, and Playwright actions on the page."""

from http.server import SimpleHTTPRequestHandler

from playwright.sync_api import expect

HEN = "The hen laid an [MASK]."


class StaticHost:
    """A static file handler for `directory` that records each request line and its headers in `requests`.

    If set, `weights_handler(handler, file content)` responds to the requests for model weights.
    """

    def __init__(self, directory):
        self.directory, self.requests, self.weights_handler, host = directory, [], None, self

        class Handler(SimpleHTTPRequestHandler):
            def __init__(self, *arguments):
                super().__init__(*arguments, directory=directory)

            def do_GET(self):
                host.requests.append(f"{self.requestline}\n{self.headers}")
                if host.weights_handler and "/weights-" in self.path:
                    host.weights_handler(self, (directory / self.path[1:]).read_bytes())
                else:
                    super().do_GET()

            def log_message(self, *_):
                pass

        self.handler = Handler

    def count_requests(self, text):
        """Return the number of recorded requests whose request line contains `text`."""
        return sum(text in request.partition("\n")[0] for request in self.requests)


def download_model(page):
    """Click the download button, wait until the model is running, and return `page`."""
    page.get_by_role("button", name="Download the model").click()
    expect(page.locator("#model-status")).to_be_visible()
    return page


def submit_sentence(page, text):
    """Submit `text` on the try page, and wait until its result is shown."""
    page.get_by_label("Try a sentence").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".try-result-text")).to_have_text(text)
