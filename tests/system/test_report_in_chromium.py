import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

from tests.support import SimNode, playbook, xid


@pytest.fixture
def browser(tmp_path):
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or pytest.fail("chromium is needed")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    for flag in [*flags.split(), f"user-data-dir={tmp_path / 'profile'}", *["no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver") or pytest.fail("chromedriver is needed"))
    with webdriver.Chrome(options, service) as driver:
        driver.set_window_size(1300, 1000)
        yield driver


def test_an_operator_finds_the_gpu_its_evidence_and_its_runbook(fleet, browser):
    inventory = fleet(4, "gpu02:ecc_dbe:3", "gpu03:unreachable")
    SimNode(inventory.parent / "nodes/gpu04").log(xid(13, "<img src=x onerror=\"document.title='run'\">"))
    browser.get((playbook("triage.yml", inventory).folder / "report.html").as_uri())

    def shown(selector):
        return [element for element in browser.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]

    assert [cell.text for cell in shown(".tile.faulty .cell")] == list("✓✓✓✕✓✓✓✓")
    assert "gpu02" in shown(".steps pre")[0].text
    assert not shown(".evidence")
    shown(".tile.faulty")[0].click()
    assert "double bit error" in shown(".evidence")[0].text
    browser.find_element(By.LINK_TEXT, "runbook").click()
    assert "The RMA decision" in shown(".runbook[open]")[0].text

    browser.find_element(By.CSS_SELECTOR, "[data-filter=unknown]").click()
    assert [tile.text.split()[0] for tile in shown(".tile")] == ["gpu03"]
    browser.find_element(By.CSS_SELECTOR, "[data-filter=unknown]").click()
    browser.find_element(By.ID, "search").send_keys("xid 13")
    assert [tile.text.split()[0] for tile in shown(".tile")] == ["gpu04"]

    assert browser.title.startswith("GPU triage report")
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert browser.get_log("browser") == []
    browser.set_window_size(500, 800)
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
