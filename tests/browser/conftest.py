import pytest

from tests.support.lab import Notebook, Server, chromium


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def server(tmp_path_factory, browser):
    running = Server(tmp_path_factory.mktemp("jupyter"))
    yield running
    running.stop()


@pytest.fixture(scope="package")
def spare_pages():
    """By theme: a notebook that was closed, and whose page still has JupyterLab loaded."""
    return {}


@pytest.fixture
def notebook(server, browser, spare_pages, tmp_path, request):
    """Opens a notebook. The page must raise no error, and a failure is pictured in tmp_path."""
    opened, failures = {}, request.session.testsfailed

    def open_notebook(cells, **options):
        theme = None if "app" in options else options.get("theme", "light")
        made = Notebook(server, browser, cells, after=spare_pages.pop(theme, None), **options)
        opened[made] = theme
        return made

    yield open_notebook
    errors = [error for each in opened for error in each.errors]
    for each, theme in opened.items():
        has_failed = request.session.testsfailed > failures
        if has_failed:
            each.page.screenshot(path=tmp_path / "last.png")
        if has_failed or theme is None or theme in spare_pages:
            each.context.close()
        else:
            each.close()
            spare_pages[theme] = each
    server.end_kernels()
    # The bundle is loaded from a blob; other errors are Jupyter's own.
    assert [error for error in errors if "blob:" in (error.stack or "")] == []
