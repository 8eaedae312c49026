import pytest

from support.viewer import Viewer, start_browser


@pytest.fixture(scope="session")
def browser():
    with start_browser() as browser:
        browser("newPage")
        yield browser


@pytest.fixture
def viewer(browser, tmp_path):
    browser("setViewportSize", {"width": 1400, "height": 1000})
    return Viewer(browser, tmp_path)
