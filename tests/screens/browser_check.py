"""Reports in a real browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

import voxelmill as vm
from support.machine import command
from support.specimens import cells, drifting, noisy, write_scan


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # Chromium will not run as root with its sandbox, and it opens only the pages that these tests write.
    for flag in ("--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1150,900"):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


def look_at(browser, page, screenshot):
    """Every picture loads, nothing is logged, and nothing is wider than the window, on a phone too."""
    browser.get(Path(page).absolute().as_uri())
    assert browser.execute_script("return [...document.images].every(image => image.naturalWidth > 0)")
    assert browser.get_log("browser") == []
    for width in (500, 1150):
        browser.set_window_size(width, 900)
        assert browser.execute_script("const e = document.documentElement; return e.scrollWidth <= e.clientWidth")
    browser.set_window_size(1150, 200 + browser.execute_script("return document.documentElement.scrollHeight"))
    browser.save_screenshot(screenshot)
    browser.set_window_size(1150, 900)


def test_a_reconstruction_and_its_sweep(browser, screenshot):
    write_scan("scan.h5")
    command("recon", "scan.h5", "volume.tif", "--report", "scan.html")
    look_at(browser, "scan.html", screenshot("report_recon"))
    assert "left out" in browser.find_element(By.CSS_SELECTOR, "h1 + .warning").text

    command("recon", "scan.h5", "sweep.tif", "--sweep", "126,138,1", "--report", "sweep.html")
    look_at(browser, "sweep.html", screenshot("report_sweep"))

    def shown():
        return [each.text for each in browser.find_elements(By.CSS_SELECTOR, ".series figure") if each.is_displayed()]

    assert shown() == ["--center 132"]
    browser.find_element(By.TAG_NAME, "input").send_keys(Keys.RIGHT, Keys.RIGHT)
    assert shown() == ["--center 134"]
    assert browser.get_log("browser") == []


def test_a_batch(browser, screenshot):
    movie = noisy(drifting(cells((240, 280)), 12), 25)
    vm.write("<b>good.tif", vm.Image(movie, "TCYX"))
    movie[7] = 0
    vm.write("dropped #7.tif", vm.Image(movie, "TCYX"))
    Path("cut.tif").write_bytes(Path("<b>good.tif").read_bytes()[:9000])
    Path("recipe.toml").write_text('[[step]]\nop = "align"\n[[step]]\nop = "denoise"\n')
    command("run", "recipe.toml", "<b>good.tif", "dropped #7.tif", "cut.tif", "out/", "--report", "all.html", status=1)
    look_at(browser, "all.html", screenshot("report_index"))
    assert [each.text for each in browser.find_elements(By.TAG_NAME, "b")] == [
        "cut.tif",
        "dropped #7.tif",
        "<b>good.tif",
    ]
    browser.find_element(By.LINK_TEXT, "dropped #7.tif").click()
    assert browser.title == "align, denoise: dropped #7.tif"
    look_at(browser, "all_pages/dropped #7.html", screenshot("report_recipe"))


def test_a_notebook(browser, screenshot):
    from jupyter_client.manager import run_kernel

    np.save("frame.npy", noisy(cells((200, 260)), 25))
    cell = """
import time, numpy as np, voxelmill as vm
class Slow:
    shape, dtype = (8, 64, 64), np.dtype("uint8")
    def __getitem__(self, key):
        time.sleep(0.25 * (key[0].stop - key[0].start))
        return np.zeros(self.shape, self.dtype)[key]
vm.invert(Slow(), memory="16K")
vm.denoise(vm.Image(np.load("frame.npy"), "CYX"))
"""
    messages = []
    with run_kernel() as kernel:
        assert kernel.execute_interactive(cell, output_hook=messages.append, timeout=60)["content"]["status"] == "ok"
    shown = {
        kind: [m["content"]["data"]["text/html"] for m in messages if m["msg_type"] == kind]
        for kind in ("update_display_data", "execute_result")
    }
    assert ("<progress value" in shown["update_display_data"][-2], shown["update_display_data"][-1]) == (True, "")
    Path("cell.html").write_text(
        '<meta charset="utf-8">' + shown["update_display_data"][-2] + shown["execute_result"][0]
    )
    look_at(browser, "cell.html", screenshot("notebook"))
    assert len(browser.find_elements(By.TAG_NAME, "svg")) == 2
