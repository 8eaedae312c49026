"""The checks' own tools: the rule for skips, and the build's progress line."""

import os
import pty
import subprocess
import sys

import pytest

from support.tools import BARE, ROOT

SHOW_PROGRESS = ROOT / "scripts/show-progress"


@pytest.mark.parametrize(
    "test, fails_in_ci",
    [
        ("def test(): require(False, Lack.ROOT, 'a detail')", False),
        ("def test(): need('no-such-tool')", True),
        ("@pytest.fixture\ndef tool(): need('no-such-tool')\ndef test(tool): pass", True),
        ("@pytest.mark.xfail\ndef test(): assert False", True),
        ("pytest.importorskip('no_such_module')", True),
    ],
    ids=["expected", "test", "fixture", "xfail", "module"],
)
def test_only_ci_fails_on_an_unexpected_skip(tmp_path, test, fails_in_ci):
    imports = "import pytest\nfrom support.skips import Lack, require\nfrom support.tools import need\n"
    (tmp_path / "test_it.py").write_text(f"{imports}{test}\n")
    (tmp_path / "test_another.py").write_text("def test(): pass\n")
    command = [sys.executable, "-m", "pytest", "-p", "support.skips"]
    for ci, fails in (("", False), ("true", fails_in_ci)):
        environment = {**os.environ, "PYTHONPATH": ROOT / "tests", "PYTEST_ADDOPTS": "", "CI": ci}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert bool(done.returncode) == ("CI allows only" in done.stdout) == fails, done.stdout


@pytest.mark.parametrize("line", ["[%3d%%] Building C object", "[%d/100] Building C object"], ids=["make", "ninja"])
def test_a_build_shows_its_quarters_its_errors_and_its_status(line):
    script = f"printf '{line}\\n' $(seq 60); echo 'a.c:1: error: no' >&2; exit 2"
    done = subprocess.run([SHOW_PROGRESS, "sh", "-c", script], env=BARE, capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"Building perflame: {percent}%" for percent in (0, 25, 50)]
    assert (done.returncode, done.stderr) == (2, "a.c:1: error: no\n")


def test_on_a_terminal_the_progress_is_one_line():
    ours, theirs = pty.openpty()
    command = [SHOW_PROGRESS, "printf", "[%3d%%] Building\\n", "1", "2"]
    subprocess.run(command, stdout=theirs, env={**BARE, "TERM": "xterm"}, check=True)
    os.write(theirs, b"\n")
    with open(ours, "rb") as terminal, open(theirs):
        assert terminal.readline() == b"\rBuilding perflame: 1%\rBuilding perflame: 2%\r\x1b[K\r\n"
