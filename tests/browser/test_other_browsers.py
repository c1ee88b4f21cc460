import pytest

from tests.support import webdriver
from tests.support.kernels import check_edited_forked_and_rated, quickstart_to_its_pause


@pytest.mark.parametrize("opened", [webdriver.firefox, webdriver.webkit], ids=["firefox", "webkit"])
def test_the_quickstart_is_paused_edited_resumed_forked_and_rated(server, opened, tmp_path):
    cells = quickstart_to_its_pause()
    at = len(cells) - 1
    with opened() as driver:
        nb = webdriver.DrivenNotebook(driver, server, cells)
        try:
            nb.run_all()
            nb.fill(at, "b", "100")
            card = nb.find(at, "//*[@role='treeitem']")
            assert card.value_of_css_property("position") == "absolute"  # so its styles apply
            nb.find(at, "//*[contains(@class, 'jp-InputPrompt')][.='[*]:']")
            nb.press(at, "Resume")
            nb.expect_answer(at, "117")

            nb.click(at, "//*[@role='treeitem'][.//b[.='add']]")
            nb.press(at, "Fork here")
            nb.click(at, "//*[@role='radio'][.='Supply output']")
            nb.fill(at, "Output", "7")
            nb.press(at, "Start fork")
            nb.expect_answer(at, "7")

            nb.fill(at, "Correction", "42")
            nb.press(at, "Bad")
            nb.find(at, "//*[.='Saved']")
        finally:
            driver.save_screenshot(tmp_path / "last.png")
    server.end_kernels()
    check_edited_forked_and_rated(nb.folder)
