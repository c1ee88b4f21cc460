from tests.support.classic import do_the_quickstart
from tests.support.needs import oldest_python


def test_the_quickstart_works_on_the_oldest_versions_with_ipywidgets_7(browser, tmp_path):
    do_the_quickstart(oldest_python(), browser, tmp_path)
