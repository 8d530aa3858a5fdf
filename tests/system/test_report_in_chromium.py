import pytest
from selenium.webdriver.common.by import By

from benchmarks.browser import chromium
from benchmarks.large_report import merged_report
from tests.support import SimNode, playbook, xid


@pytest.fixture
def browser(tmp_path):
    with chromium(tmp_path / "profile") as driver:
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


def test_any_node_of_a_large_fleet_can_be_found(browser, tmp_path):
    browser.get((merged_report(tmp_path, 600)[0] / "report.html").as_uri())
    tiles = browser.find_elements(By.CSS_SELECTOR, ".tile")
    assert (len(tiles), {tile.get_attribute("class") for tile in tiles[:12]}) == (512, {"tile faulty"})
    assert browser.find_element(By.ID, "next").location["y"] < 1500  # on the second screen at the latest
    # Copy must take no command that is out of sight.
    blocks = browser.find_elements(By.CSS_SELECTOR, "#next .commands")
    assert all(block.get_property("scrollHeight") == block.get_property("clientHeight") for block in blocks)
    reset = next(block.text for block in blocks if "remediate" in block.text)
    assert reset.count("ssh ") == 3 and "# and 3 more like these" in reset
    browser.find_element(By.ID, "search").send_keys("gpu00599")
    assert browser.find_element(By.CSS_SELECTOR, ".others").text.split() == ["✓", "healthy", "1", "gpu00599"]
    assert not browser.find_element(By.ID, "no-match").is_displayed()
