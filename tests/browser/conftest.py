"""Fixtures that several browser test modules share: a Firefox tab and a hosted live site."""

import os

import pytest
from playwright.sync_api import expect
from selenium import webdriver

from helpers.firefox import FIREFOX_PATH, GECKODRIVER_PATH, OFFLINE_PREFERENCES, FirefoxTab
from helpers.galleries import TINY, write_gallery
from helpers.live_page import StaticHost
from helpers.live_site import SUB_PATH, publish_live_gallery
from helpers.oracles import load_oracle_model
from helpers.servers import PreviewProcess, run_local_server


@pytest.fixture(scope="module")
def firefox_tab(tmp_path_factory):
    download_directory = tmp_path_factory.mktemp("downloads")
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX_PATH
    options.add_argument("-headless")
    download_preferences = {"browser.download.folderList": 2, "browser.download.dir": str(download_directory)}
    for name, value in (
        OFFLINE_PREFERENCES | download_preferences | {"browser.download.alwaysOpenPanel": False}
    ).items():
        options.set_preference(name, value)
    # Release builds of Firefox ignore `services.settings.server` unless this variable is set.
    service = webdriver.FirefoxService(
        GECKODRIVER_PATH, env=os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
    )
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1440, 1000)
        yield FirefoxTab(driver, download_directory)


@pytest.fixture
def model_name(request, tmp_path_factory):
    """The model to test: a Hub model name (default TINY), or the path of a saved variant of TINY.

    A (transformers class name, `from_pretrained` settings) parameter selects the variant.
    """
    import torch
    import transformers

    if isinstance(parameter := getattr(request, "param", TINY), str):
        return parameter
    # The directory's name also names the published site, which all workers share, so it must be unique.
    directory, (class_name, settings) = tmp_path_factory.mktemp(f"model{request.param_index}-"), parameter
    torch.manual_seed(0)
    for part in (
        getattr(transformers, class_name).from_pretrained(TINY, **settings),
        load_oracle_model(TINY)[0],
    ):
        part.save_pretrained(directory)
    return str(directory)


@pytest.fixture
def live_host(shared, model_name):
    """A running `StaticHost` for the live site of `model_name`, with the site's URL in `base_url`."""
    host = StaticHost(publish_live_gallery(shared, model_name).host)
    expect.set_options(timeout=90_000)
    with run_local_server(host.handler) as base_url:
        host.base_url = f"{base_url}/{SUB_PATH}/"
        yield host
    expect.set_options(timeout=None)


@pytest.fixture(scope="module")
def server_and_file(request, tmp_path_factory):
    """Yield a `serve` process and its gallery file, which holds the test module's `GALLERY` text."""
    file = write_gallery(tmp_path_factory.mktemp("editor"), request.module.GALLERY)
    server = PreviewProcess(file)
    expect.set_options(timeout=60_000)
    yield server, file
    expect.set_options(timeout=None)
    server.stop()


@pytest.fixture
def gallery_file(request, server_and_file):
    """Return the served gallery file, reset to the test module's `GALLERY` text."""
    server, file = server_and_file
    server.reset(file, request.module.GALLERY)
    return file


@pytest.fixture
def open_page(server_and_file, gallery_file, visit):
    """Return a function that opens a path of the served gallery in the browser."""
    return lambda path, **options: visit(server_and_file[0].url + path, **options)
