"""The pytest hooks and the fixtures that all test directories share."""

import gc
import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import HealthCheck, settings
lazy from playwright.sync_api import sync_playwright

import generator

from helpers.galleries import ROOT, write_gallery
from helpers.servers import PreviewProcess

# Override the user's hub timeout: the tests call transformers directly, where a very large value overflows.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # the markers must be added before `-m` selects tests
def pytest_collection_modifyitems(items):
    """Add the markers that exclude slow test cases from the default run.

    Every case but the first of a test marked `sampled` gets `thorough`. A case with a RoBERTa or ALBERT model
    as a parameter gets `more_models`.
    """
    seen_functions = set()
    for item in items:
        if item.get_closest_marker("sampled") and item.function in seen_functions:
            item.add_marker(pytest.mark.thorough)
        seen_functions.add(item.function)
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(
            isinstance(value, str) and value.startswith(("FacebookAI/", "albert/")) for value in parameters
        ):
            item.add_marker(pytest.mark.more_models)


def pytest_collection_finish():
    """Freeze the imported objects and collect garbage less often: scanning them took 1/6 of the run time."""
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)


def pytest_unconfigure():
    """Undo `gc.freeze`, because a library would otherwise report the frozen objects as leaked at exit."""
    gc.unfreeze()


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """Return a temporary directory that all xdist workers share for the whole run."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory


@pytest.fixture(scope="session", autouse=True)
def _isolate_user_cache(shared):
    """Point `ATTENTION_GALLERY_CACHE` at a temporary directory, so that no test uses the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATTENTION_GALLERY_CACHE", str(shared / "user-cache"))
        yield


@pytest.fixture(scope="session")
def example(shared):
    """Return the directory of the example gallery's site. The first worker to request it builds it."""
    directory = shared / "example"
    with FileLock(shared / "example.lock"):
        if not directory.exists():
            shutil.copytree(ROOT / "lessons", directory / "lessons")
            shutil.copy(ROOT / "sentences.yaml", directory)
        return generator.build(directory / "sentences.yaml").folder


@pytest.fixture
def build(tmp_path):
    """Return a function that builds a gallery from YAML text, by default with the `TINY` model."""
    return lambda text, **options: generator.build(write_gallery(tmp_path, text, **options))


@pytest.fixture
def errors(build):
    """Return a function that builds invalid YAML text and returns the lines of its `GeneratorError`.

    The file name is removed from each line, so that the line starts with its line number.
    """

    def get_error_lines(text, **options):
        with pytest.raises(generator.GeneratorError) as raised:
            build(text, **options)
        return [line.partition("sentences.yaml:")[2] for line in str(raised.value).splitlines()]

    return get_error_lines


@pytest.fixture
def preview():
    """Return a function that starts `serve` on a gallery file. Each server is stopped after the test."""
    servers = []

    def start_server(file, **options):
        servers.append(PreviewProcess(file, **options))
        return servers[-1]

    yield start_server
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def browser():
    """Yield a Chromium instance: the system's if one is installed, and otherwise Playwright's."""
    executable_path = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable_path)


@pytest.fixture
def visit(browser):
    """Return a function that opens a URL or a `Path` in a new browser context, and returns the page.

    The test fails if the page throws an exception, opens a native dialog or requests a non-local URL.
    Unless `allow_errors` is true, it also fails if the page logs a console error.
    """
    contexts, failures = [], []

    def check_request(request):
        if not request.url.startswith(("file:", "data:", "blob:", "http://127.0.0.1:")):
            failures.append(request.url)

    def open_page(url, fragment="", width=1440, allow_errors=False, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 900}, **options))
        page = contexts[-1].new_page()
        page.on("request", check_request)
        page.on("pageerror", lambda error: failures.append(error.stack))
        page.on("dialog", lambda dialog: (failures.append(dialog.message), dialog.dismiss()))
        if not allow_errors:
            page.on("console", lambda message: message.type == "error" and failures.append(message.text))
        page.goto((url.as_uri() if isinstance(url, Path) else url) + fragment)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not failures
