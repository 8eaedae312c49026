import contextlib
import functools
import os

import pytest

from support.tools import PROGRAMS, ROOT, need, perflame, tool
from support.viewer import Viewer, start_browser


def pytest_generate_tests(metafunc):
    """Firefox takes twice as long as Chromium, and reaches no other C code."""
    if "browser" not in metafunc.fixturenames:
        return
    kinds = ["chromium"]
    if metafunc.definition.get_closest_marker("firefox") or os.environ.get("PERFLAME_ALL_BROWSERS"):
        kinds.append(pytest.param("firefox", marks=pytest.mark.unsanitized))
    metafunc.parametrize("browser", kinds, indirect=True)


@pytest.fixture(scope="session")
def browser_of_kind():
    """Both kinds stay open. pytest would close one for the other in each file, and Firefox takes seconds to start."""
    with contextlib.ExitStack() as browsers:

        @functools.cache
        def open_once(kind):
            browser = browsers.enter_context(start_browser(kind))
            browser("newPage")
            return browser

        yield open_once


@pytest.fixture
def browser(request, browser_of_kind):
    return browser_of_kind(request.param)


@pytest.fixture
def viewer(browser, tmp_path):
    browser("setViewportSize", {"width": 1400, "height": 1000})
    return Viewer(browser, tmp_path)


@pytest.fixture(scope="session")
def rustc(recorder, tmp_path_factory):
    """A recording of the Rust compiler: thousands of long names that differ little, in deep stacks."""
    folder = tmp_path_factory.mktemp("rustc")
    compiler = tool("rustc", "--print", "sysroot").strip() + "/bin/rustc"
    command = [compiler, "-O", "--emit=obj", ROOT / "bench" / "workloads" / "compile.rs"]
    perflame("record", "-e", "cpu-clock", "--", *command, cwd=folder)
    return folder / "perf.data"


@pytest.fixture(scope="session")
def node(ours):
    """A recording of closures that have no names, in a runtime whose stacks are now and then odd."""
    return ours(need("node"), PROGRAMS / "node" / "anonymous.cjs", options=("-F", "5000"))
