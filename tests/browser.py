"""Starts a headless Chromium that stays off the network, for the tests of pages."""

import contextlib
import json
import os
import shutil

import pytest

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    # Chromium looks up its maker's hosts at every start. With this rule, no name is looked up.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextlib.contextmanager
def chromium(width=1280, height=800):
    """Gives a Selenium driver with a new profile, or skips the test if there is no browser."""
    webdriver = pytest.importorskip("selenium.webdriver")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    driver_program = shutil.which("chromedriver")
    if not program or not driver_program:
        pytest.skip("chromium and chromedriver are not both on PATH; Debian has chromium and chromium-driver")
    # Selenium Manager downloads drivers and reports usage. It does not run when the driver's path is given.
    os.environ.update(SE_AVOID_STATS="true", SE_OFFLINE="true")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    for flag in _FLAGS:
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # Chromium does not start as root without this.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_program)) as driver:
        resize(driver, width, height)
        yield driver


def resize(driver, width, height, scale=1):
    """Sets the size of the page itself, which unlike a window can be as narrow as a phone."""
    metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
    driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)


def settle(driver, frames=6):
    """Waits for some frames to be drawn, so that scrolling and its handlers are done."""
    script = (
        "const [n, done] = arguments, wait = (n) => n ? requestAnimationFrame(() => wait(n - 1)) : done();"
    )
    driver.execute_async_script(script + "wait(n);", frames)


def requests(driver):
    """The addresses that pages have asked for since the last call."""
    events = [json.loads(entry["message"])["message"] for entry in driver.get_log("performance")]
    return [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]


def screenshot(page, picture, keys="", width=1280, height=800, scale=1):
    """Opens the file `page`, presses the keys, and saves what is shown as a PNG."""
    with chromium() as driver:
        resize(driver, width, height, scale)
        driver.get(page.resolve().as_uri())
        if keys:
            driver.switch_to.active_element.send_keys(keys)
        settle(driver)
        driver.save_screenshot(str(picture))
