"""Selenium support for the Firefox tests: a skip marker, preferences, and the `FirefoxTab` driver wrapper."""

import shutil

import pytest
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait

FIREFOX_PATH = shutil.which("firefox-esr") or shutil.which("firefox")
GECKODRIVER_PATH = shutil.which("geckodriver")
requires_firefox = pytest.mark.skipif(
    not (FIREFOX_PATH and GECKODRIVER_PATH), reason="needs Firefox and geckodriver on the PATH"
)

# The tests open only files and 127.0.0.1, so these disable Firefox's background services and DNS.
OFFLINE_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.newtabpage.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.blockedURIs.enabled": False,
    "browser.safebrowsing.downloads.enabled": False,
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.search.update": False,
    "browser.topsites.contile.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.unified": False,
}


class FirefoxTab:
    """A Selenium driver wrapper whose element lookups wait up to 30 seconds for a match."""

    def __init__(self, driver, download_directory):
        self.driver, self.download_directory = driver, download_directory

    def open_file(self, file, fragment=""):
        self.driver.get("about:blank")
        self.driver.get(file.as_uri() + fragment)

    def wait_until(self, condition):
        return WebDriverWait(self.driver, 30, poll_frequency=0.05).until(lambda _: condition())

    def find_elements(self, selector):
        return self.wait_until(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector))

    def find_element(self, selector):
        return self.find_elements(selector)[0]

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((node) => node.textContent)"
        return self.driver.execute_script(script, selector)

    def get_numbers(self, selector):
        return [float(text or 0) for text in self.get_texts(selector)]

    def wait_until_drawn(self, head):
        self.find_element(f"body:not(.loading) [data-drawn={head}]")

    def click_control(self, name):
        path = f"//*[self::button or self::label][normalize-space()='{name}' or bdi='{name}']"
        self.driver.find_element(By.XPATH, path).click()

    def press_key(self, key):
        ActionChains(self.driver).send_keys(key).perform()

    def download_file(self, button_label, file_name):
        """Click the button, wait until `file_name` is completely downloaded, and return its bytes."""
        self.click_control(button_label)
        file = self.download_directory / file_name
        self.wait_until(
            lambda: file.exists() and file.stat().st_size and not any(self.download_directory.glob("*.part"))
        )
        return file.read_bytes()
